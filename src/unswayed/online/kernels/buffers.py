"""Where Python and the kernels hand decisions and rewards to each other, one or a chunk."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unswayed.core.arrays import Floats, Ints, Words
from unswayed.online.events import DECISION, REWARD
from unswayed.online.ids import LONGEST_ID

CHUNK = 2048  # the most rows that one call of a kernel takes

# A kernel's one argument is its request: the rows, plus `START` times the first, plus flags.
START = 1 << 12
RECORDED = 1 << 24  # the rows come from an event
DETACHED = 1 << 25  # decisions are drawn now and recorded later, so a reward can be early
# For decisions:
UNTAUGHT = 1 << 26
SOURCES = 1 << 27  # read the rows' sources
STICKY = 1 << 28
SUBSET = 1 << 29
SINGLE = 1 << 30  # added by `deciding`: spell out the id
# For rewards:
LATEST = 1 << 28  # it is for the last single decision
TIMED = 1 << 26  # read the rows' times
CHECK_ONLY = 1 << 27

# Why rewards were refused.
BAD_ID, BAD_REWARD, BAD_TIME = range(1, 4)


class DecisionRows(NamedTuple):
    """The fields of `DECISION`, and the token. Each is (CHUNK,)."""

    sequence: Ints
    arm: Ints
    probability: Floats
    tag: Ints
    time: Floats
    source: Ints
    standing: Ints
    token: Words


class RewardRows(NamedTuple):
    """The fields of `REWARD`, and the token. Each is (CHUNK,)."""

    writer: Ints
    sequence: Ints
    reward: Floats
    time: Floats
    number: Ints
    verdict: Ints
    token: Words


class Writer(NamedTuple):
    """All but `text` are (1,)."""

    own: Ints  # this copy's
    current: Ints  # that of the decisions in the buffer
    sequence: Ints  # the last that this copy gave out
    text: NDArray[np.uint8]  # (LONGEST_ID,) the id of its last `SINGLE` decision
    length: Ints


class Buffers(NamedTuple):
    decisions: DecisionRows
    memo: Floats  # (CHUNK, the learner's `memo_size`)
    rewards: RewardRows
    now: Floats  # (1,)
    writer: Writer
    offer: Ints  # (1,) a subset's key in the history
    # (1,) After decisions: the length of the last id, or minus the row at which to resume.
    # After rewards: the first verdict, or minus (4 · the row refused + the reason).
    outcome: Ints
    decision_words: Ints  # (fields, CHUNK) the memory of `decisions`, for copying it at once
    reward_words: Ints


def _table(row: np.dtype[np.void]) -> tuple[Ints, list[NDArray[Any]]]:
    kinds = [*(row[field].type for field in range(row.itemsize // 8)), np.uint64]
    words = np.zeros((len(kinds), CHUNK + 8), np.int64)  # + 8 spreads them over cache sets
    return words, [line[:CHUNK].view(kind) for line, kind in zip(words, kinds, strict=True)]


def blank_buffers(memo_size: int, text: bytearray) -> Buffers:
    (decision_words, decisions), (reward_words, rewards) = _table(DECISION), _table(REWARD)
    own, current, sequence, length, offer, outcome = np.zeros((6, 1), np.int64)
    return Buffers(
        decisions=DecisionRows._make(decisions),
        memo=np.zeros((CHUNK, memo_size)),
        rewards=RewardRows._make(rewards),
        now=np.zeros(1),
        writer=Writer(own, current, sequence, np.frombuffer(text, np.uint8, LONGEST_ID), length),
        offer=offer,
        outcome=outcome,
        decision_words=decision_words,
        reward_words=reward_words,
    )


def as_words(rows: NDArray[Any]) -> Ints:
    """A view of an event's rows as (fields, rows)."""
    return rows.view("<i8").reshape(len(rows), rows.itemsize // 8).T


def copy_rows(words: Ints, count: int, row: np.dtype[np.void]) -> NDArray[Any]:
    """A buffer's first rows, as an event holds them."""
    return np.frombuffer(words[:-1, :count].T.tobytes(), row)
