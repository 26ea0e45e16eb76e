"""What a learner has seen: how often each pair gave each (reward, next state).

A *group* is up to `LANES` actions of one state. Its pairs share one list of distinct records,
with a count for each of them, which is the shape in which the planner reads them.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unswayed._jit.linking import cold
from unswayed._jit.vector4 import LANES
from unswayed.core.arrays import Floats, Ints, full, position
from unswayed.episodic.game import END, Game, Record, layers, row_of
from unswayed.episodic.planning.dirty_states import Links, add_link, no_links
from unswayed.episodic.planning.reward_grid import EXACT_REWARDS, split

UNROLLED = 4  # a list takes up whole blocks of slots; those past its end have no count or weight
_SLOTS_PER_RECORD = 4  # a full list moves to twice the space, so n records use at most 4n slots


class Records(NamedTuple):
    """Every group's list, in one pool of slots."""

    next_state: Ints  # (slots,)
    reward: Floats  # (slots,)
    times: Floats  # (slots, LANES)
    weight: Floats  # (slots, LANES); the learner's own, worked out from the counts


class OutcomeCounts(NamedTuple):
    game: Game
    groups: int  # for each state
    patience: float  # a plan is due once a pair's count has grown by this share
    visits: Floats  # (groups, LANES)
    threshold: Floats  # (groups, LANES): the visits at which a plan is next due
    due: NDArray[np.bool_]  # (1,)
    episode_bound: Floats  # (1,): if the rule follows episodes, their number rounded up to 2ʲ
    fresh: NDArray[np.bool_]  # (groups,): visited since the last plan
    fresh_groups: Ints  # (groups + 1,): those come first
    start: Ints  # (groups,): the list's first slot
    stop: Ints  # (groups,)
    gridded: NDArray[np.bool_]  # (groups,): whether its rewards may have been split
    used: Ints  # (3,): records, slots, fresh groups
    records: Records
    links: Links
    scratch: Floats  # (2, more than any list's length, LANES); the learner's own


def groups_per_state(game: Game) -> int:
    return math.ceil(game.actions / LANES)


def group_count(game: Game) -> int:
    """The length of a learner's arrays that hold `Lanes` for each group."""
    return layers(game) * game.states * groups_per_state(game)


def no_counts(game: Game, patience: float, capacity: int) -> OutcomeCounts:
    """Counts with room for `capacity` distinct records."""
    groups, slots = group_count(game), _SLOTS_PER_RECORD * capacity
    return OutcomeCounts(
        game,
        groups_per_state(game),
        patience,
        visits=full((groups, LANES), 0.0),
        threshold=full((groups, LANES), 1.0),
        due=full(1, True, bool),
        episode_bound=full(1, 1.0),
        fresh=full(groups, True, bool),
        fresh_groups=full(groups + 1, range(groups + 1), int),
        start=full(groups, 0, int),
        stop=full(groups, 0, int),
        gridded=full(groups, False, bool),
        used=full(3, (0, 0, groups), int),
        records=Records(
            full(slots, 0, int),
            full(slots, 0.0),
            full((slots, LANES), 0.0),
            full((slots, LANES), 0.0),
        ),
        links=no_links(game.states, capacity),
        scratch=np.empty((2, capacity + 1, LANES)),
    )


def enlarged(counts: OutcomeCounts, capacity: int) -> OutcomeCounts:
    """The same counts with room for `capacity` distinct records."""
    roomy = no_counts(counts.game, counts.patience, capacity)
    for old, new in zip(counts.records + counts.links, roomy.records + roomy.links, strict=True):
        new[: len(old)] = old
    return counts._replace(records=roomy.records, links=roomy.links, scratch=roomy.scratch)


def forget(counts: OutcomeCounts) -> None:
    """Empty the counts in place."""
    for column in counts.records:
        column[: counts.used[1]] = 0
    for array in counts.visits, counts.start, counts.stop, counts.gridded, counts.used:
        array.fill(0)
    counts.threshold[:], counts.episode_bound[:] = 1.0, 1.0
    counts.links.first.fill(-1)
    mark_all_fresh(counts)


def mark_all_fresh(counts: OutcomeCounts) -> None:
    """Have the next plan work everything out again."""
    counts.fresh.fill(True)
    counts.fresh_groups[:] = np.arange(len(counts.fresh_groups))
    counts.used[2], counts.due[0] = len(counts.fresh), True


def listing(counts: OutcomeCounts) -> tuple[Ints, Ints, Ints, Floats, Ints, Floats]:
    """Step, state, action, reward, next state and count, in an order that rebuilds the lists."""
    sizes, records = counts.stop - counts.start, counts.records
    group = np.repeat(np.arange(len(sizes)), sizes)
    slot = np.arange(len(group)) + (counts.stop - np.cumsum(sizes))[group]
    entry, lane = np.nonzero(records.times[slot])
    (row, part), slot = np.divmod(group[entry], counts.groups), slot[entry]
    h, state = np.divmod(row, counts.game.states)
    times = records.times[slot, lane]
    return h, state, part * LANES + lane, records.reward[slot], records.next_state[slot], times


def room(counts: OutcomeCounts) -> int:
    """How many more calls of `count` are sure to fit."""
    return (len(counts.links.source) - int(counts.used[0])) // 2  # a split reward takes two


def slots(counts: OutcomeCounts, group: int) -> range:
    """Where the group's records are."""
    return range(position(counts.start[group]), position(counts.stop[group]))


def restore(size: int, counts: OutcomeCounts, places: Ints, amounts: Floats) -> None:
    """Rebuild empty counts from a `listing`, with each record just as it is.

    Args:
        places: (4, size): the step, state, action and next state.
        amounts: (2, size): the reward and the count.
    """
    for i in range(size):
        group, lane = _locate(counts, places[0, i], places[1, i], places[2, i])
        slot = _slot_for(counts, group, amounts[0, i], places[3, i])
        counts.records.times[slot, lane] += amounts[1, i]
    for group in range(len(counts.visits)):
        for lane in range(LANES):
            visits = 0.0
            for slot in slots(counts, group):
                visits += counts.records.times[slot, lane]
            _visit(counts, group, lane, np.rint(visits))  # the parts of split rewards add up


def count(counts: OutcomeCounts, record: Record, times: float) -> None:
    """Count a step as the learner saw it. The reward is in range, and there is `room`."""
    h, state, action, reward, next_state = record
    group, lane = _locate(counts, h, state, action)
    slot = _find(counts, group, reward, next_state)
    if slot >= 0:
        counts.records.times[position(slot), lane] += times
    else:
        _admit(counts, group, lane, reward, next_state, times)
    _visit(counts, group, lane, times)


def _locate(counts: OutcomeCounts, h: int, state: int, action: int) -> tuple[int, int]:
    """A pair's group, and its lane there."""
    part, lane = position(action) // LANES, position(action) % LANES
    return position(row_of(counts.game, h, state) * counts.groups + part), lane


def _visit(counts: OutcomeCounts, group: int, lane: int, times: float) -> None:
    """Count a pair's visits, and note whether they make a plan due."""
    counts.visits[group, lane] += times
    counts.fresh_groups[position(counts.used[2])] = group
    counts.used[2] += not counts.fresh[group]
    counts.fresh[group] = True
    while counts.visits[group, lane] >= counts.threshold[group, lane]:
        threshold = counts.threshold[group, lane]
        step = max(1.0, np.floor(threshold * counts.patience)) if counts.patience else times
        counts.threshold[group, lane] = threshold + step
        counts.due[0] = True


def _find(counts: OutcomeCounts, group: int, reward: float, next_state: int) -> int:
    records, block, stop = counts.records, position(counts.start[group]), counts.stop[group]
    while True:
        # Where the match lies is random, and a mispredicted branch costs more than a whole block.
        found = stop
        for back in range(UNROLLED):
            slot = block + UNROLLED - 1 - back
            same = (records.next_state[slot] == next_state) & (records.reward[slot] == reward)
            found = slot if same else found
        block += UNROLLED
        if found < stop or block >= stop:
            return int(found) if found < stop else -1


@cold
def _admit(
    counts: OutcomeCounts, group: int, lane: int, reward: float, next_state: int, times: float
) -> None:
    """Count a record that the group has not seen."""
    below, above, share = reward, reward, 1.0
    if counts.gridded[group] and _distinct_rewards(counts, group, next_state) >= EXACT_REWARDS:
        below, above, share = split(counts.game, reward)
    for point, weight in (above, share * times), (below, times - share * times):
        if weight > 0.0:
            counts.records.times[_slot_for(counts, group, point, next_state), lane] += weight


def _distinct_rewards(counts: OutcomeCounts, group: int, next_state: int) -> int:
    rewards = 0
    for slot in slots(counts, group):
        rewards += counts.records.next_state[slot] == next_state
    return rewards


def _slot_for(counts: OutcomeCounts, group: int, reward: float, next_state: int) -> int:
    """The slot that holds just this record, which is added to the group's list if it is new."""
    slot = _find(counts, group, reward, next_state)
    if slot >= 0:
        return slot
    records, rewards = counts.records, _distinct_rewards(counts, group, next_state)
    counts.gridded[group] |= rewards + 1 >= EXACT_REWARDS
    start, size = counts.start[group], counts.stop[group] - counts.start[group]
    if size == 0 or (size >= UNROLLED and size & (size - 1) == 0):
        moved = counts.start[group] = counts.used[1]
        counts.used[1] += max(2 * size, UNROLLED)
        for offset in range(size):
            old, new = position(start + offset), position(moved + offset)
            records.next_state[new] = records.next_state[old]
            records.reward[new] = records.reward[old]
            for lane in range(LANES):
                records.times[new, lane] = records.times[old, lane]
    slot = position(counts.start[group] + size)
    counts.stop[group] = slot + 1
    records.next_state[slot], records.reward[slot] = next_state, reward
    if rewards == 0 and next_state != END:
        state = group // counts.groups % counts.game.states
        add_link(counts.links, counts.used[0], state, next_state)
    counts.used[0] += 1
    return slot
