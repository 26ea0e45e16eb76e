"""The decision log of a durable policy, read from its journal without changing the store."""

import contextlib
import itertools
import os
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unswayed.core.errors import InputError
from unswayed.core.validation import check_memory
from unswayed.online import events
from unswayed.online.arms import Arm
from unswayed.online.durable import records, version_1
from unswayed.online.durable.address import Address, is_url
from unswayed.online.durable.opening import locate, open_store
from unswayed.online.durable.sqlite import SQLiteStore, is_database
from unswayed.online.durable.store import Store
from unswayed.online.events import Event, Progress
from unswayed.online.features import log_columns
from unswayed.storage.atomic import replacing

if TYPE_CHECKING:
    import pandas as pd

STATUSES = ["pending", "rewarded", "expired", "unlearned", "retracted"]

_BYTES_A_ROW = 100
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class FoundPolicy(NamedTuple):
    place: str | Path
    shown: str  # with no password


def find_policy(source: str | os.PathLike[str]) -> FoundPolicy | None:
    """The durable policy that a user's path or URL names, or None if it may be a plain log."""
    if is_url(source) and os.fspath(source).lstrip().startswith("postgres"):
        return FoundPolicy(os.fspath(source), str(Address.checked(source)))
    path = Path(source).expanduser()
    return FoundPolicy(path, str(path)) if is_database(path) else None


def read_log(path: str | os.PathLike[str], *, name: str | None = None) -> pd.DataFrame:
    """The decisions of a durable policy, which may be in use meanwhile.

    It is given as to `Policy.open`: a file, or a PostgreSQL URL and a name.

    Returns:
        A row for each decision, with the columns `decision` (the number at the end of its id),
        `time`, `arm`, `probability`, `reward` and `status`, and `source` (a keyed hash) if any
        decision had one. Each feature has a column too, as it was given; with a shared model, as
        the chosen arm had it. The reward is the reported one, within the range, if the status is
        "rewarded", and the default if "expired". It is NaN if the status is "pending",
        "unlearned" or "retracted". `attrs` holds `learner` (its name), `learner_settings`,
        `retired` (the arms that are no longer served), `feature_columns`, and the policy's
        settings but the seed.
    """
    if is_url(path) or name is not None:
        with contextlib.closing(open_store(locate(path, name), True, may_create=False)) as shared:
            if not shared.head().last:
                raise InputError(f"there is no policy in {shared.name}")
            return log_of(shared)
    path = Path(path).resolve()
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    with contextlib.closing(SQLiteStore(path, read_only=True)) as store:
        store.check_complete()
        if store.version() == 1:
            return _frame(_Columns(version_1.read_events(store)))
        if not (store.version() and store.head().last):
            raise InputError(f"there is no policy in {path}")
        return log_of(store)


def log_of(store: Store) -> pd.DataFrame:
    """`read_log`, for any store."""
    while True:
        with contextlib.suppress(_OvertakenError):
            return _frame(_Columns(_read_events(store)))


class _OvertakenError(Exception):
    """Another process has pruned events that were still to be read."""


def _read_events(store: Store) -> Iterator[tuple[Event, Progress]]:
    (last, pruned), reached = store.head(), 0
    while reached < last:
        page = store.since(reached)
        for record in itertools.takewhile(lambda record: record.number <= last, page):
            if record.number > max(reached, pruned) + 1 or record.number <= reached:
                break
            reached = record.number
            if reached > pruned or record.kind not in records.PRUNABLE:
                yield records.decode(record, store.name)
        if not (page and reached >= min(page[-1].number, last)):
            if store.head().pruned > max(reached, pruned):
                raise _OvertakenError
            if pruned < last:
                raise records.damaged(store.name, max(reached, pruned) + 1)
            return


class _Columns:
    """What the events say of the decisions, the arms and the settings."""

    def __init__(self, journal: Iterable[tuple[Event, Progress]]) -> None:
        self.names: list[Arm] = []
        self.retired: list[int] = []
        self.retracted: list[int] = []
        self.decisions: list[NDArray[Any]] = [np.zeros(0, events.DECISION)]
        self.rewards: list[tuple[NDArray[Any], NDArray[Any]]] = []
        self.writers: list[tuple[int, int]] = []  # each with a number of decisions
        self.features: list[NDArray[Any]] = []  # each is (decisions, features)
        count = size = 0
        for page in itertools.batched(journal, 256, strict=False):
            decided, rewarded, raw = [], [], []
            for event, self.progress in page:
                match event:
                    case events.Decided():
                        decided.append(event.rows.tobytes())
                        self._note_writer(event.writer, len(event.rows))
                        if size:
                            raw.append(event.memo[:, -size:])
                    case events.Rewarded():
                        rewarded.append(event.rows.tobytes())
                    case events.Retracted():
                        self.retracted += event.numbers
                    case events.ArmsChanged():
                        self.names += event.added
                        self.retired += event.retired
                    case events.Reconfigured():
                        self.learner, self.settings = event.learner, event.settings
                        size = len(self.settings.features)
            self.features.append(np.concatenate([np.zeros((0, size)), *raw]))
            self.decisions.append(np.frombuffer(b"".join(decided), events.DECISION))
            rows = np.frombuffer(b"".join(rewarded), events.REWARD)
            counted = rows["verdict"] <= events.FOR_RETIRED_ARM
            self.rewards.append((rows["number"][counted], rows["reward"][counted]))
            count += len(self.decisions[-1])
            needed = (_BYTES_A_ROW + 24 * size) * count
            check_memory(needed, f"a log of {count:,} decisions or more", "prune it")

    def _note_writer(self, writer: int, count: int) -> None:
        if self.writers and self.writers[-1][0] == writer:
            count += self.writers.pop()[1]
        self.writers.append((writer, count))

    def __getitem__(self, name: str) -> NDArray[Any]:
        return np.concatenate([rows[name] for rows in self.decisions])


def _outcomes(columns: _Columns, times: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The reward and the status of the decisions that were learned from, which run unbroken."""
    progress, settings = columns.progress, columns.settings
    first, rewards = progress.made + 1 - len(times), np.full(len(times), np.nan)
    for numbers, values in columns.rewards:
        rewards[numbers[numbers >= first] - first] = values[numbers >= first]
    answered = ~np.isnan(rewards)
    # Showing rewards that are held would show the clicks sooner than the non-clicks.
    closed = answered & (not progress.holding)
    closed[: max(progress.oldest - first, 0)] = True
    if settings.window is not None:
        closed |= times + settings.window <= time.time()
    rewards[~answered] = progress.default_reward
    status = closed * (2 - answered.view(np.int8))
    retracted = np.array(columns.retracted, np.int64) - first
    status[retracted[retracted >= 0]] = STATUSES.index("retracted")
    closed[retracted[retracted >= 0]] = False
    return np.where(closed, rewards.clip(*settings.reward_range), np.nan), status


def _frame(columns: _Columns) -> pd.DataFrame:
    import pandas as pd

    times, is_learned = columns["time"], columns["standing"] == events.LEARNED
    rewards = np.full(len(times), np.nan)
    status = np.full(len(times), STATUSES.index("unlearned"), np.int8)
    rewards[is_learned], status[is_learned] = _outcomes(columns, times[is_learned])
    codes = {name: code for code, name in enumerate(dict.fromkeys(columns.names))}
    arms = pd.CategoricalDtype(pd.Index(list(codes), dtype=object))
    by_key = np.array([codes[name] for name in columns.names], np.int32)
    frame = pd.DataFrame(
        {
            "decision": columns["sequence"],
            "time": pd.DatetimeIndex(np.round(times * 1e6).astype("datetime64[us]"), tz="UTC"),
            "arm": pd.Categorical.from_codes(by_key[columns["arm"]], dtype=arms),
            "probability": columns["probability"],
            "reward": rewards,
            "status": pd.Categorical.from_codes(status, dtype=pd.CategoricalDtype(STATUSES)),
        },
        copy=False,
    )
    if not (frame["decision"].is_monotonic_increasing and frame["decision"].is_unique):
        writers, lengths = np.array(columns.writers).T
        by_run, distinct = pd.factorize(writers)
        names = pd.Index([f"{writer:x}" for writer in distinct])
        frame["writer"] = pd.Categorical.from_codes(by_run.repeat(lengths), names)
    if (sources := columns["source"]).any():
        frame["source"] = pd.arrays.IntegerArray(sources, sources == 0)
    features = columns.settings.features
    if headings := log_columns(features):
        found = dict(zip(headings, np.concatenate(columns.features).T, strict=True))
        for name, (_, categories) in zip(headings, features, strict=True):
            if categories:
                places = np.nan_to_num(found[name], nan=-1).astype(int)
                found[name] = pd.Categorical.from_codes(places, pd.Index(categories, dtype=object))
        frame = pd.concat([frame, pd.DataFrame(found)], axis=1)
    learner, live = columns.learner.to_plain(), set(np.delete(by_key, columns.retired).tolist())
    frame.attrs = {
        "learner": learner.pop("name"),
        "learner_settings": learner,
        "retired": [name for name, code in codes.items() if code not in live],
        "feature_columns": headings,
        **{name: value for name, value in columns.settings if name != "seed"},
    }
    return frame


def export(read: Callable[[], pd.DataFrame], target: Path) -> None:
    """Write the log as Parquet or CSV."""
    import duckdb
    import pandas as pd

    kind = target.suffix.lower()
    if kind not in (".parquet", ".csv"):
        raise InputError(f"a log is exported to a .parquet or a .csv file, not {target.name!r}")
    frame = read()
    for name in frame[["arm", *frame.attrs["feature_columns"]]].select_dtypes("category"):
        labels, codes = list(frame[name].cat.categories), frame[name].cat.codes.to_numpy()
        if name == "arm" and all(isinstance(arm, int) and abs(arm) < 2**63 for arm in labels):
            frame[name] = np.array(labels, np.int64)[codes]
        else:
            texts = [_inert(label) if kind == ".csv" else str(label) for label in labels]
            merged, distinct = pd.factorize(np.array(texts, object))  # 1 and "1" are now the same
            frame[name] = pd.Categorical.from_codes(
                np.append(merged, -1)[codes], pd.Index(distinct)
            )
    with duckdb.connect() as db, replacing(target, private=True) as draft:
        db.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
        table = db.from_df(frame)
        try:
            (table.write_csv if kind == ".csv" else table.write_parquet)(str(draft.resolve()))
        except duckdb.IOException as error:
            raise OSError(f"{target} cannot be written: {error}") from None


def _inert(arm: Arm) -> str:
    """Text that a spreadsheet will not run as a formula."""
    return f"'{arm}" if isinstance(arm, str) and arm.startswith(_FORMULA_STARTS) else str(arm)
