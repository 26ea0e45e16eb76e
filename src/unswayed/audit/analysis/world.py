"""All that the trials, the search and the advice know of a log."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from unswayed.bandits import Attacker, Bots, Learner
from unswayed.core.arrays import Floats, Ints
from unswayed.logs.log import Scale

CHECKPOINTS = 25

_SETTLED = 0.55  # a learner that alternates between two arms has not chosen


class Match(NamedTuple):
    learner: Learner
    attacker: Attacker | None = None
    resumed: bool = False  # the learner has already learned from the log


class Outcome(NamedTuple):
    """One match, with a row for each run. Amounts are in the user's units."""

    best_share: Floats  # of the pulls in the last tenth of the rounds
    usurper: Ints  # another arm that has over half of them, or -1
    regret: Floats  # (runs, CHECKPOINTS), against the best arm of each period
    at_stake: Floats  # the regret of playing only the worst arm
    worsened: Floats  # what a tamperer took from the rewards that the learner saw
    improved: Floats  # and what it added

    @property
    def hijacked(self) -> NDArray[np.bool_]:
        return self.best_share < 0.5

    @property
    def unsettled(self) -> float:
        """The share of runs in which the best arm does not end with a clear majority."""
        return float((self.best_share < _SETTLED).mean())

    @property
    def losses(self) -> Floats:
        """Each run's shortfall from always playing the best arm."""
        return self.regret[:, -1]

    @property
    def loss(self) -> float:
        return float(self.losses.mean())


class World(Protocol):
    """The environments that a log makes plausible, one for each run, and the harm done in them.

    Attributes:
        rounds: Real visits in a run.
        logged: Visits in the log.
        best_mean: The best arm's mean, on the scale of [0, 1].
        gaps: How far each other arm trails it on that scale, from the runner-up to the worst.
        bots: The kind that can visit this world.
        tamperers: The kinds that can attack it.
    """

    rounds: int
    logged: int
    scale: Scale
    best_mean: float
    gaps: dict[int, float]
    bots: type[Bots]
    tamperers: list[type[Attacker]]

    def defences(self, budget: float) -> list[Learner]:
        """The learners that might be advised, against a tamperer with this budget."""

    def effort(self, learner: Learner) -> int:
        """About how long a run of this learner takes to simulate, in choices among four arms."""

    def left_out(self, policy: Learner) -> list[str]:
        """What a reader should know that the simulations lack."""

    def play(self, match: Match, runs: range) -> Outcome:
        """The same run has the same environment in every match."""
