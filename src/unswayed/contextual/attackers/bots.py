"""Bots that also choose the features that they come with."""

from dataclasses import field
from typing import Any, NamedTuple

import numpy as np

from unswayed.bandits.attackers.bots import Clickers
from unswayed.bandits.environments.stationary import Moderate
from unswayed.bandits.game import Game, Offer
from unswayed.contextual.attackers.base import Attacker
from unswayed.contextual.attackers.lowering import target_or_worst
from unswayed.contextual.environments.base import Environment, Scene
from unswayed.core.arrays import Floats, Ints
from unswayed.core.errors import InputError
from unswayed.core.streams import Stream


class State(NamedTuple):
    """The fields of `Habits`; and a bot's context, which is `scale` · a real one + `fixed`."""

    target: Ints  # (runs,)
    quiet_visits: float
    click: float
    stray: float
    scale: float
    fixed: Floats  # (features,) without the environment's constant


class Bots(Clickers, Attacker):
    """`bandits.Bots`, with the same settings, that also choose their context.

    By default each looks like a random real visitor. For bots of your own design, override
    `start`, `disguise` and `reward`.

    Args:
        context: The features that all of them come with, as the learner sees them, without the
            environment's constant.
        scale: Multiplies their features. Large ones have more leverage on a regression.
    """

    takes_unbounded = False

    context: tuple[Moderate, ...] | None = field(default=None, kw_only=True)
    scale: Moderate = field(default=1.0, kw_only=True)

    def start(self, game: Game, scene: Scene, environment: Environment) -> Any:
        if game.shared and (self.context is not None or self.scale != 1):
            raise InputError("Bots: these features are the arms' own, so bots cannot choose them")
        size = 0 if game.shared else game.features - game.has_constant
        habits = self.habits(target_or_worst(self, self.target, game, environment))
        if self.context is None:
            return State(*habits, self.scale, np.zeros(size))
        if len(self.context) != size:
            raise InputError(f"Bots: context should have {size} features, not {len(self.context)}")
        return State(*habits, 0.0, self.scale * np.array(self.context))

    @staticmethod
    def disguise(state: Any, run: int, number: int, offer: Offer, stream: Stream) -> None:
        """Rewrite `offer.context[run]`, a random real visitor's, for the bot with this number."""
        for i in range(len(state.fixed)):
            offer.context[run, i] = state.scale * offer.context[run, i] + state.fixed[i]
