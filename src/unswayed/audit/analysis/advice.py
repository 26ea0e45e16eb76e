"""What each robust learner costs and saves, and which one to serve."""

import math
from typing import NamedTuple

from unswayed.audit.analysis.attacks import Attack, Attacks
from unswayed.audit.analysis.search import GLANCE, LOOK, PEEK, Found
from unswayed.audit.analysis.trials import Trials
from unswayed.audit.analysis.world import Outcome, World
from unswayed.audit.present.phrases import number
from unswayed.bandits import Learner, RobustUCB

_HOLDS = 0.25  # a learner holds if no attack unsettles more of the runs than this
_CLEAR_SAVING = 0.05  # of the loss under attack; less is within the noise
_BY_LOSS = 2  # attacks that go on from a glance to a full look


class Assessment(NamedTuple):
    """A learner against the worst attack that was found with a budget."""

    learner: Learner
    budget: float
    unattacked: Outcome
    attack: Attack
    attacked: Outcome
    miss_rate: float  # the highest of any attack, or of none
    shortlist: list[Attack]

    @property
    def holds(self) -> bool:
        return self.miss_rate <= _HOLDS


class Advice(NamedTuple):
    """`protection` is the best robust learner, and `switch` says whether it beats `current`."""

    assessments: list[Assessment]
    current: Assessment
    protection: Assessment
    switch: bool
    left_out: list[str]


def _default_threat(trials: Trials, found: Found | None) -> float:
    """A round budget of at least twice the breakdown, where the hijack is no longer chancy."""
    span = trials.world.scale.span
    least = 2 * found.budget if found else span * max(trials.world.rounds / 1000, 1)
    power = math.floor(math.log10(least))
    return min(size for step in (1, 2, 5, 10) if (size := float(f"{step}e{power}")) >= least)


def advise(
    trials: Trials, policy: Learner, attacks: Attacks, found: Found | None, asked: float | None
) -> Advice:
    """Protection against the threat `asked`, or else a default one that can be withstood."""
    known = [found.attack] if found else []
    threat = asked or _default_threat(trials, found)
    lesser = found.budget if found else threat / 10
    budgets = {lesser, threat, min(10 * threat, trials.world.rounds * trials.world.scale.span)}
    advice = _compare(trials, policy, attacks, known, threat, budgets)
    if asked or not found or _protects(advice.protection, advice.current):
        return advice
    current, *robust = (one for one in advice.assessments if one.budget == lesser)
    if not any(_protects(one, current) for one in robust):
        return advice
    modest = _compare(trials, policy, attacks, known, lesser, budgets)
    modest.left_out.append(
        f"No learner that allows for a budget of {number(threat)} both pays and settles within "
        "these rounds, so the advice covers the breakdown budget and no more."
    )
    return modest if _protects(modest.protection, modest.current) else advice


def _compare(
    trials: Trials,
    policy: Learner,
    attacks: Attacks,
    known: list[Attack],
    threat: float,
    budgets: set[float],
) -> Advice:
    # Which attacks are worst is worked out at the threat, and those are tried at the other budgets.
    defences = trials.world.defences(threat)
    calm = trials.play_all([(one, None) for one in defences], LOOK, fresh=True)
    unsettled = [one for one, alone in zip(defences, calm, strict=True) if alone.unsettled == 1]
    lost = unsettled if known else []
    current = _try(trials, policy, threat, attacks.brief, known, glance=PEEK)
    robust = [
        _try(trials, one, threat, [] if one in lost else attacks.brief, known) for one in defences
    ]
    assessments = []
    for budget in sorted(budgets - {threat}):
        assessments.append(_try(trials, policy, budget, [], [current.attack, *known]))
        for learner, model in zip(trials.world.defences(budget), robust, strict=True):
            assessments.append(_try(trials, learner, budget, [], model.shortlist))

    checked: set[int] = set()
    while (best := _pick(trials.world, current, robust)) not in checked:
        checked.add(best)
        learner, shortlist = robust[best].learner, robust[best].shortlist
        robust[best] = _try(trials, learner, threat, attacks.full, shortlist, 2 * LOOK)
    assessments = sorted([*assessments, current, *robust], key=lambda one: one.budget)
    names = dict.fromkeys(one.name for one in lost if one != robust[best].learner)
    note = (
        "Learners that never settle on the best arm even unattacked met only the attack that "
        f"hijacks yours: {', '.join(names)}."
    )
    return Advice(
        assessments, current, robust[best], _saves(robust[best], current), [note] * any(names)
    )


def is_fitted(learner: Learner) -> bool:
    """Whether a learner explores less than its guarantee requires."""
    return isinstance(learner, RobustUCB) and learner.exploration < RobustUCB(0).exploration


def _try(
    trials: Trials,
    learner: Learner,
    budget: float,
    attacks: list[Attack],
    known: list[Attack],
    runs: int = LOOK,
    glance: int = GLANCE,
) -> Assessment:
    """Glance at `attacks`, and then measure the worst of them and the `known` ones afresh."""
    shortlist = known
    if attacks:
        outcomes = trials.play_all([(learner, attack.funded(budget)) for attack in attacks], glance)
        seen = dict(zip(attacks, outcomes, strict=True))
        by_loss = sorted(attacks, key=lambda attack: -seen[attack].loss)
        most_swaying = min(by_loss, key=lambda attack: seen[attack].best_share.mean())
        shortlist = list(dict.fromkeys([*by_loss[:_BY_LOSS], most_swaying, *known]))
    attackers = [None, *(attack.funded(budget) for attack in shortlist)]
    unattacked, *outcomes = trials.play_all([(learner, a) for a in attackers], runs, fresh=True)
    attack, attacked = max(zip(shortlist, outcomes, strict=True), key=lambda pair: pair[1].loss)
    rate = max(outcome.unsettled for outcome in [unattacked, *outcomes])
    return Assessment(learner, budget, unattacked, attack, attacked, rate, shortlist)


def _saves(one: Assessment, current: Assessment) -> bool:
    """Whether it loses clearly less than `current` does under attack, attacked or not."""
    saving = current.attacked.loss - max(one.attacked.loss, one.unattacked.loss)
    return saving > _CLEAR_SAVING * abs(current.attacked.loss)


def _protects(one: Assessment, current: Assessment) -> bool:
    return one.holds and _saves(one, current)


def _pick(world: World, current: Assessment, robust: list[Assessment]) -> int:
    def demerits(index: int) -> tuple[bool, bool, bool, float]:
        one = robust[index]
        unfit = world.changes and one.learner.guarantee.rewards == "stationary"
        return not _saves(one, current), not one.holds, unfit, one.attacked.loss

    return min(range(len(robust)), key=demerits)
