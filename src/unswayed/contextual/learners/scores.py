"""From a score for each arm to a choice: the best, or SquareCB's draw around it."""

import math
from typing import NamedTuple

import numpy as np

from unswayed._jit import vector4
from unswayed._jit.vector4 import LANES, if_below, largest, load, maximum, spread, store
from unswayed.bandits.game import Offer, Ticket, is_offered
from unswayed.contextual.ridge import Ridge, groups_of
from unswayed.core.arrays import Floats, full, position


class Scores(NamedTuple):
    """Scratch space, which all runs use in turn. Arrays are (arms,), padded to whole vectors."""

    arms: int
    score: Floats
    number: Floats  # 0, 1, 2...
    chance: Floats


def blank_scores(arms: int) -> Scores:
    padded = LANES * groups_of(arms)
    return Scores(arms, full(padded, 0.0), full(padded, np.arange(padded)), full(padded, 0.0))


def score_bounds(scores: Scores, model: Ridge, beta: float) -> None:
    """m + βu."""
    for group in range(groups_of(scores.arms)):
        width = vector4.sqrt(load(model.variance, group))
        store(scores.score, group, vector4.fma(beta, width, load(model.mean, group)))


def score_means(scores: Scores, model: Ridge) -> None:
    for group in range(groups_of(scores.arms)):
        store(scores.score, group, load(model.mean, group))


def best_offered(scores: Scores, offer: Offer, first: int) -> int:
    """The available arm with the highest score. Of tied ones, the next from `first` on."""
    arms, top, earliest = scores.arms, spread(-math.inf), spread(-2.0 * scores.arms)
    for arm in range(arms if len(offer.restricted) else 0):
        if not is_offered(offer, arm):
            scores.score[arm] = -math.inf
    for group in range(groups_of(arms)):
        score = if_below(load(scores.number, group), arms, load(scores.score, group), -math.inf)
        store(scores.score, group, score)
        top = maximum(score, top)
    highest = largest(top)
    for group in range(groups_of(arms)):
        number = load(scores.number, group)
        turn = if_below(number, first, number + arms, number)
        earliest = maximum(
            if_below(load(scores.score, group), highest, earliest, 0.0 - turn), earliest
        )
    best = int(-largest(earliest))
    return position(best - arms if best >= arms else best)


def weigh_by_gaps(scores: Scores, offer: Offer, best: int, rate: float, t: int) -> None:
    """SquareCB's chances: 1/(K + γ · gap) with γ = `rate` · √(Kt), and the rest for the best."""
    among = 0
    for arm in range(scores.arms):
        among += is_offered(offer, arm)
    gamma, top, rest = rate * math.sqrt(float(among) * t), scores.score[best], 1.0
    for group in range(groups_of(scores.arms)):  # a score of −∞ gets no chance
        store(scores.chance, group, 1.0 / (among + gamma * (top - load(scores.score, group))))
    scores.chance[best] = 0.0
    for arm in range(scores.arms):
        rest -= scores.chance[arm]
    scores.chance[best] = rest


def draw_by_chance(scores: Scores, best: int, share: float) -> Ticket:
    running, passed = 0.0, 0
    for arm in range(scores.arms):
        running += scores.chance[arm]
        passed += running <= share
    chosen = position(passed if passed < scores.arms else best)  # the sum can round below 1
    return Ticket(chosen, scores.chance[chosen], 0)
