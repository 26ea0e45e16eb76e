"""Reduce the usable rows of an event log, or of totals, to sums for each arm and slice of time."""

import re
import unicodedata
from collections import Counter, defaultdict
from typing import Any

import numpy as np

from unswayed.core.errors import InputError
from unswayed.logs import columns
from unswayed.logs.columns import Roles
from unswayed.logs.layout import plain_name
from unswayed.logs.log import SLICES, Log, Scale, Sums, check_arms, range_around
from unswayed.logs.options import LARGEST, ReadOptions
from unswayed.logs.raw import RawTable, quote_cell
from unswayed.logs.times import Clock

_TIMES_SAMPLED = 100_000


def summarise(
    sheet: RawTable, rows: str, title: str, roles: Roles, options: ReadOptions, clock: Clock | None
) -> Log:
    """The log in `rows`: SQL for a table of arm, x and, where their roles are filled, n, p, t."""
    totals, warnings = "count" in roles, []
    low, high = options.reward_range or (-LARGEST, LARGEST)
    count, arms, least, greatest, whole, outside, first, last = sheet.db.sql(
        f"""SELECT count(*), count(DISTINCT arm), min(x), max(x), bool_and(x = floor(x)),
            count(*) FILTER (x NOT BETWEEN {_exact(low)} AND {_exact(high)}),
            {"min(t), max(t)" if clock else "0, 0"} FROM {rows}"""
    ).fetchall()[0]
    check_arms(title, arms)
    low, high = options.reward_range or ((0.0, 1.0) if totals else range_around(least, greatest))
    if outside and not totals:
        warnings.append(f"{outside:,} reward(s) outside --range were moved to its nearer end.")

    starts = _slice_starts(sheet, rows, count, first) if clock else [0.0]
    which = " + ".join(["0", *(f"(t >= {_exact(start)})::INT" for start in starts[1:])])
    cells = sheet.db.sql(
        f"""SELECT arm, slice, sum(n), fsum(x), fsum(n * w), fsum(n * w * w), fsum(w * x),
            fsum(w * x * x)
        FROM (SELECT arm, {which} AS slice, {"n" if totals else "1.0::DOUBLE"} AS n,
            {"x" if totals else f"least(greatest(x, {_exact(low)}), {_exact(high)})"} AS x,
            {"1 / p" if "propensity" in roles else "1"} AS w FROM {rows})
        GROUP BY ALL ORDER BY ALL"""
    ).fetchall()
    names, sums = _tabulate(cells, len(starts))
    if totals:  # no spread is recorded, so take the widest that the range allows
        sums.wxx[:] = sums.wx * (low + high) - sums.w * low * high
        if not sums.trials.any():
            raise InputError(f"{title}: every count is 0")
        if count > len(names) and not clock:
            warnings.append(f"The {count:,} rows of totals were added up into {len(names):,} arms.")

    reward = sheet.columns[roles["reward"]]
    is_cost = options.lower_is_better
    is_cost = columns.mentions(reward, columns.COSTS) if is_cost is None else is_cost
    binary = whole and (low, high) == (0, 1)
    if least == 0 and not binary and columns.mentions(reward, columns.DURATIONS):
        warnings.append("Some times are exactly 0. If those are failures, add --missing 0.")
    trials = plain_name(sheet.columns[roles["count"]]) if totals else ""
    trials = trials if trials.isalpha() and trials.endswith("s") else "rounds"
    return Log(
        name=title,
        layout="totals" if totals else "events",
        columns={role: sheet.columns[column] for role, column in roles.items()},
        arms=names,
        by_stratum=Sums(*(values[:, None] for values in sums)),
        unused=[name for i, name in enumerate(sheet.columns) if i not in roles.values()],
        scale=Scale(low, high, is_cost, binary, _reward_name(reward, binary), trials),
        starts=[clock.label(start) for start in starts] if clock else [""],
        rows=count,
        days=(last - first) / clock.per_second / 86_400 if clock and clock.per_second else None,
        warnings=warnings + _lookalikes(names),
    )


def _exact(number: float) -> str:
    """SQL for a float. A bare literal would be read as a decimal, and rounded twice."""
    return f"'{number!r}'::DOUBLE"


def _slice_starts(sheet: RawTable, rows: str, count: int, first: float) -> list[float]:
    """Times that cut the rows into slices of about the same size."""
    sample = f"SELECT t FROM {rows} AND hash(rowid) % {max(1, count // _TIMES_SAMPLED)} = 0"
    times = sheet.db.sql(sample).fetchnumpy()["t"]
    cuts = np.quantile(np.asarray(times, float), np.arange(1, SLICES) / SLICES, method="higher")
    starts: list[float] = np.unique([first, *cuts]).tolist()
    return starts


def _tabulate(cells: list[tuple[Any, ...]], slices: int) -> tuple[list[str], Sums]:
    """Spellings that look the same are one arm, which goes by the commonest of them."""
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    looks = {arm: _look(arm) for arm in {cell[0] for cell in cells}}
    for arm, _, trials, *_ in cells:
        spellings[looks[arm]][arm] += trials
    index = {look: position for position, look in enumerate(sorted(spellings, key=_natural))}
    table = np.zeros((len(Sums._fields), slices, len(index)))
    for arm, part, *values in cells:
        table[:, part, index[looks[arm]]] += values
    return [spellings[look].most_common(1)[0][0] for look in index], Sums(*table)


def _look(name: str) -> str:
    """An accent can be stored in two ways, and a space in several."""
    return re.sub(r"\s", " ", unicodedata.normalize("NFC", name)).strip("\0\u200b\ufeff")


def _natural(name: str) -> tuple[list[tuple[int, str]], str]:
    """A key that sorts "item 2" before "item 10"."""
    parts = re.split(r"(\d+)", name.casefold())
    return [(len(part) * (i % 2), part) for i, part in enumerate(parts)], name


def _reward_name(column: str, binary: bool) -> str:
    if not binary:
        return column
    words = plain_name(column).replace("clicked", "click").replace("converted", "conversion")
    for word in words.split("_"):
        if word in columns.EVENTS | (columns.COSTS - columns.AMOUNTS) | {"reward", "rewards"}:
            return word + ("es" if word.endswith("ss") else "" if word.endswith("s") else "s")
    return "events"


def _lookalikes(names: list[str]) -> list[str]:
    alike = defaultdict(list)
    for name in names:
        alike[re.sub(r"\.0*$", "", unicodedata.normalize("NFKC", name).casefold())].append(name)
    return [
        f"{' and '.join(map(quote_cell, same))} differ only in spelling, and were kept apart."
        for same in alike.values()
        if len(same) > 1
    ][:5]
