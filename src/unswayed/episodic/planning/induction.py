"""Backward induction over a learner's optimistic backups.

It revisits only the states that new counts can affect, and gives exactly the plan that starting
afresh would.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from unswayed._jit.vector4 import (
    LANES,
    Lanes,
    if_below,
    lanes_not_below,
    largest,
    load,
    maximum,
    minimum,
    spread,
    store,
)
from unswayed.core.arrays import Floats, Ints, full, position
from unswayed.episodic.game import ROUNDING, Game, row_of
from unswayed.episodic.planning.counts import OutcomeCounts, group_count, groups_per_state
from unswayed.episodic.planning.dirty_states import (
    DirtyStates,
    all_dirty,
    clear,
    mark,
    mark_all,
    mark_ancestors,
)
from unswayed.episodic.planning.rule import InductionStep
from unswayed.episodic.planning.ties import preference, preferred, untrimmed_bound
from unswayed.episodic.player import Kernel


class Plan(NamedTuple):
    ceiling: Floats  # (LANES,): −∞ in the lanes that a state's last group has left over, else ∞
    q: Floats  # (horizon, states, groups × LANES)
    values: Floats  # (horizon + 1, 1 + states); `END` comes first
    policy: Ints  # (horizon, states)
    moved: Ints  # (1,): as in `Player`
    caps: Floats  # (horizon,)
    ties_by_untrimmed: bool
    untrimmed: Floats  # as `values`, if used: the policy's bound were every record true
    ranks: Floats  # (groups of a state, LANES): that bound for the state's best actions, else −∞
    preference: Ints  # (groups,): how the remaining ties are broken
    dirty: DirtyStates


def blank_plan(game: Game, moved: Ints, ties_by_untrimmed: bool) -> Plan:
    horizon, states = game.horizon, game.states
    lanes = np.arange(groups_per_state(game) * LANES)
    return Plan(
        ceiling=np.where(lanes[-LANES:] < game.actions, np.inf, -np.inf),
        q=full((horizon, states, lanes.size), 0.0),
        values=full((horizon + 1, states + 1), 0.0),
        policy=full((horizon, states), 0, int),
        moved=moved,
        caps=full(horizon, np.nan),
        ties_by_untrimmed=ties_by_untrimmed,
        untrimmed=full((horizon + 1, states * ties_by_untrimmed + 1), 0.0),
        ranks=full((groups_per_state(game), LANES), 0.0),
        preference=full(group_count(game), 0, int),
        dirty=all_dirty(states),
    )


def _nearly(value: float, cap: float) -> float:
    """The least value that ties with `value`."""
    return value - ROUNDING * max(abs(value), abs(cap))


@functools.cache
def planning(
    refresh: Kernel, cap_of: Kernel, prepare: Kernel, backup: Kernel, one_group: bool
) -> Kernel:
    """The induction for a learner's kernels. It is faster where a state has just `one_group`."""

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

    def decide(
        counts: OutcomeCounts, plan: Plan, h: int, state: int, cap: float, by_untrimmed: bool
    ) -> int:
        """Set the state's value and action; return 0 if the action is as before."""
        groups = 1 if one_group else counts.groups
        first = position(row_of(counts.game, h, state) * groups)
        table, row = plan.q, (h * counts.game.states + state) * groups
        best = load(table, row)
        for part in range(1, groups):
            best = maximum(load(table, row + part), best)
        value = plan.values[h, state + 1] = largest(best)

        if by_untrimmed:
            best, later = spread(-math.inf), plan.untrimmed[h + 1]
            for part in range(groups):
                bound = untrimmed_bound(counts, position(first + part), later, cap)
                rank = if_below(load(table, row + part), _nearly(value, cap), -math.inf, bound)
                store(plan.ranks, part, rank)
                best = maximum(rank, best)
            # Discounted, so that doubtful news far ahead does not send it down every side path.
            discount = 1.0 - 1.0 / counts.game.horizon
            trimmed, value = value, largest(best)
            plan.untrimmed[h, state + 1] = trimmed - discount * max(trimmed - value, 0.0)

        action, fewest = 0, math.inf
        for part in range(groups):
            group = position(first + part)
            rank = load(plan.ranks, part) if by_untrimmed else load(table, row + part)
            tied = lanes_not_below(rank, _nearly(value, cap))
            lane = preferred(plan.preference[group], tied)
            visits = counts.visits[group, lane] if tied else math.inf
            if one_group or visits < fewest:
                action, fewest = part * LANES + lane, visits
        changed = int(action ^ plan.policy[h, state])
        plan.policy[h, state] = action
        return changed

    def replan(first_step: int, learner: Any, counts: OutcomeCounts, plan: Plan) -> None:
        game, dirty = counts.game, plan.dirty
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
            # Each branch is compiled without the other's work.
            changed = 0
            if plan.ties_by_untrimmed:
                for index in range(size):
                    changed |= decide(counts, plan, h, position(stage.states[index]), cap, True)
            else:
                for index in range(size):
                    changed |= decide(counts, plan, h, position(stage.states[index]), cap, False)
            plan.moved[0] = max(plan.moved[0], h + 1 if changed else 0)
        if first_step == 0:
            clear(dirty)
            counts.due[0] = False

    return replan
