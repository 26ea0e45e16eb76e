"""What can happen to a policy. Copies that apply the same events in order reach the same state.

An event records its outcome too, so that the log can be read without running a learner. Arms go by
their keys. A decision that is learned from also has a number, which counts such decisions from 1.
"""

import base64
import zlib
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np
import pydantic
from numpy.typing import NDArray

from unswayed.bandits.learners.base import Learner
from unswayed.core.arrays import Floats
from unswayed.online.arms import Arm
from unswayed.online.settings import Settings
lazy from unswayed import contextual

# These values are stored in files. A decision is learned from, or there is a reason why not:
LEARNED, UNTRUSTED, OVER_LIMIT, NO_ROOM, STICKY_REPEAT = range(5)
# What became of a reward. The first two count.
ACCEPTED, CLIPPED, FOR_RETIRED_ARM, REPEAT, LATE, IGNORED = range(6)
EARLY = 6  # its decision is still unwritten; when that is written, so is the reward, again

DECISION = np.dtype(
    [
        ("sequence", "<i8"),
        ("arm", "<i8"),
        ("probability", "<f8"),
        ("tag", "<i8"),
        ("time", "<f8"),
        ("source", "<i8"),
        ("standing", "<i8"),
    ]
)
REWARD = np.dtype(
    [
        ("writer", "<i8"),
        ("sequence", "<i8"),
        ("reward", "<f8"),  # as reported
        ("time", "<f8"),
        ("number", "<i8"),  # 0 if the decision was not learned from, or has been forgotten
        ("verdict", "<i8"),
    ]
)

_UNPACKED_ARMS = 512  # up to here, compressing an offer would save nothing


class Decided(NamedTuple):
    """One writer's decisions among the same arms."""

    time: float  # when they were applied
    writer: int
    sticky: bool
    offer: bytes  # from `pack_offer`; empty for every arm
    rows: NDArray[Any]  # (decisions,) of `DECISION`
    memo: Floats  # (decisions, the learner's `memo_size` + the raw features)


class Rewarded(NamedTuple):
    """Rewards. With none, it closes what is due and brings the learner up to date."""

    time: float
    rows: NDArray[Any]  # (rewards,) of `REWARD`


@dataclass(frozen=True)
class Retracted:
    time: float
    numbers: list[int]


@dataclass(frozen=True)
class ArmsChanged:
    time: float
    added: list[Arm]  # they take the next keys
    retired: list[int]


def learner_from(plain: Any) -> Learner:
    """A learner of either kind, with features or without, from its plain form."""
    is_known = isinstance(plain, dict) and plain.get("name") in list(Learner.registered())
    return (Learner if is_known else contextual.Learner).from_plain(plain)


@dataclass(frozen=True)
class Reconfigured:
    time: float
    learner: Annotated[Learner, pydantic.BeforeValidator(learner_from)]
    settings: Settings


@dataclass(frozen=True)
class WarmStarted:
    """Past results for each of some arms: a count, and a sum of scaled rewards.

    A contextual learner needs each decision too. `decisions` is then the Base64 of float64 rows:
    an arm's key, a scaled reward, and the raw features.
    """

    time: float
    arms: list[int]
    counts: list[int]
    sums: list[float]
    decisions: str = ""

    def table(self, features: int) -> Floats:
        return np.frombuffer(base64.b64decode(self.decisions), "<f8").reshape(-1, 2 + features)


Change = ArmsChanged | Reconfigured | WarmStarted  # of the learner, other than by a decision
Event = Decided | Rewarded | Retracted | Change


class Progress(NamedTuple):
    """Where the policy stood after an event."""

    made: int  # the last decision's number
    oldest: int  # all before this number have closed
    holding: bool  # rewards wait for their decisions to close
    default_reward: float  # in the user's units


def pack_offer(offered: NDArray[np.bool_]) -> bytes:
    """A bit for each live arm, in the learner's order."""
    bits = np.packbits(offered).tobytes()
    return bits if len(offered) <= _UNPACKED_ARMS else zlib.compress(bits, 1)


def unpack_offer(offer: bytes, arms: int) -> NDArray[np.bool_]:
    bits = offer if arms <= _UNPACKED_ARMS else zlib.decompress(offer)
    return np.unpackbits(np.frombuffer(bits, np.uint8), count=arms).view(bool)
