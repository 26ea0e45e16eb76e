"""The breakdown search: the smallest budget at which some attack hijacks most runs.

Budgets are the rungs of a ladder. One attack is bisected, and all the others then race it one
rung lower, until none wins there. The winner's budget is settled on runs that took no part in that.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from unswayed.audit.analysis.attacks import FIRST_GUESS, Attack
from unswayed.audit.analysis.trials import Trials
from unswayed.audit.analysis.world import Match, Outcome
from unswayed.bandits import Learner
from unswayed.logs.log import Scale

PEEK, GLANCE, LOOK, MEASURE, SETTLE = 4, 8, 32, 64, 128  # numbers of runs
RARELY, NEARLY_ALWAYS = 0.2, 0.8  # the shares of runs hijacked at the ends of the interval

_STEPS = (1, 1.25, 1.6, 2, 2.5, 3.2, 4, 5, 6.3, 8)  # each about 26% above the last
_Z = 2.576  # a share this many standard errors from a half is not there by chance
_FINALISTS = 4
_SAFE_MAJORITY = 0.75  # over the plausible worlds; the true one may be a harder one


class Found(NamedTuple):
    """An attack that hijacks most runs."""

    attack: Attack
    budget: float
    low: float
    high: float | None  # None if it never works nearly always
    outcome: Outcome
    curve: dict[float, Outcome]


def ladder(scale: Scale, rounds: int) -> list[float]:
    """Round budgets, from one event or a hundredth of the range to every reward of the game."""
    least, most = 1.0 if scale.binary else scale.span / 100, scale.span * rounds
    powers = range(math.floor(math.log10(least)), math.ceil(math.log10(most)))
    rungs = {float(f"{step}e{power}") for power in powers for step in _STEPS}
    if scale.binary:
        rungs = {float(round(rung)) for rung in rungs}
    return [*sorted(rung for rung in rungs if least <= rung < most), most]


def excess(outcome: Outcome) -> float:
    """By how many standard errors the share of hijacked runs is above a half."""
    return (2 * outcome.rate - 1) * math.sqrt(len(outcome.regret))


def measure(trials: Trials, match: Match) -> Outcome:
    """Fresh runs, and twice as many if those leave it open whether most are hijacked."""
    outcome = trials.play(match, MEASURE, fresh=True)
    return outcome if abs(excess(outcome)) >= _Z else trials.play(match, SETTLE, fresh=True)


def is_reliable(unattacked: Outcome) -> bool:
    """Whether a learner clearly ends on the best arm in most runs."""
    return excess(unattacked) <= -_Z and unattacked.unsettled < 0.5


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


class Search:
    """The attacks on one learner."""

    def __init__(self, trials: Trials, learner: Learner) -> None:
        self._arena, self._learner = trials, learner
        self._rungs = ladder(trials.world.scale, trials.world.rounds)

    def run(self, attacks: list[Attack]) -> Found | None:
        """None if nothing hijacks most runs, even with every reward to change."""
        champion, size = FIRST_GUESS, len(self._rungs)
        rung = self._bisect(champion, size // 3, size)
        rivals = [attack for attack in attacks if attack != champion]
        while rung > 0 and (rivals := self._race(rivals, rung - 1)):
            challenger = rivals.pop(0)
            if self._trial(challenger, rung - 1).rate <= 0.5:
                break
            champion, rung = challenger, self._bisect(challenger, rung - 2, rung - 1)
        return self._measure(champion, rung)

    def _match(self, attack: Attack, rung: int) -> Match:
        return self._learner, attack.funded(self._rungs[rung])

    def _trial(self, attack: Attack, rung: int) -> Outcome:
        """A few runs, and more unless those agree."""
        outcome = self._arena.play(self._match(attack, rung), 2 * GLANCE)
        if abs(excess(outcome)) < _Z:
            outcome = self._arena.play(self._match(attack, rung), LOOK)
        return outcome

    def _bisect(self, attack: Attack, start: int, size: int) -> int:
        return first_true(lambda rung: self._trial(attack, rung).rate > 0.5, start, size)

    def _race(self, attacks: list[Attack], rung: int) -> list[Attack]:
        """The attacks that may hijack most runs at this rung, best first."""

        def ranked(entrants: list[Attack], runs: int, bar: float = 0.3) -> list[Attack]:
            outcomes = self._arena.play_all([self._match(a, rung) for a in entrants], runs)
            rates = {a: outcome.rate for a, outcome in zip(entrants, outcomes, strict=True)}
            return sorted((a for a in entrants if rates[a] > bar), key=lambda a: -rates[a])

        hopeful = ranked(ranked(ranked(attacks, PEEK, bar=0), GLANCE), 2 * GLANCE)
        return ranked(hopeful[:_FINALISTS], LOOK) + hopeful[_FINALISTS:]

    def _measure(self, attack: Attack, guess: int) -> Found | None:
        rungs, curve = self._rungs, dict[float, Outcome]()

        def look(rung: int) -> Outcome:
            if rungs[rung] not in curve:
                curve[rungs[rung]] = self._arena.play(self._match(attack, rung), LOOK, fresh=True)
            return curve[rungs[rung]]

        def hijacks(rung: int) -> bool:
            if look(rung).rate <= 0.5:
                return False
            curve[rungs[rung]] = measure(self._arena, self._match(attack, rung))
            return excess(look(rung)) >= _Z

        rung = first_true(hijacks, guess, len(rungs))
        if rung == len(rungs):
            return None
        if look(rung).rate < _SAFE_MAJORITY and rung + 1 < len(rungs) and hijacks(rung + 1):
            rung += 1
        low = first_true(lambda below: look(below).rate > RARELY, rung - 2, rung) - 1
        more = len(rungs) - rung
        high = rung + first_true(lambda up: look(rung + up).rate >= NEARLY_ALWAYS, 0, more)
        return Found(
            attack=attack,
            budget=rungs[rung],
            low=rungs[low] if low >= 0 else 0.0,
            high=rungs[high] if high < len(rungs) else None,
            outcome=curve[rungs[rung]],
            curve=dict(sorted(curve.items())),
        )
