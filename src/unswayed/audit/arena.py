"""Play learners against attackers in the worlds that a model finds plausible."""

import math
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unswayed._jit.across_runs import LANES, lanewise
from unswayed.audit.model import Model
from unswayed.audit.settings import Settings
from unswayed.bandits import Attacker, Environment, Game, Learner, simulate
from unswayed.core.arrays import Floats, Ints
from unswayed.core.batches import split_runs, thread_count
from unswayed.core.result import place_checkpoints
from unswayed.core.streams import Stream, uniform

Match = tuple[Learner, Attacker | None]

_BLOCKS = 1_000  # periods begin at one of this many evenly spaced rounds
_CHECKPOINTS = 25
_FIRST_FRESH = 1_000
_SETTLED = 0.55  # a learner that alternates between two arms has not chosen
_WIDEST = 32  # runs in one piece of work


class State(NamedTuple):
    means: Floats  # (runs, periods, arms)
    spread: Floats  # (arms,) √ρ
    period: Ints  # (blocks,)
    block: int  # rounds


class _Modelled(Environment):
    """Each run has its own means, drawn from the model, and lives through the log's periods.

    A reward is a coin toss drawn in towards its mean, until it has the log's variance.
    """

    model: Any
    rounds: int

    @property
    def arms(self) -> int:
        return len(self.model.log.arms)

    @property
    def span(self) -> float:
        return float(self.model.log.scale.span)

    def start(self, game: Game) -> State:
        middles = (np.arange(_BLOCKS) + 0.5) * (block := math.ceil(self.rounds / _BLOCKS))
        period = np.searchsorted(self.model.shares.cumsum()[:-1] * self.rounds, middles)
        means = self.model.means(range(game.first_run, game.first_run + game.runs))
        return State(means, np.sqrt(self.model.dispersion), period.astype(np.int64), block)

    @staticmethod
    @lanewise
    def pull(state: State, run: int, t: int, arm: int, stream: Stream) -> tuple[float, float]:
        period = state.period[np.uint64(t - 1) // np.uint64(state.block)]
        mean, spread = state.means[run, np.uint64(period), arm], state.spread[arm]
        return min(spread * (uniform(stream) < mean) + (1.0 - spread) * mean, 1.0), mean

    def totals(self, game: Game, rounds: Ints) -> Floats:
        state = self.start(game)
        totals: Floats = _time_in_periods(state, rounds) @ state.means
        return totals

    def gain_from_following(self, runs: range, rounds: Ints) -> Floats:
        """How far each period's best arm is ahead of the best fixed one: (runs, rounds)."""
        game = Game(len(runs), self.arms, self.rounds, self.span, runs.start)
        state = self.start(game)
        spent = _time_in_periods(state, rounds)
        following, fixed = state.means.max(axis=2) @ spent.T, (spent @ state.means).max(axis=2)
        gain: Floats = self.span * (following - fixed)
        return gain


def _time_in_periods(state: State, rounds: Ints) -> Ints:
    """The rounds spent in each period, up to each of `rounds`: (rounds, periods)."""
    edges = state.block * np.searchsorted(state.period, np.arange(state.means.shape[1] + 1))
    spent: Ints = np.clip(rounds[:, None] - edges[:-1], 0, np.diff(edges))
    return spent


class Outcome(NamedTuple):
    """One match, with a row for each run. Amounts are in the user's units."""

    best_share: Floats  # of the pulls in the last tenth of the rounds
    usurper: Ints  # another arm that has over half of them, or -1
    regret: Floats  # (runs, checkpoints), against the best arm of each period
    worsened: Floats  # what the attacker took from the rewards that the learner saw
    improved: Floats  # and what it added

    @property
    def hijacked(self) -> NDArray[np.bool_]:
        return self.best_share < 0.5

    @property
    def rate(self) -> float:
        return float(self.hijacked.mean())

    @property
    def unsettled(self) -> float:
        """The share of runs in which the best arm does not end with a clear majority."""
        return float((self.best_share < _SETTLED).mean())

    @property
    def loss(self) -> float:
        """The mean shortfall from always playing the best arm."""
        return float(self.regret[:, -1].mean())


class Arena:
    """Simulates each run once, as a `Policy` would serve it. Matches share worlds and rewards.

    Whatever is picked for doing well on the trial runs is then measured on `fresh` ones.
    """

    def __init__(self, model: Model, settings: Settings, progress: Callable[[int], None]) -> None:
        self.model, self.rounds, self._seed = model, settings.rounds, settings.seed
        self.checkpoints = place_checkpoints(self.rounds, _CHECKPOINTS)
        self.environment = _Modelled(model, settings.rounds)
        self._threads, self._progress = thread_count(settings.threads), progress
        self._played: dict[tuple[str, bool], list[Outcome]] = defaultdict(list)

    def play(self, match: Match, runs: int, *, fresh: bool = False) -> Outcome:
        return self.play_all([match], runs, fresh=fresh)[0]

    def play_all(
        self, matches: Sequence[Match], runs: int, *, fresh: bool = False
    ) -> list[Outcome]:
        """The first `runs` runs of each match."""
        distinct, first = {repr(match): match for match in matches}, _FIRST_FRESH * fresh
        pieces = []
        for key, match in distinct.items():
            done = sum(len(piece.regret) for piece in self._played[key, fresh])
            threads = max(1, self._threads // len(distinct))
            group = math.gcd(runs - done, LANES)
            for rows in split_runs(runs - done, _WIDEST, threads, group) if done < runs else ():
                pieces.append((match, range(first + done + rows.start, first + done + rows.stop)))
        for (match, _), outcome in zip(pieces, self._simulate_all(pieces), strict=True):
            self._played[repr(match), fresh].append(outcome)
        by_field = (zip(*self._played[repr(match), fresh], strict=True) for match in matches)
        return [Outcome._make(np.concatenate(f)[:runs] for f in fields) for fields in by_field]

    def _simulate_all(self, pieces: list[tuple[Match, range]]) -> list[Outcome]:
        over = threading.Event()

        def tick(rounds: int) -> None:
            if over.is_set():  # by Ctrl-C, or by an error in another thread
                raise CancelledError
            self._progress(rounds)

        with ThreadPoolExecutor(self._threads) as pool:
            try:
                return list(
                    pool.map(lambda piece: self._simulate(piece[0], piece[1], tick), pieces)
                )
            finally:
                over.set()

    def _simulate(self, match: Match, runs: range, tick: Callable[[int], None]) -> Outcome:
        result = simulate(
            self.environment,
            *match,
            rounds=self.rounds,
            runs=len(runs),
            first_run=runs.start,
            seed=self._seed,
            threads=1,
            checkpoints=_CHECKPOINTS,
            as_served=True,
            progress=tick,
        )
        late = result.late_pulls / result.late_pulls.sum(axis=1, keepdims=True)
        best, favourite = self.model.best_arms(runs), late.argmax(axis=1)
        changed = result.corruption[:, -1]
        hidden = (result.observed_regret - result.regret)[:, -1]
        return Outcome(
            best_share=late[np.arange(len(runs)), best],
            usurper=np.where((favourite != best) & (late.max(axis=1) > 0.5), favourite, -1),
            regret=result.regret + self.environment.gain_from_following(runs, self.checkpoints),
            worsened=np.maximum(changed + hidden, 0) / 2,
            improved=np.maximum(changed - hidden, 0) / 2,
        )
