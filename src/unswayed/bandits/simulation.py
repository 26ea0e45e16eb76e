"""`simulate`: check the request, play the runs, and score them against the best fixed arm."""

from collections.abc import Sequence

import numpy as np

from unswayed.bandits.attackers.base import Attacker
from unswayed.bandits.engine.conditions import Conditions
from unswayed.bandits.engine.running import Runs
from unswayed.bandits.engine.wiring import Keys, Match, Setting
from unswayed.bandits.environments.base import Environment
from unswayed.bandits.game import Game, blank_offer
from unswayed.bandits.history import History, checked_rows
from unswayed.bandits.learners.base import Learner
from unswayed.bandits.result import Result
from unswayed.core.arrays import Floats, Ints
from unswayed.core.batches import Progress
from unswayed.core.errors import InputError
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
    delay: int = 0,
    batch: int = 1,
    source_limit: int | None = None,
    source_period: int | None = None,
    history: History | None = None,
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
        delay: A reward reaches the learner only after this many further decisions, bots' too.
        batch: Rewards that are due are handed over only once in this many decisions.
        source_limit: Learn from only this many of each source's visits in a period, by the rule
            of `Policy`. Each real visitor is a source of their own; see `Bots` for the others.
        source_period: That period, in rounds; by default the whole game.
        history: Earlier pulls that every run's learner starts from. Its `t` goes on from their
            number, and they count towards its horizon but not towards any result.
        trace: Also keep every round, at 32 bytes each.
        first_run: The number of the first run, to continue an earlier simulation's runs.
        progress: Called with the number of rounds just played, summed over runs.
    """
    kinds, players = (Environment, Learner, Attacker), (environment, learner, attacker)
    request = Request(kinds, players, runs, seed, threads, checkpoints, first_run, rounds=rounds)
    if learner.contextual:
        raise InputError(f"{learner.name} needs features; use contextual.simulate")
    conditions = Conditions.checked(
        as_served=as_served,
        delay=delay,
        batch=batch,
        source_limit=source_limit,
        source_period=source_period,
    )
    arms, bounded = environment.arms, environment.bounded
    game = game_of(environment, request.runs, request.length, request.first_run)
    rows = None if history is None else checked_rows(history, arms, bounded)
    match = Match(learner, attacker, conditions, rows, request.checkpoints)
    all_runs = Runs(request, match, game, trace)
    best, means = _hindsight(environment, all_runs.game, request.checkpoints)

    def start(game: Game, keys: Keys, runs: slice) -> Setting:
        plan = attacker.start_against(environment, game, means[runs]) if attacker else None
        offer = blank_offer(game.runs, arms)
        return Setting(environment.pull, environment.start(game), plan, offer)

    # Wide enough to hide latency, and narrow enough for the state to stay in cache.
    return Result(**all_runs.play(start, best, max(12_000 // arms, 4), progress))


def game_of(environment: Environment, runs: int, rounds: int, first_run: int = 0) -> Game:
    """What the players are told of an environment."""
    game = Game(runs, environment.arms, rounds, environment.span, first_run)
    return game._replace(bounded=environment.bounded, noise=environment.noise)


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
