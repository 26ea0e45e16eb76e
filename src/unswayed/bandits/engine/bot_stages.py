"""Bots' visits, which come between the real rounds. They come at the same times in all runs."""

import math
from typing import Any, NamedTuple

from unswayed._jit.across_runs import run_loop
from unswayed._jit.intrinsics import call
from unswayed._jit.routine import Routine
from unswayed.bandits.attackers.bots import Botnet
from unswayed.bandits.engine.buffers import Stage
from unswayed.bandits.engine.conditions import Conditions
from unswayed.bandits.game import Visit
from unswayed.bandits.sources import MOST_SOURCES, SourceTable, admit, source_table
from unswayed.core.arrays import Floats, Ints, Words, position
from unswayed.core.streams import Stream


class Limit(NamedTuple):
    sources: int  # that the bots take turns with; 0 if every visit counts
    table: SourceTable  # of one run, which stands for all


def limit_on(bots: Botnet, conditions: Conditions) -> Limit:
    sources = (bots.sources or 0) if conditions.source_limit else 0
    period, room = conditions.source_period or math.inf, min(sources + 1, MOST_SOURCES)
    return Limit(sources, source_table(1, conditions.source_limit or 1, period, room=room))


def arriving(bots: Botnet) -> Stage:
    """Make the next visit, if one is due before round `t`, and count it in `sent`."""
    due = bots.due

    def stage(
        t: int, timetable: Any, most: float, sent: Ints, spent: Floats, visit: Routine
    ) -> None:
        if sent[0] + 1 <= min(due(timetable, t), most):
            sent[0] += 1
            for run in range(len(spent)):
                spent[run] = sent[0]
            call(visit, t)

    return stage


def visiting(t: int, sent: Ints, limit: Limit, stages: Ints) -> None:
    """A visit that does not count changes nothing, so it need not be served."""
    if not limit.sources or admit(limit.table, 0, 1 + (sent[0] - 1) % limit.sources, float(t), 0):
        for stage in stages:
            call(stage, t)


def clicking(bots: Botnet) -> Stage:
    reward, any_run = bots.reward, run_loop(bots.reward)

    def step(
        run: int, t: int, state: Any, counters: Words, number: int, arms: Ints, observed: Floats
    ) -> bool:
        visit = Visit(t, number, position(arms[run]))
        paid = float(reward(state, run, visit, Stream(counters, run)))
        observed[run] = paid
        return not ((paid >= 0.0) & (paid <= 1.0))

    def stage(
        t: int, state: Any, counters: Words, sent: Ints, arms: Ints, observed: Floats
    ) -> None:
        if any_run(step, len(counters), (t, state, counters, sent[0], arms, observed)):
            raise ValueError("a bot gave a reward outside [0, 1]")

    return stage
