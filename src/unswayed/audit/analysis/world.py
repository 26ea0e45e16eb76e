"""All that the trials, the search and the advice know of a log."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from unswayed.bandits import Attacker, Learner
from unswayed.core.arrays import Floats, Ints
from unswayed.logs.log import Scale

type Match = tuple[Learner, Attacker | None]

_SETTLED = 0.55  # a learner that alternates between two arms has not chosen


class Outcome(NamedTuple):
    """One match, with a row for each run. Amounts are in the user's units."""

    best_share: Floats  # of the pulls in the last tenth of the rounds
    usurper: Ints  # another arm that has over half of them, or -1
    regret: Floats  # (runs, checkpoints), against the best arm of each period
    worsened: Floats  # what the attacker took from the rewards that the learner saw
    improved: Floats  # and what it added

    @property
    def hijacked(self) -> NDArray[np.bool_]:
        return self.best_share < 0.5

    @property
    def rate(self) -> float:
        return float(self.hijacked.mean())

    @property
    def unsettled(self) -> float:
        """The share of runs in which the best arm does not end with a clear majority."""
        return float((self.best_share < _SETTLED).mean())

    @property
    def loss(self) -> float:
        """The mean shortfall from always playing the best arm."""
        return float(self.regret[:, -1].mean())


class World(Protocol):
    """The environments that a log makes plausible, one for each run, and the harm done in them."""

    rounds: int
    scale: Scale
    changes: bool  # whether the means do
    rivals: list[int]  # the arms that an attacker could promote, from the runner-up to the worst
    tamperers: list[type[Attacker]]

    def defences(self, budget: float) -> list[Learner]: ...

    def play(self, match: Match, runs: range) -> Outcome: ...
