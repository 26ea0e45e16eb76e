"""The logs to audit: a user's file or frame, or a durable policy's decisions."""

import dataclasses
import math
import os
from pathlib import Path

from unswayed.audit.settings import Settings
from unswayed.core.errors import InputError
from unswayed.logs.log import Log, Service
from unswayed.logs.reading import read_sums
from unswayed.online import read_log
from unswayed.online.durable.log import find_policy
from unswayed.online.events import learner_from
from unswayed.online.settings import Settings as PolicySettings
from unswayed.online.snapshot import SAVED


def read_logs(source: object, settings: Settings, by: str | None = None) -> dict[str, Log]:
    """A log for each value of the column `by`, or else one log under the key ""."""
    if isinstance(source, str | os.PathLike):
        if policy := find_policy(source):
            return _read_policy(*policy, settings, by)
        if SAVED.recognises(path := Path(source).expanduser()):
            raise InputError(
                f"{path} was written by Policy.save, and holds no log of decisions; "
                "audit the file of a policy that was made with Policy.open"
            )
    return read_sums(source, settings, by)


def _read_policy(
    place: str | Path, shown: str, settings: Settings, by: str | None
) -> dict[str, Log]:
    """A durable `Policy`'s decisions. It knows its own range, and which way is better."""
    frame = read_log(place)
    known = {key: frame.attrs[key] for key in ("reward_range", "lower_is_better")}
    unset = {key: value for key, value in known.items() if getattr(settings, key) is None}
    if frame.attrs["shared"]:
        raise InputError(
            f"{shown} has one model for all arms, and its log lacks the features of those that "
            "were not chosen; to audit the arms without features, export the log and audit that"
        )
    columns = frame.attrs["feature_columns"]
    unset["features"] = settings.features or tuple(columns)
    for name in frame[columns].select_dtypes("category"):  # or numbered ones would pass as amounts
        frame[name] = frame[name].cat.rename_categories(
            lambda value: "#" * (not str(value)[:1].isalpha()) + str(value)
        )
    is_retired, notes = frame["arm"].isin(frame.attrs["retired"]), []
    if retired := int(is_retired.sum()):  # or the advice would bring them back
        notes.append(f"{retired:,} decision(s) for retired arms were left out.")
    current = frame[~is_retired] if retired else frame
    logs = read_sums(current, settings.model_copy(update=unset), by, shown)
    learner = None
    if settings.policy is None:
        learner = learner_from({"name": frame.attrs["learner"], **frame.attrs["learner_settings"]})
    window = frame.attrs["window"]  # every reward is held until it closes
    service = Service(
        {str(arm): arm for arm in frame["arm"].cat.categories},
        {key: frame.attrs[key] for key in PolicySettings.model_fields if key in frame.attrs},
    )
    return {
        key: dataclasses.replace(
            log,
            skipped=log.skipped + retired,
            warnings=notes + log.warnings,
            served_by=learner,
            service=service,
            delay=window if window and window < math.inf else log.delay,
        )
        for key, log in logs.items()
    }
