"""Is the log already poisoned, and how little poison would have been enough?"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import pdtrc

from unswayed.audit.analysis.suspects import find_suspects
from unswayed.core.arrays import Floats
from unswayed.logs import times
from unswayed.logs.labels import Mask
from unswayed.logs.log import Log, ratio
from unswayed.logs.rows import Rows
from unswayed.logs.slicing import slices_of

_MOST_LISTED = 5
_BINS, _FEWEST_IN_A_BIN, _WIDTHS = 400, 50, (1, 2, 4, 8, 16, 32)
_WIDEST_AT_AN_END = 8  # bins; a longer run at the log's start or end is a change
_FALSE_ALARM = 1e-3  # of a burst in a log that has none
_EXCESS = 3  # times the usual rate


@dataclass(frozen=True)
class Source:
    name: str
    rows: int
    suspect: bool


@dataclass(frozen=True)
class Sources:
    column: str
    count: int
    suspects: int
    suspicious: int  # the suspects' rows
    promoted: str | None  # the arm that they favour most
    best_arm_as_logged: str
    best_arm_when_limited: str  # without the suspects, and each other source counting once a day
    heaviest: list[Source]  # suspects first


@dataclass(frozen=True)
class Burst:
    """A short time in which one arm was rewarded far more than before, after, or the others."""

    arm: str
    start: str
    end: str
    rows: int  # of that arm
    mean: float
    usual_mean: float


@dataclass(frozen=True)
class Reversal:
    """The fewest fake rows that would put the runner-up's mean ahead (Liu and Shroff 2019)."""

    winner: str
    runner_up: str
    rows: int
    best_rewards: int  # added to the runner-up
    worst_rewards: int  # added to the winner


@dataclass(frozen=True)
class Poisoning:
    """What the log shows. `cleaned` lacks the suspects' rows; the rest can go into JSON."""

    sources: Sources | None
    bursts: list[Burst]
    reversal: Reversal | None
    cleaned: Log


def inspect(log: Log, rank: Callable[[Log], Sequence[int]]) -> Poisoning:
    """Look for poison in a log. `rank` orders a log's arms from the best down."""
    sources, cleaned, rows = None, log, log.records
    if rows is not None and rows.source is not None:
        is_suspect, favoured = find_suspects(log)
        trials = np.bincount(rows.source.codes, rows.trials, len(is_suspect))
        trials[rows.source.codes[rows.source.matching("")]] = 0
        if favoured and trials[is_suspect].sum() < rows.trials.sum():
            cleaned = log.restricted(rows.take(~is_suspect[rows.source.codes]))
        heaviest = np.argsort(-(trials + is_suspect * trials.max()), kind="stable")[:_MOST_LISTED]
        sources = Sources(
            column=log.columns["source"],
            count=int(np.count_nonzero(trials)),
            suspects=int(is_suspect.sum()),
            suspicious=int(trials[is_suspect].sum()),
            promoted=log.arms[favoured[0]] if favoured else None,
            best_arm_as_logged=log.arms[rank(log)[0]],
            best_arm_when_limited=log.arms[rank(cleaned.limited())[0]],
            heaviest=[
                Source(rows.source.texts[code].as_py(), int(trials[code]), bool(is_suspect[code]))
                for code in heaviest
                if trials[code]
            ],
        )
    bursts = find_bursts(log, rows) if rows is not None and rows.count is None else []
    return Poisoning(sources, bursts, reversal(cleaned, rank(cleaned)), cleaned)


def reversal(log: Log, order: Sequence[int]) -> Reversal | None:
    """Fake rows count like average ones. None if no rows could do it, or none are needed."""
    sums = log.sums.over()
    order = [arm for arm in order if sums.trials[arm]][:2]
    if len(order) < 2:
        return None
    n, m = sums.trials[order]
    top, second = np.clip(log.scale.to_unit(sums.wx[order] / sums.w[order]), 0, 1)
    if top <= second:
        return None
    x, y = n * top, m * second

    def worst_needed(best: int) -> float:
        level = (y + best) / (m + best)
        return max(math.floor(x / level - n + 1e-9) + 1, 0) if level else math.inf

    # Without rounding, the rows are fewest if the two means meet here.
    level = min(max(1 / (1 + math.sqrt((m - y) / x)), second), top)
    guess = int((level * m - y) / (1 - level))
    best = min(range(max(guess - 2, 0), guess + 3), key=lambda best: best + worst_needed(best))
    worst = int(worst_needed(best))
    return Reversal(log.arms[order[0]], log.arms[order[1]], best + worst, best, worst)


def find_bursts(log: Log, rows: Rows) -> list[Burst]:
    """The most striking burst of each arm that has one."""
    bins = min(_BINS, len(rows) // _FEWEST_IN_A_BIN)
    if rows.time is None or bins < 8:
        return []
    ordered = np.sort(rows.time)
    edges = np.unique(ordered[np.arange(bins) * len(rows) // bins])
    cell, shape = (
        slices_of(rows.time, edges) * len(log.arms) + rows.arm,
        (len(edges), len(log.arms)),
    )
    rewards = np.clip(log.scale.to_unit(rows.reward), 0, 1)
    trials, sums = (
        np.bincount(cell, values, math.prod(shape)).reshape(shape).cumsum(axis=0, dtype=float)
        for values in (None, rewards)
    )
    running = np.pad(np.stack([trials, sums]), ((0, 0), (1, 0), (0, 0)))
    found: dict[int, tuple[float, Burst]] = {}
    for width in (width for width in _WIDTHS if 8 * width <= len(edges)):
        (n, x), usual, is_burst = _windows(running, width)
        excess = np.where(is_burst, x - _EXCESS * n * usual, 0)
        for arm in np.flatnonzero(is_burst.any(axis=0)).tolist():
            start = int(excess[:, arm].argmax())
            if excess[start, arm] > found.get(arm, (0,))[0]:
                ends = edges[start], np.append(edges, ordered[-1])[start + width]
                first, last = (times.label(t, log.columns["time"], rows.has_dates) for t in ends)
                means = log.scale.from_unit(
                    np.array([x[start, arm] / n[start, arm], usual[start, arm]])
                )
                burst = Burst(log.arms[arm], first, last, int(n[start, arm]), *means.tolist())
                found[arm] = excess[start, arm], burst
    return [burst for _, burst in sorted(found.values(), key=lambda pair: -pair[0])][:_MOST_LISTED]


def _windows(running: Floats, width: int) -> tuple[Floats, Floats, Mask]:
    """For each window and arm: its trials and rewards, the usual rate, and whether it is a burst.

    Args:
        running: (2, bins + 1, arms) the trials and the rewards before each bin.
    """
    bins = running.shape[1] - 1
    start = np.arange(bins - width + 1)

    def between(first: int, stop: int) -> Floats:
        low, high = (np.clip(start + shift, 0, bins) for shift in (first, stop))
        return running[:, high] - running[:, low]

    inside = between(0, width)
    outside = running[:, -1:] - inside
    level = (outside[1] + 1) / (outside[0] + 2)
    # A lasting change is no burst, so the sides count too, past a gap for the burst's own ends.
    sides = between(-5 * width, -width), between(2 * width, 6 * width)
    usual = np.maximum.reduce([level, *(ratio(x, n) for n, x in sides)])
    # Nor is an hour that is good for every arm.
    expected = inside[0] * level
    others = [values.sum(axis=1, keepdims=True) - values for values in (inside[1], expected)]
    usual = np.maximum(usual, level * (others[0] + 1) / (others[1] + 1))
    chance = pdtrc(np.maximum(np.floor(inside[1]) - 1, 0), 2 * inside[0] * usual)
    is_striking = chance < _FALSE_ALARM / (running[0].size * len(_WIDTHS))
    is_striking &= (inside[1] >= np.maximum(10, _EXCESS * inside[0] * usual)) & (
        outside[0] > inside[0]
    )
    if width > _WIDEST_AT_AN_END:
        is_striking &= ((start >= 2 * width) & (start <= bins - 3 * width))[:, None]
    return inside, usual, is_striking
