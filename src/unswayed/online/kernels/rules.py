"""What the kernels are told by Python, and tell it."""

import math
from typing import NamedTuple

from unswayed.core.arrays import Floats, Ints
from unswayed.online.settings import Settings

NEVER = 2**62
FAR_OUTSIDE = 1e6  # ranges; such a reward is a fault, and not a large order


class Rules(NamedTuple):
    """The settings, as kernels use them."""

    worst: float
    reach: float
    window: float  # infinite where there is none
    max_age: int  # a decision closes once this many more have been made
    max_open: int  # beyond this many, new decisions are not learned from
    holds: bool  # rewards wait for their decisions to close
    infers_patience: bool
    infers_default: bool


class Signals(NamedTuple):
    """Each is (1,)."""

    pause_at: Ints  # return to Python before deciding, once this many have been made
    stale: Ints  # the first decision that has changed since the learner met it, or `NEVER`
    amendable: Ints  # the first whose closing can still be replayed
    clock: Floats  # the time of the last event


def rules_of(settings: Settings) -> Rules:
    window = settings.window or math.inf
    return Rules(
        worst=settings.worst,
        reach=settings.reach,
        window=window,
        max_age=settings.max_pending if window == math.inf else NEVER,
        max_open=NEVER if window == math.inf else settings.max_pending,
        holds=settings.window is not None,
        infers_patience=settings.window is None,
        infers_default=settings.lower_is_better and settings.default_reward is None,
    )


def source_rule(settings: Settings) -> tuple[int, float]:
    """The limit and the period."""
    return settings.source_limit or NEVER, settings.source_period
