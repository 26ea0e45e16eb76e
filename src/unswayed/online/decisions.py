"""Decisions and their ids.

An id is `lineage-token-number`. The lineage names the policy, its copies included. The token is
64 random bits, drawn afresh for each copy, fork and load, and for each decision of a durable
policy. The number counts decisions from 1.
"""

import re
import reprlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unswayed.core.arrays import Floats, Ints, Words
from unswayed.core.errors import InputError
from unswayed.online.settings import Arm, listed

_ID = re.compile(r"([0-9a-f]{8})-([0-9a-f]{16})-([0-9]{1,18})")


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


@dataclass(frozen=True, eq=False)
class Decisions:
    """A batch of decisions as columns. Index it for a `Decision`; slice or mask it for a batch.

    Attributes:
        arms: The chosen arms; an integer array if every arm of the policy is an integer.
        probabilities: The chance that each had, or NaN where a `Decision` would have None.
    """

    arms: NDArray[Any]
    probabilities: Floats
    lineage: str
    tokens: Words
    numbers: Ints

    @property
    def ids(self) -> list[str]:
        """The ids as text, which takes longer to make than the decisions did."""
        digits, lineage = self.tokens.astype(">u8").tobytes().hex(" ", 8).split(), self.lineage
        pairs = zip(digits, self.numbers.tolist(), strict=True)
        return [f"{lineage}-{token}-{number}" for token, number in pairs]

    def __len__(self) -> int:
        return len(self.numbers)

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
        arms, probabilities = self.arms[index], self.probabilities[index]
        return Decisions(arms, probabilities, self.lineage, self.tokens[index], self.numbers[index])


def stem_of(lineage: str, token: int) -> str:
    """An id without its number."""
    return f"{lineage}-{token:016x}"


def unknown_id(text: object) -> InputError:
    shown = repr(text[:80]) if isinstance(text, str) else reprlib.repr(text)
    return InputError(f"unknown decision id {shown}: this policy did not issue it")


def parse_id(decision: Decision | str, lineage: str) -> tuple[int, int]:
    """The token and the number."""
    text = decision.id if isinstance(decision, Decision) else decision
    parts = _ID.fullmatch(text) if isinstance(text, str) else None
    if parts is None or parts[1] != lineage:
        raise unknown_id(text)
    return int(parts[2], 16), int(parts[3])


def parse_ids(decisions: Decisions | Iterable[Decision | str], lineage: str) -> tuple[Words, Ints]:
    """The tokens and the numbers."""
    if isinstance(decisions, Decisions) and decisions.lineage == lineage:
        return decisions.tokens, decisions.numbers
    texts = [d.id if isinstance(d, Decision) else d for d in listed(decisions, "decisions")]
    for text in texts:
        if not (isinstance(text, str) and _ID.fullmatch(text) and text[:8] == lineage):
            raise unknown_id(text)
    tokens = np.frombuffer(bytes.fromhex("".join([text[9:25] for text in texts])), ">u8")
    return tokens, np.array([int(text[26:]) for text in texts], np.int64)


def as_rewards(rewards: ArrayLike, count: int) -> Floats:
    """One number for each of `count` decisions. Text is refused, as it is by `update`."""
    try:
        values = np.asarray(rewards)
        if values.dtype == object:
            values = np.array([value + 0 for value in values], float)
        values = values.astype(float, casting="same_kind", copy=False)
    except TypeError, ValueError, OverflowError:
        raise InputError(f"rewards should be numbers, not {reprlib.repr(rewards)}") from None
    if values.shape != (count,):
        raise InputError(f"expected {count:,} rewards, one a decision, not shape {values.shape}")
    return values
