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
from unswayed.episodic.game import END, ROUNDING, Game, check_size, layers, row_of
from unswayed.episodic.planning import counts as counting
from unswayed.episodic.planning.counts import OutcomeCounts, locate, record, slot_for, visit
from unswayed.episodic.planning.dirty_states import (
    DirtyStates,
    all_dirty,
    clear,
    mark,
    mark_all,
    mark_ancestors,
)
from unswayed.episodic.planning.rule import InductionStep, Kernel, Rule, Schedule
from unswayed.episodic.planning.ties import preference, preferred
from unswayed.episodic.reuse import overwrite
from unswayed.storage.archive import Arrays, Contents

_PATIENCE = {"step": 0.0, "episode": 0.0, "doubling": 1.0, "eighth": 1 / 8}
_COLUMNS = ("step", "state", "action", "reward", "next_state", "count")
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
    dirty: DirtyStates


def _blank_plan(game: Game, replan: Schedule, delay: int | None) -> Plan:
    horizon, states = game.horizon, game.states
    lanes = np.arange(counting.groups_per_state(game) * LANES)
    return Plan(
        every_step=replan == "step",
        delay=-1 if delay is None and _PATIENCE[replan] else delay or 0,
        wait=full(1, 0, int),
        ceiling=np.where(lanes[-LANES:] < game.actions, np.inf, -np.inf),
        q=full((horizon, states, lanes.size), 0.0),
        values=full((horizon + 1, states + 1), 0.0),
        policy=full((horizon, states), 0, int),
        caps=full(horizon, np.nan),
        preference=full(counting.group_count(game), 0, int),
        moved=full(1, horizon, int),
        dirty=all_dirty(states),
    )


@functools.cache
def planning(rule: Rule, one_group: bool) -> Kernel:
    """The planner for a learner's kernels. It is faster where a state has just `one_group`."""
    refresh, cap_of, prepare, backup = rule

    def absorb(learner: Any, counts: OutcomeCounts, plan: Plan) -> None:
        """Take in the counts that have changed, and find the states that they affect."""
        for index in range(counts.used[2]):
            group = position(counts.fresh_groups[index])
            counts.fresh[group] = False
            refresh(learner, counts, group)
            plan.preference[group] = preference(counts.visits, group)
            row = group if one_group else group // counts.groups
            mark(plan.dirty, row if counts.game.stationary else row % counts.game.states)
        counts.used[2] = 0
        mark_ancestors(plan.dirty, counts.links)

    def revise(
        learner: Any,
        counts: OutcomeCounts,
        plan: Plan,
        h: int,
        state: int,
        stage: InductionStep,
        limit: Lanes,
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

    def decide(counts: OutcomeCounts, plan: Plan, h: int, state: int) -> int:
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

    def replan(first_step: int, learner: Any, counts: OutcomeCounts, plan: Plan) -> None:
        game, dirty = counts.game, plan.dirty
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
                mark_all(dirty)
            size = position(dirty.size[0])
            stage = InductionStep(left, later, cap, dirty.states, size)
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
            clear(dirty)
            counts.due[0] = False

    return replan


def choose(counts: OutcomeCounts, plan: Plan, replan: Routine, h: int, state: int) -> int:
    """The action at step `h` (from 0), after replanning if the schedule says so."""
    if counts.due[0] and (h == 0 or plan.every_step):
        call(replan, h)
    return position(plan.policy[position(h), position(state)])


def _packed(*listing: ArrayLike) -> tuple[Ints, Floats]:
    h, state, action, reward, next_state, times = np.broadcast_arrays(*listing)
    steps = np.stack([h, state, action, next_state], axis=-1).reshape(-1, 4)
    return steps.astype(np.int64), np.stack([reward, times], axis=-1).reshape(-1, 2).astype(float)


def _record_all(size: int, counts: OutcomeCounts, steps: Ints, amounts: Floats) -> None:
    for i in range(size):
        h, state, action, next_state = steps[i, 0], steps[i, 1], steps[i, 2], steps[i, 3]
        record(counts, h, state, action, amounts[i, 0], next_state, amounts[i, 1])


def _restore_all(size: int, counts: OutcomeCounts, steps: Ints, amounts: Floats) -> None:
    for i in range(size):
        group, lane = locate(counts, steps[i, 0], steps[i, 1], steps[i, 2])
        slot = slot_for(counts, group, amounts[i, 0], steps[i, 3])
        counts.records.times[slot, lane] += amounts[i, 1]
    for group in range(len(counts.visits)):
        for lane in range(LANES):
            visits = 0.0
            for slot in counting.slots(counts, group):
                visits += counts.records.times[slot, lane]
            visit(counts, group, lane, np.rint(visits))  # the parts of split rewards add up


class Planner:
    """One run of a learner: its `counts`, its `plan`, and the routine that goes between them.

    `replan.run(h)` plans steps `h` and later. A compiled loop takes those three attributes as
    arguments and calls `choose` and `record`. It stops when `room(counts)` runs low, and is bound
    again after `make_room`.
    """

    def __init__(
        self,
        game: Game,
        start: Callable[[Game], Any],
        rule: Rule,
        replan: Schedule,
        delay: int | None,
    ) -> None:
        check_size(game.states, game.actions, game.horizon)
        lanes = counting.groups_per_state(game) * LANES
        check_memory(
            8 * game.states * (game.horizon * (lanes + 2) + 8 * layers(game) * lanes),
            f"planning for {game.states:,} states over {game.horizon:,} steps",
            "use a shorter horizon",
        )
        self.game, self._start = game, start
        self.plan = _blank_plan(game, replan, delay)
        self._state = start(game)
        self._kernel = planning(rule, lanes == LANES)
        self._bind(counting.no_counts(game, _PATIENCE[replan], 2 * game.horizon + 256))

    def restart(self) -> None:
        """Begin another run in the same arrays, so that routines stay bound."""
        counting.forget(self.counts)
        overwrite(self._state, self._start(self.game))
        self.plan.caps.fill(np.nan)
        self.plan.moved.fill(self.game.horizon)
        self.plan.wait.fill(0)

    def _bind(self, counts: OutcomeCounts) -> None:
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

    def arrays(self) -> Arrays:
        """What to save. The plan was made from earlier counts, and holds until the next is due."""
        arrays: Arrays = dict(zip(_COLUMNS, counting.listing(self.counts), strict=True))
        schedule = np.array([self.counts.due[0], self.plan.wait[0]])
        return arrays | {"policy": self.plan.policy, "q": self.q, "schedule": schedule}

    def restore(self, saved: Contents) -> None:
        """Go on from saved `arrays`, with each record just as it is. Kernels trust them."""
        game, size = self.game, (len(saved.arrays["count"]),)
        steps, amounts = _packed(
            saved.checked("step", "i", size, 0, layers(game) - 1),
            saved.checked("state", "i", size, 0, game.states - 1),
            saved.checked("action", "i", size, 0, game.actions - 1),
            saved.checked("reward", "f", size, game.lowest, game.highest),
            saved.checked("next_state", "i", size, END, game.states - 1),
            saved.checked("count", "if", size, math.ulp(0), 2**53),
        )
        self.restart()
        self.make_room(len(steps))
        Routine(_restore_all, self.counts, steps, amounts).run(len(steps))
        self.plan.policy[...] = saved.checked("policy", "i", self.q.shape[:2], 0, game.actions - 1)
        self.q[...] = saved.checked("q", "f", self.q.shape)
        self.counts.due[0], self.plan.wait[0] = saved.checked("schedule", "i", (2,), 0)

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
