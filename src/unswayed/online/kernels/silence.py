"""What it means when no reward comes, judged from the rewards that do.

Many services report only clicks, or only errors. Without a window, a policy that waited for the
rest would learn nothing. So once decisions are plainly going unanswered, it closes each after the
delay within which nine rewards in ten have come, as a window would. A reward that comes later
still counts, and replaces the default.

Delays are in decisions, so that the result does not depend on the clock.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unswayed.core.arrays import Floats, Ints
from unswayed.online.kernels.ring import WAITING, Counters, slot_of

EVIDENCE = 20  # rewards, and unanswered decisions, before anything is concluded from them

_EXACT = 16  # longer delays share bins, eight to each doubling
_BINS = 200
_REMEMBERED = 2000  # delays


class Silence(NamedTuple):
    """All but `delays` are (1,). Rewards are scaled."""

    delays: Ints  # (_BINS,) a histogram
    reports: Ints
    first: Floats  # the usual reward, if there is one, by Boyer and Moore's majority vote
    varied: Ints  # twice the votes against it
    default: Floats  # what an unanswered decision gets
    defaults: Ints  # reports of that very value
    presuming: Ints  # whether decisions close after `patience`
    patience: Ints
    review_at: Ints  # a decision's number


def blank_silence() -> Silence:
    counts = {name: np.zeros(1, np.int64) for name in Silence._fields}
    others = {"delays": np.zeros(_BINS, np.int64), "first": np.zeros(1), "default": np.zeros(1)}
    return Silence._make((counts | others).values())


def note_report(silence: Silence, reward: float, delay: int, infers_default: bool) -> None:
    """Where nine costs in ten are the same one, it marks an error, and silence means none."""
    if silence.reports[0] <= silence.varied[0]:
        silence.first[0] = reward
    silence.varied[0] += 2 * (reward != silence.first[0])
    silence.reports[0] += 1
    if infers_default:
        usual, reports = silence.first[0], silence.reports[0]
        is_error = usual == 0.0 or (usual < 1.0 and reports >= EVIDENCE)
        default = 1.0 if is_error and 5 * silence.varied[0] <= reports else 0.0
        if default != silence.default[0]:
            silence.default[0], silence.defaults[0] = default, 0
    silence.defaults[0] += reward == silence.default[0]
    silence.delays[delay if delay < _EXACT else int(8.0 * math.log2(delay)) - _EXACT] += 1


def unanswered(counters: Counters) -> int:
    return int(counters.expired[0] + counters.pending[0] - counters.held[0])


def _quantile(delays: Ints, share: float) -> int:
    left, place = share * delays.sum() - delays[0], 0
    while left > 0.0:
        place += 1
        left -= delays[place]
    return place if place < _EXACT else int(2.0 ** ((place + _EXACT + 1) / 8.0))


def _is_telling(silence: Silence, silent: int) -> bool:
    """Whether so many unanswered decisions are more than stragglers and losses."""
    reports = silence.reports[0]
    says_default = 20 * silence.defaults[0] > max(reports, silent)
    is_rare = silence.varied[0] != 0 and 20 * silent < reports
    return bool(min(reports, silent) >= EVIDENCE and not says_default and not is_rare)


def review(silence: Silence, counters: Counters, status: NDArray[np.int8]) -> bool:
    """Set the patience, and say whether to presume."""
    made, silent = counters.made[0], unanswered(counters)
    silence.review_at[0] = made + 16
    if not _is_telling(silence, silent):
        return False
    if silence.delays.sum() > _REMEMBERED:
        for place in range(_BINS):
            silence.delays[place] //= 2
    overdue = silence.patience[0] = _quantile(silence.delays, 0.9)
    if silence.varied[0]:  # all rewards may yet come, so allow for a long tail
        overdue += overdue - _quantile(silence.delays, 0.1)
    for number in range(max(made - overdue, counters.oldest[0]), made + 1):
        silent -= status[slot_of(status, number)] == WAITING
    silence.review_at[0] += min(overdue, made) // 16
    # By its very measure, the patience is outlasted by some rewards that will still come.
    return _is_telling(silence, silent - (0 if silence.presuming[0] else overdue // 8))
