"""Score each plan exactly on the clean MDP.

A policy's regret from (h, s) is its action's gap plus the expected regret from the next state,
which is never negative and is exactly zero for an optimal policy.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unswayed._jit.intrinsics import call
from unswayed._jit.routine import Routine
from unswayed.core.arrays import Floats, Ints, full, position
from unswayed.episodic.game import ROUNDING, Game, row_of
from unswayed.episodic.model import Model, reachable_states

_WIDTH = 3  # outcomes that are summed without a branch between them


class Truth(NamedTuple):
    """What scoring needs of a model. All runs share it."""

    game: Game
    initial: Floats  # (states,)
    reachable: NDArray[np.int32]  # the states that some policy can be in, step after step
    edges: Ints  # (horizon + 1,): where each step's begin
    first: Ints  # (pairs + 1,): each pair's outcomes are padded to a multiple of `_WIDTH`
    probability: Floats  # (outcomes,)
    column: Ints  # (outcomes,): of each outcome's next state, in a row of `Score.regret`
    gaps: Floats  # (horizon, states, actions)


class Score(NamedTuple):
    regret: Floats  # (horizon + 1, 1 + states) of the plan in force; `END` comes first
    expected: Floats  # (1,): over the first state
    pessimism: Floats  # (1,): the most by which any Q has been below Q*


def truth_of(model: Model, gaps: Floats) -> Truth:
    sizes = np.diff(model.first)
    first = np.append(0, np.cumsum(sizes + -sizes % _WIDTH))
    padded = np.arange(len(model.reward)) + np.repeat((first - model.first)[:-1], sizes)
    probability, column = np.zeros(first[-1]), np.zeros(first[-1], np.int64)
    probability[padded], column[padded] = model.probability, model.next_state + 1
    by_step = list(reachable_states(model))
    reachable, edges = np.concatenate(by_step), np.cumsum([0, *map(len, by_step)])
    initial = model.initial.copy()
    return Truth(model.game, initial, reachable, edges, first, probability, column, gaps)


def blank_score(game: Game) -> Score:
    return Score(full((game.horizon + 1, game.states + 1), 0.0), full(1, 0.0), full(1, 0.0))


def score_policy(first_step: int, truth: Truth, policy: Ints, moved: Ints, score: Score) -> None:
    """Score the policy that begins an episode, going back from the last step that has changed."""
    if first_step > 0:
        return
    game, steps = truth.game, moved[0]
    moved[0] = 0
    for back in range(steps):
        h = position(steps - 1 - back)
        later = score.regret[h + 1]
        for index in range(position(truth.edges[h]), position(truth.edges[h + 1])):
            state = position(truth.reachable[index])
            action = position(policy[h, state])
            pair = position(row_of(game, h, state) * game.actions + action)
            regret, outcome = truth.gaps[h, state, action], position(truth.first[pair])
            while True:
                for offset in range(_WIDTH):
                    onward = later[position(truth.column[outcome + offset])]
                    regret += truth.probability[outcome + offset] * onward
                outcome += _WIDTH
                if outcome >= truth.first[pair + 1]:
                    break
            score.regret[h, state + 1] = regret
    if steps:
        expected = 0.0
        for index in range(truth.edges[1]):
            state = position(truth.reachable[index])
            expected += truth.initial[state] * score.regret[0, state + 1]
        score.expected[0] = expected


def watch_optimism(first_step: int, game: Game, optimal_q: Floats, q: Floats, score: Score) -> None:
    horizon, states, actions = optimal_q.shape
    worst = score.pessimism[0]
    for h in range(first_step, horizon):
        for state in range(states):
            for action in range(actions):
                optimal = optimal_q[h, state, action]
                below = optimal - q[h, state, action]
                if below > ROUNDING * horizon * max(abs(optimal), abs(game.return_bound)):
                    worst = max(worst, below)
    score.pessimism[0] = worst


def in_turn(h: int, judges: tuple[Routine, Routine]) -> None:
    call(judges[0], h)
    call(judges[1], h)
