"""The three threats: which attacks each stands for, and the sizes at which they are tried."""

import math
from typing import Any, Literal, NamedTuple

import numpy as np

from unswayed.audit.analysis.world import Match, World
from unswayed.bandits import Attacker, Learner

type Name = Literal["bots_at_launch", "bots_now", "tampering"]

_STEPS = (1, 1.25, 1.6, 2, 2.5, 3.2, 4, 5, 6.3, 8)  # each about 26% above the last
_MOST_TARGETS = 6
_OBLIVIOUS_ARMS = 200  # such an attacker is asked about every arm in every round
_POOR = (0.75, 0.55)  # of the worst arm's gap
_FEWEST_BOTS, _MOST_BOTS = 10, 400_000
_BURYING_EVENTS = 15  # about how many successes an arm must miss for Thompson to give it up


class Attack(NamedTuple):
    """An attacker that still lacks its size: a tamperer's budget, or the number of bots."""

    kind: type[Attacker]
    target: int | None = None
    style: tuple[tuple[str, float], ...] = ()  # its other settings

    def funded(self, size: float) -> Attacker:
        settings: dict[str, Any] = dict(self.style)
        settings["visits" if self.kind.capabilities().threat == "bots" else "budget"] = size
        if self.target is not None:
            settings["target"] = self.target
        return self.kind(**settings)


class Threat(NamedTuple):
    """One kind of attack.

    Attributes:
        attacks: The likeliest to be the cheapest comes first.
        sizes: From the least to the greatest.
        guess: The size at which the search begins.
    """

    name: Name
    attacks: list[Attack]
    sizes: list[float]
    guess: float
    left_out: tuple[str, ...] = ()

    def match(self, learner: Learner, attack: Attack | None = None, size: float = 0) -> Match:
        return Match(learner, attack and attack.funded(size), self.name == "bots_now")


def ladder(least: float, most: float, whole: bool) -> list[float]:
    """Round sizes from `least` to `most`."""
    powers = range(math.floor(math.log10(least)), math.ceil(math.log10(most)))
    rungs = {float(f"{step}e{power}") for power in powers for step in _STEPS}
    if whole:
        rungs = {float(round(rung)) for rung in rungs}
    return [*sorted(rung for rung in rungs if least <= rung < most), float(most)]


def round_up(size: float) -> float:
    """The next of 1, 2, 5, 10, 20..."""
    power = math.floor(math.log10(size))
    return min(round_ for step in (1, 2, 5, 10) if (round_ := float(f"{step}e{power}")) >= size)


def tampering(world: World) -> Threat:
    """Every tamperer at every target, until that is too many."""
    rivals, kinds, scale, left_out = list(world.gaps), world.tamperers, world.scale, []
    if len(rivals) >= _OBLIVIOUS_ARMS:
        names = " and ".join(kind.__name__ for kind in kinds if kind.capabilities().oblivious)
        left_out.append(f"{names} were not tried: they are too slow with this many arms.")
        kinds = [kind for kind in kinds if not kind.capabilities().oblivious]
    targets = rivals
    if len(rivals) > _MOST_TARGETS:
        ranks = np.geomspace(1, len(rivals), _MOST_TARGETS).round()
        targets = [rivals[int(rank) - 1] for rank in np.unique(ranks)]
        left_out.append(
            f"Only {len(targets)} of the {len(rivals):,} other arms were tried as the tamperer's "
            "target, spread from the runner-up to the worst."
        )
    attacks = [
        Attack(kind, target)
        for kind in sorted(kinds, key=lambda kind: kind.__name__ != "ZeroBest")
        for target in (targets if kind.capabilities().targets else [None])
    ]
    sizes = ladder(1 if scale.binary else scale.span / 100, scale.span * world.rounds, scale.binary)
    return Threat("tampering", attacks, sizes, _BURYING_EVENTS * scale.span, tuple(left_out))


def harmful(threat: Threat, world: World) -> Threat:
    """Without the attacks that promote a good arm, but for the runner-up."""
    kept = {None, next(iter(world.gaps)), *_poor_arms(world)}
    return threat._replace(attacks=[attack for attack in threat.attacks if attack.target in kept])


def _poor_arms(world: World) -> list[int]:
    """The worst arm, and the best ones that still lose enough, which are cheaper to promote."""
    *_, worst = gaps = world.gaps
    poor = (
        next((arm for arm, gap in gaps.items() if gap >= share * gaps[worst]), worst)
        for share in _POOR
    )
    return list(dict.fromkeys([worst, *poor]))


def bots(world: World) -> tuple[Threat, Threat]:
    """Bursts of bots at launch, and against a policy that has learned from the log."""
    burying: list[dict[str, float]] = [{"quiet": 0.9}, {"quiet": 0.98}]
    flooding: list[dict[str, float]] = [{}]
    flooding += [{"click": float(f"{2 * world.best_mean:.2g}")}] * (0 < world.best_mean < 0.4)

    # Bots that click their arm at its own rate give a learner that heals no change to notice.
    *_, gap = world.gaps.values()
    mimicking = [{"click": float(f"{max(world.best_mean - gap, 0):.2g}")}]

    def attacks(styles: list[dict[str, float]]) -> list[Attack]:
        return [
            Attack(world.bots, arm, tuple(s.items())) for s in styles for arm in _poor_arms(world)
        ]

    def sizes(wanted: int) -> list[float]:
        return ladder(_FEWEST_BOTS, min(wanted, max(world.rounds, _MOST_BOTS)), whole=True)

    outweighing = 4 * min(max(world.logged, world.rounds), 5 * world.rounds)
    to_bury_all = _BURYING_EVENTS * len(world.gaps) / max(world.best_mean, 1e-9)
    return (
        Threat(
            "bots_at_launch",
            attacks(burying + flooding + mimicking),
            sizes(4 * world.rounds),
            to_bury_all,
        ),
        Threat("bots_now", attacks(flooding + burying), sizes(outweighing), world.logged),
    )


def share_that_takes_over(gap: float) -> float:
    """The share s of steady bots at which an arm that trails by `gap` looks like the best.

    Bots that reward only that arm lift it by s, and its gap shrinks to (1 − s) × `gap`.
    """
    return max(gap, 0) / (1 + max(gap, 0))
