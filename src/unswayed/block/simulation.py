"""`simulate`: check the request, share the runs between threads, and collect their scores."""

from collections.abc import Iterator, Sequence

import numpy as np

from unswayed.block.environments.base import Environment, try_emitting
from unswayed.block.learner import Learner
from unswayed.block.result import Result
from unswayed.block.run import Keys, Outcome, Run
from unswayed.block.threadpools import one_blas_thread
from unswayed.core.batches import Progress
from unswayed.core.request import Request
from unswayed.episodic.attackers.base import Attacker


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
    first_run: int = 0,
    progress: Progress | None = None,
) -> Result:
    """Play `runs` independent games of `episodes` episodes, exploration included.

    A run's result depends on the seed and its own number alone, never on threads or other runs.

    Args:
        attacker: An episodic attacker. It sees and names hidden states, from the first episode on.
        threads: By default, every core.
        checkpoints: How many evenly spaced episodes to sample the curves at, or which episodes.
        first_run: The number of the first run, to continue an earlier simulation's runs.
        progress: Called with the number of episodes just played, summed over runs.
    """
    kinds, players = (Environment, Learner, Attacker), (environment, learner, attacker)
    request = Request(
        kinds, players, runs, seed, threads, checkpoints, first_run, episodes=episodes
    )
    request.check_memory(4, 20_000)
    try_emitting(environment)
    keys, marks, runs = request.keys(), request.checkpoints, request.runs
    outcomes: dict[int, Outcome] = {}

    def play(rows: slice) -> Iterator[int]:
        for row in range(rows.start, rows.stop):
            run = Run(environment, learner, attacker, Keys(*(key[row] for key in keys)), marks)
            outcomes[row] = yield from run.play()

    with one_blas_thread():
        request.play(play, progress)
    curves, explored, errors, grades = zip(*(outcomes[row] for row in range(runs)), strict=True)
    return Result(
        **request.labels,
        regret=np.array([run.regret.cumsum() for run in curves]),
        spent=np.array([run.spent for run in curves]),
        episodes_to_solve=np.array([run.solved_at[0] for run in curves]),
        exploration_episodes=np.array(explored),
        estimated_error=np.array(errors),
        accuracy=np.array([run.accuracy for run in grades]),
        confusions=tuple(run.confusions for run in grades),
        failures=tuple(run.failure for run in grades),
    )
