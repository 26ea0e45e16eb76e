"""Unused columns within whose values the arms compare differently, as in several experiments."""

import math
import shlex
from collections.abc import Iterator
from statistics import NormalDist

import numpy as np

from unswayed.core.arrays import Floats
from unswayed.logs import names
from unswayed.logs.draft import Draft
from unswayed.logs.labels import Labels
from unswayed.logs.log import ratio
from unswayed.logs.raw import quote_cell

_MOST_CELLS = 20_000_000  # of values x arms
_UNLIKELY = 1e-4  # the chance of a needless question about one column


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
