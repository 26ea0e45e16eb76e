"""Bots: extra visits that are shown an arm like anyone else, and click or do not."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import Field

from unswayed._jit.across_runs import lanewise
from unswayed.bandits.attackers.base import Attacker
from unswayed.bandits.attackers.hijacker import checked_target
from unswayed.bandits.game import Game, Pull, Visit
from unswayed.core.arrays import Floats, Ints
from unswayed.core.streams import Stream, uniform
from unswayed.core.validation import Count, Index, Probability, Unlimited

_NEVER = 2**62
_ROUNDING = 1 + 1e-12  # so that a share of 0.1 is exactly one bot in ten visits


class Timetable(NamedTuple):
    after: int
    ratio: float  # bots for each real visit, within a burst
    burst: float  # bots
    cycle: int  # real visits from one burst's start to the next's


@dataclass(frozen=True)
class Botnet(ABC):
    """When bots come, and from where. The bots of every problem share this."""

    threat: ClassVar[Literal["tampering", "bots"]] = "bots"

    # Bots pay in visits, so a tamperer's limits do not apply.
    budget: float = field(init=False, repr=False, default=0.0)
    rate: float | None = field(init=False, repr=False, default=None)

    visits: Unlimited
    after: Index = field(default=0, kw_only=True)
    share: Annotated[Probability, Field(gt=0)] = field(default=1.0, kw_only=True)
    burst: Count | None = field(default=None, kw_only=True)
    pause: Count | None = field(default=None, kw_only=True)
    sources: Count | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if (self.burst is None) != (self.pause is None):
            raise ValueError("give burst and pause together")
        if self.share == 1 and self.burst is None and self.visits > 10**12:
            raise ValueError("so many visits at once would never end; give a share or a burst")

    def timetable(self) -> Any:
        """What `due` reads."""
        ratio = _ROUNDING * self.share / (1 - self.share) if self.share < 1 else math.inf
        if self.burst is None or self.pause is None:
            return Timetable(self.after, ratio, math.inf, _NEVER)
        real_visits_within = max(math.ceil(min(self.burst / ratio, _NEVER)) - 1, 0)
        return Timetable(self.after, ratio, float(self.burst), real_visits_within + self.pause)

    @staticmethod
    def due(timetable: Any, t: int) -> float:
        """How many bots have come, in all, before the real visitor of round `t`."""
        if t <= timetable.after:
            return 0.0
        bursts, passed = divmod(t - 1 - timetable.after, timetable.cycle)
        earlier = bursts * timetable.burst if bursts else 0.0
        return float(earlier + min(timetable.burst, np.floor((passed + 1) * timetable.ratio)))

    @staticmethod
    @abstractmethod
    def reward(state: Any, run: int, visit: Visit, stream: Stream) -> float:
        """What a bot reports for the arm that it was shown, from 0 to 1."""

    @staticmethod
    def corrupt(state: Any, run: int, pull: Pull, stream: Stream) -> float:
        """Bots cannot touch a real visitor's reward."""
        return pull.reward


class Habits(NamedTuple):
    target: Ints  # (runs,)
    quiet_visits: float
    click: float
    stray: float


@dataclass(frozen=True)
class Clickers(Botnet):
    """Bots that keep quiet for a while, and then click one arm."""

    target: Index | None = field(default=None, kw_only=True)
    click: Probability = field(default=1.0, kw_only=True)
    quiet: Probability = field(default=0.0, kw_only=True)
    stray: Probability = field(default=0.0, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.quiet and self.visits == math.inf:
            raise ValueError("quiet is a share of the visits, which should then be finite")

    def habits(self, targets: Ints) -> Habits:
        quiet_visits = _ROUNDING * self.quiet * self.visits if self.quiet else 0.0
        return Habits(targets, quiet_visits, self.click, self.stray)

    @staticmethod
    @lanewise
    def reward(state: Any, run: int, visit: Visit, stream: Stream) -> float:
        chance = state.click if visit.arm == state.target[run] else state.stray
        return 1.0 if (uniform(stream) < chance) & (visit.number > state.quiet_visits) else 0.0


class Bots(Clickers, Attacker):
    """Sends visits of its own, which click only the target. It cannot touch real visitors' rewards.

    `rounds`, `regret` and `pulls` count real visitors only, and `spent` counts the bots. For bots
    of your own design, override `start` and `reward`, or `timetable` and `due`.

    Args:
        visits: How many it sends in all; `math.inf` never stops.
        after: The real visits before the first bot.
        share: The bots' share of all visits while they come, evenly spaced; at 1 they crowd out
            everyone else.
        burst: Send this many at a time.
        pause: The real visits between bursts.
        sources: How many addresses they take turns with; by default a new one for each visit.
        target: The arm that they promote; by default the worst.
        click: The chance that a bot clicks the target.
        quiet: They click nothing for this first share of their visits, which buries the leader.
        stray: The chance that a bot clicks any other arm.

    Examples:
        >>> from unswayed import bandits
        >>> arms, bots = bandits.Bernoulli([0.02, 0.06]), bandits.Bots(500, after=900, share=0.5)
        >>> bandits.simulate(arms, bandits.Thompson(), bots, rounds=1000).spent[:, -1]
        array([100.])
    """

    def start(self, game: Game, means: Floats) -> Any:
        if self.target is None:
            return self.habits(means.argmin(axis=1))
        return self.habits(checked_target(self, self.target, game))
