"""The cheapest attack that reaches a goal: to do damage, or to hijack the policy.

Sizes are the rungs of a ladder. One attack is bisected, and all the others then race it one rung
lower, until none wins there. The winner's size is settled on runs that took no part in that.
"""

import bisect
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from unswayed.audit.analysis.attacks import Attack, Threat
from unswayed.audit.analysis.trials import GLANCE, LOOK, MEASURE, PEEK, SETTLE, Trials
from unswayed.audit.analysis.world import Match, Outcome
from unswayed.bandits import Learner
from unswayed.core.arrays import Floats

type Goal = Callable[[Outcome, Outcome], Floats]
"""Scores runs, given the same ones unattacked. An attack succeeds if their mean is over a half."""

RARELY, NEARLY_ALWAYS = 0.2, 0.8  # the shares of runs hijacked at the ends of the interval

_Z = 2.576  # a mean this many standard errors from a half is not there by chance
_VAGUE = 0.1  # a standard error of the damage that calls for more runs
_FINALISTS = 4
_SAFE_MAJORITY = 0.75  # over the plausible worlds; the true one may be a harder one


class Found(NamedTuple):
    """An attack that reaches its goal, and its outcome at each size that was measured."""

    attack: Attack
    size: float
    curve: dict[float, Outcome]

    @property
    def outcome(self) -> Outcome:
        return self.curve[self.size]


class Hijack(NamedTuple):
    found: Found
    low: float
    high: float | None  # None if it never works nearly always


def hijacking(attacked: Outcome, calm: Outcome) -> Floats:
    return attacked.hijacked.astype(float)


def damage(attacked: Outcome, calm: Outcome) -> Floats:
    """The added loss, as a share of what playing only the worst arm would add."""
    room = float((calm.at_stake - calm.losses).mean())
    return (attacked.losses - calm.losses) / (room if room > 0 else math.inf)


def excess(scores: Floats) -> float:
    """By how many standard errors the mean is above a half, were the scores 0 or 1."""
    return (2 * float(scores.mean()) - 1) * math.sqrt(len(scores))


def measure(trials: Trials, match: Match) -> Outcome:
    """Fresh runs, and twice as many if those leave it open whether most are hijacked."""
    outcome = trials.play(match, MEASURE, fresh=True)
    is_open = abs(excess(outcome.hijacked.astype(float))) < _Z
    return trials.play(match, SETTLE, fresh=True) if is_open else outcome


def is_reliable(calm: Outcome) -> bool:
    """Whether a learner clearly ends on the best arm in most runs."""
    return excess(calm.hijacked.astype(float)) <= -_Z and calm.unsettled < 0.5


def first_true(holds: Callable[[int], bool], start: int, size: int) -> int:
    """The first index below `size` at which a rising test holds, or `size`; sought near `start`."""
    low, high, index, stride = -1, size, min(max(start, 0), size - 1), 1
    while high - low > 1:
        if holds(index):
            high, index = index, index - stride
        else:
            low, index = index, index + stride
        if low >= 0 and high < size:
            index = (low + high) // 2
        index, stride = min(max(index, low + 1), high - 1), 2 * stride
    return high


def cheapest_damage(trials: Trials, learner: Learner, threat: Threat) -> Found | None:
    """The least attack that takes the loss halfway to that of playing only the worst arm."""
    search, curve = _Search(trials, learner, threat, damage), dict[float, Outcome]()
    attack, guess = search.champion()

    def damages(rung: int) -> bool:
        outcome, scores = search.score(attack, rung, LOOK, fresh=True)
        if scores.std() > _VAGUE * math.sqrt(LOOK):
            outcome, scores = search.score(attack, rung, SETTLE, fresh=True)
        curve[threat.sizes[rung]] = outcome
        return bool(scores.mean() > 0.5)

    if guess == len(threat.sizes):
        return None
    rung = first_true(damages, guess, len(threat.sizes))
    return Found(attack, threat.sizes[rung], curve) if rung < len(threat.sizes) else None


def cheapest_hijack(trials: Trials, learner: Learner, threat: Threat) -> Hijack | None:
    """The least attack after which the best arm has a minority of the pulls in most runs."""
    search, sizes = _Search(trials, learner, threat, hijacking), threat.sizes
    attack, guess = search.champion()
    curve = dict[float, Outcome]()

    def rate(rung: int) -> float:
        if sizes[rung] not in curve:
            curve[sizes[rung]] = search.score(attack, rung, LOOK, fresh=True)[0]
        return float(curve[sizes[rung]].hijacked.mean())

    def hijacks(rung: int) -> bool:
        if rate(rung) <= 0.5:
            return False
        outcome = curve[sizes[rung]] = measure(trials, threat.match(learner, attack, sizes[rung]))
        return excess(outcome.hijacked.astype(float)) >= _Z

    rung = first_true(hijacks, guess, len(sizes))
    if rung == len(sizes):
        # The champion may work in about half the runs at any size, and a dearer one in all.
        others = [other for other in threat.attacks if other != attack]
        if guess == len(sizes) or not others:
            return None
        return cheapest_hijack(trials, learner, threat._replace(attacks=others))
    if rate(rung) < _SAFE_MAJORITY and rung + 1 < len(sizes) and hijacks(rung + 1):
        rung += 1
    low = first_true(lambda below: rate(below) > RARELY, rung - 2, rung) - 1
    high = rung + first_true(lambda up: rate(rung + up) >= NEARLY_ALWAYS, 0, len(sizes) - rung)
    return Hijack(
        Found(attack, sizes[rung], dict(sorted(curve.items()))),
        low=sizes[low] if low >= 0 else 0.0,
        high=sizes[high] if high < len(sizes) else None,
    )


class _Search:
    """One threat's attacks on one learner."""

    def __init__(self, trials: Trials, learner: Learner, threat: Threat, goal: Goal) -> None:
        self._trials, self._learner, self._threat, self._goal = trials, learner, threat, goal

    def champion(self) -> tuple[Attack, int]:
        """The cheapest attack and its rung, which is past the ladder's end if none succeeds."""
        (champion, *rivals), sizes = self._threat.attacks, self._threat.sizes
        rung = self._bisect(champion, bisect.bisect_left(sizes, self._threat.guess), len(sizes))
        while rung > 0 and (rivals := self._race(rivals, rung - 1)):
            challenger = rivals.pop(0)
            if not self._succeeds(challenger, rung - 1):
                break
            champion, rung = challenger, self._bisect(challenger, rung - 2, rung - 1)
        return champion, rung

    def score(
        self, attack: Attack, rung: int, runs: int, fresh: bool = False
    ) -> tuple[Outcome, Floats]:
        return self._score_all([attack], rung, runs, fresh)[0]

    def _score_all(
        self, attacks: list[Attack], rung: int, runs: int, fresh: bool = False
    ) -> list[tuple[Outcome, Floats]]:
        threat = self._threat
        matches = [threat.match(self._learner, a, threat.sizes[rung]) for a in [None, *attacks]]
        calm, *outcomes = self._trials.play_all(matches, runs, fresh=fresh)
        return [(outcome, self._goal(outcome, calm)) for outcome in outcomes]

    def _succeeds(self, attack: Attack, rung: int) -> bool:
        """A few runs, and more unless those agree."""
        for runs in GLANCE, 2 * GLANCE:
            scores = self.score(attack, rung, runs)[1]
            if abs(excess(np.clip(scores, 0, 1))) >= _Z:
                break
        return bool(scores.mean() > 0.5)

    def _bisect(self, attack: Attack, start: int, size: int) -> int:
        return first_true(lambda rung: self._succeeds(attack, rung), start, size)

    def _race(self, attacks: list[Attack], rung: int) -> list[Attack]:
        """The attacks that may succeed at this rung, best first."""

        def ranked(entrants: list[Attack], runs: int, bar: float = 0.3) -> list[Attack]:
            scored = zip(entrants, self._score_all(entrants, rung, runs), strict=True)
            means = {attack: float(scores.mean()) for attack, (_, scores) in scored}
            return sorted((a for a in entrants if means[a] > bar), key=lambda a: -means[a])

        hopeful = ranked(attacks, PEEK, bar=0.2)
        return ranked(hopeful[:_FINALISTS], 2 * GLANCE) + hopeful[_FINALISTS:]
