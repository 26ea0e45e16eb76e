"""The two-stage learner: learn a decoder, then treat its mistakes as corruption."""

import math
from abc import abstractmethod
from dataclasses import KW_ONLY, field
from typing import Literal

from unswayed.block.decoding.base import Explorer
from unswayed.block.decoding.improved import ImprovedPCID
from unswayed.core.components import Component
from unswayed.core.validation import NonNegative, Positive, Probability
from unswayed.episodic import learners
from unswayed.episodic.game import Game

_SCALES = {"trimmed": 0.2, "crmvp": 0.001, "slides": 1.0}

# Allowing for a share s at each of H steps inflates values by about sH, which soon hides the gaps.
_MOST_INFLATION = 0.1


class Learner(Component):
    """Two stages: an explorer learns the decoders, and an episodic learner plays on their labels.

    Args:
        budget: The number of records falsified by an attacker to allow for.
        explorer: `ImprovedPCID()` or `PCID(...)`; in a spec, a name or a table with a name.
    """

    budget: NonNegative = 0.0
    _: KW_ONLY
    explorer: Explorer = field(default_factory=ImprovedPCID)

    @abstractmethod
    def second_stage(self, game: Game, error: float) -> learners.Learner:
        """The learner for the decoded `game`, given the estimated decoding error."""


class DecodeThenLearn(Learner):
    """Decodes with PCID, then learns on the labels, allowing for misreadings as corruption.

    Args:
        budget: The number of records falsified by an attacker to allow for.
        explorer: `ImprovedPCID()` or `PCID(...)`; in a spec, a name or a table with a name.
        method: The second stage. `"trimmed"` is TrimmedVI and `"crmvp"` is CR-MVP; both allow for
            a share 2ε of each pair's visits. `"slides"` is CR-MVP as published, with C = εHKι,
            which never leaves its cap at practical sizes.
        error: The decoding error ε to allow for. By default it is estimated from the data, and
            the share is held to at most 0.1/H. With 0 and no budget, nothing is allowed for.
        scale: Multiplies the second stage's confidence terms; by default 0.2, 0.001 and 1 for the
            three methods. Below 1 there is no guarantee.
        learner: Any episodic learner, such as `episodic.PSRL()`, to be the second stage just as it
            is. `budget` then applies to the explorer alone.
    """

    _: KW_ONLY
    method: Literal["trimmed", "crmvp", "slides"] = "trimmed"
    error: Probability | None = None
    scale: Positive | None = None
    learner: learners.Learner | None = None

    def __post_init__(self) -> None:
        if self.learner and (self.method, self.error, self.scale) != ("trimmed", None, None):
            raise ValueError("method, error and scale cannot go with a learner; set the learner's")

    def second_stage(self, game: Game, error: float) -> learners.Learner:
        if self.learner:
            return self.learner
        most_share = _MOST_INFLATION / game.horizon
        if self.error is not None:
            error, most_share = self.error, 1.0
        share = min(2 * error, most_share)  # a misread state is in two records
        scale = self.scale or _SCALES[self.method]
        if self.method == "trimmed":
            return learners.TrimmedVI(self.budget, share=share, scale=scale)
        delta = 0.05 / (game.states * game.actions * game.horizon * game.episodes)
        if self.method == "crmvp":
            return learners.CRMVP(self.budget, delta=delta, scale=scale, share=share)
        misread = error * game.horizon * game.episodes * math.log(2 / delta)  # εHKι
        return learners.CRMVP(self.budget + misread, delta=delta, scale=scale)
