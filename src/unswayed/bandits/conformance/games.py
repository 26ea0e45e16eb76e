"""Checks on whole games, which apply to all three kinds of component."""

from collections.abc import Callable
from typing import Any

import numpy as np

from unswayed._jit.across_runs import RUN_LANES, is_lanewise
from unswayed._jit.linking import checking_bounds
from unswayed.bandits.game import Game, Ticket, is_impossible
from unswayed.bandits.learners.base import Learner
from unswayed.bandits.learners.parts.per_arm import FEW_ARMS
from unswayed.bandits.result import Result
from unswayed.core.components import Component
from unswayed.core.conformance import require
from unswayed.core.streams import Stream, uniform

# Learners lay out few arms and many differently, and pad an odd number of few.
ARM_COUNTS = 3, FEW_ARMS + 1
_RUNS = 3 * RUN_LANES  # more than the arms, to expose an array that is indexed by the wrong one


class _Uniform(Learner):
    takes_unbounded = True

    def start(self, game: Game) -> int:
        return game.arms

    @staticmethod
    def choose(arms: int, run: int, t: int, stream: Stream) -> Ticket:
        return Ticket(int(uniform(stream) * arms), 1.0 / arms)

    @staticmethod
    def update(arms: int, run: int, ticket: Ticket, reward: float, stream: Stream) -> None:
        pass


UNIFORM = _Uniform()


def check_games(
    subject: Component,
    simulate: Callable[..., Result],
    world: Component,
    learner: Learner,
    attacker: Component | None,
    rounds: int,
) -> None:
    """A run's result depends on the seed and its own number, and on nothing else."""

    def play(runs: int, first_run: int = 0) -> Result:
        options: Any = {"runs": runs, "first_run": first_run, "threads": 1, "trace": True}
        return simulate(world, learner, attacker, rounds=rounds, **options)

    with checking_bounds():
        together = play(_RUNS)
        require(
            _same(together, play(_RUNS)),
            subject,
            "the same seed gave another result. Draw only from the stream or seed that is given, "
            "and make new arrays in each `start`",
        )
        for run in 0, _RUNS - 1:
            require(
                _same(together, play(1, run), slice(run, run + 1)),
                subject,
                "runs affect each other. Index whatever changes by `run`; where runs start "
                "differently, go by `game.first_run + run`",
            )
    assert together.trace is not None
    chances = together.trace.probability
    impossible = chances[is_impossible(chances)]
    require(not impossible.size, subject, f"a ticket has the probability {impossible[:1]}")
    kernels = ("choose", "update", "corrupt", "reward", "pull")
    if any(is_lanewise(getattr(subject, name)) for name in kernels if hasattr(subject, name)):
        require(
            _same(together, play(_RUNS)),
            subject,
            "vectorising changed the result, so a @lanewise kernel writes to memory that runs "
            "share. Give each run its own, or remove @lanewise",
        )


def _same(whole: Result, part: Result, rows: slice = slice(None)) -> bool:
    assert whole.trace is not None and part.trace is not None
    return np.allclose(whole.regret[rows], part.regret) and all(
        np.array_equal(mine[rows], theirs, equal_nan=True)
        for mine, theirs in zip(whole.trace, part.trace, strict=True)
    )
