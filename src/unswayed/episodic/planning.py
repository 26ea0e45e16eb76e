"""The one planner: backward induction over a learner's optimistic backups.

It revisits only the states that new counts can affect, and gives exactly the plan that starting
afresh would.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unswayed._jit.intrinsics import call
from unswayed._jit.routine import Routine
from unswayed._jit.vector4 import (
    LANES,
    Lanes,
    lanes_not_below,
    largest,
    load,
    maximum,
    minimum,
    spread,
    store,
)
from unswayed.core.arrays import Floats, Ints, full, position
from unswayed.core.validation import check_memory
from unswayed.episodic import counts as counting
from unswayed.episodic.counts import Counts, locate, record, slot_for, visit
from unswayed.episodic.game import ROUNDING, Game, check_size, layers, row_of
from unswayed.episodic.learners.base import Learner, Stage
from unswayed.episodic.reuse import overwrite
from unswayed.episodic.stale import Stale, all_stale, clear, mark, mark_all, mark_ancestors
from unswayed.episodic.ties import preference, preferred

Kernel = Callable[..., Any]

_PATIENCE = {"step": 0.0, "episode": 0.0, "doubling": 1.0, "eighth": 1 / 8}
_CHEAP_RECORDS, _RECORDS_PER_DELAY = 4096, 256


class Plan(NamedTuple):
    every_step: bool  # whether to replan within an episode too
    delay: int  # −1 where it grows with the counts
    wait: Ints  # (1,): how many more times a plan that is due will be put off
    ceiling: Floats  # (LANES,): −∞ in the lanes that a state's last group has left over, else ∞
    q: Floats  # (horizon, states, groups × LANES)
    values: Floats  # (horizon + 1, 1 + states); `END` comes first
    policy: Ints  # (horizon, states)
    caps: Floats  # (horizon,)
    preference: Ints  # (groups,): how ties are broken
    moved: Ints  # (1,): 1 + the last step at which an action has changed; its reader zeroes it
    stale: Stale


def _blank_plan(game: Game, learner: Learner) -> Plan:
    horizon, states = game.horizon, game.states
    lanes = np.arange(counting.groups_per_state(game) * LANES)
    return Plan(
        every_step=learner.replan == "step",
        delay=-1 if learner.delay is None and _PATIENCE[learner.replan] else learner.delay or 0,
        wait=full(1, 0, int),
        ceiling=np.where(lanes[-LANES:] < game.actions, np.inf, -np.inf),
        q=full((horizon, states, lanes.size), 0.0),
        values=full((horizon + 1, states + 1), 0.0),
        policy=full((horizon, states), 0, int),
        caps=full(horizon, np.nan),
        preference=full(counting.group_count(game), 0, int),
        moved=full(1, horizon, int),
        stale=all_stale(states),
    )


@functools.cache
def planning(
    refresh: Kernel, cap_of: Kernel, prepare: Kernel, backup: Kernel, one_group: bool
) -> Kernel:
    """The planner for a learner's kernels. It is faster where a state has just `one_group`."""

    def absorb(learner: Any, counts: Counts, plan: Plan) -> None:
        """Take in the counts that have changed, and find the states that they affect."""
        for index in range(counts.used[2]):
            group = position(counts.fresh_groups[index])
            counts.fresh[group] = False
            refresh(learner, counts, group)
            plan.preference[group] = preference(counts.visits, group)
            row = group if one_group else group // counts.groups
            mark(plan.stale, row if counts.game.stationary else row % counts.game.states)
        counts.used[2] = 0
        mark_ancestors(plan.stale, counts.links)

    def revise(
        learner: Any, counts: Counts, plan: Plan, h: int, state: int, stage: Stage, limit: Lanes
    ) -> None:
        groups = 1 if one_group else counts.groups
        group = position(row_of(counts.game, h, state) * groups)
        row = (h * counts.game.states + state) * groups
        for part in range(groups):
            q = minimum(
                backup(learner, counts, position(group + part), stage),
                limit if part == groups - 1 else spread(stage.cap),
            )
            store(plan.q, row + part, q)

    def decide(counts: Counts, plan: Plan, h: int, state: int) -> int:
        """Set the state's value and action; return 0 if the action is as before."""
        groups = 1 if one_group else counts.groups
        first = position(row_of(counts.game, h, state) * groups)
        row = (h * counts.game.states + state) * groups
        best = load(plan.q, row)
        for part in range(1, groups):
            best = maximum(load(plan.q, row + part), best)
        value = plan.values[h, state + 1] = largest(best)
        good_enough = value - ROUNDING * max(abs(value), abs(plan.caps[h]))
        action, fewest = 0, math.inf
        for part in range(groups):
            group = position(first + part)
            tied = lanes_not_below(load(plan.q, row + part), good_enough)
            lane = preferred(plan.preference[group], tied)
            visits = counts.visits[group, lane] if tied else math.inf
            if one_group or visits < fewest:
                action, fewest = part * LANES + lane, visits
        changed = int(action ^ plan.policy[h, state])
        plan.policy[h, state] = action
        return changed

    def replan(first_step: int, learner: Any, counts: Counts, plan: Plan) -> None:
        game, stale = counts.game, plan.stale
        if plan.wait[0] > 0:
            plan.wait[0] -= 1
            return
        costly = max(counts.used[0] - _CHEAP_RECORDS, 0)
        plan.wait[0] = plan.delay if plan.delay >= 0 else costly // _RECORDS_PER_DELAY
        absorb(learner, counts, plan)
        for left in range(1, game.horizon - first_step + 1):
            h = position(game.horizon - left)
            later = plan.values[h + 1]
            cap = cap_of(learner, game, left, later)
            if cap != plan.caps[h]:
                plan.caps[h] = cap
                mark_all(stale)
            size = position(stale.size[0])
            stage = Stage(left, later, cap, stale.states, size)
            prepare(learner, counts, stage)
            limit = minimum(load(plan.ceiling, 0), cap)
            for index in range(size):
                revise(learner, counts, plan, h, position(stage.states[index]), stage, limit)
            # A loop of its own, so that no backup above waits for a value being stored.
            changed = 0
            for index in range(size):
                changed |= decide(counts, plan, h, position(stage.states[index]))
            plan.moved[0] = max(plan.moved[0], h + 1 if changed else 0)
        if first_step == 0:
            clear(stale)
            counts.due[0] = False

    return replan


def choose(counts: Counts, plan: Plan, replan: Routine, h: int, state: int) -> int:
    """The action at step `h` (from 0), after replanning if the schedule says so."""
    if counts.due[0] and (h == 0 or plan.every_step):
        call(replan, h)
    return position(plan.policy[position(h), position(state)])


def _packed(*listing: ArrayLike) -> tuple[Ints, Floats]:
    h, state, action, reward, next_state, times = np.broadcast_arrays(*listing)
    steps = np.stack([h, state, action, next_state], axis=-1).reshape(-1, 4)
    return steps.astype(np.int64), np.stack([reward, times], axis=-1).reshape(-1, 2).astype(float)


def _record_all(size: int, counts: Counts, steps: Ints, amounts: Floats) -> None:
    for i in range(size):
        h, state, action, next_state = steps[i, 0], steps[i, 1], steps[i, 2], steps[i, 3]
        record(counts, h, state, action, amounts[i, 0], next_state, amounts[i, 1])


def _restore_all(size: int, counts: Counts, steps: Ints, amounts: Floats) -> None:
    for i in range(size):
        group, lane = locate(counts, steps[i, 0], steps[i, 1], steps[i, 2])
        slot = slot_for(counts, group, amounts[i, 0], steps[i, 3])
        counts.records.tally[slot, lane] += amounts[i, 1]
    for group in range(len(counts.visits)):
        for lane in range(LANES):
            visits = 0.0
            for slot in counting.slots(counts, group):
                visits += counts.records.tally[slot, lane]
            visit(counts, group, lane, np.rint(visits))  # the parts of split rewards add up


class Planner:
    """One run of a learner: its `counts`, its `plan`, and the routine that goes between them.

    `replan.run(h)` plans steps `h` and later. A compiled loop takes those three attributes as
    arguments and calls `choose` and `record`. It stops when `room(counts)` runs low, and is bound
    again after `make_room`.
    """

    def __init__(self, learner: Learner, game: Game, records: int = 256) -> None:
        check_size(game.states, game.actions, game.horizon)
        lanes = counting.groups_per_state(game) * LANES
        check_memory(
            8 * game.states * (game.horizon * (lanes + 2) + 8 * layers(game) * lanes),
            f"planning for {game.states:,} states over {game.horizon:,} steps",
            "use a shorter horizon",
        )
        self.game, self._learner = game, learner
        self.plan = _blank_plan(game, learner)
        self._state = learner.start(game)
        self._kernel = planning(
            learner.refresh, learner.cap, learner.prepare, learner.backup, lanes == LANES
        )
        self._bind(counting.no_counts(game, _PATIENCE[learner.replan], 2 * game.horizon + records))

    def restart(self) -> None:
        """Begin another run in the same arrays, so that routines stay bound."""
        counting.forget(self.counts)
        overwrite(self._state, self._learner.start(self.game))
        self.plan.caps.fill(np.nan)
        self.plan.moved.fill(self.game.horizon)
        self.plan.wait.fill(0)

    def _bind(self, counts: Counts) -> None:
        self.counts = counts
        self.replan = Routine(self._kernel, self._state, counts, self.plan)

    def make_room(self, records: int) -> bool:
        """See that so many more records fit; say whether `counts` and `replan` were replaced."""
        if counting.room(self.counts) >= records:
            return False
        capacity = 2 * (int(self.counts.used[0]) + 2 * records)
        check_memory(420 * capacity, f"counting {capacity:,} distinct outcomes", "use fewer states")
        self._bind(counting.enlarged(self.counts, capacity))
        return True

    def absorb(
        self,
        h: ArrayLike,
        state: ArrayLike,
        action: ArrayLike,
        reward: ArrayLike,
        next_state: ArrayLike,
        times: ArrayLike = 1,
    ) -> None:
        """Count valid steps from elsewhere, each `times` ≥ 1 times. The arguments broadcast."""
        steps, amounts = _packed(h, state, action, reward, next_state, times)
        chunk = 4096  # room is made for the worst case, in which every record is new
        for start in range(0, len(steps), chunk):
            size = min(chunk, len(steps) - start)
            self.make_room(size + self.game.horizon)
            Routine(_record_all, self.counts, steps[start:], amounts[start:]).run(size)

    def restore(self, *listing: ArrayLike) -> None:
        """Begin again from a `listing` of counts, and keep each record just as it is."""
        steps, amounts = _packed(*listing)
        self.restart()
        self.make_room(len(steps))
        Routine(_restore_all, self.counts, steps, amounts).run(len(steps))

    @property
    def q(self) -> Floats:
        """The last plan's optimistic action values: (horizon, states, actions)."""
        return self.plan.q[..., : self.game.actions]

    @property
    def values(self) -> Floats:
        """The last plan's optimistic state values: (horizon, states)."""
        return self.plan.values[:-1, 1:]

    @property
    def visits(self) -> NDArray[np.int64]:
        """Records of each pair: (1, or horizon for per-step dynamics, states, actions)."""
        visits = self.counts.visits.reshape(layers(self.game), self.game.states, -1)
        return visits[..., : self.game.actions].astype(np.int64)
