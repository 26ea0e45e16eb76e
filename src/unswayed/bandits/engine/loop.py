"""The compiled loop: in each round all runs choose, all pull, all are attacked, all update.

One run alone waits on its own arithmetic (draw, divide, exp, draw again). Taking a batch through
each stage together keeps the processor busy, while each kernel still reads as a single run.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from unswayed._jit.across_runs import run_loop
from unswayed._jit.intrinsics import call
from unswayed._jit.routine import Routine
from unswayed.bandits.environments.base import Environment
from unswayed.bandits.game import Ticket
from unswayed.bandits.learners.base import Learner
from unswayed.core.arrays import Floats, Ints, Words, full, position
from unswayed.core.ledger import Ledger
from unswayed.core.streams import Stream, seek

Stage = Callable[..., None]


class Tickets(NamedTuple):
    """A `Ticket` for each run."""

    arm: Ints
    probability: Floats
    tag: Ints


class Outcomes(NamedTuple):
    """What the environment answered in each run."""

    reward: Floats
    mean: Floats


class Round(NamedTuple):
    """The round in play, for each run."""

    tickets: Tickets
    outcomes: Outcomes
    observed: Floats


class Tally(NamedTuple):
    """Sums since the last checkpoint, which keeps their rounding errors small."""

    earned: Floats
    hidden: Floats  # true − observed reward
    changed: Floats  # |true − observed reward|


class Record(NamedTuple):
    """What a batch keeps; the curves are (runs, checkpoints)."""

    checkpoints: Ints
    clock: Ints  # rounds played, checkpoints passed
    pulls: Ints
    earned: Floats
    hidden: Floats
    changed: Floats
    spent: Floats


class Trace(NamedTuple):
    """Every round of every run: (runs, rounds). Rewards are scaled to [0, 1]."""

    arm: Ints
    probability: Floats
    reward: Floats
    observed: Floats


def blank_tickets(runs: int) -> Tickets:
    return Tickets(full(runs, 0, int), full(runs, 0.0), full(runs, 0, int))


def blank_outcomes(runs: int) -> Outcomes:
    return Outcomes(full(runs, 0.0), full(runs, 0.0))


def keeping_up(learner: Learner) -> Stage:
    needs_upkeep, upkeep = learner.needs_upkeep, learner.upkeep

    def stage(t: int, state: Any, tickets: Tickets, arms: int) -> None:
        for run, arm in enumerate(tickets.arm):
            if not 0 <= arm < arms:
                raise ValueError("the learner chose an arm that does not exist")
            if needs_upkeep(state, run, t):
                upkeep(state, run, t)

    return stage


def choosing(learner: Learner) -> Stage:
    choose, needs_upkeep = learner.choose, learner.needs_upkeep
    any_run = run_loop(choose)

    def step(run: int, t: int, state: Any, counters: Words, tickets: Tickets, arms: int) -> bool:
        ticket = choose(state, run, t, Stream(counters, run))
        tickets.arm[run] = ticket.arm
        tickets.probability[run] = ticket.probability
        tickets.tag[run] = ticket.tag
        return bool(np.uint64(ticket.arm) >= np.uint64(arms)) | needs_upkeep(state, run, t)

    def stage(
        t: int, state: Any, counters: Words, tickets: Tickets, arms: int, keep_up: Routine
    ) -> None:
        if any_run(step, len(counters), (t, state, counters, tickets, arms)):
            call(keep_up, t)

    return stage


def pulling(environment: Environment) -> Stage:
    pull, any_run = environment.pull, run_loop(environment.pull)

    def step(
        run: int, t: int, state: Any, keys: Words, counters: Words, arms: Ints, outcomes: Outcomes
    ) -> bool:
        stream, arm = Stream(counters, run), position(arms[run])
        seek(stream, keys[run], t, arm)
        reward, mean = pull(state, run, t, arm, stream)
        outcomes.reward[run] = reward
        outcomes.mean[run] = mean
        return not ((reward >= 0.0) & (reward <= 1.0))

    def stage(
        t: int, state: Any, keys: Words, counters: Words, arms: Ints, outcomes: Outcomes
    ) -> None:
        if any_run(step, len(keys), (t, state, keys, counters, arms, outcomes)):
            raise ValueError("the environment gave a reward outside [0, 1]")

    return stage


def updating(learner: Learner) -> Stage:
    update, needs_upkeep = learner.update, learner.needs_upkeep
    any_run = run_loop(update)

    def step(
        run: int, t: int, state: Any, counters: Words, tickets: Tickets, observed: Floats
    ) -> bool:
        ticket = Ticket(position(tickets.arm[run]), tickets.probability[run], tickets.tag[run])
        update(state, run, ticket, observed[run], Stream(counters, run))
        return needs_upkeep(state, run, t)

    def stage(
        t: int, state: Any, counters: Words, tickets: Tickets, observed: Floats, keep_up: Routine
    ) -> None:
        if any_run(step, len(counters), (t, state, counters, tickets, observed)):
            call(keep_up, t)

    return stage


def learner_routines(
    learner: Learner, state: Any, counters: Words, tickets: Tickets, observed: Floats, arms: int
) -> tuple[Routine, Routine]:
    """`choose`, which fills `tickets`, and `update`, which sees those and `observed` alone."""
    keep_up = Routine(keeping_up(learner), state, tickets, arms)
    return (
        Routine(choosing(learner), state, counters, tickets, arms, keep_up),
        Routine(updating(learner), state, counters, tickets, observed, keep_up),
    )


def tracing(t: int, play: Round, trace: Trace) -> None:
    for run in range(len(play.observed)):
        trace.arm[run, t - 1] = play.tickets.arm[run]
        trace.probability[run, t - 1] = play.tickets.probability[run]
        trace.reward[run, t - 1] = play.outcomes.reward[run]
        trace.observed[run, t - 1] = play.observed[run]


def play_until(
    last: int, stages: Ints, play: Round, ledger: Ledger, tally: Tally, record: Record
) -> None:
    """Take every run through the routines at the addresses `stages`, up to round `last`."""
    runs = len(play.observed)
    for t in range(record.clock[0] + 1, last + 1):
        for stage in stages:
            call(stage, t)
        for run in range(runs):
            record.pulls[run, position(play.tickets.arm[run])] += 1
        for run in range(runs):
            tally.earned[run] += play.outcomes.mean[run]
        passed = record.clock[1]
        if t == record.checkpoints[passed]:
            for run in range(runs):
                record.earned[run, passed] = tally.earned[run]
                record.hidden[run, passed] = tally.hidden[run]
                record.changed[run, passed] = tally.changed[run]
                record.spent[run, passed] = ledger.spent[run]
                tally.earned[run] = tally.hidden[run] = tally.changed[run] = 0.0
            record.clock[1] += 1
    record.clock[0] = last
