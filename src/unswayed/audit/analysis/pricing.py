"""What each threat costs the attacker, and what it loses the policy that is served today."""

from functools import partial
from typing import NamedTuple

from unswayed.audit.analysis.attacks import Attack, Name, Threat, bots, harmful, tampering
from unswayed.audit.analysis.search import (
    Hijack,
    cheapest_damage,
    cheapest_hijack,
    is_reliable,
    measure,
)
from unswayed.audit.analysis.trials import LOOK, PEEK, Trials
from unswayed.audit.analysis.world import Match, Outcome
from unswayed.bandits import Learner


class Priced(NamedTuple):
    """A threat's cheapest damaging attack, or if there is none its worst at the greatest size."""

    threat: Threat
    damages: bool
    attack: Attack
    size: float
    attacked: Outcome
    calm: Outcome  # the same runs with no attack


class Exposure(NamedTuple):
    """All that was found against one policy.

    Attributes:
        threats: The one that fits the log comes first.
        calm: At launch, with no attack.
        tampering: With every target, as the search for a hijack tried it.
        is_trivial: So little is at stake that no attack counts as damaging.
    """

    policy: Learner
    threats: dict[Name, Priced]
    calm: Outcome
    tampering: Threat
    hijack: Hijack | None
    is_trivial: bool


def expose(trials: Trials, policy: Learner, has_best_arm: bool, is_trivial: bool) -> Exposure:
    world, calm = trials.world, measure(trials, Match(policy))
    every_tamperer = tampering(world)
    threats = [*bots(world), harmful(every_tamperer, world)]
    if world.scale.lower_is_better:  # a visitor can fake a click, but not the service's own costs
        threats.insert(0, threats.pop())
    searches = [partial(_price, trials, policy, threat, is_trivial) for threat in threats]
    priced = {one.threat.name: one for one in trials.side_by_side(policy, searches)}
    can_hijack = has_best_arm and is_reliable(calm)
    hijack = cheapest_hijack(trials, policy, every_tamperer) if can_hijack else None
    return Exposure(policy, priced, calm, every_tamperer, hijack, is_trivial)


def _price(trials: Trials, policy: Learner, threat: Threat, is_trivial: bool) -> Priced:
    if found := None if is_trivial else cheapest_damage(trials, policy, threat):
        attack, size, attacked = found.attack, found.size, found.outcome
    else:
        size = threat.sizes[-1]
        glimpses = trials.play_all([threat.match(policy, a, size) for a in threat.attacks], PEEK)
        attack = max(zip(threat.attacks, glimpses, strict=True), key=lambda pair: pair[1].loss)[0]
        attacked = trials.play(threat.match(policy, attack, size), LOOK, fresh=True)
    calm = trials.calm(threat.match(policy), attacked)
    return Priced(threat, bool(found), attack, size, attacked, calm)
