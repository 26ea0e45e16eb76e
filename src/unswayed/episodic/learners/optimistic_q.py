"""Optimistic Q-learning (Jin, Allen-Zhu, Bubeck, Jordan, 2018), which allows for no corruption.

At the t-th visit to (h, s, a), with α = (H + 1)/(H + t),

    Q ← (1 − α)·Q + α·(r + V(h + 1, s′) + b),   V(h, s) ← min(cap, max Q)

With R the range of the values from step h on, and u that of one reward, the bonus b is

    hoeffding:   R·√(H·ι/t),  ι = ln(SAH·t(t + 1)/δ)
    simplified:  u/√t + R/t
"""

import math
from dataclasses import KW_ONLY
from typing import Literal, NamedTuple

import numpy as np

from unswayed.core.arrays import Floats, Ints, full, position
from unswayed.core.streams import Stream
from unswayed.core.validation import NonNegative, check_memory
from unswayed.episodic.game import Game, Record
from unswayed.episodic.learners.base import Learner, Risk
from unswayed.episodic.learners.bonus import units_of


class State(NamedTuple):
    hoeffding: bool
    scale: float
    log_term: float  # ln(SAH/δ)
    reward_range: float
    value_range: Floats  # (horizon,)
    cap: Floats  # (horizon,)
    visits: Floats  # (horizon, states, actions)
    q: Floats  # (horizon, states, actions)
    values: Floats  # (horizon + 1, 1 + states); `END` comes first
    policy: Ints  # (horizon, states)


class OptimisticQ(Learner):
    """Q-learning with a bonus, which keeps no model and allows for no corruption.

    Args:
        bonus: `"simplified"`, which has no guarantee, or the paper's far larger `"hoeffding"`.
        delta: The chance that the Hoeffding bounds may fail.
        scale: Multiplies the bonus. The paper leaves this constant open.
    """

    bonus: Literal["simplified", "hoeffding"] = "simplified"
    _: KW_ONLY
    delta: Risk = 0.05
    scale: NonNegative = 1.0

    def start(self, game: Game) -> State:
        shape, (shift, span, total) = (game.horizon, game.states, game.actions), units_of(game)
        check_memory(40 * math.prod(shape), "Q-learning's tables", "use a shorter horizon")
        left = np.arange(game.horizon, 0, -1)
        value_range = np.minimum(total, left * span)
        cap = value_range + left * shift
        values = full((game.horizon + 1, 1 + game.states), 0.0)
        values[:-1, 1:] = cap[:, None]
        return State(
            self.bonus == "hoeffding",
            self.scale,
            math.log(math.prod(shape) / self.delta),
            span,
            value_range,
            cap,
            visits=full(shape, 0.0),
            q=full(shape, cap[:, None, None]),
            values=values,
            policy=full(shape[:2], 0, int),
        )

    @staticmethod
    def act(state: State, h: int, at: int, stream: Stream) -> int:
        return int(state.policy[h, position(at)])

    @staticmethod
    def observe(state: State, record: Record, stream: Stream) -> None:
        h, at, action = position(record.h), position(record.state), position(record.action)
        horizon, _, actions = state.q.shape
        t = state.visits[h, at, action] = state.visits[h, at, action] + 1.0
        if state.hoeffding:
            iota = state.log_term + math.log(t * (t + 1.0))
            bonus = state.value_range[h] * math.sqrt(horizon * iota / t)
        else:
            bonus = state.reward_range / math.sqrt(t) + state.value_range[h] / t
        later = state.values[h + 1, position(record.next_state + 1)]
        target, rate = record.reward + later + state.scale * bonus, (horizon + 1) / (horizon + t)
        state.q[h, at, action] += rate * (target - state.q[h, at, action])

        # As in the planner, values tie at the cap and the least visited action wins.
        best, value = 0, -math.inf
        for other in range(actions):
            q = min(state.q[h, at, other], state.cap[h])
            fewer = state.visits[h, at, other] < state.visits[h, at, position(best)]
            if q > value or (q == value and fewer):
                best, value = other, q
        state.policy[h, at], state.values[h, at + 1] = best, value

    def policy(self, state: State) -> Ints:
        return state.policy

    def q(self, state: State) -> Floats:
        return state.q
