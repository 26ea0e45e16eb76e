"""What a bandit learner is."""

from abc import abstractmethod
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from unswayed._jit.across_runs import lanewise
from unswayed.bandits.game import Game, Offer, Ticket
from unswayed.bandits.learners.short_form import is_short
from unswayed.core.arrays import Floats, Ints
from unswayed.core.components import Component
from unswayed.core.streams import Stream


class Guarantee(NamedTuple):
    """What a learner withstands, and who says so."""

    corruption: Literal["nothing", "oblivious", "targeted"]
    rewards: Literal["stationary", "arbitrary"]
    evidence: Literal["published", "sketched", "measured"]


class Statistics(NamedTuple):
    """What a single run has learned, by name. Saved policies hold it, so its meaning is fixed."""

    per_arm: dict[str, NDArray[Any]]  # the first axis is the arm
    shared: dict[str, NDArray[Any]]


def arrays_of(state: Any, path: str = "state") -> dict[str, NDArray[Any]]:
    """Every array in a state that a kernel could change, by its path: `state.tree.total`."""
    if isinstance(state, np.ndarray):
        return {path: state} if state.flags.writeable else {}
    found: dict[str, NDArray[Any]] = {}
    if isinstance(state, tuple):
        for name, member in zip(getattr(state, "_fields", range(len(state))), state, strict=True):
            found |= arrays_of(member, f"{path}.{name}")
    return found


class Capabilities(NamedTuple):
    """What a learner can do, with its settings. `Policy` and the audit go by these.

    Attributes:
        subsets: It chooses among the available arms, and takes new ones.
        retires_arms: The other arms' statistics stay sound when one goes.
        probabilities: It reports every arm's chance.
        replays: `choose` changes only caches, so `commit` alone repeats a choice.
        forgets: `forget` and `withdraw` undo a decision exactly.
        absorbs: It learns from an arm's count and sum of rewards in one step.
        warm_starts: It can learn from arms that something else chose.
        counts_offers: It reads how often an arm was on offer, not only whether it is now.
        unbounded: It takes rewards outside [0, 1].
        contextual: It needs features.
    """

    subsets: bool
    retires_arms: bool
    probabilities: bool
    replays: bool
    forgets: bool
    absorbs: bool
    warm_starts: bool
    counts_offers: bool
    unbounded: bool
    contextual: bool


class Learner(Component):
    """Parameters, a state for a batch of runs, and kernels that work on one run of that state.

    The state is a named tuple of numbers and arrays. Kernels are plain functions, compiled by
    Numba together with whatever they call. They see rewards in [0, 1], and `t` counts choices
    from 1. Updates can come late and in any order, so `update` relies on its ticket and memo alone.

    `start`, `choose` and `update` are enough to simulate, serve, save and load. Each further
    method that a learner overrides unlocks an option of `Policy`, which refuses it otherwise.
    `choose`, `update`, `forget` and `probabilities` each have a short form, without the
    parameters `offer` and `memo`.

    Attributes:
        guarantee: What it withstands.
        takes_subsets: `choose` and `probabilities` honour `offer.availability`, and do not favour
            a bad arm that is rare or new. With `per_arm` statistics, arms can then come and go.
        retires_arms: The other arms' statistics stay sound when one goes.
        counts_offers: It reads the counts in `offer.availability`, not only which are 0.
        takes_history: `commit` and `update` are sound for an arm that it did not choose.
        takes_unbounded: Its kernels are right for rewards outside [0, 1].
        contextual: It reads the offer's features.
        reports_probabilities: A `Policy` logs them by default, though its tickets have none.
            They must change only at an `update` or an `upkeep`.
    """

    guarantee: ClassVar[Guarantee] = Guarantee("nothing", "stationary", "measured")
    takes_subsets: ClassVar[bool] = False
    retires_arms: ClassVar[bool] = False
    counts_offers: ClassVar[bool] = True
    takes_history: ClassVar[bool] = True
    takes_unbounded: ClassVar[bool] = False
    contextual: ClassVar[bool] = False
    reports_probabilities: ClassVar[bool] = False

    @abstractmethod
    def start(self, game: Game) -> Any:
        """The state before the first round. Whatever changes is an array indexed by run."""

    def memo_size(self, game: Game) -> int:
        """How many numbers `choose` leaves in `memo[run]`, to get them back with the ticket."""
        return 0

    @staticmethod
    @abstractmethod
    def choose(state: Any, run: int, t: int, *rest: Any, **named: Any) -> Ticket:
        """`choose(state, run, t, offer, memo, stream)`: draw an arm, and change only caches.

        The short form, `choose(state, run, t, stream)`, may change anything.
        """

    @staticmethod
    @lanewise
    def commit(state: Any, run: int, t: int, ticket: Ticket, memo: Floats) -> None:
        """Count a choice whose reward is still to come. Another host may have drawn it."""

    @staticmethod
    @abstractmethod
    def update(state: Any, run: int, ticket: Ticket, *rest: Any, **named: Any) -> None:
        """`update(state, run, ticket, memo, reward, stream)`: learn from an earlier choice."""

    @staticmethod
    def forget(state: Any, run: int, ticket: Ticket, *rest: Any, **named: Any) -> None:
        """Undo `update` exactly. It has the same parameters, and the stream repeats its draws."""
        raise NotImplementedError("this learner cannot forget")

    @staticmethod
    def withdraw(state: Any, run: int, ticket: Ticket, memo: Floats) -> None:
        """Undo `commit` exactly."""

    @staticmethod
    def imposed_tag(state: Any, run: int) -> int:
        """The tag for a choice that something else made, as in a warm start."""
        return 0

    @staticmethod
    def imposed_memo(state: Any, run: int, offer: Offer, arm: int, memo: Floats) -> None:
        """Write the memo that `choose` would have, had it chosen `arm` from this offer."""

    @staticmethod
    def absorb(state: Any, run: int, arm: int, count: float, total: float, stream: Stream) -> None:
        """`commit` and `update` for `count` pulls of an arm whose rewards sum to `total`."""
        raise NotImplementedError("this learner cannot learn from sums")

    @staticmethod
    def needs_upkeep(state: Any, run: int, t: int) -> bool:
        """Whether `upkeep` is due; asked after every choice and update, with `t` choices made."""
        return False

    @staticmethod
    def upkeep(state: Any, run: int, t: int) -> None:
        """Rare work, such as rescaling, that would stop `choose` or `update` from vectorising."""

    @staticmethod
    def probabilities(state: Any, run: int, t: int, *rest: Any, **named: Any) -> None:
        """`probabilities(state, run, t, offer, out)`: write each arm's chance of being choice `t`.

        It changes nothing else.
        """
        raise NotImplementedError("this learner does not report its probabilities")

    def statistics(self, state: Any) -> Statistics:
        """Views of what a batch of one run has learned, without whatever `rebuild` can derive.

        By default these are the state's own arrays, so a saved policy is tied to their layout.
        """
        return Statistics({}, arrays_of(state))

    def is_sound(self, saved: Statistics, tags: Ints) -> bool:
        """Whether its kernels can trust these statistics and tickets' tags, from a file."""
        return True

    def restore(self, state: Any, saved: Statistics) -> None:
        """Write `saved` into a fresh state. Override it only if `statistics` returns copies."""
        for views, values in zip(self.statistics(state), saved, strict=True):
            for name, view in views.items():
                view[...] = values[name].reshape(view.shape)

    @staticmethod
    def rebuild(state: Any, run: int, t: int) -> None:
        """After `restore`, with `t` choices made and perhaps other arms, derive the rest."""

    @classmethod
    def registered(cls) -> dict[str, type[Self]]:
        """Those that need features are listed apart, by `contextual.Learner`."""
        kinds = super().registered().items()
        return {name: kind for name, kind in kinds if kind.contextual == cls.contextual}

    def changes(self, state: Any) -> list[Any]:
        """The changes in the rewards that it has detected, each with a `round` and an `arm`."""
        return []

    def implements(self, method: str) -> bool:
        """Whether this learner has an optional method."""
        return getattr(type(self), method) is not getattr(Learner, method)

    @property
    def capabilities(self) -> Capabilities:
        """What it can do, from what it declares and the methods that it has."""
        takes_offers = not is_short(self, "choose")
        subsets = self.takes_subsets and takes_offers
        # An inherited inverse or shortcut knows nothing of a subclass's own rule.
        undoes_commit = not self.implements("commit") or self._keeps_pace("withdraw", "commit")
        return Capabilities(
            subsets=subsets,
            retires_arms=self.retires_arms or subsets,
            probabilities=self.implements("probabilities"),
            replays=takes_offers,
            forgets=takes_offers and undoes_commit and self._keeps_pace("forget", "update"),
            absorbs=takes_offers and self._keeps_pace("absorb", "update"),
            warm_starts=self.takes_history,
            counts_offers=self.counts_offers,
            unbounded=self.takes_unbounded,
            contextual=self.contextual,
        )

    def _keeps_pace(self, method: str, rule: str) -> bool:
        """Whether `method` is implemented, and no later subclass has changed `rule`."""
        latest = next(kind for kind in type(self).__mro__ if {method, rule} & vars(kind).keys())
        return method in vars(latest) and self.implements(method)
