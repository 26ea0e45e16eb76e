"""Rows of totals: those that sum other rows, rates in place of sums, and frequency tables."""

import re
import shlex
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from unswayed.core.arrays import Floats, Ints
from unswayed.logs import names
from unswayed.logs.draft import Draft
from unswayed.logs.labels import Codes, Mask, combined
from unswayed.logs.numbers import parse_numbers
from unswayed.logs.options import LARGEST
from unswayed.logs.raw import Malformed, quote_cell

type Equal = Callable[[Floats, Floats], Mask]

TOTAL = r"(grand |sub-?)?(totals?|sum)( *:.*)?"
AVERAGE = r"(mean|average|avg)( *:)?"

_NO_NAME = r"[-–—]*"
_NOTE = "{} row(s) that sum other rows were left out, the first being "


def is_rate(draft: Draft) -> bool:
    """Whether the reward column holds rates, such as 4.0%."""
    if "reward" not in draft.roles:
        return False
    signs = draft.cells.numbers(draft.roles["reward"]).signs
    return "%" in signs or names.mentions(draft.name("reward"), names.RATES)


def to_sums(draft: Draft, count: Floats) -> None:
    """Turn rates, averages and frequency tables into sums of rewards."""
    name, reward = draft.name("reward"), draft.reward
    if is_rate(draft):
        has_sign = "%" in draft.cells.numbers(draft.roles["reward"]).signs
        is_percent = (
            "%" in name
            or names.mentions(name, ("pct", "percent"))
            or (draft.kept(reward) > 1).any()
        )
        if not (is_percent or has_sign):
            draft.table.notes.append(f"{quote_cell(name)} was read as a share of 1, not per cent.")
        sums = reward * count / (100 if is_percent and not has_sign else 1)
        draft.reward = np.where(abs(sums - sums.round()) < 1e-6, sums.round(), sums)
    elif names.mentions(name, names.AVERAGES):
        draft.reward = reward * count
    elif (
        "count" in draft.roles
        and not (draft.kept(reward) > 1).any()
        and (draft.kept(count) > 1).any()
    ):
        if _is_frequency_table(draft):
            draft.reward = reward * count
            draft.table.notes.append(
                f"Each row counts the decisions with one value of {quote_cell(name)}."
            )
        elif not draft.options.count and _is_no_sum(draft, count):
            flag = shlex.quote(draft.name("count"))
            draft.questions.append(
                f"{quote_cell(name)} is only ever 0 or 1, so {quote_cell(draft.name('count'))} may "
                f"not count the trials; add --count {flag} if it does, or --ignore {flag}"
            )


def _is_frequency_table(draft: Draft) -> bool:
    """Whether the rows were grouped by everything, the reward included."""
    if (
        names.plain_name(draft.name("reward")).endswith("s")
        or not np.isin(draft.kept(draft.reward), (0, 1)).all()
    ):
        return False
    cells = row_keys(draft, draft.categories())
    with_reward = combined([cells, draft.kept(draft.reward).astype(int)])
    return bool(cells.max() < with_reward.max() == len(cells) - 1)


def _is_no_sum(draft: Draft, count: Floats) -> bool:
    """Whether sums of so many trials would surely have reached 2."""
    count, reward = np.nan_to_num(draft.kept(count)), np.nan_to_num(draft.kept(draft.reward))
    mean = np.maximum(count * reward.sum() / count.sum(), 0)
    twos = ((1 - np.exp(-mean) * (1 + mean)) * (count > 1)).sum()
    is_flag = names.mentions(draft.name("reward"), (names.OUTCOMES - names.EVENTS) | {"is", "has"})
    return bool(twos > 10 or (is_flag and len(count) > 100))


def row_keys(draft: Draft, columns: Iterable[int]) -> Ints:
    """For the rows in play, a code for each combination of arm, time, position and `columns`."""
    columns = [
        *columns,
        *(draft.roles[r] for r in ("arm", "position", "group", "source") if r in draft.roles),
    ]
    keys: list[Any] = [draft.kept(draft.cells.labels(column).codes) for column in columns]
    if "time" in draft.roles:
        times = draft.kept(draft.cells.times(draft.roles["time"]).values)
        keys.append(np.unique(times, return_inverse=True)[1])
    return combined(keys)


def drop_totals(draft: Draft) -> Mask:
    """Leave out the rows that sum others. Returns those that only claim to."""
    arms = draft.cells.labels(draft.roles["arm"])
    has_counts = draft.count is not None
    sizes = draft.kept_labels(arms).sizes()
    if not has_counts and not (sizes == 1).any():
        return np.zeros(len(draft.keep), bool)
    is_single = sizes[arms.codes] == 1
    sums = np.nan_to_num(
        np.stack([draft.reward] if draft.count is None else [draft.reward, draft.count], 1)
    )
    sums[~draft.keep | (abs(sums) > LARGEST).any(axis=1)] = 0
    tolerance = 0.05 if is_rate(draft) else 1e-3 * bool((sums[:, 0] % 1).any())

    def equal(a: Floats, b: Floats) -> Mask:
        same: Mask = np.isclose(a, b, rtol=[tolerance, 0][: sums.shape[1]]).all(axis=-1)
        return same

    worded = arms.matching(TOTAL)
    is_average = arms.matching(AVERAGE) & draft.keep & has_counts
    if is_average.any():
        others = sums[draft.keep & ~is_average & ~worded]
        is_average &= np.isclose(sums, others.mean(axis=0), atol=1).all(axis=1)
        draft.leave_out(is_average, "{} row(s) that average the others were left out.")
        sums[is_average] = 0
    nameless = arms.matching(_NO_NAME)
    for labels in draft.categories().values() if has_counts else ():
        worded |= labels.matching(f"{TOTAL}|.* total") & nameless
        nameless |= labels.matching(TOTAL)
    if has_counts and "time" in draft.roles:
        nameless |= np.isnan(draft.cells.times(draft.roles["time"]).values)
    marked = (
        (worded | nameless) & draft.keep & (has_counts | (is_single & (worded | (sums[:, 0] > 1))))
    )
    is_total = _outline_totals(sums, equal) if has_counts else np.zeros(len(marked), bool)
    if not is_total.any():
        is_total = _confirmed(sums, marked, equal)
    if has_counts:  # a report's total may cover rows that the report does not list
        is_total |= (
            marked
            & worded
            & (arms.matching(f".*:.*|{_NO_NAME}") | (sums[:, 1] >= sums[~marked, 1].sum()))
        )
    if not is_total.any():
        is_total = _unmarked_total(arms.codes, sums, draft.keep, equal)
    if is_total.any():
        draft.leave_out(is_total, f"{_NOTE}{draft.table.place(int(is_total.argmax()))}.")
    claimed: Mask = marked & worded & ~is_total
    return claimed


def _outline_totals(sums: Floats, equal: Equal) -> Mask:
    """Totals under any name: the subtotals of runs that cover the table, and grand totals."""
    is_total = np.zeros(len(sums), bool)
    rows = np.flatnonzero(sums[:, 1] > 0)
    if len(rows) < 4 or not sums[:, 0].any():
        return is_total
    is_largest = sums[rows, 1] == sums[rows, 1].max()
    grand, rest = rows[is_largest], rows[~is_largest]
    whole = sums[rest].sum(axis=0)
    # Equal rows that each have the size of all the others may be the days of one arm.
    if len(grand) <= 2 <= len(rest) and equal(sums[grand], whole).all():
        is_total[grand] = True
    elif equal(2 * sums[grand], whole).all() and (found := _subtotals(sums, rest, equal)):
        is_total[grand] = is_total[found] = True
    else:
        is_total[_subtotals(sums, rows, equal)] = True
    return is_total


def _subtotals(sums: Floats, rows: Ints, equal: Equal) -> list[int]:
    """The rows that each sum the run above them, or each the run below, if no row is left over."""
    largest = sums[rows, 1].max(initial=0)
    for order in rows, rows[::-1]:
        found, run = [], np.zeros(2)
        for row in order:
            if run[1] == sums[row, 1] and equal(sums[row], run):
                found.append(int(row))
                run = np.zeros(2)
            elif (run := run + sums[row])[1] > largest:
                break
        if not run[1] and 2 * len(found) < len(rows):
            return found
    return []


def _confirmed(sums: Floats, marked: Mask, equal: Equal) -> Mask:
    """The marked rows that sum all the others, or the run of them just above or below."""
    running = np.cumsum(np.where(marked[:, None], 0, sums), axis=0)
    at, whole = running[marked], running[-1]
    own = sums[marked]
    is_total = np.zeros(len(marked), bool)
    if whole[-1] > 0:
        above, below = np.diff(at, axis=0, prepend=0), np.diff(at, axis=0, append=whole[None])
        is_whole = equal(own, whole)
        together = equal(own[~is_whole].sum(axis=0), whole)
        is_total[marked] = (
            is_whole | together | ((equal(own, above) | equal(own, below)) & (own[:, -1] > 0))
        )
    return is_total


def _unmarked_total(codes: Codes, sums: Floats, keep: Mask, equal: Equal) -> Mask:
    """The rows of an "arm", such as "All" or "Gesamt", that equals the sum of the other arms."""
    each = np.stack([np.bincount(codes, column) for column in sums.T], axis=1)
    has_counts = sums.shape[1] > 1
    rows = np.bincount(codes, keep)
    found = equal(2 * each, each.sum(axis=0)) & (each[:, 0] != 0) & (np.count_nonzero(rows) > 2)
    if not has_counts:
        found &= (rows == 1) & (rows.sum() > 10) & (np.count_nonzero(sums) > 3)
    is_total: Mask = found[codes] & keep & (found.sum() == 1)
    return is_total


def without_totals(draft: Draft, lines: list[Malformed]) -> list[Malformed]:
    """Malformed lines, less those that hold the totals: ",35000,1700,Grand total"."""
    if draft.count is None or not lines:
        return lines
    whole = {np.nansum(draft.kept(draft.count)), np.nansum(draft.kept(draft.reward))}
    for index, line in enumerate(lines):
        cells = [cell.strip('" ') for cell in re.findall(r'"[^"]*"|[^,;\t|]+', line.text)]
        is_worded = any(re.fullmatch(TOTAL, cell, re.IGNORECASE) for cell in cells)
        if is_worded or whole <= set(parse_numbers(pa.array(cells, pa.string())).values):
            draft.table.skipped += 1
            draft.table.notes.append(_NOTE.format(1) + f"line {line.line:,}.")
        else:
            return lines[index:]
    return []
