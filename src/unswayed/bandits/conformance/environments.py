"""Checks on an environment's answers."""

import math

import numpy as np

from unswayed._jit.linking import checking_bounds
from unswayed._jit.routine import Routine
from unswayed.bandits.engine import loop
from unswayed.bandits.engine.buffers import blank_outcomes
from unswayed.bandits.environments.base import Environment
from unswayed.bandits.simulation import game_of
from unswayed.core.arrays import Floats, full
from unswayed.core.conformance import chance_error, require
from unswayed.core.streams import Role, stream_keys


def check_environment(environment: Environment, rounds: int) -> None:
    """`pull` repeats itself, its rewards average to its means, and those add up to `totals`."""
    arms, runs, times = environment.arms, 4, np.arange(1, rounds + 1)
    require(isinstance(arms, int | np.integer) and arms >= 2, environment, f"arms is {arms!r}")
    require(0 < environment.span < math.inf, environment, "span should be above 0, and finite")
    game = game_of(environment, runs, rounds)
    totals = np.asarray(environment.totals(game, times))
    require(
        totals.shape in ((rounds, arms), (runs, rounds, arms)),
        environment,
        f"totals has the shape {totals.shape}, not (rounds, arms) = {rounds, arms}",
    )
    totals = np.broadcast_to(totals, (runs, rounds, arms))

    tried = np.unique(np.linspace(0, arms - 1, min(arms, 32)).astype(int))
    asked, outcomes = full(runs, 0, int), blank_outcomes(runs)
    keys, counters = stream_keys(0, Role.ENVIRONMENT, range(runs)), full(runs, 0, np.uint64)
    with checking_bounds():
        stage, state = loop.pulling(environment.pull), environment.start(game)
        pull = Routine(stage, state, keys, counters, asked, outcomes, game.reward_range)

    def answer(t: int, arm: int) -> Floats:
        asked[:] = arm
        pull.run(t)
        return np.array(outcomes)

    answers = np.empty((len(tried), 2, runs, rounds))
    for t in range(1, rounds + 1):
        answers[..., t - 1] = [answer(t, arm) for arm in tried]
        require(
            np.array_equal(answer(t, tried[0]), answers[0, ..., t - 1], equal_nan=True),
            environment,
            f"asked twice about round {t}, pull gave two answers. Draw only from its stream, and "
            "do not let earlier pulls change a reward",
        )
    for arm, (rewards, means) in zip(tried, answers, strict=True):
        sums, claimed = means.cumsum(axis=1), totals[..., arm]
        wrong = ~np.isclose(sums, claimed, rtol=1e-6, atol=1e-6)
        run, index = np.unravel_index(wrong.argmax(), wrong.shape)
        require(
            not wrong.any(),
            environment,
            f"totals gives {claimed[run, index]:.6g} for arm {arm} up to round {index + 1}, but "
            f"the means from pull add up to {sums[run, index]:.6g}",
        )
        require(
            abs(rewards.mean() - means.mean())
            <= 2 * environment.noise * chance_error(rewards.size),
            environment,
            f"arm {arm} pays {rewards.mean():.3g} on average, but pull gives its mean as "
            f"{means.mean():.3g}",
        )
