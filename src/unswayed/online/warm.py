"""Past results, in any of the forms that `warm_start` takes, as each arm's count and sum."""

import os
import reprlib
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pydantic

from unswayed.core.arrays import Floats, Ints
from unswayed.core.errors import InputError
from unswayed.core.validation import explain
from unswayed.online.arms import Arm
from unswayed.online.decisions import as_numbers
from unswayed.online.durable.log import read_log
from unswayed.online.durable.sqlite import is_database
from unswayed.online.settings import Settings, listed

_MOST = 10**15  # decisions


def totals(
    given: Any,
    rewards: Any,
    counts: Any,
    options: dict[str, Any],
    settings: Settings,
    live: list[Arm],
) -> tuple[list[Arm], Ints, Floats]:
    """The arms, their counts, and the sums of their scaled rewards."""
    if rewards is None and counts is None:
        given, rewards, counts = _read(given, options, settings, live)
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
    count, total = (np.bincount(np.array(rows, int), v, len(places)) for v in (pulls, scaled))
    return [arm for _, arm in places], count.astype(np.int64), total.clip(0, count).astype(float)


def _read(
    source: Any, options: dict[str, Any], settings: Settings, live: list[Arm]
) -> tuple[list[Arm], Floats, Floats]:
    from unswayed.logs.options import ReadOptions
    from unswayed.logs.reading import read_sums

    is_path = isinstance(source, str | os.PathLike)
    if not (is_path or hasattr(source, "columns")):
        raise InputError("warm_start takes arms and rewards, or else a data frame or a log file")
    if is_path and is_database(path := Path(source).expanduser()):
        frame = read_log(path)
        source = frame[~frame["arm"].isin(frame.attrs["retired"])]
    known = {"reward_range": settings.reward_range, "lower_is_better": settings.lower_is_better}
    try:
        reading = ReadOptions.model_validate(known | options)
    except pydantic.ValidationError as error:
        raise explain(error, "warm_start", ReadOptions.model_fields) from None
    log = read_sums(source, reading)[""]
    names, uses = {str(arm): arm for arm in live}, Counter(map(str, live))
    if twice := [name for name in log.arms if uses[name] > 1]:
        raise InputError(f"the log's arm {twice[0]} could be the number or the text")
    sums = log.sums.over()
    return [names.get(name, name) for name in log.arms], sums.x, sums.trials
