"""Share a simulation's runs between batches and threads, and score them."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from unswayed._jit.across_runs import RUN_LANES, WIDEST_BATCH, is_lanewise
from unswayed.bandits.attackers.bots import Botnet
from unswayed.bandits.engine.buffers import Trace
from unswayed.bandits.engine.wiring import Batch, Keys, Match, Setting
from unswayed.bandits.game import Game
from unswayed.bandits.learners.parts.per_arm import FEW_ARMS
from unswayed.core.arrays import Floats, full
from unswayed.core.batches import Progress, run_batches, split_runs
from unswayed.core.errors import InputError
from unswayed.core.request import Request


class Runs:
    """All runs of one match.

    Attributes:
        game: Its runs include spare ones: filling the last vector is faster than playing the odd
            runs one by one.
    """

    def __init__(self, request: Request, match: Match, game: Game, trace: bool) -> None:
        _check_players(match, game)
        other_bytes = 8 * (3 * game.arms + 4 * request.length * trace + 6)
        request.check_memory(5, other_bytes, "leave out the trace" * trace)
        in_lanes = game.arms <= FEW_ARMS and is_lanewise(match.learner.update)
        self._group = RUN_LANES if request.runs > 2 and in_lanes else 1
        self.game = game._replace(runs=self._group * math.ceil(request.runs / self._group))
        self._request, self._match = request, match
        self._trace = _blank_trace(self.game.runs, request.length) if trace else None

    def play(
        self,
        start: Callable[[Game, Keys, slice], Setting],
        best: Floats,
        widest: int,
        progress: Progress | None,
    ) -> dict[str, Any]:
        """The fields of a `Result`.

        Args:
            start: Sets up a batch, given its game, its keys and its rows among all the runs.
            best: (runs, checkpoints) the sum of scaled rewards that regret is measured from.
            widest: The most runs whose state stays in the processor's cache.
        """
        request, game = self._request, self.game
        keys = request.keys(spare=game.runs - request.runs)
        curves = ("regret", "observed_regret", "spent", "corruption")
        found: dict[str, Any] = {name: np.empty(request.shape) for name in curves}
        for name in "pulls", "late_pulls":
            found[name] = np.empty((request.runs, game.arms), np.int64)

        def play_batch(rows: slice) -> Iterator[int]:
            width, kept = rows.stop - rows.start, min(rows.stop, request.runs) - rows.start
            part = game._replace(runs=width, first_run=game.first_run + rows.start)
            own_keys = Keys(*(full(width, key[rows], np.uint64) for key in keys))
            setting = start(part, own_keys, rows)
            batch = Batch(part, self._match, setting, own_keys, _rows_of(self._trace, rows))
            yield from batch.warm_up()
            for last in request.length - math.ceil(request.length / 10), request.length:
                earlier_pulls = batch.record.pulls.copy()
                yield from (rounds * kept for rounds in batch.play_until(last))
            scores = self._scores(batch, best[rows])
            scores["late_pulls"] = batch.record.pulls - earlier_pulls
            for name, values in scores.items():
                found[name][rows] = values[:kept]

        widest = min(max(widest, 1), WIDEST_BATCH)
        batches = split_runs(game.runs, widest, request.threads, self._group)
        run_batches([play_batch(rows) for rows in batches], request.threads, progress)
        return request.labels | found | {"trace": _rows_of(self._trace, slice(request.runs))}

    def _scores(self, batch: Batch, best: Floats) -> dict[str, Any]:
        record, span, attacker = batch.record, self.game.span, self._match.attacker
        regret, spent = span * (best - record.earned.cumsum(axis=1)), record.spent
        if attacker is not None and not isinstance(attacker, Botnet):
            # Scaling there and back can round up past the budget.
            spent = np.minimum(span * spent, attacker.budget)
        return {
            "regret": regret,
            "observed_regret": regret + span * record.hidden.cumsum(axis=1),
            "corruption": span * record.changed.cumsum(axis=1),
            "spent": spent,
            "pulls": record.pulls,
        }


def _check_players(match: Match, game: Game) -> None:
    learner = match.learner
    if match.history is not None and not learner.capabilities.warm_starts:
        raise InputError(f"{learner.name} cannot learn from choices that it did not make")
    player: Any
    for player in (learner, match.attacker) if not game.bounded else ():
        if player is not None and not player.takes_unbounded:
            able = [
                name for name, kind in player.role().registered().items() if kind.takes_unbounded
            ]
            own = "; if yours does not, give it `takes_unbounded = True`"
            raise InputError(
                f"{player.name} needs rewards within a known range, and these are unbounded. "
                f"{', '.join(able)} need none{own * (not player.is_built_in())}"
            )


def _blank_trace(runs: int, rounds: int) -> Trace:
    shape = (runs, rounds)
    return Trace(np.empty(shape, np.int64), np.empty(shape), np.empty(shape), np.empty(shape))


def _rows_of(trace: Trace | None, rows: slice) -> Trace | None:
    return Trace._make(column[rows] for column in trace) if trace else None
