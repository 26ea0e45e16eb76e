"""What features add to the bandit loop: a scene before each choice, and a count of wrong arms."""

import math
from collections.abc import Callable
from typing import Any

from unswayed._jit.rows4 import load_from
from unswayed._jit.vector4 import LANES, largest, maximum, spread
from unswayed.bandits.engine.buffers import Outcomes, Stage
from unswayed.bandits.game import Offer
from unswayed.contextual.attackers.bots import Bots
from unswayed.contextual.environments.base import Environment, Scene
from unswayed.core.arrays import Floats, Ints, Words
from unswayed.core.streams import Stream, seek


def presenting(environment: Environment) -> Stage:
    """`sent` is 0 for a real visitor; for a bot it is its number, which gives it its own draws."""
    present = environment.present

    def stage(t: int, state: Any, keys: Words, counters: Words, scene: Scene, sent: Ints) -> None:
        arms = scene.means.shape[1]
        for run in range(len(keys)):
            stream = Stream(counters, run)
            seek(stream, keys[run], t, -1 - sent[0])  # the slots from 0 up are the rewards'
            present(state, run, t, scene, stream)
        for run in range(len(keys)):
            best = spread(-math.inf)
            for first in range(0, arms, LANES):
                means = load_from(scene.means, run * arms + first, arms - first, -math.inf)
                best = maximum(means, best)
            scene.best[run] = largest(best)

    return stage


def world_of(state: Any, scene: Scene) -> tuple[Any, Scene]:
    """The state that `against_the_best` reads."""
    return () if state is None else state, scene


def against_the_best(environment: Environment) -> Callable[..., tuple[float, float]]:
    """`pull` as the bandit loop takes it. Its means are counted from the round's best."""
    pull = environment.pull

    def kernel(
        world: tuple[Any, Scene], run: int, t: int, arm: int, stream: Stream
    ) -> tuple[float, float]:
        state, scene = world
        mean = scene.means[run, arm]
        return pull(state, run, t, arm, mean, stream), mean - scene.best[run]

    return kernel


def disguising(bots: Bots) -> Stage:
    disguise = bots.disguise

    def stage(t: int, state: Any, counters: Words, sent: Ints, offer: Offer) -> None:
        for run in range(len(counters)):
            disguise(state, run, sent[0], offer, Stream(counters, run))

    return stage


def counting_mistakes(
    t: int, outcomes: Outcomes, checkpoints: Ints, passed: Ints, mistakes: Floats
) -> None:
    """`mistakes` is (runs, checkpoints), each since the last."""
    column = passed[0]
    for run in range(len(mistakes)):
        mistakes[run, column] += outcomes.mean[run] < 0.0
    passed[0] += t == checkpoints[column]
