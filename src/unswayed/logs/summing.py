"""Reduce typed rows to sums for each slice of time, position and arm."""

import dataclasses
import re
import unicodedata
from collections import defaultdict

import numpy as np
import pyarrow as pa

from unswayed.core.arrays import Floats
from unswayed.core.errors import InputError
from unswayed.logs import names, times
from unswayed.logs.labels import Labels
from unswayed.logs.log import Log, Scale, add_up, check_arms, range_around
from unswayed.logs.options import MAX_STRATA, ReadOptions
from unswayed.logs.raw import quote_cell
from unswayed.logs.rows import Rows
from unswayed.logs.slicing import slice_starts

_MOST_CELLS = 200_000  # of positions x arms
_STAND_INS = {
    "clicked": "click",
    "converted": "conversion",
    "ctr": "click",
    "conv": "conversion",
    "cvr": "conversion",
}


def summarise(rows: Rows, options: ReadOptions) -> Log:
    """One experiment's log."""
    check_arms(rows.name, len(rows.arms))
    warnings = list(rows.notes)
    scale = _scale(rows, options, warnings)
    if rows.count is not None and not rows.count.any():
        raise InputError(f"{rows.name}: every count is 0")
    strata = [""]
    if rows.position is not None:
        codes, strata = rows.position.sorted_names()
        if len(strata) > MAX_STRATA or len(strata) * len(rows.arms) > _MOST_CELLS:
            raise InputError(
                f"{rows.name} has {len(strata):,} positions and {len(rows.arms):,} arms, and the "
                f"limits are {MAX_STRATA} positions and {_MOST_CELLS:,} pairs"
            )
        rows = dataclasses.replace(rows, position=Labels(codes, pa.array(strata)))
    if rows.count is not None and rows.time is None and len(rows) > len(rows.arms) * len(strata):
        warnings.append(
            f"The {len(rows):,} rows of totals were added up into {len(rows.arms):,} arms."
        )
    cuts = slice_starts(rows)
    column = rows.columns.get("time")
    return Log(
        name=rows.name,
        layout="events" if rows.count is None else "totals",
        columns=rows.columns,
        unused=rows.unused,
        arms=rows.arms,
        by_stratum=add_up(rows, cuts, scale),
        strata=strata,
        scale=scale,
        starts=[times.label(cut, column, rows.has_dates) for cut in cuts] if column else [""],
        rows=len(rows),
        records=rows,
        cuts=cuts,
        skipped=rows.skipped,
        filtered=rows.filtered,
        days=float(np.ptp(rows.time)) / times.DAY
        if rows.time is not None and rows.has_dates
        else None,
        delay=rows.delay,
        warnings=warnings + _lookalikes(rows.arms),
    )


def _scale(rows: Rows, options: ReadOptions, warnings: list[str]) -> Scale:
    name, reward = rows.reward_name, rows.reward
    least, greatest = float(reward.min()), float(reward.max())
    is_totals = rows.count is not None
    low, high = options.reward_range or ((0.0, 1.0) if is_totals else range_around(least, greatest))
    if not is_totals and (least < low or greatest > high):
        outside = np.count_nonzero((reward < low) | (reward > high))
        warnings.append(f"{outside:,} reward(s) outside --range were moved to its nearer end.")
    is_cost = options.lower_is_better
    is_cost = names.mentions(name, names.COSTS) if is_cost is None else is_cost
    is_rate = is_totals and names.mentions(name, names.RATES)
    binary = (low, high) == (0, 1) and (is_rate or _are_whole(reward, is_totals))
    if least == 0 and not binary and names.mentions(name, names.DURATIONS):
        warnings.append("Some times are exactly 0. If those are failures, add --missing 0.")
    trials = names.plain_name(rows.columns.get("count", ""))
    trials = "impressions" if trials.startswith("imp") else trials
    trials = trials if trials.isalpha() and trials.endswith("s") else "rounds"
    return Scale(low, high, is_cost, binary, _event_name(name) if binary else name, trials)


def _are_whole(reward: Floats, are_sums: bool) -> bool:
    return not ((reward % 1).any() if are_sums else ((reward > 0) & (reward < 1)).any())


def _event_name(column: str) -> str:
    for word in (_STAND_INS.get(word, word) for word in names.plain_name(column).split("_")):
        if word in names.EVENTS | (names.COSTS - names.AMOUNTS) | {"reward", "rewards"}:
            return word + ("es" if word.endswith("ss") else "" if word.endswith("s") else "s")
    return "events"


def _lookalikes(arms: list[str]) -> list[str]:
    alike = defaultdict(list)
    for name in arms:
        alike[re.sub(r"\.0*$", "", unicodedata.normalize("NFKC", name).casefold())].append(name)
    return [
        f"{' and '.join(map(quote_cell, same))} differ only in spelling, and were kept apart."
        for same in alike.values()
        if len(same) > 1
    ][:5]
