"""`check`: put a contextual component through the promises that the loop relies on."""

import numpy as np

from unswayed import bandits
from unswayed._jit.linking import checking_bounds
from unswayed._jit.routine import Routine
from unswayed.bandits.conformance.games import UNIFORM, check_games
from unswayed.bandits.conformance.learners import Solo, check_learner
from unswayed.bandits.engine.buffers import blank_outcomes
from unswayed.bandits.engine.loop import pulling
from unswayed.bandits.game import Game, Ticket
from unswayed.contextual import stages
from unswayed.contextual.attackers.base import Attacker
from unswayed.contextual.environments.base import Environment
from unswayed.contextual.environments.classification import Classification
from unswayed.contextual.simulation import blank_scene, game_of, simulate
from unswayed.core.arrays import full
from unswayed.core.conformance import ConformanceError, chance_error, require
from unswayed.core.errors import InputError
from unswayed.core.streams import Role, stream_keys
from unswayed.core.validation import check_count


def check(
    component: bandits.Learner | Attacker | Environment,
    environment: Environment | None = None,
    *,
    rounds: int = 500,
) -> None:
    """Raise an `InputError` that names the first fault found in a component; else return.

    It makes the checks of `bandits.check`. A learner must also take all that it needs for a late
    reward from the memo, and an environment must write every feature and mean.

    Args:
        environment: Where to try a learner or an attacker; by default three classes, with a
            context of 14 features. A learner for a shared model needs one of its own kind.
        rounds: The length of the games.
    """
    kinds = bandits.Learner, Attacker, Environment
    if isinstance(component, type) and issubclass(component, kinds):
        raise InputError(f"{component.__name__} is a class; call it: {component.__name__}(...)")
    if not isinstance(component, kinds):
        raise InputError(
            f"expected a contextual learner, attacker or environment, not {component!r}"
        )
    rounds = check_count("rounds", rounds)
    world = _three_classes() if environment is None else Environment.expect(environment)
    try:
        _check(component, world, rounds)
    except InputError:
        raise
    except ValueError as error:  # the loop's own, such as an arm that does not exist
        raise ConformanceError(f"{component.name}: {error}") from error


def _three_classes() -> Classification:
    features = np.random.default_rng(0).normal(size=(200, 13))
    return Classification(features, features[:, :3].argmax(axis=1), right=0.9, wrong=0.3)


def _check(
    component: bandits.Learner | Attacker | Environment, world: Environment, rounds: int
) -> None:
    if isinstance(component, Environment):
        with checking_bounds():
            _check_environment(component, rounds)
        check_games(component, simulate, component, UNIFORM, None, rounds)
    elif isinstance(component, Attacker):
        check_games(component, simulate, world, UNIFORM, component, rounds)
    else:
        check_games(component, simulate, world, component, None, rounds)
        if not isinstance(component, bandits.PythonLearner):
            with checking_bounds():
                check_learner(component, game_of(world, 1, rounds))
                if component.contextual:
                    _check_memo(component, game_of(world, 1, rounds))


def _check_memo(learner: bandits.Learner, game: Game) -> None:
    """Choices that are never committed, between a choice and its reward, leave no mark."""

    def play(interrupted: bool) -> list[Ticket]:
        solo, made = Solo(learner, game), []
        asides, others = [solo.routines.draw(solo.offer)], np.random.default_rng(1)
        if learner.capabilities.probabilities:
            asides.append(solo.routines.probabilities(solo.offer, np.empty(game.arms)))
        for _ in range(game.horizon or 1):
            choice, counters = solo.choose(), solo.routines.counters.copy()
            if interrupted:
                solo.show_features(others)
                for routine in asides:
                    routine.run(solo.t + 1)
                solo.routines.counters[:] = counters
            solo.update(choice, (solo.t * (choice.ticket.arm + 1)) % 7 / 6)
            made.append(choice.ticket)
        return made

    require(
        np.array_equal(play(False), play(True), equal_nan=True),
        learner,
        "another choice before a reward changes what it learns. Leave what `update` needs in "
        "`memo[run]`, not in the state, and count pulls in `commit`",
    )


def _check_environment(environment: Environment, rounds: int) -> None:
    """It fills in the scene, and its rewards average to its means."""
    for name, least in ("arms", 2), ("dimension", 1):
        value = getattr(environment, name)
        require(
            isinstance(value, int | np.integer) and value >= least,
            environment,
            f"{name} is {value!r}",
        )
    game = game_of(environment, 8, rounds)
    state, scene = environment.start(game), blank_scene(game)
    streams = stream_keys(0, Role.ENVIRONMENT, range(game.runs)), full(game.runs, 0, np.uint64)
    present = Routine(stages.presenting(environment), state, *streams, scene, full(1, 0, int))
    asked, outcomes = full(game.runs, 0, int), blank_outcomes(game.runs)
    stage, world = pulling(stages.against_the_best(environment)), stages.world_of(state, scene)
    pull = Routine(stage, world, *streams, asked, outcomes, game.reward_range)
    features = scene.offer.features if game.shared else scene.offer.context
    features[:], noise = np.nan, np.empty((rounds, game.runs))
    for t in range(1, rounds + 1):
        scene.means[:] = np.nan
        present.run(t)
        for name, written in ("means", scene.means), ("features", features):
            fault = f"in round {t}, present leaves some {name} unwritten or not finite"
            require(np.isfinite(written).all(), environment, fault)
        asked[:] = t % game.arms
        pull.run(t)
        noise[t - 1] = outcomes.reward - scene.means[:, t % game.arms]
    require(
        abs(noise.mean()) <= 2 * environment.sigma * chance_error(noise.size),
        environment,
        f"its rewards are {noise.mean():+.3g} from their means on average",
    )
