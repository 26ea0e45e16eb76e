"""The decision log of a durable policy, read from its journal without changing the file."""

import contextlib
import os
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from unswayed.core.arrays import Ints
from unswayed.core.errors import InputError
from unswayed.core.validation import check_memory
from unswayed.online import book, database
from unswayed.online.settings import Arm
from unswayed.storage.atomic import replacing

if TYPE_CHECKING:
    import pandas as pd

_STATUSES = ["pending", "rewarded", "expired"]
_BYTES_A_ROW = 100
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def read_log(path: str | os.PathLike[str]) -> pd.DataFrame:
    """The decisions in a durable policy's file, which may be in use meanwhile.

    Returns:
        A row for each decision, with the columns `decision` (the number at the end of its id),
        `time`, `arm`, `probability`, `reward` and `status`. The reward is NaN while the status is
        "pending", the reported one if "rewarded" and the worst one if "expired". `attrs` holds
        `learner` (its name), `learner_settings`, `reward_range`, `lower_is_better`, `window`,
        `max_pending` and `retired` (the arms that are no longer served).
    """
    import pandas as pd

    path = Path(path).resolve()
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    with database.plain_errors(path), contextlib.closing(database.connect_to_read(path)) as db:
        db.execute("BEGIN")
        if (origin := database.read_origin(db, path)) is None:
            raise InputError(f"there is no policy in {path}")
        last = db.execute("SELECT decisions, oldest FROM journal ORDER BY event DESC").fetchone()
        made, oldest = last or (0, 1)
        columns = _choices(db, made)
        numbers = columns["number"]
        rewards = _rewards(db, made - len(numbers) + 1, len(numbers))
        codes, names, retired = _name_arms(db, origin.arms, numbers, columns["arm"])

    settings, answered = origin.settings, ~np.isnan(rewards)
    closed = numbers < oldest
    # Showing rewards from open windows would show the clicks sooner than the non-clicks.
    closed |= (
        answered if settings.window is None else columns["time"] + settings.window <= time.time()
    )
    rewards[~answered] = settings.worst
    rewards[~closed] = np.nan
    microseconds = np.round(columns["time"] * 1e6).astype("datetime64[us]")
    arms = pd.CategoricalDtype(pd.Index(names, dtype=object))
    status = (closed * (2 - answered.view(np.int8))).astype(np.int8)
    frame = pd.DataFrame(
        {
            "decision": numbers,
            "time": pd.DatetimeIndex(microseconds, tz="UTC"),
            "arm": pd.Categorical.from_codes(codes, dtype=arms),
            "probability": columns["probability"],
            "reward": rewards,
            "status": pd.Categorical.from_codes(status, dtype=pd.CategoricalDtype(_STATUSES)),
        },
        copy=False,
    )
    frame.attrs = {
        "learner": origin.learner.name,
        "learner_settings": origin.learner.settings,
        "reward_range": settings.reward_range,
        "lower_is_better": settings.lower_is_better,
        "window": settings.window,
        "max_pending": settings.max_pending,
        "retired": retired,
    }
    return frame


def _records(db: sqlite3.Connection, kind: int) -> Iterator[NDArray[Any]]:
    row = book.CHOICE if kind == database.CHOICES else book.ANSWER
    rows = db.execute("SELECT data FROM journal WHERE kind = ? ORDER BY event", [kind])
    while some := rows.fetchmany(512):
        yield np.frombuffer(b"".join([data for (data,) in some]), row)


def _choices(db: sqlite3.Connection, made: int) -> dict[str, NDArray[Any]]:
    """Pruning drops the oldest decisions only, so the rest run unbroken up to number `made`."""
    first = next(_records(db, database.CHOICES), {"number": [made + 1]})["number"][0]
    count = made - first + 1
    check_memory(_BYTES_A_ROW * count, f"a log of {count:,} decisions", "prune it")
    names = "number", "time", "arm", "probability"
    columns = {name: np.empty(count, book.CHOICE[name]) for name in names}
    for records in _records(db, database.CHOICES):
        start = records["number"][0] - first
        for name, column in columns.items():
            column[start : start + len(records)] = records[name]
    return columns


def _rewards(db: sqlite3.Connection, first: int, count: int) -> NDArray[np.float64]:
    rewards = np.full(count, np.nan)
    for records in _records(db, database.REWARDS):
        kept = (records["verdict"] <= book.FOR_RETIRED_ARM) & (records["number"] >= first)
        rewards[records["number"][kept] - first] = records["reward"][kept]
    return rewards


def _name_arms(
    db: sqlite3.Connection, arms: list[Arm], numbers: Ints, positions: Ints
) -> tuple[Ints, list[Arm], list[Arm]]:
    """Turn positions among the arms of the time into codes for all the arms there have been.

    Returns:
        The codes, the arms that they stand for, and those of them that are now retired.
    """
    codes = {arm: code for code, arm in enumerate(arms)}
    current, start = np.arange(len(arms)), 0
    changes = "SELECT decisions, data FROM journal WHERE kind = ? ORDER BY event"
    for made, data in db.execute(changes, [database.ARMS]):
        stop = int(np.searchsorted(numbers, made, side="right"))
        positions[start:stop] = current[positions[start:stop]]
        change = database.ArmChange.model_validate_json(data)
        added = np.array([codes.setdefault(arm, len(codes)) for arm in change.added], int)
        current, start = np.concatenate([np.delete(current, change.retired), added]), stop
    positions[start:] = current[positions[start:]]
    names = list(codes)
    return positions, names, [names[code] for code in np.delete(np.arange(len(names)), current)]


def export(source: Path, target: Path) -> None:
    """Write the log of the database `source` as Parquet or CSV."""
    import duckdb
    import pandas as pd

    kind = target.suffix.lower()
    if kind not in (".parquet", ".csv"):
        raise InputError(f"a log is exported to a .parquet or a .csv file, not {target.name!r}")
    frame = read_log(source)
    arms, codes = list(frame["arm"].cat.categories), frame["arm"].cat.codes.to_numpy()
    if all(isinstance(arm, int) and abs(arm) < 2**63 for arm in arms):
        frame["arm"] = np.array(arms, np.int64)[codes]
    else:
        texts = [_inert(arm) if kind == ".csv" else str(arm) for arm in arms]
        merged, distinct = pd.factorize(np.array(texts, object))  # 1 and "1" are now the same
        frame["arm"] = pd.Categorical.from_codes(merged[codes], pd.Index(distinct))
    with duckdb.connect() as db, replacing(target) as draft:
        db.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
        table = db.from_df(frame)
        try:
            (table.write_csv if kind == ".csv" else table.write_parquet)(str(draft.resolve()))
        except duckdb.IOException as error:
            raise OSError(f"{target} cannot be written: {error}") from None


def _inert(arm: Arm) -> str:
    """Text that a spreadsheet will not run as a formula."""
    return f"'{arm}" if isinstance(arm, str) and arm.startswith(_FORMULA_STARTS) else str(arm)
