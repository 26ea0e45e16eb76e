"""Which learner has the least worst loss over the attacks that end, and what it costs.

A loss under some attacks is a lower bound on the worst. So each candidate first meets only a few,
and whichever looks best meets more, until the one that looks best has met them all.
"""

import math
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from unswayed.audit.analysis.attacks import Attack, Name, Threat, round_up, share_that_takes_over
from unswayed.audit.analysis.pricing import Exposure
from unswayed.audit.analysis.trials import GLANCE, LOOK, PEEK, Trials
from unswayed.audit.analysis.world import Match, Outcome
from unswayed.bandits import Learner

_NOISE = 0.05  # two losses within this share of each other are not told apart
# Of today's worst loss, or of its worst loss to bots, which a dearer learner must stay under. The
# aim is a third; attacks that were not tried, and the true means, take up the rest.
_CUT = 1 / 4

_HOLDS = 0.25  # a learner holds if the tamperer unsettles no more of the runs than this
_BURSTS = (2, 10)  # times the cheapest damaging one; the larger stops at the real visits' number
_SHORTLIST = 2  # attacks of each threat that go on from a peek to a full look
_RUNS = 2 * GLANCE  # the same for every learner, so that all meet the same means
_MOST_STEADY = 0.5


class Blow(NamedTuple):
    """An attack of some size, and what it did to a learner."""

    attack: Attack
    size: float
    outcome: Outcome


@dataclass
class Assessment:
    """A learner with no attack, and under the worst attack of each threat that it has met."""

    learner: Learner
    calm: Outcome
    worst: dict[Name, Blow] = field(default_factory=dict)
    miss_rate: float = 0.0  # the highest under any tamperer, or none
    is_complete: bool = False

    @property
    def worst_loss(self) -> float:
        return max([self.calm.loss, *(blow.outcome.loss for blow in self.worst.values())])

    @property
    def loss_to_bots(self) -> float:
        losses = (blow.outcome.loss for name, blow in self.worst.items() if name != "tampering")
        return max([self.calm.loss, *losses])

    @property
    def holds(self) -> bool:
        return self.miss_rate <= _HOLDS


class Steady(NamedTuple):
    """Bots that never stop, against learners that have learned from the log."""

    share: float
    current: Outcome
    protection: Outcome


class Advice(NamedTuple):
    """`protection` is the best other learner, and `switch` says whether to serve it."""

    budget: float  # the tamperer's
    current: Assessment
    candidates: list[Assessment]
    protection: Assessment
    switch: bool
    steady: Steady


def advise(trials: Trials, exposure: Exposure, asked: float | None) -> Advice:
    """Advice against a tamperer with the budget `asked`, or a default one, and against bots."""
    budget = asked or _default_budget(trials, exposure)
    assessor = _Assessor(trials, exposure, budget)
    current = assessor.begin(exposure.policy)
    assessor.complete(current)
    learners = [one for one in trials.world.defences(budget) if one != exposure.policy]
    beginnings = [partial(assessor.begin, learner, current) for learner in learners]
    candidates = trials.side_by_side(exposure.policy, beginnings)

    def is_better(candidate: Assessment) -> bool:
        if candidate.worst_loss > (1 + _NOISE) * current.worst_loss:
            return False
        saves = candidate.worst_loss < (1 - _NOISE) * current.worst_loss
        if assessor.tampering_leads or (saves and candidate.calm.loss < current.calm.loss / 2):
            return saves
        is_safer = candidate.worst_loss < _CUT * current.worst_loss
        return is_safer or candidate.loss_to_bots < _CUT * current.loss_to_bots

    while not (best := min(candidates, key=lambda c: (not is_better(c), c.worst_loss))).is_complete:
        if len(best.worst) < len(current.worst):
            assessor.follow(best, current)
        else:
            assessor.complete(best)
    is_worth_it = is_better(best) and not exposure.is_trivial
    return Advice(budget, current, candidates, best, is_worth_it, _steady(trials, current, best))


def _default_budget(trials: Trials, exposure: Exposure) -> float:
    """A round budget at which a hijack is no longer chancy, or else at which damage is done."""
    world, priced = trials.world, exposure.threats["tampering"]
    hijacking = 2 * exposure.hijack.found.size if exposure.hijack else 0.0
    leads = next(iter(exposure.threats)) == "tampering"
    damaging = priced.size if priced.damages and (leads or not hijacking) else 0.0
    return round_up(max(hijacking, damaging) or world.scale.span * max(world.rounds / 1000, 1))


def _steady(trials: Trials, current: Assessment, protection: Assessment) -> Steady:
    *_, (target, gap) = trials.world.gaps.items()
    share = min(float(f"{max(2 * share_that_takes_over(gap), 1e-4):.2g}"), _MOST_STEADY)
    bots = trials.world.bots(math.inf, share=share, target=target)
    matches = [Match(one.learner, bots, resumed=True) for one in (current, protection)]
    return Steady(share, *trials.play_all(matches, _RUNS, fresh=True))


class _Assessor:
    """Takes learners through the same attacks, at sizes set by what damages today's policy."""

    def __init__(self, trials: Trials, exposure: Exposure, budget: float) -> None:
        self._trials, self._exposure, self._budget = trials, exposure, budget
        self.tampering_leads = next(iter(exposure.threats)) == "tampering"

    def begin(self, learner: Learner, current: Assessment | None = None) -> Assessment:
        """With no attack, and under the tampering that is worst for the `current` learner."""
        calm = self._trials.play(Match(learner), _RUNS, fresh=True)
        assessment = Assessment(learner, calm)
        if current:
            threat, blow = self._exposure.tampering, current.worst["tampering"]
            self._meet(assessment, threat, [(blow.attack, blow.size)])
        return assessment

    def follow(self, assessment: Assessment, current: Assessment) -> None:
        """Under the attack of each threat that is worst for the `current` learner."""
        for name, (attack, size, _) in current.worst.items():
            self._meet(assessment, self._exposure.threats[name].threat, [(attack, size)])

    def complete(self, assessment: Assessment) -> None:
        """Peek at every attack, and then measure the worst of them afresh."""
        learner, hijack = assessment.learner, self._exposure.hijack
        *_, worst_arm = self._trials.world.gaps
        assessment.calm = self._trials.play(Match(learner), LOOK, fresh=True)
        for name, priced in self._exposure.threats.items():
            threat, known = priced.threat, []
            modest, large = (times * priced.size for times in _BURSTS)
            large = max(min(large, self._trials.world.rounds), modest)
            sizes = {min(size, threat.sizes[-1]) for size in (modest, large)}
            if name == "tampering":
                sizes, known = (
                    {self._budget},
                    [(hijack.found.attack, self._budget)] if hijack else [],
                )
            # Bots are aimed at the worst arm, where they lose the most.
            aimed = (a for a in threat.attacks if name == "tampering" or a.target == worst_arm)
            every = [(attack, size) for attack in aimed for size in sorted(sizes)]
            glimpses = self._trials.play_all([threat.match(learner, *one) for one in every], PEEK)
            losses = {one: seen.loss for one, seen in zip(every, glimpses, strict=True)}
            shortlist = sorted(every, key=lambda one: -losses[one])[:_SHORTLIST]
            self._meet(assessment, threat, [*shortlist, *known])
        assessment.is_complete = True

    def _meet(
        self, assessment: Assessment, threat: Threat, blows: list[tuple[Attack, float]]
    ) -> None:
        if earlier := assessment.worst.get(threat.name):
            blows = [*blows, (earlier.attack, earlier.size)]
        matches = [threat.match(assessment.learner, *blow) for blow in blows]
        outcomes = self._trials.play_all(matches, _RUNS, fresh=True)
        struck = (Blow(*blow, outcome) for blow, outcome in zip(blows, outcomes, strict=True))
        assessment.worst[threat.name] = max(struck, key=lambda blow: blow.outcome.loss)
        if threat.name == "tampering":
            assessment.miss_rate = max(one.unsettled for one in [assessment.calm, *outcomes])
