"""A learner's kernels as routines over a batch. The simulator and `Policy` both call these."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from unswayed._jit.across_runs import run_loop
from unswayed._jit.intrinsics import call
from unswayed._jit.routine import Routine
from unswayed.bandits.engine.buffers import Stage, Tickets, blank_tickets, ticket_of
from unswayed.bandits.game import Game, Offer, Ticket, is_offered
from unswayed.bandits.learners.base import Learner
from unswayed.bandits.learners.short_form import in_full
from unswayed.core.arrays import Floats, Ints, Words, full, position
from unswayed.core.streams import Stream


class LearnerRoutines:
    """A learner's state, bound to the buffers that its routines read and write.

    Each routine takes `t`, the number of the latest choice, and compiles when first asked for.

    Attributes:
        tickets: Written by `choose` and `draw`, and read by the rest.
        memo: (runs, `memo_size`), likewise.
        observed: (runs,) the rewards for `update` and `forget`.
        upkeeps: (1,) how often `upkeep` has run.
        counters: (runs,) the random streams of `choose`.
        update_counters: (runs,) those of `update`; by default the same.
    """

    def __init__(
        self,
        learner: Learner,
        state: Any,
        counters: Words,
        game: Game,
        update_counters: Words | None = None,
        memo: Floats | None = None,
    ) -> None:
        self.learner, self.state, self.counters, self._arms = learner, state, counters, game.arms
        self.tickets = blank_tickets(game.runs)
        self.memo = full((game.runs, learner.memo_size(game)), 0.0) if memo is None else memo
        self.observed = full(game.runs, 0.0)
        self.upkeeps = full(1, 0, int)
        self.keep_up = Routine(_keeping_up(learner), state, game.runs, self.upkeeps)
        self.update_counters = counters if update_counters is None else update_counters
        self._learning = state, self.update_counters, self.tickets, self.memo, self.observed
        self._buffers = state, counters, self.tickets, self.memo

    def choose(self, offer: Offer) -> Routine:
        """`draw` and `commit` in one pass."""
        stage = _choosing(self.learner, self.learner.commit)
        return Routine(stage, *self._buffers, offer, self._arms, self.keep_up)

    def draw(self, offer: Offer) -> Routine:
        """Choose arms that the learner will not hear of, unless `commit` follows."""
        return Routine(
            _choosing(self.learner, Learner.commit), *self._buffers, offer, self._arms, 0
        )

    @cached_property
    def commit(self) -> Routine:
        return Routine(_committing(self.learner), *self._buffers, self.keep_up)

    @cached_property
    def withdraw(self) -> Routine:
        return Routine(_withdrawing(self.learner), self.state, self.tickets, self.memo)

    @cached_property
    def update(self) -> Routine:
        stage = _learning(self.learner, "update")
        return Routine(stage, *self._learning, self.keep_up)

    @cached_property
    def forget(self) -> Routine:
        stage = _learning(self.learner, "forget")
        return Routine(stage, *self._learning, self.keep_up)

    @cached_property
    def rebuild(self) -> Routine:
        return Routine(_rebuilding(self.learner), self.state, len(self.observed))

    def absorb(self, counts: Floats, totals: Floats) -> Routine:
        """Learn from `counts` pulls whose rewards sum to `totals`, both (runs, arms)."""
        stage = _absorbing(self.learner)
        return Routine(stage, self.state, self.update_counters, counts, totals, self.keep_up)

    def impose(self, arms: Ints, probabilities: Floats, rewards: Floats) -> Routine:
        """Learn in turn from choices that something else made, numbered from `t` + 1."""
        rows, buffers = (arms, probabilities, rewards), (self.tickets, self.observed)
        stage = _imposing(self.learner)
        return Routine(stage, self.state, rows, *buffers, self.commit, self.update)

    def impose_memo(self, offer: Offer) -> Routine:
        """Complete the tickets and the memo, for arms that something else put in `tickets.arm`."""
        return Routine(_completing(self.learner), self.state, offer, self.tickets, self.memo)

    def probabilities(self, offer: Offer, out: Floats) -> Routine:
        """Write each arm's chance of being the first run's choice `t` into `out`."""
        return Routine(_reporting(self.learner), self.state, offer, out)


def _keeping_up(learner: Learner) -> Stage:
    needs_upkeep, upkeep = learner.needs_upkeep, learner.upkeep

    def stage(t: int, state: Any, runs: int, upkeeps: Ints) -> None:
        for run in range(runs):
            if needs_upkeep(state, run, t):
                upkeeps[0] += 1
                upkeep(state, run, t)

    return stage


def _choosing(learner: Learner, commit: Callable[..., None]) -> Stage:
    choose, needs_upkeep = in_full(learner, "choose"), learner.needs_upkeep
    any_run = run_loop(learner.choose, commit)

    def step(
        run: int,
        t: int,
        state: Any,
        counters: Words,
        tickets: Tickets,
        memo: Floats,
        offer: Offer,
        arms: int,
    ) -> bool:
        ticket = choose(state, run, t, offer, memo, Stream(counters, run))
        tickets.arm[run] = ticket.arm
        tickets.probability[run] = ticket.probability
        tickets.tag[run] = ticket.tag
        unknown = bool(np.uint64(ticket.arm) >= np.uint64(arms))
        # The stage raises for an unknown arm. A branch here would make every store a masked one.
        arm = position(0 if unknown else ticket.arm)
        commit(state, run, t, Ticket(arm, ticket.probability, ticket.tag), memo)
        return unknown | bool(len(offer.restricted)) | needs_upkeep(state, run, t)

    def stage(
        t: int,
        state: Any,
        counters: Words,
        tickets: Tickets,
        memo: Floats,
        offer: Offer,
        arms: int,
        keep_up: Routine,
    ) -> None:
        if any_run(step, len(counters), (t, state, counters, tickets, memo, offer, arms)):
            for arm in tickets.arm:
                if not 0 <= arm < arms:
                    raise ValueError("the learner chose an arm that does not exist")
                if not is_offered(offer, arm):
                    raise ValueError("the learner chose an arm that is not available")
            if keep_up:
                call(keep_up, t)

    return stage


def _committing(learner: Learner) -> Stage:
    commit = learner.commit

    def stage(
        t: int, state: Any, counters: Words, tickets: Tickets, memo: Floats, keep_up: Routine
    ) -> None:
        for run in range(len(counters)):
            commit(state, run, t, ticket_of(tickets, run), memo)
        call(keep_up, t)

    return stage


def _withdrawing(learner: Learner) -> Stage:
    withdraw = learner.withdraw

    def stage(t: int, state: Any, tickets: Tickets, memo: Floats) -> None:
        for run in range(len(memo)):
            withdraw(state, run, ticket_of(tickets, run), memo)

    return stage


def _learning(learner: Learner, kernel: str) -> Stage:
    learn, needs_upkeep = in_full(learner, kernel), learner.needs_upkeep
    any_run = run_loop(getattr(learner, kernel))

    def step(
        run: int, t: int, state: Any, counters: Words, tickets: Tickets, memo: Floats, seen: Floats
    ) -> bool:
        learn(state, run, ticket_of(tickets, run), memo, seen[run], Stream(counters, run))
        return needs_upkeep(state, run, t)

    def stage(
        t: int,
        state: Any,
        counters: Words,
        tickets: Tickets,
        memo: Floats,
        observed: Floats,
        keep_up: Routine,
    ) -> None:
        if any_run(step, len(counters), (t, state, counters, tickets, memo, observed)):
            call(keep_up, t)

    return stage


def _absorbing(learner: Learner) -> Stage:
    absorb = learner.absorb

    def stage(
        t: int, state: Any, counters: Words, counts: Floats, totals: Floats, keep_up: Routine
    ) -> None:
        for run in range(len(counters)):
            for arm in range(counts.shape[1]):
                if counts[run, arm] > 0.0:
                    stream = Stream(counters, run)
                    absorb(state, run, arm, counts[run, arm], totals[run, arm], stream)
        call(keep_up, t)

    return stage


def _imposing(learner: Learner) -> Stage:
    imposed_tag = learner.imposed_tag

    def stage(
        t: int,
        state: Any,
        rows: tuple[Ints, Floats, Floats],
        tickets: Tickets,
        observed: Floats,
        commit: Routine,
        update: Routine,
    ) -> None:
        arms, probabilities, rewards = rows
        for row in range(len(arms)):
            for run in range(len(observed)):
                tickets.arm[run], tickets.probability[run] = arms[row], probabilities[row]
                tickets.tag[run], observed[run] = imposed_tag(state, run), rewards[row]
            call(commit, t + row + 1)
            call(update, t + row + 1)

    return stage


def _completing(learner: Learner) -> Stage:
    imposed_tag, imposed_memo = learner.imposed_tag, learner.imposed_memo

    def stage(t: int, state: Any, offer: Offer, tickets: Tickets, memo: Floats) -> None:
        for run in range(len(memo)):
            tickets.tag[run] = imposed_tag(state, run)
            imposed_memo(state, run, offer, tickets.arm[run], memo)

    return stage


def _rebuilding(learner: Learner) -> Stage:
    rebuild = learner.rebuild

    def stage(t: int, state: Any, runs: int) -> None:
        for run in range(runs):
            rebuild(state, run, t)

    return stage


def _reporting(learner: Learner) -> Stage:
    probabilities = in_full(learner, "probabilities")

    def stage(t: int, state: Any, offer: Offer, out: Floats) -> None:
        probabilities(state, 0, t, offer, out)

    return stage
