"""What a policy hands back, and what it is handed in return."""

import math
import reprlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unswayed.core.arrays import Floats, Ints, Words
from unswayed.core.errors import InputError
from unswayed.online import ids
from unswayed.online.arms import Arm
from unswayed.online.settings import listed

_YEAR = 365 * 86_400.0


class Decision(NamedTuple):
    """One choice: the id to send its reward to, the arm, and the chance that this arm had.

    `probability` is None where it is costly and the policy was not asked to work it out.
    """

    id: str
    arm: Arm
    probability: float | None


class Estimate(NamedTuple):
    """How many of an arm's decisions have closed, and their mean reward if there are any."""

    closed: int
    mean: float | None


class Counts(NamedTuple):
    """What a policy has seen, without the decisions that were retracted.

    Attributes:
        decisions: The sum of the next four, and of those that were not to be learned from.
        updates: Rewards applied.
        pending: Decisions still open, with or without a reward.
        expired: Closed unanswered, and given the default reward.
        retired: Rewards dropped because their arm had been retired.
        late: Rewards that came too late to count.
        repeats: Further rewards for a decision that had one.
    """

    decisions: int
    updates: int
    pending: int
    expired: int
    retired: int
    late: int
    repeats: int


@dataclass(frozen=True, eq=False)
class Decisions:
    """A batch of decisions as columns. Index it for a `Decision`; slice or mask it for a batch.

    Attributes:
        arms: The chosen arms; an integer array if every arm of the policy is an integer.
        probabilities: The chance that each had, or NaN where a `Decision` would have None.
    """

    arms: NDArray[Any]
    probabilities: Floats
    writer: int
    tokens: Words
    sequences: Ints

    @property
    def ids(self) -> list[str]:
        """The ids as text, which takes longer to make than the decisions did."""
        tokens, writer = self.tokens.astype(">u8").tobytes().hex(" ", 8).split(), f"{self.writer:x}"
        pairs = zip(tokens, self.sequences.tolist(), strict=True)
        return [f"{writer}-{token}-{sequence}" for token, sequence in pairs]

    def __len__(self) -> int:
        return len(self.sequences)

    def __iter__(self) -> Iterator[Decision]:
        known = [None if p != p else p for p in self.probabilities.tolist()]
        return map(Decision, self.ids, self.arms.tolist(), known, strict=True)

    @overload
    def __getitem__(self, index: int) -> Decision: ...
    @overload
    def __getitem__(self, index: slice | NDArray[Any] | list[Any]) -> Decisions: ...
    def __getitem__(self, index: Any) -> Decision | Decisions:
        if isinstance(index, int | np.integer):
            return next(iter(self[[index]]))
        chosen = self.arms[index], self.probabilities[index]
        return Decisions(*chosen, self.writer, self.tokens[index], self.sequences[index])


class Ids(NamedTuple):
    """The parts of some ids, each (decisions,)."""

    writer: Ints
    sequence: Ints
    token: Words


def as_ids(decisions: Decisions | Iterable[Decision | str]) -> Ids:
    if isinstance(decisions, Decisions):
        writers = np.full(len(decisions), decisions.writer)
        return Ids(writers, decisions.sequences, decisions.tokens)
    texts = [d.id if isinstance(d, Decision) else d for d in listed(decisions, "decisions")]
    parts = np.array(list(map(ids.parse, texts)), np.uint64).reshape(-1, 3).T
    return Ids(parts[0].view(np.int64), parts[1].view(np.int64), parts[2])


def as_numbers(values: ArrayLike, count: int, what: str, each: str = "decision") -> Floats:
    """One number for each of `count` things. Text is refused, as it is by `update`."""
    try:
        numbers = np.asarray(values)
        if numbers.dtype == object:
            numbers = np.array([value + 0 for value in numbers], float)
        numbers = numbers.astype(float, casting="same_kind", copy=False)
    except TypeError, ValueError, OverflowError:
        raise InputError(f"{what} should be numbers, not {reprlib.repr(values)}") from None
    if numbers.shape != (count,):
        raise InputError(f"expected {count:,} {what}, one a {each}, not shape {numbers.shape}")
    return numbers


def as_times(times: Any, count: int, now: float) -> Floats:
    """Unix seconds for `count` rewards, from one time or one for each."""
    given = np.asarray(times)
    if given.dtype.kind == "M":  # NumPy's times are in UTC
        given = (given - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    elif given.dtype == object:
        given = np.array(list(map(_seconds, given.flat)), object).reshape(given.shape)
    seconds = as_numbers(given if given.ndim else np.full(count, given), count, "times")
    if len(odd := seconds[~(np.isfinite(seconds) & (seconds < now + _YEAR))]):
        raise InputError(f"a time is a datetime or Unix seconds up to now, not {odd[0]}")
    return seconds


def _seconds(time: object) -> object:
    if isinstance(time, datetime):
        return time.timestamp() if time == time else math.nan  # pandas' NaT is a datetime
    return time
