"""Unused columns that could change what the rows mean: a count, a propensity, an experiment.

Each is used if the data bear it out, asked about if they leave it open, and otherwise left alone.
"""

import math
import shlex
from collections.abc import Iterator
from statistics import NormalDist

import numpy as np

from unswayed.core.arrays import Floats
from unswayed.logs import names, totals
from unswayed.logs.draft import Draft
from unswayed.logs.labels import Codes, Labels, combined
from unswayed.logs.log import ratio
from unswayed.logs.numbers import Kind
from unswayed.logs.raw import matches, quote_cell

_MOST_CELLS = 20_000_000  # of values x arms
_LONGEST_REPORT = 1_000_000  # rows
_UNLIKELY = 1e-4  # the chance of a needless question about one column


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


def ask_about_experiments(draft: Draft) -> None:
    """Pooling experiments unasked would mix up their arms."""
    arms = draft.cells.labels(draft.roles["arm"])
    for column, labels in draft.categories().items():
        name = draft.table.columns[column]
        is_time = names.mentions(name, names.TIMES) or names.mentions(
            name, ("month", "year", "weekday", "period")
        )
        if len(labels.texts) < 2 or (is_time and not names.is_experiment(name)):
            continue
        reason = _reason_to_part(draft, name, labels, arms)
        if reason:
            first, flag = labels.texts[draft.kept(labels.codes)[0]].as_py(), shlex.quote(name)
            draft.questions.append(
                f"{reason} the column {quote_cell(name)}; read each of its values apart with "
                f"--by {flag}, or one with --where {shlex.quote(f'{name}={first}')}, compare arms "
                f"within them with --position {flag}, or pool them with --ignore {flag}"
            )


def _reason_to_part(draft: Draft, name: str, groups: Labels, arms: Labels) -> str:
    shape = len(groups.texts), len(arms.texts)
    group, arm = draft.kept(groups.codes), draft.kept(arms.codes)
    several = "it holds several experiments, told apart by"
    is_named = names.is_experiment(name) and "group" not in draft.roles
    if math.prod(shape) > _MOST_CELLS:
        return several * is_named
    cell = group * np.int32(shape[1]) + arm

    def tally(values: Floats | None) -> Floats:
        return np.bincount(cell, values, math.prod(shape)).reshape(shape).astype(float)

    trials = tally(None if draft.count is None else draft.kept(draft.count))
    has_rivals = np.count_nonzero(trials, axis=1) > 1
    is_the_arm = not has_rivals.any() and np.count_nonzero(trials, axis=0).max() == 1
    if is_named and not is_the_arm and trials.any(axis=1).sum() > 1:
        return several
    if "group" in draft.roles or draft.is_pooled or has_rivals.sum() < 2:
        return ""
    # An arm's own attribute parts the arms too, but then the groups' rows are mixed.
    if np.count_nonzero(trials, axis=0).max() == 1 and (
        np.count_nonzero(np.diff(group)) < shape[0]
        and np.count_nonzero(np.diff(arm)) > 2 * shape[1]
    ):
        return "it may hold several experiments, since the arms differ with"
    reward = draft.kept(draft.reward)
    sums = tally(reward)
    if draft.count is None:
        variance = float(reward.var())
    else:  # the widest that the range allows
        low, high = draft.options.reward_range or (0, 1)
        variance = (sums.sum() / trials.sum() - low) * (high - sums.sum() / trials.sum())
    # A column that follows from the reward, such as what was bought, has groups that never vary.
    means = ratio(sums, trials)
    varies = np.where(trials > 0, means, -np.inf).max(axis=1) > np.where(
        trials > 0, means, np.inf
    ).min(axis=1)
    trials, means = trials[has_rivals & varies], means[has_rivals & varies]
    if len(trials) < 2 or variance <= 0:
        return ""
    if "propensity" not in draft.roles and _is_reversed(trials, means, variance):
        return "the arms' order turns round within the values of"
    if not names.mentions(name, names.SEGMENTS) and _disagree(trials, means, variance):
        return "it may hold several experiments, since the arms or their order differ with"
    return ""


def _against_ends(trials: Floats, means: Floats) -> Iterator[tuple[Floats, Floats]]:
    """For the pooled best and worst arms: its lead over each arm in each group, and the size."""
    size = trials.sum(axis=0)
    pooled = ratio((trials * means).sum(axis=0), size)
    for sign in 1, -1:
        end = np.where(size > 0, sign * pooled, -np.inf).argmax()
        yield (
            sign * (means[:, [end]] - means),
            ratio(trials[:, [end]] * trials, trials[:, [end]] + trials),
        )


def _threshold(tests: int) -> float:
    return NormalDist().inv_cdf(1 - _UNLIKELY / tests)


def _is_reversed(trials: Floats, means: Floats, variance: float) -> bool:
    """Simpson's paradox: the pooled leader trails within the groups, and not by chance."""
    size = trials.sum(axis=0, keepdims=True)
    pooled = ratio((trials * means).sum(axis=0, keepdims=True), size)
    overall, within = (
        np.array(
            [
                ratio((n * lead).sum(axis=0), np.sqrt(variance * n.sum(axis=0)))
                for lead, n in _against_ends(*cells)
            ]
        )
        for cells in ((size, pooled), (trials, means))
    )
    return bool(((within < 0) & (overall - within > 4)).any())


def _disagree(trials: Floats, means: Floats, variance: float) -> bool:
    """Whether groups that share an arm clearly differ in their other arms, or in their leader."""
    shown = trials > 0
    expected = np.outer(trials.sum(axis=1), trials.sum(axis=0)) / trials.sum()
    if (shown.sum(axis=0) > 1).any() and (expected[~shown] > 30).any():
        return True
    return any(
        (
            (size >= 20) & (lead * np.sqrt(size) < -_threshold(trials.size) * math.sqrt(variance))
        ).any()
        for lead, size in _against_ends(trials, means)
    )
