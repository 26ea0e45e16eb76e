"""Rows that cannot be used, and why."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from unswayed.logs import features, names
from unswayed.logs.draft import Draft
from unswayed.logs.labels import Mask
from unswayed.logs.options import LARGEST
from unswayed.logs.raw import quote_cell


class Fault(NamedTuple):
    """Rows that a cell makes unusable."""

    rows: int
    first: int
    column: int
    complaint: str


def _checks(draft: Draft, claimed: Mask) -> Iterator[tuple[Mask, int, str]]:
    """What makes a row unusable."""
    cells, found, options, reward = draft.cells, draft.roles, draft.options, draft.reward
    source = found.get("reward", found.get("event", 0))
    yield claimed, found["arm"], "called a total, and is not the sum of the others; remove that row"
    yield cells.labels(found["arm"]).matching(""), found["arm"], "empty"
    yield ~((reward > -LARGEST) & (reward < LARGEST)), source, "not a usable number"
    if (count := draft.count) is not None:
        is_whole = (count >= 0) & (count < 1e15) & (count == np.floor(count))
        yield (
            ~is_whole,
            found.get("count", found.get("failures", 0)),
            "not a whole number of trials, such as 2548",
        )
        name = draft.table.columns[source]
        if not options.reward_range and names.mentions(name, names.AMOUNTS):
            draft.questions.append(
                f"totals of {quote_cell(name)} do not show how large one reward can be; "
                "give that with --range LOW HIGH"
            )
        else:
            low, high = options.reward_range or (0, 1)
            complaint = f"not a sum of that many rewards from {low:g} to {high:g} (see --range)"
            yield (reward < count * low) | (reward > count * high), source, complaint
    if (chance := draft.propensity) is not None:
        yield ~((chance >= 1e-12) & (chance <= 1)), found["propensity"], "not a probability above 0"
    if "time" in found:
        values, _, ambiguous = cells.times(found["time"])
        name = quote_cell(draft.name("time"))
        remedy = f"write dates as 2024-01-31, or leave the column out with --ignore {name}"
        if ambiguous:
            draft.questions.append(
                f"in dates such as {quote_cell(ambiguous)}, the day could come before or after "
                f"the month; {remedy}"
            )
        elif not np.isfinite(values).any():
            draft.questions.append(f"the column {name} holds neither dates nor numbers; {remedy}")
        else:
            yield ~np.isfinite(values), found["time"], "not a time like the others"
    if (column := found.get("target_arm")) is not None:
        yield cells.labels(column).matching(""), column, "empty"
    if (column := found.get("target_probability")) is not None:
        chance = cells.numbers(column).values
        yield ~((chance >= 0) & (chance <= 1)), column, "not a probability"
    for column in [c for c in draft.features if features.is_numeric(cells, c)]:
        yield ~(abs(cells.numbers(column).values) < LARGEST), column, "not a usable number"


def set_aside(draft: Draft, claimed: Mask) -> list[Fault]:
    """Take the unusable rows out of play, among them those `claimed` wrongly to be totals."""
    faults = []
    for rows, column, complaint in _checks(draft, claimed):
        first = int((rows & draft.keep).argmax())
        if count := draft.leave_out(rows):
            if complaint == "not a usable number":
                complaint = draft.cells.numbers(column).complaint(first, complaint)
            faults.append(Fault(count, first, column, complaint))
    return sorted(faults, key=lambda fault: fault.first)


def reject(draft: Draft, faults: list[Fault]) -> None:
    """Rows may not be skipped if that would leave nothing, or nothing but successes."""
    for rows, first, column, complaint in faults:
        rewards = draft.kept(draft.reward)
        is_reward = column == draft.roles.get("reward") and draft.count is None
        is_hopeless = not len(rewards) or (is_reward and rows > 1 and bool((rewards == 1).all()))
        draft.table.reject(
            rows, draft.table.fault(first, column, complaint), may_skip=not is_hopeless
        )
