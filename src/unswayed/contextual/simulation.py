"""`simulate`: the bandit engine, with a scene before each round."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unswayed import bandits
from unswayed._jit.routine import Routine
from unswayed.bandits.engine.buffers import Outcomes
from unswayed.bandits.engine.conditions import Conditions
from unswayed.bandits.engine.running import Runs
from unswayed.bandits.engine.wiring import Keys, Match, Setting
from unswayed.bandits.game import Game, blank_offer
from unswayed.contextual import stages
from unswayed.contextual.attackers.base import Attacker
from unswayed.contextual.attackers.bots import Bots
from unswayed.contextual.environments.base import Environment, Scene
from unswayed.core.arrays import Floats, Ints, full
from unswayed.core.batches import Progress
from unswayed.core.request import Request
from unswayed.core.validation import check_memory

_CACHED = 15_000  # numbers that a batch can use without leaving the processor's cache


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result(bandits.Result):
    """A `bandits.Result` whose `regret` is against each round's best arm, on clean means.

    Attributes:
        wrong_rate: (runs, checkpoints) the share of the rounds so far with an arm below the best.
    """

    curves = (*bandits.Result.curves, "wrong_rate")  # type: ignore[assignment]

    wrong_rate: Floats


def simulate(
    environment: Environment,
    learner: bandits.Learner,
    attacker: Attacker | None = None,
    *,
    rounds: int,
    runs: int = 1,
    seed: int = 0,
    threads: int | None = None,
    checkpoints: int | Sequence[int] = 100,
    as_served: bool = False,
    delay: int = 0,
    batch: int = 1,
    source_limit: int | None = None,
    source_period: int | None = None,
    trace: bool = False,
    first_run: int = 0,
    progress: Progress | None = None,
) -> Result:
    """Play `runs` independent games of `rounds` rounds, with the options of `bandits.simulate`.

    Every learner meets the same features and rewards in the same run. A plain bandit learner can
    play too, and ignores the features.
    """
    kinds, players = (Environment, bandits.Learner, Attacker), (environment, learner, attacker)
    request = Request(kinds, players, runs, seed, threads, checkpoints, first_run, rounds=rounds)
    conditions = Conditions.checked(
        as_served=as_served,
        delay=delay,
        batch=batch,
        source_limit=source_limit,
        source_period=source_period,
    )
    game = game_of(environment, request.runs, request.length, request.first_run)
    arms, size, marks = game.arms, game.features, request.checkpoints
    check_memory(8 * 4 * arms * size * game.shared, "a round's features", "use fewer arms")
    all_runs = Runs(request, Match(learner, attacker, conditions, None, marks), game, trace)
    mistakes = np.zeros((all_runs.game.runs, len(marks)))

    def start(game: Game, keys: Keys, rows: slice) -> Setting:
        scene, state = blank_scene(game), environment.start(game)
        plan = attacker.start(game, scene, environment) if attacker else None
        world = state, keys.environment, full(game.runs, 0, np.uint64), scene

        def present(sent: Ints) -> Routine:
            return Routine(stages.presenting(environment), *world, sent)

        def before_bot(sent: Ints) -> tuple[Routine, ...]:
            assert isinstance(attacker, Bots)
            disguise = stages.disguising(attacker)
            return present(sent), Routine(disguise, plan, keys.attacker, sent, scene.offer)

        def after_round(outcomes: Outcomes) -> tuple[Routine, ...]:
            counts = marks, full(1, 0, int), mistakes[rows]
            return (Routine(stages.counting_mistakes, outcomes, *counts),)

        pull, pulled = stages.against_the_best(environment), stages.world_of(state, scene)
        before_round = (present(full(1, 0, int)),)
        return Setting(pull, pulled, plan, scene.offer, before_round, before_bot, after_round)

    numbers = arms * size + size * size * (1 if game.shared else arms) // 2
    found = all_runs.play(start, np.zeros_like(mistakes), _CACHED // numbers, progress)
    return Result(**found, wrong_rate=mistakes[: request.runs].cumsum(axis=1) / marks)


def game_of(environment: Environment, runs: int, rounds: int, first_run: int = 0) -> Game:
    """What the players are told of an environment."""
    return Game(
        runs=runs,
        arms=environment.arms,
        horizon=rounds,
        span=environment.span,
        first_run=first_run,
        bounded=environment.bounded,
        noise=environment.sigma,
        features=environment.dimension,
        shared=environment.shared,
        fresh_arms=environment.fresh_arms,
        has_constant=environment.has_constant,
    )


def blank_scene(game: Game) -> Scene:
    offer = blank_offer(game.runs, game.arms, features=game.features, shared=game.shared)
    return Scene(offer, full((game.runs, game.arms), 0.0), full(game.runs, 0.0))
