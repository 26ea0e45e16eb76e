"""What a bandit attacker is."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple

from unswayed._jit.across_runs import lanewise
from unswayed.bandits.environments.base import Environment
from unswayed.bandits.game import Game, Pull
from unswayed.core.arrays import Floats
from unswayed.core.components import Component
from unswayed.core.streams import Stream
from unswayed.core.validation import Count, Index, Positive, Unlimited


class Schedule(NamedTuple):
    """When an attacker strikes: from round `after` + 1, the first `burst` of every `period`."""

    after: int
    burst: int
    period: int

    def nth_round(self, n: int) -> int:
        """The round of the `n`-th strike, from 1."""
        bursts, more = divmod(n - 1, self.burst)
        return self.after + bursts * self.period + more + 1


ALWAYS = Schedule(0, 1, 1)


class Capabilities(NamedTuple):
    """What kind of attacker it is. The audit picks its attacks by these.

    Attributes:
        threat: Whether it changes real visitors' rewards, or sends visits of its own.
        targets: It promotes the arm given as `target`.
        oblivious: It is asked about every arm in every round, which is slow with many arms.
    """

    threat: Literal["tampering", "bots"]
    targets: bool
    oblivious: bool


@dataclass(frozen=True)
class Tamperer(ABC):
    """The limits and kernels of an attacker on real visitors' rewards, in any problem."""

    threat: ClassVar[Literal["tampering", "bots"]] = "tampering"
    oblivious: ClassVar[bool] = False
    takes_unbounded: ClassVar[bool] = False

    budget: Unlimited
    after: Index = field(default=0, kw_only=True)
    burst: Count = field(default=1, kw_only=True)
    pause: Index = field(default=0, kw_only=True)
    rate: Positive | None = field(default=None, kw_only=True)

    @property
    def schedule(self) -> Schedule:
        """The rounds in which `corrupt` is asked. `observe` is told of the others too."""
        return Schedule(self.after, self.burst, self.burst + self.pause)

    @classmethod
    def capabilities(cls) -> Capabilities:
        """What kind of attacker this is."""
        return Capabilities(cls.threat, "target" in cls.__dataclass_fields__, cls.oblivious)

    @staticmethod
    @abstractmethod
    def corrupt(state: Any, run: int, pull: Pull, stream: Stream) -> float:
        """The reward that the learner should see instead of `pull.reward`."""

    @staticmethod  # noqa: B027
    @lanewise
    def observe(state: Any, run: int, pull: Pull, observed: float) -> None:
        """Learn which arm was drawn, and what the learner saw once the ledger had its say."""


class Attacker(Tamperer, Component):
    """Says which reward it wants the learner to see; the loop's ledger decides what it gets.

    A targeted attacker is asked about the arm that was drawn, and pays for the change made. An
    oblivious one is asked about every arm without being told the draw, and pays its largest
    change. Neither is asked once its budget is spent.

    Args:
        budget: The total change that it may make over a run, in reward units.
        after: Only watch for this many rounds first.
        burst: Strike for this many rounds at a time.
        pause: Only watch for this many rounds between bursts.
        rate: It earns its budget at this much a round, from `after` on, and can save it up. With
            `budget=math.inf` the attack is steady, and never ends.
    """

    @classmethod
    def applies_to(cls, environment: Environment) -> bool:
        """Whether it can attack this environment."""
        return environment.bounded or cls.takes_unbounded

    def start_against(self, environment: Environment, game: Game, means: Floats) -> Any:
        """`start`, for the rare attacker that needs to know more of the environment."""
        return self.start(game, means)

    def start(self, game: Game, means: Floats) -> Any:
        """The state before the first round, given each arm's mean over the game: (runs, arms)."""
        return None
