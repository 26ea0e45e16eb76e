"""The compiled loop: in each round all runs choose, all pull, all are attacked, all update.

One run alone waits on its own arithmetic (draw, divide, exp, draw again). Taking a batch through
each stage together keeps the processor busy, while each kernel still reads as a single run.
"""

from typing import Any

from unswayed._jit.across_runs import run_loop
from unswayed._jit.intrinsics import call
from unswayed.bandits.engine.buffers import Outcomes, Record, Round, Stage, Subtotals, Trace
from unswayed.bandits.environments.base import Environment
from unswayed.core.arrays import Ints, Words, position
from unswayed.core.ledger import Ledger
from unswayed.core.streams import Stream, seek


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


def tracing(t: int, play: Round, trace: Trace) -> None:
    for run in range(len(play.observed)):
        trace.arm[run, t - 1] = play.tickets.arm[run]
        trace.probability[run, t - 1] = play.tickets.probability[run]
        trace.reward[run, t - 1] = play.outcomes.reward[run]
        trace.observed[run, t - 1] = play.observed[run]


def play_until(
    last: int, stages: Ints, play: Round, ledger: Ledger, sums: Subtotals, record: Record
) -> None:
    """Take every run through the routines at the addresses `stages`, up to round `last`."""
    runs = len(play.observed)
    for t in range(record.clock[0] + 1, last + 1):
        for stage in stages:
            call(stage, t)
        for run in range(runs):
            record.pulls[run, position(play.tickets.arm[run])] += 1
        for run in range(runs):
            sums.earned[run] += play.outcomes.mean[run]
        passed = record.clock[1]
        if t == record.checkpoints[passed]:
            for run in range(runs):
                record.earned[run, passed] = sums.earned[run]
                record.hidden[run, passed] = sums.hidden[run]
                record.changed[run, passed] = sums.changed[run]
                record.spent[run, passed] = ledger.spent[run]
                sums.earned[run] = sums.hidden[run] = sums.changed[run] = 0.0
            record.clock[1] += 1
    record.clock[0] = last
