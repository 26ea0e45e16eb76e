"""Play matches in a world on all threads, and each run only once."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from unswayed._jit.across_runs import LANES
from unswayed.audit.analysis.world import Match, Outcome, World
from unswayed.core.batches import Progress, run_batches, split_runs

_FIRST_FRESH = 1_000
_WIDEST = 32  # runs in one piece of work


class Trials:
    """Whatever is picked for doing well on the first runs is then measured on `fresh` ones."""

    def __init__(self, world: World, threads: int, progress: Progress | None = None) -> None:
        self.world, self._threads, self._progress = world, threads, progress
        self._played = defaultdict[tuple[str, bool], dict[int, Outcome]](dict)  # by first run

    def play(self, match: Match, runs: int, *, fresh: bool = False) -> Outcome:
        return self.play_all([match], runs, fresh=fresh)[0]

    def play_all(
        self, matches: Sequence[Match], runs: int, *, fresh: bool = False
    ) -> list[Outcome]:
        """The first `runs` runs of each match."""

        def piece(match: Match, first: int, rows: slice) -> Iterator[int]:
            numbers = range(first + rows.start, first + rows.stop)
            self._played[repr(match), fresh][numbers.start] = self.world.play(match, numbers)
            yield len(numbers)

        distinct, pieces = {repr(match): match for match in matches}, list[Iterator[int]]()
        for key, match in distinct.items():
            done = sum(len(part.regret) for part in self._played[key, fresh].values())
            if done < runs:
                threads = max(1, self._threads // len(distinct))
                split = split_runs(runs - done, _WIDEST, threads, math.gcd(runs - done, LANES))
                pieces += [piece(match, _FIRST_FRESH * fresh + done, rows) for rows in split]
        run_batches(pieces, self._threads, self._progress)
        return [_joined(self._played[repr(match), fresh], runs) for match in matches]


def _joined(parts: dict[int, Outcome], runs: int) -> Outcome:
    fields = zip(*(parts[first] for first in sorted(parts)), strict=True)
    return Outcome._make(np.concatenate(field)[:runs] for field in fields)
