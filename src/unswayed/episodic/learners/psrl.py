"""Posterior sampling (Osband, Russo, Van Roy, 2013), which allows for no corruption.

Draw an MDP from the posterior, and follow its optimal policy until the next draw. For a pair with
n records, whose rewards scaled to [0, 1] total y:

    mean reward ~ Beta(1 + y, 1 + n − y)
    next state  ~ Dirichlet(counts + 1/(S + 1)), over the S states and `END`

The Dirichlet is drawn sparsely: a Gamma(count) weight for each next state seen, and a Gamma(1)
weight for the prior, which is shared among uniformly drawn states by breaking a stick.
"""

import math
from dataclasses import KW_ONLY
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unswayed._jit.distributions import gamma, gamma_spread
from unswayed._jit.vector4 import LANES, fma, lanes_not_below, largest, load, maximum, spread, store
from unswayed.core.arrays import Floats, Ints, full, position
from unswayed.core.streams import Stream, uniform
from unswayed.core.validation import check_memory
from unswayed.episodic.game import Game, Record, row_of
from unswayed.episodic.learners.base import Learner
from unswayed.episodic.planning.counts import group_count, groups_per_state
from unswayed.episodic.planning.ties import first_lane

_LAST_PIECE = 0.01  # the stick is not broken further once it is this share of a pair's weight
_MOST_PIECES = 16


class Posterior(NamedTuple):
    """A row for each group of up to `LANES` actions. A column is 1 + a next state, 0 for `END`."""

    rewards: Floats  # (groups, 2, LANES): the Beta's two parameters
    visits: Ints  # (groups, LANES)
    seen: Ints  # (groups,): how many columns the group has led to
    column: NDArray[np.int32]  # (groups, 1 + states): those come first
    times: Floats  # (groups, 1 + states, LANES), in the same order


class Sample(NamedTuple):
    """An MDP drawn from the posterior, with each group's outcomes in one pool."""

    reward: Floats  # (groups, LANES); −∞ in the lanes that have no action
    first: Ints  # (groups + 1,): where each group's outcomes begin
    column: NDArray[np.uint32]  # (outcomes,)
    chance: Floats  # (outcomes, LANES)
    total: Floats  # (LANES,): the weights of the group being drawn


class State(NamedTuple):
    game: Game
    groups: int  # for each state
    posterior: Posterior
    q: Floats  # (horizon, states, groups × LANES)
    values: Floats  # (horizon + 1, 1 + states); `END` comes first
    policy: Ints  # (horizon, states)
    sample: Sample
    every_episode: bool
    next_draw: Ints  # (1,): the episode at which the sample is due to be replaced


class PSRL(Learner):
    """Posterior sampling: plays the optimal policy of a drawn MDP. It allows for no corruption.

    Args:
        replan: Draw before every `"episode"`, as the paper does, or `"lazily"`: once some pair's
            count has doubled, and otherwise after √k/4 episodes, where k have been played.

    Examples:
        >>> from unswayed import episodic
        >>> result = episodic.simulate(episodic.Lock(), episodic.PSRL(), episodes=5000)
        >>> bool(result.regret[0, -1] < 100)
        True
    """

    _: KW_ONLY
    replan: Literal["lazily", "episode"] = "lazily"

    def start(self, game: Game) -> State:
        groups, columns = group_count(game), 1 + game.states
        outcomes = groups * (columns + LANES * _MOST_PIECES)
        check_memory(160 * outcomes, f"PSRL on {game.states:,} states", "use fewer states")
        posterior = Posterior(
            np.ones((groups, 2, LANES)),
            np.zeros((groups, LANES), np.int64),
            np.zeros(groups, np.int64),
            np.zeros((groups, columns), np.int32),
            np.zeros((groups, columns, LANES)),
        )
        sample = Sample(
            full((groups, LANES), -math.inf),
            full(groups + 1, 0, int),
            np.zeros(outcomes, np.uint32),
            np.zeros((outcomes, LANES)),
            full(LANES, 0.0),
        )
        per_state, places = groups_per_state(game), (game.horizon, game.states)
        q, values = full((*places, per_state * LANES), 0.0), full((game.horizon + 1, columns), 0.0)
        policy, schedule = full(places, 0, int), (self.replan == "episode", full(1, 0, int))
        return State(game, per_state, posterior, q, values, policy, sample, *schedule)

    @staticmethod
    def begin(state: State, episode: int, stream: Stream) -> None:
        if episode < state.next_draw[0]:
            return
        state.next_draw[0] = episode + (0 if state.every_episode else int(math.sqrt(episode) / 4))
        first = state.sample.first
        first[0] = 0
        for group in range(len(state.posterior.seen)):
            first[group + 1] = _draw_group(state, group, position(first[group]), stream)
        for left in range(1, state.game.horizon + 1):
            _back_up(state, position(state.game.horizon - left))

    @staticmethod
    def act(state: State, h: int, at: int, stream: Stream) -> int:
        return int(state.policy[h, position(at)])

    @staticmethod
    def observe(state: State, record: Record, stream: Stream) -> None:
        game, (rewards, visits, seen, column, times) = state.game, state.posterior
        part, lane = divmod(position(record.action), LANES)
        group = position(row_of(game, record.h, record.state) * state.groups + part)
        span = game.highest - game.lowest
        scaled = (record.reward - game.lowest) / span if span else 0.0
        rewards[group, 0, lane] += scaled
        rewards[group, 1, lane] += 1.0 - scaled
        n = visits[group, lane] = visits[group, lane] + 1
        if n & (n - 1) == 0:
            state.next_draw[0] = 0
        entry = 0
        while entry < seen[group] and column[group, position(entry)] != record.next_state + 1:
            entry += 1
        column[group, entry], seen[group] = record.next_state + 1, max(seen[group], entry + 1)
        times[group, entry, lane] += 1.0

    def policy(self, state: State) -> Ints:
        return state.policy

    def q(self, state: State) -> Floats:
        return state.q

    def validate(self, state: State, game: Game) -> None:
        rewards, _, seen, column, times = state.posterior
        if not (
            ((rewards >= 1) & (rewards < 2**53)).all()
            and ((times == 0) | ((times >= 1) & (times < 2**53))).all()
            and ((seen >= 0) & (seen <= 1 + game.states)).all()
            and ((column >= 0) & (column <= game.states)).all()
            and all(len(set(row[:n])) == n for row, n in zip(column, seen, strict=True))
        ):
            raise ValueError("the posterior is out of range")


def _draw_group(state: State, group: int, start: int, stream: Stream) -> int:
    """Draw a group's rewards and outcomes, from `start` in the pool on; return where they end."""
    game, posterior, sample = state.game, state.posterior, state.sample
    seen = position(posterior.seen[group])
    for entry in range(seen):
        sample.column[start + entry] = posterior.column[group, entry]
        store(sample.chance, start + entry, spread(0.0))
    stop, span = start + seen, game.highest - game.lowest
    store(sample.reward, group, spread(-math.inf))
    store(sample.total, 0, spread(1.0))
    for lane in range(min(LANES, game.actions - group % state.groups * LANES)):
        high = _gamma(stream, posterior.rewards[group, 0, lane])
        low = _gamma(stream, posterior.rewards[group, 1, lane])
        sample.reward[group, lane] = game.lowest + span * high / (high + low)

        stick = total = _gamma(stream, 1.0)
        for entry in range(seen):
            if posterior.times[group, entry, lane] > 0.0:
                weight = _gamma(stream, posterior.times[group, entry, lane])
                sample.chance[start + entry, lane] = weight
                total += weight
        sample.total[lane] = total
        for piece in range(1, _MOST_PIECES + 1):
            scaled = uniform(stream) * (1 + game.states)
            column = position(int(scaled))
            is_last = stick < _LAST_PIECE * total or piece == _MOST_PIECES
            weight = stick if is_last else stick * (scaled - column)
            store(sample.chance, stop, spread(0.0))
            sample.column[position(stop)], sample.chance[position(stop), lane] = column, weight
            stop, stick = stop + 1, stick - weight
            if is_last:
                break
    per_weight = 1.0 / load(sample.total, 0)
    for outcome in range(start, stop):
        store(sample.chance, outcome, load(sample.chance, outcome) * per_weight)
    return stop


def _gamma(stream: Stream, shape: float) -> float:
    return gamma(stream, shape, gamma_spread(shape))


def _back_up(state: State, h: int) -> None:
    """One step of backward induction in the sampled MDP."""
    game, sample, later = state.game, state.sample, state.values[h + 1]
    for at in range(game.states):
        first = position(row_of(game, h, at) * state.groups)
        row, best = (h * game.states + at) * state.groups, spread(-math.inf)
        for part in range(state.groups):
            q = load(sample.reward, first + part)
            begin, end = sample.first[first + part], sample.first[first + part + 1]
            for outcome in range(position(begin), position(end)):
                q = fma(load(sample.chance, outcome), later[sample.column[outcome]], q)
            store(state.q, row + part, q)
            best = maximum(q, best)
        value = state.values[h, at + 1] = largest(best)
        for part in range(state.groups):
            top = lanes_not_below(load(state.q, row + part), value)
            if top:
                state.policy[h, at] = part * LANES + first_lane(top)
                break
