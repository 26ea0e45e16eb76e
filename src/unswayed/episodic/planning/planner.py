"""The player of every optimistic learner: count each step, and plan again when that is due."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from unswayed._jit.intrinsics import call
from unswayed._jit.linking import cold
from unswayed._jit.routine import Routine
from unswayed._jit.vector4 import LANES
from unswayed.core.arrays import Floats, Ints, full, position
from unswayed.core.streams import Stream
from unswayed.core.validation import check_memory
from unswayed.episodic.game import END, Game, Record, check_size, layers
from unswayed.episodic.planning import counts as counting
from unswayed.episodic.planning.counts import OutcomeCounts
from unswayed.episodic.planning.induction import blank_plan, planning
from unswayed.episodic.planning.rule import Rule
from unswayed.episodic.player import Kernels, Player
from unswayed.episodic.reuse import overwrite
from unswayed.storage.archive import Arrays, Contents

_PATIENCE = {"step": 0.0, "episode": 0.0, "doubling": 1.0, "eighth": 1 / 8}
_CHEAP_RECORDS, _RECORDS_PER_DELAY = 4096, 256
_COLUMNS = ("step", "state", "action", "reward", "next_state", "count")


class Timing(NamedTuple):
    every_step: bool  # whether to replan within an episode too
    follows_episodes: bool  # whether to start afresh each time that their number doubles
    delay: int  # −1 where it grows with the counts
    wait: Ints  # (1,): how many more times a plan that is due will be put off


class _Bound(NamedTuple):
    counts: OutcomeCounts
    timing: Timing
    policy: Ints  # (horizon, states)
    replan: Routine
    judge: Routine


def _begin(planner: _Bound, episode: int, stream: Stream) -> None:
    counts, timing = planner.counts, planner.timing
    if timing.follows_episodes and episode > counts.episode_bound[0]:
        _double_episode_bound(counts, episode)
        timing.wait[0] = 0
    if not counts.due[0]:
        return
    if timing.wait[0] > 0:
        timing.wait[0] -= 1
        return
    costly = max(counts.used[0] - _CHEAP_RECORDS, 0)
    timing.wait[0] = timing.delay if timing.delay >= 0 else costly // _RECORDS_PER_DELAY
    call(planner.replan, 0)
    call(planner.judge, 0)


@cold
def _double_episode_bound(counts: OutcomeCounts, episode: int) -> None:
    while counts.episode_bound[0] < episode:
        counts.episode_bound[0] *= 2
    counting.mark_all_fresh(counts)


def _act(planner: _Bound, h: int, state: int, stream: Stream) -> int:
    if planner.timing.every_step and h > 0 and planner.counts.due[0]:
        call(planner.replan, h)
        call(planner.judge, h)
    return position(planner.policy[position(h), position(state)])


def _observe(planner: _Bound, record: Record, stream: Stream) -> None:
    counting.count(planner.counts, record, 1.0)


def _room(planner: _Bound) -> int:
    return counting.room(planner.counts)


class Planner(Player):
    """Its `counts`, its `plan`, and `replan`, whose `run(h)` plans steps `h` and later."""

    kernels = Kernels(_begin, _act, _observe, _room)
    policy: Ints
    q_table: Floats

    def __init__(self, game: Game, start: Callable[[Game], Any], rule: Rule) -> None:
        check_size(game.states, game.actions, game.horizon)
        lanes = counting.groups_per_state(game) * LANES
        check_memory(
            8 * game.states * (game.horizon * (lanes + 4) + 8 * layers(game) * lanes),
            f"planning for {game.states:,} states over {game.horizon:,} steps",
            "use a shorter horizon",
        )
        super().__init__(game)
        self._start, self._state = start, start(game)
        patience = _PATIENCE[rule.replan]
        delay = -1 if rule.delay is None and patience else rule.delay or 0
        self._timing = Timing(rule.replan == "step", rule.follows_episodes, delay, full(1, 0, int))
        self.plan = blank_plan(game, self.moved, rule.ties_by_untrimmed)
        self.policy, self.q_table = self.plan.policy, self.plan.q
        self.keeps_to_policy = not self._timing.every_step
        self._kernel = planning(rule.refresh, rule.cap, rule.prepare, rule.backup, lanes == LANES)
        self._use(counting.no_counts(game, patience, 4 * game.horizon + 256))
        self.replan.run(0)  # so that there is a plan to show before the first episode
        self.counts.due[0] = True

    def _use(self, counts: OutcomeCounts) -> None:
        self.counts = counts
        self.replan = Routine(self._kernel, self._state, counts, self.plan)

    def bind(self, judge: Routine) -> Any:
        return _Bound(self.counts, self._timing, self.policy, self.replan, judge)

    def restart(self, key: np.uint64) -> None:
        counting.forget(self.counts)
        overwrite(self._state, self._start(self.game))
        self.plan.caps.fill(np.nan)
        self._timing.wait.fill(0)

    def make_room(self, records: int) -> bool:
        if counting.room(self.counts) >= records:
            return False
        capacity = 2 * (int(self.counts.used[0]) + 2 * records)
        check_memory(420 * capacity, f"counting {capacity:,} distinct outcomes", "use fewer states")
        self._use(counting.enlarged(self.counts, capacity))
        return True

    @property
    def visits(self) -> Ints:
        visits = self.counts.visits.reshape(layers(self.game), self.game.states, -1)
        return visits[..., : self.game.actions].astype(np.int64)

    def arrays(self) -> Arrays:
        # The plan is kept too: it was made from earlier counts, and holds until the next is due.
        arrays: Arrays = dict(zip(_COLUMNS, counting.listing(self.counts), strict=True))
        schedule = self.counts.due[0], self._timing.wait[0], self.counts.episode_bound[0]
        plan = {"policy": self.policy, "q": self.q_table[..., : self.game.actions]}
        return arrays | plan | {"schedule": np.array(schedule, np.int64)}

    def restore(self, saved: Contents) -> None:
        game, size = self.game, (len(saved.arrays["count"]),)
        places = [
            saved.checked("step", "i", size, 0, layers(game) - 1),
            saved.checked("state", "i", size, 0, game.states - 1),
            saved.checked("action", "i", size, 0, game.actions - 1),
            saved.checked("next_state", "i", size, END, game.states - 1),
        ]
        amounts = [
            saved.checked("reward", "f", size, game.lowest, game.highest),
            saved.checked("count", "if", size, math.ulp(0), 2**53),
        ]
        self.restart(self.counters[0])
        self.make_room(size[0])
        columns = np.array(places, np.int64), np.array(amounts, float)
        Routine(counting.restore, self.counts, *columns).run(size[0])
        q = self.q_table[..., : game.actions]
        self.policy[...] = saved.checked("policy", "i", q.shape[:2], 0, game.actions - 1)
        q[...] = saved.checked("q", "f", q.shape)
        due, wait, episode_bound = saved.checked("schedule", "i", (3,), 0)
        self.counts.due[0], self._timing.wait[0] = due, wait
        self.counts.episode_bound[0] = max(episode_bound, 1)
