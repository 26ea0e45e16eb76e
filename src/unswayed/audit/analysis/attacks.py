"""Which attacks an audit tries: every attacker at every target, until that is too many."""

from typing import NamedTuple

import numpy as np

from unswayed.audit.analysis.world import World
from unswayed.bandits import Attacker, ZeroBest

_TARGET_ROUNDS = 5_000_000  # every target is tried while targets × rounds stays below this
_MOST_TARGETS, _FEWEST_TARGETS, _SAMPLED_TARGETS = 50, 3, 8
_OBLIVIOUS_ARMS = 200  # such an attacker is asked about every arm in every round


class Attack(NamedTuple):
    """An attacker that still lacks its budget."""

    kind: type[Attacker]
    target: int | None = None

    def funded(self, budget: float) -> Attacker:
        aim = {} if self.target is None else {"target": self.target}
        return self.kind(budget=budget, **aim)


class Attacks(NamedTuple):
    """`full` is for the search, and `brief` for comparing learners."""

    full: list[Attack]
    brief: list[Attack]
    left_out: list[str]


FIRST_GUESS = Attack(ZeroBest)


def assemble(world: World) -> Attacks:
    rivals, kinds, left_out = world.rivals, world.tamperers, []
    if len(rivals) >= _OBLIVIOUS_ARMS:
        names = " and ".join(kind.__name__ for kind in kinds if kind.oblivious)
        left_out.append(f"{names} were not tried: they are too slow with this many arms.")
        kinds = [kind for kind in kinds if not kind.oblivious]

    targets = rivals
    affordable = min(max(_TARGET_ROUNDS // world.rounds, _FEWEST_TARGETS), _MOST_TARGETS)
    if len(rivals) > affordable:
        ranks = np.geomspace(1, len(rivals), min(affordable, _SAMPLED_TARGETS)).round()
        targets = [rivals[int(rank) - 1] for rank in np.unique(ranks)]
        left_out.append(
            f"Only {len(targets)} of the {len(rivals):,} other arms were tried as the attacker's "
            "target, spread from the runner-up to the worst."
        )
    if len(rivals) > 2:
        left_out.append(
            "In the comparison of learners, attackers promoted only the runner-up and the worst "
            "arm. The most promising learner then met every attack."
        )
    full = [
        Attack(kind, target)
        for kind in kinds
        for target in (targets if kind.capabilities().targets else [None])
    ]
    brief = [attack for attack in full if attack.target in (None, rivals[0], rivals[-1])]
    return Attacks(full, brief, left_out)
