"""Grade the decoders against the hidden states. Nothing here reaches a learner."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unswayed import episodic
from unswayed.block.decoding.labels import Decoder, decode, tally
from unswayed.block.environments.base import Emitter
from unswayed.block.result import Confusion, Failure
from unswayed.core.arrays import Floats, Ints
from unswayed.episodic.game import END, layers, tie_width
from unswayed.episodic.model import Model

LEAST_REACH = 0.05  # a state that no policy reaches this often is not graded
MOST_MISREAD = 0.2  # of a state's observations; decoding has failed beyond it

_OBSERVATIONS = 3_000  # for each level, and at least 200 for each state


class Grades(NamedTuple):
    """For levels 0 to H − 1; no action depends on level H."""

    accuracy: Floats
    confusions: tuple[Confusion, ...]
    failure: Failure | None


def solving_reward(mdp: episodic.Environment) -> float:
    """Half the optimal value or, where that would be no test, half way from a random policy's."""
    random = mdp.evaluate(np.full(mdp.game[:2], 1 / mdp.game.actions))
    return (mdp.optimal_value + (0.0 if 0 <= random <= mdp.optimal_value / 2 else random)) / 2


def grade(mdp: episodic.Environment, emit: Emitter, decoders: Sequence[Decoder]) -> Grades:
    from scipy.optimize import linear_sum_assignment

    accuracy, confusions, failures = np.full(mdp.game.horizon, np.nan), [], list[Failure | None]()
    for level, reach in enumerate(best_reach(mdp.model)):
        states = np.flatnonzero((reach >= min(LEAST_REACH, reach.max() / 2)) & (reach > 0))
        shares = _read(states, level, emit, decoders[level])
        rows, labels = linear_sum_assignment(shares, maximize=True)
        others = np.setdiff1d(np.arange(shares.shape[1]), labels)
        confusions.append(Confusion(states, shares[:, np.append(labels, others)]))
        if len(states) == 0:
            continue
        # States with the same Q* need not be told apart, and often cannot be.
        q = mdp.optimal_q[level, states]
        alike = np.array([(abs(q - row) <= tie_width(mdp.game)).all(axis=1) for row in q])
        accuracy[level] = (shares[:, labels] * alike[:, rows]).max(axis=1).mean()
        failures += _mistaken(level, states, shares, alike), _cut_up(level, shares, accuracy[level])
    return Grades(accuracy, tuple(confusions), next(filter(None, failures), None))


def _read(states: Ints, level: int, emit: Emitter, decoder: Decoder) -> Floats:
    """The share of each state's fresh observations that get each label."""
    each = max(_OBSERVATIONS // max(len(states), 1), 200)
    counts = np.zeros((len(states), decoder.labels))
    for row, state in enumerate(states):
        counts[row] = tally((decoder.labels,), decode(decoder, emit(np.full(each, state), level)))
    return counts / each


def _mistaken(level: int, states: Ints, shares: Floats, alike: NDArray[np.bool_]) -> Failure | None:
    """A label belongs to the state that gets it most often."""
    owners = shares.argmax(axis=0)
    misread = shares * ~alike[:, owners]
    worst = int(misread.sum(axis=1).argmax())
    if misread[worst].sum() <= MOST_MISREAD:
        return None
    other = states[owners[misread[worst].argmax()]]
    return Failure(
        level,
        f"hidden state {states[worst]} is not told apart from state {other}; "
        f"{misread[worst].sum():.0%} of its observations are misread",
    )


def _cut_up(level: int, shares: Floats, accuracy: float) -> Failure | None:
    """Many labels for one state mislead no one, but each must be explored and learned apart."""
    if 1 - accuracy <= MOST_MISREAD:
        return None
    states, labels = shares.shape
    return Failure(
        level,
        f"{states} hidden state(s) have {labels} labels, and only {accuracy:.0%} of the "
        "observations get their state's main one",
    )


def best_reach(model: Model) -> Floats:
    """(horizon, states): the greatest chance, over policies, of being in each state at each level.

    One backward pass serves every target: each level adds a column for each of its own states.
    """
    from scipy.sparse import csr_array

    states, actions, horizon = model.game[:3]
    going_on = model.probability * (model.next_state != END)
    shape = layers(model.game) * states * actions, states
    moves = csr_array((going_on, np.maximum(model.next_state, 0), model.first), shape, copy=True)
    pairs, reach = states * actions, np.empty((horizon, states))
    for targets in np.array_split(np.arange(states), min(1 + pairs * reach.size // 2**22, states)):
        chances = arrived = 1.0 * (np.arange(states)[:, None] == targets)
        for h in reversed(range(horizon - 1)):
            step = moves if model.game.stationary else moves[h * pairs : (h + 1) * pairs]
            best = (step @ chances).reshape(states, actions, -1).max(axis=1)
            chances = np.hstack([arrived, best])
        reach[:, targets] = (model.initial @ chances).reshape(horizon, -1)
    return reach
