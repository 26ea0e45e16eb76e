"""Unused columns that could change what the rows mean: a count or a propensity.

Each is used if the data bear it out, asked about if they leave it open, and otherwise left alone.
"""

import math
import shlex
from collections.abc import Iterator

import numpy as np

from unswayed.core.arrays import Floats
from unswayed.logs import names, totals
from unswayed.logs.draft import Draft
from unswayed.logs.labels import Codes, combined
from unswayed.logs.log import ratio
from unswayed.logs.numbers import Kind
from unswayed.logs.raw import matches, quote_cell

_LONGEST_REPORT = 1_000_000  # rows


def _numeric(draft: Draft, low: float, high: float, *, whole: bool = False) -> dict[int, Floats]:
    """The free columns whose numbers are all within a range, for the rows in play."""
    columns = []
    for column, name in draft.free.items():
        values, kinds, _ = draft.cells.head_numbers(column)
        plain = values[kinds <= Kind.COMMA]
        is_called_id = names.plain_name(name) in names.INDEXES or names.mentions(
            name, ("id", "year", "month")
        )
        is_other = is_called_id and (whole or ((plain > 1).any() and not (plain % 1).any()))
        if not (
            is_other
            or 2 * (kinds == Kind.OTHER).sum() > len(kinds)
            or (plain < low).any()
            or (plain > high).any()
        ):
            columns += [column] * (not whole or not (plain % 1).any())
    draft.cells.load(("numbers", column) for column in columns)
    found = {}
    for column in columns:
        values = draft.kept(draft.cells.numbers(column, whole=whole).values)
        plain = values[~np.isnan(values)]
        if (
            len(plain)
            and low <= plain.min()
            and plain.max() <= high
            and not (whole and (plain % 1).any())
        ):
            found[column] = values
    return found


def _either(draft: Draft, flag: str, columns: list[int]) -> str:
    quoted = [shlex.quote(draft.table.columns[column]) for column in columns]
    ignored = " ".join(f"--ignore {name}" for name in quoted)
    return f"if so add {flag} {' or '.join(quoted)}, and if not {ignored}"


def find_count(draft: Draft) -> None:
    """Read as single events, rows of totals would crown the arm that was shown most."""
    name, options = draft.name("reward"), draft.options
    if names.mentions(name, names.DURATIONS):
        return
    reward = draft.kept(draft.cells.numbers(draft.roles["reward"], whole=True).values)
    is_rate, is_amount = totals.is_rate(draft), names.mentions(name, names.AMOUNTS)
    _, most = options.reward_range or (0, 1)
    # Ad platforms share a conversion among ads, so those may have fractions.
    is_tally = names.mentions(name, names.EVENTS) or not (np.nan_to_num(reward) % 1).any()
    may_be_sums = is_tally and not is_amount and (reward > most).any()
    is_report = is_rate or _is_grouped(draft, reward)
    found: list[int] = []
    earlier_events: list[int] = []  # such as the clicks that conversions come from
    for column, count in (
        _numeric(draft, 0, math.inf, whole=True).items() if is_report or may_be_sums else ()
    ):
        is_too_small = not (is_rate or is_amount) and (reward > count).mean() > 0.1
        is_row_number = len(count) > 2 and (np.diff(count) == 1).all()
        if is_too_small or is_row_number or np.nanmax(count) <= 1:
            continue
        if not names.is_measure(draft.table.columns[column]):
            found += [column] * (is_report or _grows_with(draft, reward, count))
        elif is_report and may_be_sums:
            earlier_events += [column] * names.mentions(draft.table.columns[column], names.OUTCOMES)
    named = [
        c for c in found if names.mentions(draft.table.columns[c], names.EXPOSURES | {"users"})
    ]
    if len(named) == 1:
        draft.roles["count"] = named[0]
    elif found := found or earlier_events:
        draft.questions.append(
            f"each row may hold totals, with {draft.table.listing(found)} counting the trials; "
            + _either(draft, "--count", found)
        )
    elif is_rate and not options.reward:
        draft.questions.append(f"{quote_cell(name)} is a rate, and no column counts its trials")
    elif is_report and may_be_sums and names.mentions(name, names.EVENTS) and not options.ignore:
        draft.questions.append(
            f"{quote_cell(name)} seems to hold totals, and no column counts their trials in plain "
            "numbers; add such a column, or if each row is one trial give the rewards' --range"
        )


def _is_grouped(draft: Draft, reward: Floats) -> bool:
    """Whether there is one row for each arm, or each arm, date and segment, as in a report."""
    if "source" in draft.roles or not 1 < len(reward) <= _LONGEST_REPORT:
        return False
    if "time" in draft.roles:
        times = draft.kept(draft.cells.times(draft.roles["time"]).values)
        if 1.5 * len(np.unique(times)) > len(reward):
            return False
    segments = [
        column
        for column, labels in draft.categories().items()
        if 2 * len(labels.texts) <= len(reward) + 2 and not matches(labels.texts, r"[\d., ]*").all()
    ]
    cells = totals.row_keys(draft, segments)
    if np.isin(reward, (0, 1)).all():  # perhaps a frequency table
        cells = combined([cells, reward.astype(int)])
    is_named = ~draft.kept_labels(draft.cells.labels(draft.roles["arm"])).matching("")
    return len(np.unique(cells[is_named])) == int(is_named.sum())


def _grows_with(draft: Draft, reward: Floats, count: Floats) -> bool:
    """False if many rows show that an arm's reward is not in proportion to `count`."""
    if len(reward) < 100:
        return True
    reward, arm = np.nan_to_num(reward), draft.kept(draft.cells.labels(draft.roles["arm"]).codes)

    def misfit(size: Floats) -> float:
        rates = ratio(np.bincount(arm, reward * size), np.bincount(arm, size**2))
        return float(((reward - size * rates[arm]) ** 2).sum())

    return misfit(np.nan_to_num(count)) <= 1.02 * misfit(np.ones(len(reward))) + 1e-9


def _chances(draft: Draft) -> Iterator[tuple[int, Floats, bool]]:
    """Columns that could be chances: as they are, or as per cent, weights or logarithms.

    With each comes whether that reading is the natural one, by its range or its name.
    """
    for column, values in _numeric(draft, -50, 1e6).items():
        name, low, high = draft.free[column], np.nanmin(values), np.nanmax(values)
        if low >= 0 and high <= 1:
            yield column, values, True
        elif np.isnan(values).any():
            continue
        elif high <= 0:
            yield column, np.exp(values), names.mentions(name, ("log", "ln", "logp", "logprob"))
        elif low > 0:
            if high <= 100:
                yield column, values / 100, "%" in name or names.mentions(name, ("pct", "percent"))
            if low >= 1:
                yield column, 1 / values, names.mentions(name, names.WEIGHTS)


def find_propensity(draft: Draft) -> None:
    """If p is the chance of the logged arm, each arm's Σ 1/p estimates the number of decisions."""
    fitting: dict[int, Floats] = {}
    asked = []
    for column, chance, is_natural in _chances(draft):
        arm, name = draft.kept(draft.cells.labels(draft.roles["arm"]).codes), draft.free[column]
        count = np.ones(len(arm)) if draft.count is None else draft.kept(draft.count)
        weight = np.divide(1, chance, out=np.zeros(len(arm)), where=chance > 1e-12)
        if not ((weight > 1).any() and 2 * np.count_nonzero(weight) > len(arm) and count.any()):
            continue
        is_balanced, is_possible = _balance(arm, count, weight)
        if not is_natural:  # an age may balance by chance, but it moves all arms alike
            if is_balanced and draft.count is None and _moves_apart(draft, arm, weight):
                fitting[column] = chance
            continue
        is_guess = names.mentions(name, names.REWARDS | {"predicted", "pred", "churn", "fraud"})
        is_named = names.mentions(name, names.PROPENSITIES | {"p", "pi"}) and not is_guess
        reward = draft.kept(draft.reward)
        if draft.count is not None:
            matters = is_balanced and bool(np.ptp(chance))
        else:
            matters = _matters(arm, reward, weight, is_possible)
        is_called_so = names.mentions(name, names.PROPENSITIES) and not is_guess
        if weight.all() and (
            (is_balanced and (matters or is_named)) or (is_called_so and is_possible)
        ):
            fitting[column] = chance
        elif is_called_so or (matters and not (draft.cells.numbers(column).values > 1).any()):
            asked.append(column)
    if len(fitting) == 1:
        ((draft.roles["propensity"], chance),) = fitting.items()
        draft.propensity = np.ones(len(draft.keep))
        draft.propensity[draft.keep] = chance
    elif asked := [*fitting, *asked]:
        draft.questions.append(
            f"{draft.table.listing(asked)} may hold the chance that the arm had of being chosen; "
            + _either(draft, "--propensity", asked)
        )


def _balance(arm: Codes, count: Floats, weight: Floats) -> tuple[bool, bool]:
    """Whether every arm's weights clearly sum to the decisions, and whether none is far above."""
    trials = np.bincount(arm, count)
    decisions = trials.sum()

    def excess(weight: Floats) -> tuple[Floats, Floats]:
        sizes, squares = (np.bincount(arm, count * w)[trials > 0] for w in (weight, weight**2))
        error = np.sqrt(np.maximum(squares - sizes**2 / decisions, 0)) + 1e-3 * decisions
        return sizes - decisions, error

    gap, error = excess(weight)
    is_balanced = (abs(gap) <= 4 * error).all() and error.max() < decisions / 5
    # Capping lowers the sums, and stops one huge weight from excusing any of them.
    gap, error = excess(np.minimum(weight, 20 * np.count_nonzero(trials)))
    return bool(is_balanced), bool((gap <= decisions / 2 + 4 * error).all())


def _weighing(arm: Codes, reward: Floats, weight: Floats) -> tuple[Floats, Floats, Floats]:
    """Each weighted arm's plain mean, its weighted mean, and how far chance could part them."""
    rows, sizes = np.bincount(arm), np.bincount(arm, weight)
    plain, weighted = (
        ratio(np.bincount(arm, reward), rows.astype(float)),
        ratio(np.bincount(arm, weight * reward), sizes),
    )
    share = ratio(weight, sizes[arm]) - 1 / rows[arm]
    error = np.sqrt(np.bincount(arm, share**2)) * reward.std()
    return plain[sizes > 0], weighted[sizes > 0], (4 * error + 1e-9 * abs(plain))[sizes > 0]


def _moves_apart(draft: Draft, arm: Codes, weight: Floats) -> bool:
    """Whether the weights clearly change the gap between two arms."""
    plain, weighted, margin = _weighing(arm, draft.kept(draft.reward), weight)
    shift = weighted - plain
    return bool((shift - margin / math.sqrt(2)).max() > (shift + margin / math.sqrt(2)).min())


def _matters(arm: Codes, reward: Floats, weight: Floats, is_possible: bool) -> bool:
    """Whether two of three hold: the weights are possible, move a mean, or change the winner."""
    plain, weighted, margin = _weighing(arm, reward, weight)
    is_moved = bool((abs(weighted - plain) > margin).any())
    is_reordered = plain.argmax() != weighted.argmax() or plain.argmin() != weighted.argmin()
    return is_possible + is_moved + bool(is_reordered) >= 2
