"""Past results, in any of the forms that `warm_start` takes, checked and scaled."""

import os
import reprlib
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pydantic

from unswayed.core.arrays import Floats
from unswayed.core.errors import InputError
from unswayed.core.validation import explain
from unswayed.online.arms import Arm
from unswayed.online.decisions import as_numbers
from unswayed.online.durable.log import read_log
from unswayed.online.durable.sqlite import is_database
from unswayed.online.features import Category, RowReader, log_columns
from unswayed.online.past import Past
from unswayed.online.settings import Settings, listed
lazy from unswayed.logs.names import plain_name
lazy from unswayed.logs.rows import Rows

_MOST = 10**15  # decisions
_MOST_NUMBERS = 50_000_000  # with features, since they are stored in one record


def checked(
    given: Any,
    rewards: Any,
    counts: Any,
    contexts: Any,
    options: dict[str, Any],
    settings: Settings,
    live: list[Arm],
) -> Past:
    """The arguments of `warm_start`, or the log that they name."""
    if contexts is not None and not (settings.features and counts is None and rewards is not None):
        raise InputError("contexts= goes with arms and rewards alone, for a policy with features")
    if rewards is None and counts is None:
        given, rewards, counts, contexts = _read(given, options, settings, live)
    elif options:
        raise InputError(f"{next(iter(options))}= is for a data frame or a file, given alone")
    arms = listed(given.tolist() if hasattr(given, "tolist") else given, "arms")
    sums = as_numbers(rewards, len(arms), "rewards", "row")
    pulls = np.ones(len(arms)) if counts is None else as_numbers(counts, len(arms), "counts", "row")
    if not ((pulls >= 0) & (pulls == np.floor(pulls))).all() or pulls.sum() > _MOST:
        raise InputError("counts should be whole numbers, from 0 up to 10^15 in all")
    scaled = (sums - pulls * settings.worst) / settings.reach
    if len(outside := np.flatnonzero(~(abs(scaled - pulls / 2) <= pulls * (0.5 + 1e-9)))):
        row = outside[0]
        told = f"is {sums[row]}" if counts is None else f"sums to {sums[row]} in {pulls[row]:,.0f}"
        raise InputError(
            f"rewards should be in the range {settings.reward_range}, "
            f"and that of {reprlib.repr(arms[row])} {told}"
        )
    places: dict[tuple[bool, Any], int] = {}
    try:  # 1.0 and True equal 1, and are not arms
        rows = [places.setdefault((isinstance(a, bool | float), a), len(places)) for a in arms]
    except TypeError:
        raise InputError("an arm is a string or an integer; give one for each row") from None
    if contexts is not None:
        if len(arms) > (most := _MOST_NUMBERS // (len(settings.features) + 2)):
            raise InputError(f"with these features, warm_start takes {most:,} rows at a time")
        contexts = RowReader(settings.features).matrix(contexts, len(arms), "row")
    return Past([arm for _, arm in places], np.array(rows, int), pulls, scaled, contexts)


def _read(
    source: Any, options: dict[str, Any], settings: Settings, live: list[Arm]
) -> tuple[list[Arm], Floats, Floats | None, Any]:
    from unswayed.logs.options import ReadOptions
    from unswayed.logs.reading import read_rows, read_sums

    is_path = isinstance(source, str | os.PathLike)
    if not (is_path or hasattr(source, "columns")):
        raise InputError("warm_start takes arms and rewards, or else a data frame or a log file")
    if is_path and is_database(path := Path(source).expanduser()):
        frame = read_log(path)
        source = frame[~frame["arm"].isin(frame.attrs["retired"])]
    known = {"reward_range": settings.reward_range, "lower_is_better": settings.lower_is_better}
    columns = log_columns(settings.features)
    if not getattr(source, "attrs", {}).get("feature_columns"):
        columns = [name for name, _ in settings.features]
    try:
        reading = ReadOptions.model_validate(known | options)
    except pydantic.ValidationError as error:
        raise explain(error, "warm_start", ReadOptions.model_fields) from None
    if columns:
        rows = read_rows(
            source, reading.model_copy(update={"features": reading.features or tuple(columns)})
        )
        if rows.count is not None:
            raise InputError(f"{rows.name} holds totals; features need a row for each decision")
        arms = np.array(_as_live(rows.arms, live), object)[rows.arm].tolist()
        return arms, rows.reward, None, _contexts(rows, reading.features or columns, settings)
    log = read_sums(source, reading)[""]
    sums = log.sums.over()
    return _as_live(log.arms, live), sums.x, sums.trials, None


def _as_live(logged: list[str], live: list[Arm]) -> list[Arm]:
    names, uses = {str(arm): arm for arm in live}, Counter(map(str, live))
    if twice := [name for name in logged if uses[name] > 1]:
        raise InputError(f"the log's arm {twice[0]} could be the number or the text")
    return [names.get(name, name) for name in logged]


def _contexts(rows: Rows, columns: Sequence[str], settings: Settings) -> Any:
    """The reader gives a column of text as an indicator for each of its values."""
    assert rows.features is not None
    if len(columns) != len(settings.features):
        raise InputError(f"features= should name {len(settings.features):,} columns, in order")
    read, found = dict(zip(rows.feature_names, rows.features.T, strict=True)), []
    found_as = [name.partition("=")[0] for name in read]
    spelled = {plain_name(name): name for name in found_as} | {name: name for name in found_as}
    for wanted, (_, categories) in zip(columns, settings.features, strict=True):
        column = spelled.get(wanted) or spelled.get(plain_name(wanted), wanted)
        if column in read:
            values = read[column]
        else:
            texts = [name for name in read if name.startswith(f"{column}=")]
            values = np.empty(len(rows), object)
            for text in texts:
                values[read[text] > 0] = text.removeprefix(f"{column}=")
        if categories:
            known = {key: one for one in categories for key in _spellings(one)}
            values = np.array([known.get(value, value) for value in values.tolist()], object)
        found.append(values)
    return np.column_stack(found)


def _spellings(category: Category) -> list[object]:
    """How the reader may give it."""
    with suppress(ValueError):
        return [str(category), float(category)]
    return [category]
