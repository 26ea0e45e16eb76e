"""Read a table with a row for each round and a column for each arm."""

from pathlib import Path

import numpy as np

from unswayed.core.arrays import Floats
from unswayed.core.errors import InputError
from unswayed.logs import names
from unswayed.logs.draft import Draft
from unswayed.logs.labels import Mask
from unswayed.logs.log import Log, Scale, Sums, check_arms, range_around, ratio
from unswayed.logs.matrix import as_matrix
from unswayed.logs.raw import quote_cell
from unswayed.logs.slicing import SLICES

_ROWS_IN_A_SLICE = 50
_IF_A_LOG = "if it is a log, name its columns with --arm and --reward"


def read_wide(draft: Draft) -> Log:
    """The log in a table whose columns are the arms."""
    table, options = draft.table, draft.options
    check_arms(table.name, len(table.columns) - 1)
    ignored = [*draft.extras, *draft.roles.values()]
    # Only the file's name, or a word that every column shares, can say what the cells are.
    titles = [Path(table.name).name, _shared_word(table.columns)]
    is_duration = any(names.mentions(title, names.DURATIONS) for title in titles)
    missing = 0 if options.missing is None and is_duration else options.missing
    try:
        arms, values = as_matrix(table, missing, ignored)
    except InputError as error:
        raise InputError(
            f"{error}. It was read as a table with a column for each arm, since none of "
            f"{table.listing()} is a usual name for the arm column; {_IF_A_LOG}"
        ) from None
    present = ~np.isnan(values)
    if not present.any():
        raise InputError(f"{table.name} has no values")
    least, greatest = float(np.nanmin(values)), float(np.nanmax(values))
    low, high = options.reward_range or range_around(least, greatest)

    warnings = _describe_gaps(arms, present, missing, guessed=missing != options.missing)
    is_cost = options.lower_is_better
    if is_cost is None:
        is_cost = any(names.mentions(title, names.COSTS) for title in titles)
        is_gain = any(names.mentions(title, names.GAINS | names.EVENTS) for title in titles)
        if is_cost == is_gain and (is_cost or least < 0 or greatest > 1):
            raise InputError(
                f"{table.name} reads as a table with a column for each arm, and nothing says "
                "whether its values are costs or rewards; add --lower-is-better or "
                f"--higher-is-better, or, {_IF_A_LOG}"
            )
    if is_cost and missing is None and least == 0 and greatest > 1:
        warnings.append("Some costs are exactly 0. If those are failures, add --missing 0.")
    if outside := int(((values < low) | (values > high)).sum()):
        warnings.append(f"{outside:,} value(s) outside --range were moved to its nearer end.")

    values = np.where(present, np.clip(values, low, high), 0.0)
    slices = min(max(len(values) // _ROWS_IN_A_SLICE, 1), SLICES)
    starts = np.arange(slices) * len(values) // slices
    count, x, xx = (np.add.reduceat(v, starts, dtype=float) for v in (present, values, values**2))
    independence = _independence(values, present, count, x, xx)
    if independence < 1:
        warnings.append(
            f"Neighbouring rows largely repeat each other: the {len(values):,} rows say as much "
            f"as {len(values) * independence:,.0f} independent ones."
        )
    binary = (low, high) == (0, 1) and bool(((values == 0) | (values == 1)).all())
    name = "latency" if is_duration else "cost" if is_cost else "reward"
    return Log(
        name=table.name,
        layout="table",
        columns={},
        arms=arms,
        by_stratum=Sums(*(v[:, None] for v in (count, x, count, count, x, xx))),
        unused=[name for name in table.columns if name and name not in arms],
        scale=Scale(low, high, is_cost, binary, "events" if binary else name, "rounds"),
        starts=[f"row {start + 1:,}" for start in starts],
        rows=len(values),
        independence=independence,
        skipped=table.skipped,
        warnings=table.notes + warnings,
    )


def _shared_word(columns: list[str]) -> str:
    words = names.COSTS | names.GAINS | names.EVENTS
    return columns[-1] if all(names.mentions(name, words) for name in columns[1:]) else ""


def _describe_gaps(arms: list[str], present: Mask, marker: object, guessed: bool) -> list[str]:
    gaps = (~present).sum(axis=0)
    if not gaps.any():
        return []
    worst = [arm for arm in np.argsort(-gaps, kind="stable")[:3] if gaps[arm]]
    where = ", ".join(f"{gaps[arm]:,} in {quote_cell(arms[arm])}" for arm in worst)
    what = "empty" if marker in (None, "") else f"{marker} or empty"
    why = " A time of 0 is taken for a failed probe; --missing '' keeps it." if guessed else ""
    return [f"{gaps.sum():,} cell(s) are {what} and were left out ({where}).{why}"]


def _independence(values: Floats, present: Mask, count: Floats, x: Floats, xx: Floats) -> float:
    """(1 − r)/(1 + r), for the typical arm's correlation r between one row and the next.

    The spread is taken within slices, so that a change of level is not mistaken for repetition.
    """
    pairs = present[1:] & present[:-1]
    step = ratio((np.diff(values, axis=0) ** 2 * pairs).sum(axis=0), pairs.sum(axis=0, dtype=float))
    spread = ratio((xx - ratio(x * x, count)).sum(axis=0), np.maximum(count - 1, 0).sum(axis=0))
    varied = spread > 1e-12 * ratio(xx.sum(axis=0), count.sum(axis=0))
    if not varied.any():
        return 1.0
    r = float(np.median(1 - step[varied] / (2 * spread[varied])))
    if r < max(0.1, 3 / np.sqrt(len(values))):
        return 1.0
    return max((1 - r) / (1 + r), len(count) / len(values))
