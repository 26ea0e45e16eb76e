"""A labelled data set as a bandit: each class is an arm, and the right one pays more."""

import math
import os
from dataclasses import field
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from unswayed.bandits.game import Game
from unswayed.contextual.environments.base import Environment, Scene
from unswayed.contextual.environments.labelled import bundled, from_arrays, from_table
from unswayed.core.arrays import Floats, Ints, position
from unswayed.core.streams import Stream, uniform
from unswayed.core.validation import Probability

_CLIP = 5.0  # standard deviations


class State(NamedTuple):
    contexts: Floats  # (rows, features)
    answers: Ints  # (rows,)
    right: float
    wrong: float


class Classification(Environment):
    """Shows a random row in each round; the arm of its class pays 1 more often than the others.

    Each feature is standardised, clipped to ±5 and divided by the root of their number. A last
    feature is always 1. Text columns become one indicator for each value.

    Args:
        data: An array or a data frame with a row for each example, or the path of a file.
        labels: Each row's class; or for a frame or a file, the name of their column, by default
            the last.
        right: The chance that the right arm pays 1, and not 0.
        wrong: The same for any other arm.
        path: A file, in place of `data`.
        dataset: One that comes with scikit-learn, or with River ("segment" and "phishing"), in
            place of `data`.

    Attributes:
        classes: The arms' labels, in order.
        contexts: (rows, features), as the learner sees them.
        answers: (rows,) each row's right arm.
    """

    has_constant = True

    data: Any = field(default=None, repr=False)
    labels: Any = field(default=None, repr=False)
    right: Probability = 1.0
    wrong: Probability = 0.0
    path: Path | None = None
    dataset: Literal["breast_cancer", "digits", "iris", "phishing", "segment", "wine"] | None = None
    classes: tuple[Any, ...] = field(init=False, repr=False, default=())
    contexts: Any = field(init=False, repr=False, default=None)
    answers: Any = field(init=False, repr=False, default=None)

    def __post_init__(self) -> None:
        if self.right <= self.wrong:
            raise ValueError("right should be above wrong")
        if sum(source is not None for source in (self.data, self.path, self.dataset)) != 1:
            raise ValueError("give one of data, path and dataset")
        if self.dataset:
            examples = bundled(self.dataset)
        elif self.path or isinstance(self.data, str | os.PathLike) or hasattr(self.data, "columns"):
            examples = from_table(self.path or self.data, self.labels)
        else:
            examples = from_arrays(self.data, self.labels)
        object.__setattr__(self, "classes", examples.classes)
        object.__setattr__(self, "contexts", _standardised(examples.features))
        object.__setattr__(self, "answers", examples.answers)

    @property
    def arms(self) -> int:
        return len(self.classes)

    @property
    def dimension(self) -> int:
        return int(self.contexts.shape[1])

    @property
    def average_rewards(self) -> Floats:
        shares = np.bincount(self.answers) / len(self.answers)
        return self.wrong + (self.right - self.wrong) * shares

    def start(self, game: Game) -> State:
        return State(self.contexts, self.answers, self.right, self.wrong)

    @staticmethod
    def present(state: State, run: int, t: int, scene: Scene, stream: Stream) -> None:
        row = position(int(uniform(stream) * len(state.answers)))
        for i in range(state.contexts.shape[1]):
            scene.offer.context[run, i] = state.contexts[row, i]
        for arm in range(scene.means.shape[1]):
            scene.means[run, arm] = state.right if arm == state.answers[row] else state.wrong

    @staticmethod
    def pull(state: State, run: int, t: int, arm: int, mean: float, stream: Stream) -> float:
        return 1.0 * (uniform(stream) < mean)


def _standardised(features: Floats) -> Floats:
    contexts = np.ones((len(features), features.shape[1] + 1))
    scaled = contexts[:, :-1]
    # Dividing first keeps squares finite, and makes a constant column exactly constant.
    np.divide(features, np.maximum(abs(features).max(axis=0), 1e-300), out=scaled)
    scaled -= scaled.mean(axis=0)
    deviation = scaled.std(axis=0)
    scaled /= np.where(deviation > 0, deviation, 1.0)
    np.clip(scaled, -_CLIP, _CLIP, out=scaled)
    scaled /= math.sqrt(features.shape[1])
    return contexts
