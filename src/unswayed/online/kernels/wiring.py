"""Binding the kernels to a policy's arrays."""

from typing import NamedTuple

import numpy as np

from unswayed._jit.routine import Routine
from unswayed.bandits.sources import SourceTable
from unswayed.online import ids
from unswayed.online.kernels import closing, deciding, learning, rewarding
from unswayed.online.kernels.buffers import Buffers
from unswayed.online.kernels.ring import Ring
from unswayed.online.kernels.rules import Rules, Signals
from unswayed.online.kernels.silence import Silence


class Parts(NamedTuple):
    """All that the kernels work on."""

    ring: Ring
    learner: learning.LearnerInput
    rules: Rules
    silence: Silence
    sources: SourceTable
    writers: ids.Writers
    signer: ids.Signer
    signals: Signals


class Entries(NamedTuple):
    decide: Routine
    reward: Routine
    presume: Routine


def wire(parts: Parts, buffers: Buffers) -> Entries:
    ring, learner, rules, quiet, table, writers, signer, signals = parts
    counters, positions, pause_at = ring.counters, learner.positions, signals.pause_at
    out, memo, given, now, writer, offer, outcome, _, _ = buffers

    step = Routine(learning.stepping, learner, ring.rows, quiet.default)
    close = Routine(closing.closing, ring, positions, step)
    close_due = Routine(closing.closing_due, ring, now, signals.clock, rules.window, close)
    presume = Routine(closing.presuming, quiet, ring, close)

    answer = np.zeros(1, np.int64)
    ask = Routine(deciding.limiting, table, out.source, out.arm, now, answer, pause_at)
    limit, room = deciding.Limit(ask, answer), (counters, rules.max_open)
    choice = deciding.Choice(
        consult=Routine(learning.consulting, learner),
        offered=learner.availability.offered,
        **{name: value for name, value in learner._asdict().items() if name in _CHOICE},
    )
    admitted = out, writer.current, writers, positions, limit
    stages = deciding.Stages(
        presume=presume,
        close_due=close_due,
        name=Routine(deciding.naming, out, writer, signer.secret, counters, now),
        draw=Routine(deciding.drawing, out, memo, choice, limit, *room),
        admit=Routine(deciding.admitting, *admitted, *room, pause_at),
        open=Routine(deciding.opening, out, memo, writer.current, offer, ring, step),
    )
    progress = out.standing, counters.made, pause_at, outcome
    decide = Routine(deciding.deciding, stages, rules, quiet, writer, *progress)

    check = Routine(rewarding.checking, given, ring, signer, writers, rules, now, outcome)
    arms = positions, learner.totals
    take = Routine(rewarding.taking, given, ring, rules, quiet, signals, *arms, close)
    rest = counters, rules.max_age, outcome, (check, close_due, take, presume)
    return Entries(decide, Routine(rewarding.rewarding, given, writer, quiet, *rest), presume)


_CHOICE = frozenset(deciding.Choice._fields)
