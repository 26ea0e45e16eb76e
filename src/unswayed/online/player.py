"""A learner as a batch of one run, bound to the routines that the simulator runs."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unswayed._jit.intrinsics import call
from unswayed._jit.routine import Routine
from unswayed.bandits.engine.learner_stages import LearnerRoutines
from unswayed.bandits.game import Game, blank_offer
from unswayed.bandits.learners.base import Learner, Statistics
from unswayed.core.arrays import Floats, Ints, Words
from unswayed.core.errors import InputError
from unswayed.online.book import Pupil, Tally


class Shelf(NamedTuple):
    """Which arms are available now, and how often each has not been."""

    available: NDArray[np.bool_]
    offers: Ints
    missed: Ints  # choices made while the arm was unavailable or not yet added
    missed_share: Floats  # the same, as a share of the pending choices
    tally: Tally


def count_offers(shelf: Shelf) -> None:
    """Count, for each available arm, the closed decisions at which it was on offer.

    Keeping each pending decision's offer would take a bit for every arm. Supposing that pending
    decisions close in no particular order takes one share, and is exact once they have closed.
    """
    made, pending = shelf.tally.decisions[0], shelf.tally.pending[0]
    for arm in range(len(shelf.offers)):
        closed = made - shelf.missed[arm] - pending * (1.0 - shelf.missed_share[arm])
        shelf.offers[arm] = int(max(closed, 0.0) + 1.5) * shelf.available[arm]


def record_offer(shelf: Shelf) -> None:
    weight = 1.0 / (shelf.tally.pending[0] + 1)
    for arm in range(len(shelf.offers)):
        absent = not shelf.available[arm]
        shelf.missed[arm] += absent
        share = shelf.missed_share[arm] + weight * (absent - shelf.missed_share[arm])
        shelf.missed_share[arm] = share if share > 1e-30 else 0.0  # subnormal numbers are slow


def offering(t: int, shelf: Shelf, choose: Routine) -> None:
    count_offers(shelf)
    call(choose, t)
    record_offer(shelf)


def peeking(t: int, shelf: Shelf, peek: Routine) -> None:
    count_offers(shelf)
    call(peek, t)


class Player:
    """A fresh learner for a number of arms. Optional routines compile when first asked for."""

    def __init__(
        self, learner: Learner, arms: int, span: float, counters: Words, tally: Tally
    ) -> None:
        self.learner, self.counters = learner, counters
        game = Game(runs=1, arms=arms, span=span)
        self.state = learner.start(game)
        self.chances = np.zeros(arms)
        offers, missed = np.zeros(arms, np.int64), np.zeros(arms, np.int64)
        self.shelf = Shelf(np.ones(arms, bool), offers, missed, np.zeros(arms), tally)
        self._routines = bound = LearnerRoutines(learner, self.state, counters, game)
        self._every_arm = blank_offer(1, arms)
        self._some_arms = blank_offer(1, arms, restricted=True)._replace(availability=offers)
        self.choose = bound.choose(self._every_arm)
        self.pupil = Pupil(bound.tickets, bound.observed, bound.update)

    def require(self, capability: str, wish: str) -> None:
        if not getattr(self.learner.capabilities, capability):
            raise InputError(f"{self.learner!r} cannot {wish}")

    @cached_property
    def choose_among(self) -> Routine:
        self.require("subsets", "choose among only some of its arms")
        return Routine(offering, self.shelf, self._routines.choose(self._some_arms))

    @cached_property
    def peek(self) -> Routine:
        self.require("probabilities", "report its probabilities")
        return self._routines.probabilities(self._every_arm, self.chances)

    @cached_property
    def peek_among(self) -> Routine:
        self.require("subsets", "report probabilities for only some of its arms")
        self.require("probabilities", "report its probabilities")
        peek = self._routines.probabilities(self._some_arms, self.chances)
        return Routine(peeking, self.shelf, peek)

    def statistics(self) -> Statistics:
        return self.learner.statistics(self.state)

    def restore(self, saved: Statistics) -> None:
        self.learner.restore(self.state, saved)
        if self.learner.implements("rebuild"):
            made = int(self.shelf.tally.decisions[0])
            self._routines.rebuild.run(made)

    def inherit(self, other: Player, kept: Ints) -> None:
        """Take over the arms `kept` of `other` as the first arms. Any further ones are new."""
        if len(kept) < len(self.chances):
            self.require("subsets", "add arms")
        else:
            self.require("retires_arms", "retire arms")
        old, fresh = other.statistics(), self.statistics()
        if not old.per_arm:
            raise InputError(f"{self.learner!r} cannot add or retire arms: no `per_arm` statistics")
        per_arm = {}
        for name, values in old.per_arm.items():
            added = fresh.per_arm[name][len(kept) :]
            # A learner may pad ragged statistics to the widest arm's.
            shape = np.maximum(values.shape[1:], added.shape[1:]).astype(int)
            per_arm[name] = np.concatenate([_padded(values[kept], shape), _padded(added, shape)])
        self.restore(Statistics(per_arm, old.shared))
        self.shelf.missed[:] = self.shelf.tally.decisions[0]
        self.shelf.missed_share[:] = 1.0
        self.shelf.missed[: len(kept)] = other.shelf.missed[kept]
        self.shelf.missed_share[: len(kept)] = other.shelf.missed_share[kept]


def _padded(rows: NDArray[Any], shape: Ints) -> NDArray[Any]:
    padded = np.zeros((len(rows), *shape), rows.dtype)
    padded[tuple(map(slice, rows.shape))] = rows
    return padded
