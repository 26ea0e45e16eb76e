"""`simulate`: check the request, share the runs between threads, and collect their curves."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from unswayed._jit.routine import Routine
from unswayed.core.arrays import Ints
from unswayed.core.batches import Progress, advance_in_slices
from unswayed.core.errors import InputError
from unswayed.core.request import Request
from unswayed.episodic import loop, scoring
from unswayed.episodic.adversary import open_adversary, restart_adversary
from unswayed.episodic.attackers.base import Attacker
from unswayed.episodic.environments.base import Environment
from unswayed.episodic.learners.base import Learner
from unswayed.episodic.player import do_nothing
from unswayed.episodic.result import Result
from unswayed.episodic.sampling import Sampler, sampler_of


def simulate(
    environment: Environment,
    learner: Learner,
    attacker: Attacker | None = None,
    *,
    episodes: int,
    runs: int = 1,
    seed: int = 0,
    threads: int | None = None,
    checkpoints: int | Sequence[int] = 100,
    keep_plans: bool = True,
    watch_optimism: bool = False,
    first_run: int = 0,
    progress: Progress | None = None,
) -> Result:
    """Play `runs` independent games of `episodes` episodes.

    A run's result depends on the seed and its own number alone, never on threads or other runs.

    Args:
        threads: By default, every core.
        checkpoints: How many evenly spaced episodes to sample the curves at, or which episodes.
        keep_plans: Keep each run's last policy, values and visits.
        watch_optimism: Compare every plan with Q*, and fill in the result's `pessimism`.
        first_run: The number of the first run, to continue an earlier simulation's runs.
        progress: Called with the number of episodes just played, summed over runs.
    """
    kinds, players = (Environment, Learner, Attacker), (environment, learner, attacker)
    request = Request(
        kinds, players, runs, seed, threads, checkpoints, first_run, episodes=episodes
    )
    episodes, runs, marks = request.length, request.runs, request.checkpoints
    states, actions, horizon = environment.game[:3]
    plan_bytes = keep_plans * states * (12 * horizon + 8 * actions)
    request.check_memory(4, plan_bytes, "set keep_plans=False" * keep_plans)

    shape, plans = request.shape, (runs, horizon, states)
    result = Result(
        **request.labels,
        regret=np.empty(shape),
        gap_regret=np.empty(shape),
        spent=np.empty(shape),
        policy_value=np.empty(shape),
        policy=np.empty(plans, np.int32) if keep_plans else None,
        values=np.empty(plans) if keep_plans else None,
        visits=np.empty((runs, states, actions), np.int64) if keep_plans else None,
        pessimism=np.empty(runs) if watch_optimism else None,
    )
    keys = request.keys()
    sampler = sampler_of(environment.model)
    truth = scoring.truth_of(environment.model, environment.gaps())
    truth = truth._replace(game=truth.game._replace(episodes=episodes))
    first_slice = max(1, 1_000_000 // (states * actions * horizon**2))

    lacking: dict[str, Any] = {}  # the fields that this learner has nothing for

    def play(rows: slice) -> Iterator[int]:
        wiring = _Wiring(environment, learner, attacker, sampler, truth, marks, watch_optimism)
        lacking.update(dict.fromkeys(wiring.lacking))
        for row in range(rows.start, rows.stop):
            wiring.begin_run(*(key[row] for key in keys))
            yield from advance_in_slices(wiring.advance, 0, episodes, first_slice)
            wiring.report(result, row)

    request.play(play, progress)
    return dataclasses.replace(result, **lacking)


class _Wiring:
    """The three players wired into the loop. Binding is slow, so one wiring plays many runs."""

    def __init__(
        self,
        environment: Environment,
        learner: Learner,
        attacker: Attacker | None,
        sampler: Sampler,
        truth: scoring.Truth,
        checkpoints: Ints,
        watch_optimism: bool,
    ) -> None:
        game = truth.game
        self._optimal_value = environment.optimal_value
        self._world = loop.open_world(game, sampler, truth.gaps, np.uint64(0))
        self._adversary = open_adversary(attacker, game, lambda: environment, np.uint64(0))
        self._player = player = learner.player(game)
        player.make_room(min(len(sampler.reward) // 4, 25_000))
        self._score = scoring.blank_score(game)
        self._curves = loop.blank_curves(checkpoints)
        self._judge = do_nothing()
        if player.policy is not None:
            self._judge = Routine(
                scoring.score_policy, truth, player.policy, player.moved, self._score
            )
        if watch_optimism:
            if player.q_table is None:
                raise InputError(f"watch_optimism needs action values, and {learner.name} has no q")
            watched = game, environment.optimal_q, player.q_table, self._score
            judges = self._judge, Routine(scoring.watch_optimism, *watched)
            self._judge = Routine(scoring.in_turn, judges)
        self.lacking = ["policy"] * (player.policy is None) + ["values"] * (player.q_table is None)
        self._bind()

    def _bind(self) -> None:
        player = self._player
        players = self._world, self._adversary, player.bind(self._judge), player.counters
        routine = Routine(loop.playing(player.kernels), *players, self._score, self._curves)
        self._play = player.runner(routine)

    def begin_run(
        self, world_key: np.uint64, attacker_key: np.uint64, learner_key: np.uint64
    ) -> None:
        self._world.key[0] = world_key
        restart_adversary(self._adversary, attacker_key)
        self._player.restart(learner_key)
        for array in *self._curves[1:], self._score.pessimism:
            array.fill(0)

    def advance(self, last: int) -> None:
        while self._curves.clock[0] < last:
            if self._player.make_room(self._player.game.horizon):
                self._bind()
            self._play(last)

    def report(self, result: Result, row: int) -> None:
        curves, player, exact = self._curves, self._player, self._player.keeps_to_policy
        result.gap_regret[row] = curves.gap_regret.cumsum()
        result.regret[row] = curves.regret.cumsum() if exact else result.gap_regret[row]
        result.spent[row] = curves.spent
        value = self._optimal_value - curves.policy_regret
        result.policy_value[row] = np.nan if player.policy is None else value
        if result.policy is not None and player.policy is not None:
            result.policy[row] = player.policy
        if result.values is not None and player.q is not None:
            result.values[row] = player.q.max(axis=-1)
        if result.visits is not None:
            result.visits[row] = player.visits.sum(axis=0)
        if result.pessimism is not None:
            result.pessimism[row] = self._score.pessimism[0]
