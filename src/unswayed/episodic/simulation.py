"""`simulate`: check the request, share the runs between threads, and collect their curves."""

from collections.abc import Iterator, Sequence

import numpy as np

from unswayed._jit.routine import Routine
from unswayed.core.arrays import Ints
from unswayed.core.batches import Progress, advance_in_slices
from unswayed.core.request import Request
from unswayed.episodic import loop, scoring
from unswayed.episodic.adversary import open_adversary, restart_adversary
from unswayed.episodic.attackers.base import Attacker
from unswayed.episodic.environments.base import Environment
from unswayed.episodic.learners.base import Learner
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

    def play(rows: slice) -> Iterator[int]:
        wiring = _Wiring(environment, learner, attacker, sampler, truth, marks, watch_optimism)
        for row in range(rows.start, rows.stop):
            wiring.begin_run(keys[0][row], keys[1][row])
            yield from advance_in_slices(wiring.advance, 0, episodes, first_slice)
            wiring.report(result, row)

    request.play(play, progress)
    return result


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
        self._adversary = open_adversary(attacker, game, lambda: truth.gaps, np.uint64(0))
        self._planner = learner.player(game)
        self._score, self._curves = scoring.blank_score(game), loop.blank_curves(checkpoints)
        watched = self._planner.plan, self._score
        self._judges = [Routine(scoring.score_policy, truth, *watched)]
        if watch_optimism:
            self._judges.append(Routine(scoring.watch_optimism, environment.optimal_q, *watched))
        self._used = False
        self._bind()

    def _bind(self) -> None:
        planner = self._planner
        addresses = np.array([routine.address for routine in (planner.replan, *self._judges)])
        replan = Routine(loop.in_turn, addresses)
        players = self._world, self._adversary, planner.counts, planner.plan, replan
        self._play = Routine(loop.play_until, *players, self._score, self._curves)

    def begin_run(self, world_key: np.uint64, attacker_key: np.uint64) -> None:
        if self._used:
            self._planner.restart()
            self._score.pessimism[0] = 0.0
            for array in self._curves[1:]:
                array.fill(0)
        self._used, self._world.key[0] = True, world_key
        restart_adversary(self._adversary, attacker_key)

    def advance(self, last: int) -> None:
        while self._curves.clock[0] < last:
            if self._planner.make_room(self._planner.game.horizon):
                self._bind()
            self._play.run(last)

    def report(self, result: Result, row: int) -> None:
        curves, plan = self._curves, self._planner.plan
        result.gap_regret[row] = curves.gap_regret.cumsum()
        result.regret[row] = result.gap_regret[row] if plan.every_step else curves.regret.cumsum()
        result.spent[row] = curves.spent
        result.policy_value[row] = self._optimal_value - curves.policy_regret
        if result.policy is not None and result.values is not None and result.visits is not None:
            result.policy[row], result.values[row] = plan.policy, self._planner.values
            result.visits[row] = self._planner.visits.sum(axis=0)
        if result.pessimism is not None:
            result.pessimism[row] = self._score.pessimism[0]
