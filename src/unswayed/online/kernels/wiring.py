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
    out, memo, given, now, writer, offer, outcome, _, _ = buffers

    close = Routine(closing.closing, ring, learner, quiet.default)
    presume = Routine(closing.presuming, quiet, ring, close)

    answer = np.zeros(1, np.int64)
    ask = Routine(deciding.limiting, table, out.source, out.arm, now, answer, signals.pause_at)
    shared = ring, rules, quiet, writers
    decide = Routine(
        deciding.deciding,
        *(out, memo, writer, now, offer, outcome),
        *(*shared, signer.secret, signals, learner),
        *(deciding.Limit(ask, answer), close, presume),
    )
    reward = Routine(
        rewarding.rewarding,
        *(given, writer, now, outcome),
        *(*shared, signer, signals, learner.positions, learner.totals),
        *(close, presume),
    )
    return Entries(decide, reward, presume)
