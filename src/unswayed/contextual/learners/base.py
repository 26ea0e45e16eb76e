"""What a contextual learner is, and what the linear ones share."""

from typing import Annotated, Any, ClassVar, Self, cast

from pydantic import Field

from unswayed.bandits.game import Game, Offer, Ticket
from unswayed.bandits.learners import base as bandit
from unswayed.contextual import ridge
from unswayed.core.arrays import Floats
from unswayed.core.components import Component
from unswayed.core.streams import Stream
from unswayed.core.validation import Positive

Penalty = Annotated[Positive, Field(ge=1e-12, le=1e12)]


class Learner(bandit.Learner, Component):
    """A bandit learner whose `choose` reads features from its offer.

    `game.features` is their number. If `game.shared`, each arm has its own, in
    `offer.features[run, :, arm]`; otherwise all arms share `offer.context[run]`. The offer is gone
    when the reward comes, so `choose` leaves what `update` needs in `memo[run]`, whose length is
    `memo_size(game)`.

    A plain bandit learner can stand wherever one of these can, and ignores the features.

    Attributes:
        takes_standardised: A `Policy` centres, scales and bounds its features. Otherwise it gets
            them as they are given.
    """

    takes_standardised: ClassVar[bool] = False
    contextual = True
    takes_unbounded = True
    takes_history = False  # until it has `imposed_memo`

    @classmethod
    def registered(cls) -> dict[str, type[Self]]:
        plain = bandit.Learner.registered() if cls is Learner else {}
        return cast(dict[str, type[Self]], plain) | super().registered()

    @classmethod
    def expect(cls, value: object) -> Self:
        return cast(Self, bandit.Learner.expect(value))


class LinearLearner(Learner):
    """The kernels that all built-in ones share, on a state that has a `ridge.Ridge` as `model`."""

    takes_subsets = True
    counts_offers = False
    takes_history = True

    def memo_size(self, game: Game) -> int:
        """φ, with room for an intercept, and the width at the choice."""
        return game.features + 2

    @staticmethod
    def update(
        state: Any, run: int, ticket: Ticket, memo: Floats, reward: float, stream: Stream
    ) -> None:
        ridge.learn(state.model, run, ticket.arm, memo, reward, 1.0)

    @staticmethod
    def imposed_memo(state: Any, run: int, offer: Offer, arm: int, memo: Floats) -> None:
        ridge.assess(state.model, run, offer)
        ridge.remember(state.model, run, offer, arm, memo)

    def statistics(self, state: Any) -> bandit.Statistics:
        return ridge.statistics_of(state.model)
