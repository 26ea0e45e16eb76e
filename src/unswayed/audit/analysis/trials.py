"""Play matches in a world on all threads, and each run only once."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from unswayed._jit.across_runs import RUN_LANES
from unswayed.audit.analysis.world import Match, Outcome, World
from unswayed.bandits import Learner
from unswayed.core.batches import Progress, run_batches, split_runs

PEEK, GLANCE, LOOK, MEASURE, SETTLE = 4, 8, 32, 64, 128  # numbers of runs

_FIRST_FRESH = 1_000
_PIECE = 10_000_000  # effort in one piece of work, between which Ctrl-C is heard
_LONG_RUNS = (24_000, 150_000, 450_000, 1_350_000)  # efforts; the runs halve past each of these


class Trials:
    """Whatever is picked for doing well on the first runs is then measured on `fresh` ones."""

    def __init__(self, world: World, threads: int, progress: Progress | None = None) -> None:
        self.world, self._threads, self._progress = world, threads, progress
        self._played: dict[str, dict[int, tuple[Any, ...]]] = {}  # an outcome's rows, by run

    def play(self, match: Match, runs: int, *, fresh: bool = False) -> Outcome:
        return self.play_all([match], runs, fresh=fresh)[0]

    def play_all(
        self, matches: Sequence[Match], runs: int, *, fresh: bool = False
    ) -> list[Outcome]:
        """The first `runs` runs of each match, or fewer where runs are long."""

        def wanted(match: Match) -> range:
            first = _FIRST_FRESH * fresh
            return range(first, first + max(runs >> self._halvings(match.learner), 2))

        distinct = {repr(match): match for match in matches}
        threads, pieces = max(1, self._threads // len(distinct)), list[Iterator[int]]()
        for key, match in distinct.items():
            played, numbers = self._played.setdefault(key, {}), wanted(match)
            if missing := [number for number in numbers if number not in played]:
                numbers = range(missing[0], numbers.stop)
                group = math.gcd(len(numbers), RUN_LANES)
                widest = min(max(_PIECE // self.world.effort(match.learner), group), LOOK)
                split = split_runs(len(numbers), widest, threads, group)
                pieces += [self._piece(match, numbers[rows]) for rows in split]
        run_batches(pieces, self._threads, self._progress)
        rows = ([self._played[repr(match)][run] for run in wanted(match)] for match in matches)
        return [Outcome._make(map(np.array, zip(*table, strict=True))) for table in rows]

    def calm(self, match: Match, like: Outcome) -> Outcome:
        """The fresh runs of `match` that gave `like`, with no attacker."""
        runs = len(like.regret) << self._halvings(match.learner)
        return self.play(match._replace(attacker=None), runs, fresh=True)

    def side_by_side[R](self, learner: Learner, searches: Sequence[Callable[[], R]]) -> list[R]:
        """Each search's result. Short runs are not worth sharing out, so whole searches are."""
        results: dict[int, R] = {}

        def once(index: int) -> Iterator[int]:
            results[index] = searches[index]()
            yield 0

        threads = 1 if self._halvings(learner) > 1 else self._threads
        run_batches([once(index) for index in range(len(searches))], threads)
        return [results[index] for index in range(len(searches))]

    def _piece(self, match: Match, runs: range) -> Iterator[int]:
        rows = zip(*self.world.play(match, runs), strict=True)
        self._played[repr(match)].update(zip(runs, rows, strict=True))
        yield len(runs)

    def _halvings(self, learner: Learner) -> int:
        return sum(self.world.effort(learner) > effort for effort in _LONG_RUNS)
