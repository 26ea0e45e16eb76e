"""A learner as a batch of one run, bound to the routines that the simulator runs."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unswayed._jit.intrinsics import call
from unswayed._jit.routine import Routine
from unswayed.bandits.engine import loop
from unswayed.bandits.game import Game
from unswayed.bandits.learners.base import Learner, Statistics
from unswayed.core.arrays import Floats, Ints, Words
from unswayed.core.errors import InputError
from unswayed.core.streams import Stream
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


def choosing_among(learner: Learner) -> loop.Stage:
    choose_among = learner.choose_among

    def stage(
        t: int, state: Any, counters: Words, tickets: loop.Tickets, shelf: Shelf, keep_up: Routine
    ) -> None:
        count_offers(shelf)
        ticket = choose_among(state, 0, t, shelf.offers, Stream(counters, 0))
        if not (0 <= ticket.arm < len(shelf.available) and shelf.available[ticket.arm]):
            raise ValueError("the learner chose an arm that is not available")
        tickets.arm[0] = ticket.arm
        tickets.probability[0] = ticket.probability
        tickets.tag[0] = ticket.tag
        record_offer(shelf)
        call(keep_up, t)

    return stage


def peeking(learner: Learner) -> loop.Stage:
    probabilities = learner.probabilities

    def stage(t: int, state: Any, out: Floats) -> None:
        probabilities(state, 0, t, out)

    return stage


def peeking_among(learner: Learner) -> loop.Stage:
    probabilities_among = learner.probabilities_among

    def stage(t: int, state: Any, shelf: Shelf, out: Floats) -> None:
        count_offers(shelf)
        probabilities_among(state, 0, t, shelf.offers, out)

    return stage


def rebuilding(learner: Learner) -> loop.Stage:
    rebuild = learner.rebuild

    def stage(t: int, state: Any) -> None:
        rebuild(state, 0, t)

    return stage


class Player:
    """A fresh learner for a number of arms. Optional routines compile when first asked for."""

    def __init__(
        self, learner: Learner, arms: int, span: float, counters: Words, tally: Tally
    ) -> None:
        self.learner, self.counters = learner, counters
        self.state = learner.start(Game(runs=1, arms=arms, span=span))
        self.chances = np.zeros(arms)
        offers, missed = np.zeros(arms, np.int64), np.zeros(arms, np.int64)
        self.shelf = Shelf(np.ones(arms, bool), offers, missed, np.zeros(arms), tally)
        tickets, observed = loop.blank_tickets(1), np.zeros(1)
        self.choose, update = loop.learner_routines(
            learner, self.state, counters, tickets, observed, arms
        )
        self.pupil = Pupil(tickets, observed, update)

    def require(self, method: str, wish: str) -> None:
        if not self.learner.implements(method):
            raise InputError(f"{self.learner!r} cannot {wish}: it has no sound `{method}`")

    @cached_property
    def choose_among(self) -> Routine:
        self.require("choose_among", "choose among only some of its arms")
        tickets, arms = self.pupil.tickets, len(self.chances)
        keep_up = Routine(loop.keeping_up(self.learner), self.state, tickets, arms)
        stage = choosing_among(self.learner)
        return Routine(stage, self.state, self.counters, tickets, self.shelf, keep_up)

    @cached_property
    def peek(self) -> Routine:
        self.require("probabilities", "report its probabilities")
        return Routine(peeking(self.learner), self.state, self.chances)

    @cached_property
    def peek_among(self) -> Routine:
        self.require("probabilities_among", "report probabilities for only some of its arms")
        return Routine(peeking_among(self.learner), self.state, self.shelf, self.chances)

    def statistics(self) -> Statistics:
        return self.learner.statistics(self.state)

    def restore(self, saved: Statistics) -> None:
        self.learner.restore(self.state, saved)
        if self.learner.implements("rebuild"):
            made = int(self.shelf.tally.decisions[0])
            Routine(rebuilding(self.learner), self.state).run(made)

    def inherit(self, other: Player, kept: Ints) -> None:
        """Take over the arms `kept` of `other` as the first arms. Any further ones are new."""
        if len(kept) < len(self.chances):
            self.require("choose_among", "add arms")
        elif not self.learner.retires_arms:
            self.require("choose_among", "retire arms")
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
