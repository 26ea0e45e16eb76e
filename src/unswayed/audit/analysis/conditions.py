"""Compare arms under like conditions: in the same position, at the same time.

A cell is one position in one slice of time. An arm's rate in a cell is taken to be the arm's own
rate times the cell's level, and both are fitted together by Poisson regression. Where all arms met
the same mix of cells, this gives their plain means. A cell in which one arm ran alone only tells
its own level, so it has no say in the comparison.
"""

from typing import NamedTuple

import numpy as np

from unswayed.core.arrays import Floats
from unswayed.logs.log import ratio

_RIDGE = 0.02  # events at the level 1 in each cell, so that every level is defined
_MOST_STEPS, _CLOSE = 60, 1e-4


class Adjusted(NamedTuple):
    """Each arm, had it met the mix of cells in which the arms ran side by side."""

    mean: Floats  # (arms,)
    tosses: Floats  # (arms,) how many coin tosses that mean is worth in a comparison


def adjust(tosses: Floats, successes: Floats) -> Adjusted:
    """From coin tosses and their successes, both (cells, arms)."""
    used = tosses.sum(axis=1) > 0
    tosses, successes = tosses[used], successes[used]
    # Rates multiply only while they are small, so count whichever outcome is the rarer.
    flipped = successes.sum() > tosses.sum() / 2
    events = np.maximum(tosses - successes if flipped else successes, 0)
    if len(tosses) < 2 or not events.any():
        return Adjusted(ratio(successes.sum(axis=0), tosses.sum(axis=0)), tosses.sum(axis=0))

    levels, shared = _levels(tosses, events), (tosses > 0).sum(axis=1) > 1
    mix = tosses.sum(axis=1) * (shared if shared.any() else 1)
    exposure = tosses * levels[:, None] / np.average(levels, weights=mix)
    rate = np.minimum(ratio(events.sum(axis=0), exposure.sum(axis=0)), 1)

    # An arm that met unusual cells also bears the doubt about their levels. That doubt pulls two
    # arms opposite ways, and (a + b)² ≤ 2a² + 2b².
    counted = (events.sum(axis=0) + 0.5) * tosses.any(axis=0)
    profile = ratio(exposure, np.broadcast_to(exposure.sum(axis=0), exposure.shape))
    unusual = profile - (profile @ counted / counted.sum())[:, None]
    doubt = (unusual * np.linalg.solve(_information(profile, counted, 1.0), unusual)).sum(axis=0)
    worth = exposure.sum(axis=0) / (1 + 2 * counted * doubt)
    return Adjusted(1 - rate if flipped else rate, worth)


def _levels(tosses: Floats, events: Floats) -> Floats:
    """Each cell's level, by Newton's method with the arms' own rates profiled out."""
    levels, by_cell, by_arm = np.ones(len(tosses)), events.sum(axis=1), events.sum(axis=0)
    for _ in range(_MOST_STEPS):
        exposure = tosses * levels[:, None]
        profile = ratio(exposure, np.broadcast_to(exposure.sum(axis=0), exposure.shape))
        slope = by_cell - profile @ by_arm + _RIDGE * (1 - levels)
        step = np.linalg.solve(_information(profile, by_arm, levels), slope)
        levels *= np.exp(step / max(np.abs(step).max(), 1))
        if np.abs(step).max() < _CLOSE:
            break
    return levels


def _information(profile: Floats, events: Floats, levels: Floats | float) -> Floats:
    """Fisher's information on the log-levels, given how each arm's events spread over the cells."""
    expected = profile * events
    # The factor keeps the matrix invertible where very large counts would round the ridge away.
    diagonal = expected.sum(axis=1) * (1 + 1e-12) + _RIDGE * levels
    information: Floats = np.diag(diagonal) - expected @ profile.T
    return information
