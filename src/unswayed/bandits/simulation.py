"""`simulate`: check the request, share the runs between threads, and score them."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from unswayed._jit.across_runs import LANES, WIDEST_BATCH, is_lanewise
from unswayed.bandits.attackers.base import Attacker
from unswayed.bandits.engine.buffers import Trace
from unswayed.bandits.engine.wiring import Batch, Keys
from unswayed.bandits.environments.base import Environment
from unswayed.bandits.game import Game
from unswayed.bandits.learners.base import Learner
from unswayed.bandits.learners.parts.per_arm import FEW_ARMS
from unswayed.bandits.result import Result
from unswayed.core.arrays import Floats, Ints
from unswayed.core.batches import Progress, advance_in_slices, run_batches, split_runs
from unswayed.core.request import Request


def simulate(
    environment: Environment,
    learner: Learner,
    attacker: Attacker | None = None,
    *,
    rounds: int,
    runs: int = 1,
    seed: int = 0,
    threads: int | None = None,
    checkpoints: int | Sequence[int] = 100,
    as_served: bool = False,
    trace: bool = False,
    first_run: int = 0,
    progress: Progress | None = None,
) -> Result:
    """Play `runs` independent games of `rounds` rounds.

    A run's result depends on the seed and its own number alone, never on threads or other runs.

    Args:
        threads: By default, every core.
        checkpoints: How many evenly spaced rounds to sample the curves at, or which rounds.
        as_served: Keep the horizon from the learner, as a `Policy` does.
        trace: Also keep every round, at 32 bytes each.
        first_run: The number of the first run, to continue an earlier simulation's runs.
        progress: Called with the number of rounds just played, summed over runs.
    """
    kinds, players = (Environment, Learner, Attacker), (environment, learner, attacker)
    request = Request(kinds, players, runs, seed, threads, checkpoints, first_run, rounds=rounds)
    rounds, runs, marks = request.length, request.runs, request.checkpoints
    arms, span, first_run = environment.arms, environment.span, request.first_run
    request.check_memory(5, 8 * (3 * arms + 4 * rounds * trace + 6), "leave out the trace" * trace)

    # Filling the last vector with spare runs is faster than playing the odd ones one by one.
    group = LANES if runs > 2 and arms <= FEW_ARMS and is_lanewise(learner.update) else 1
    played = group * math.ceil(runs / group)
    game = Game(played, arms, rounds, span, first_run)
    keys = request.keys(spare=played - runs)
    best, means = _hindsight(environment, game, marks)
    every_round = _blank_trace(played, rounds) if trace else None
    shape = request.shape
    result = Result(
        **request.labels,
        regret=np.empty(shape),
        observed_regret=np.empty(shape),
        spent=np.empty(shape),
        corruption=np.empty(shape),
        pulls=np.empty((runs, arms), np.int64),
        late_pulls=np.empty((runs, arms), np.int64),
        trace=_rows_of(every_round, slice(runs)),
    )

    def play(rows: slice) -> Iterator[int]:
        width = rows.stop - rows.start
        batch = Batch(
            game._replace(runs=width, first_run=first_run + rows.start),
            environment,
            learner,
            attacker,
            keys=Keys(*(key[rows] for key in keys)),
            means=means[rows],
            checkpoints=marks,
            as_served=as_served,
            trace=_rows_of(every_round, rows),
        )
        kept = min(rows.stop, runs) - rows.start
        record, last_tenth = batch.record, rounds - math.ceil(rounds / 10)
        for start, stop in (0, last_tenth), (last_tenth, rounds):
            earlier_pulls = record.pulls.copy()
            first_slice = max(1, 100_000 // (width * arms))
            for length in advance_in_slices(batch.advance, start, stop, first_slice):
                yield length * kept
        regret = span * (best[rows] - record.earned.cumsum(axis=1))[:kept]
        result.regret[rows] = regret
        result.observed_regret[rows] = regret + span * record.hidden[:kept].cumsum(axis=1)
        result.corruption[rows] = span * record.changed[:kept].cumsum(axis=1)
        # Scaling there and back can round up past the budget.
        budget = attacker.budget if attacker else 0.0
        result.spent[rows] = np.minimum(span * record.spent[:kept], budget)
        result.pulls[rows] = record.pulls[:kept]
        result.late_pulls[rows] = (record.pulls - earlier_pulls)[:kept]

    # Wide enough to hide latency, and narrow enough for the state to stay in cache.
    widest = min(max(12_000 // arms, 4), WIDEST_BATCH)
    batches = split_runs(played, widest, request.threads, group)
    run_batches([play(rows) for rows in batches], request.threads, progress)
    return result


def _hindsight(environment: Environment, game: Game, checkpoints: Ints) -> tuple[Floats, Floats]:
    """For each run, the best arm's total at each checkpoint and each arm's overall mean."""
    best = []
    for rounds in np.array_split(
        checkpoints, min(len(checkpoints), 1 + len(checkpoints) * game.arms // 2**18)
    ):
        totals = environment.totals(game, rounds)
        best.append(totals.max(axis=-1))
    return (
        np.broadcast_to(np.concatenate(best, axis=-1), (game.runs, len(checkpoints))),
        np.broadcast_to(totals[..., -1, :] / checkpoints[-1], (game.runs, game.arms)),
    )


def _blank_trace(runs: int, rounds: int) -> Trace:
    shape = (runs, rounds)
    return Trace(np.empty(shape, np.int64), np.empty(shape), np.empty(shape), np.empty(shape))


def _rows_of(trace: Trace | None, rows: slice) -> Trace | None:
    return Trace._make(column[rows] for column in trace) if trace else None
