"""The compiled loop: in each round all runs choose, all pull, all are attacked, all update.

One run alone waits on its own arithmetic (draw, divide, exp, draw again). Taking a batch through
each stage together keeps the processor busy, while each kernel still reads as a single run.
"""

from collections.abc import Callable
from typing import Any

from unswayed._jit.across_runs import run_loop
from unswayed._jit.intrinsics import call
from unswayed._jit.routine import Routine
from unswayed.bandits.engine.buffers import Outcomes, Record, Round, Stage, Subtotals, Trace
from unswayed.core.arrays import Ints, Words, position
from unswayed.core.ledger import Ledger
from unswayed.core.streams import Stream, seek


def pulling(pull: Callable[..., tuple[float, float]]) -> Stage:
    any_run = run_loop(pull)

    def step(
        run: int,
        t: int,
        state: Any,
        keys: Words,
        counters: Words,
        arms: Ints,
        outcomes: Outcomes,
        bounds: tuple[float, float],
    ) -> bool:
        stream, arm = Stream(counters, run), position(arms[run])
        seek(stream, keys[run], t, arm)
        reward, mean = pull(state, run, t, arm, stream)
        outcomes.reward[run] = reward
        outcomes.mean[run] = mean
        return not ((reward >= bounds[0]) & (reward <= bounds[1]))

    def stage(
        t: int,
        state: Any,
        keys: Words,
        counters: Words,
        arms: Ints,
        outcomes: Outcomes,
        bounds: tuple[float, float],
    ) -> None:
        if any_run(step, len(keys), (t, state, keys, counters, arms, outcomes, bounds)):
            if bounds[0] == 0.0:
                raise ValueError("the environment gave a reward outside [0, 1]")
            raise ValueError("the environment gave a reward that is NaN, or beyond ±1e150")

    return stage


def tracing(t: int, play: Round, trace: Trace) -> None:
    for run in range(len(play.observed)):
        trace.arm[run, t - 1] = play.tickets.arm[run]
        trace.probability[run, t - 1] = play.tickets.probability[run]
        trace.reward[run, t - 1] = play.outcomes.reward[run]
        trace.observed[run, t - 1] = play.observed[run]


def counting_choices(t: int, choices: Ints, step: int, routine: Routine) -> None:
    """With bots, a history or late rewards, the learner's `t` is no longer the round."""
    choices[0] += step
    call(routine, choices[0])


def play_until(
    last_visit: int,
    stages: Ints,
    bots: Routine,
    bots_sent: Ints,
    play: Round,
    ledger: Ledger,
    sums: Subtotals,
    record: Record,
) -> None:
    """Take every run through the routines at the addresses `stages`, round after round.

    Before each round, `bots` is called until it sends no more; it is 0 if there are none.
    """
    runs, clock = len(play.observed), record.clock
    while clock.visits[0] < last_visit and clock.rounds[0] < clock.stop[0]:
        t, sent = clock.rounds[0] + 1, bots_sent[0]
        clock.visits[0] += 1
        if bots:
            call(bots, t)
            if bots_sent[0] > sent:
                continue
        for stage in stages:
            call(stage, t)
        for run in range(runs):
            record.pulls[run, position(play.tickets.arm[run])] += 1
        for run in range(runs):
            sums.earned[run] += play.outcomes.mean[run]
        clock.rounds[0], passed = t, clock.checkpoints[0]
        if t == record.checkpoints[passed]:
            for run in range(runs):
                record.earned[run, passed] = sums.earned[run]
                record.hidden[run, passed] = sums.hidden[run]
                record.changed[run, passed] = sums.changed[run]
                record.spent[run, passed] = ledger.spent[run]
                sums.earned[run] = sums.hidden[run] = sums.changed[run] = 0.0
            clock.checkpoints[0] += 1
