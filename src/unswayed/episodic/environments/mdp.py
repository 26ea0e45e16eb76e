"""An MDP of your own, from arrays or from lists of outcomes."""

from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, field
from typing import Any

import numpy as np

from unswayed.core.arrays import Floats
from unswayed.core.errors import InputError
from unswayed.core.validation import Count, Finite, Index
from unswayed.episodic.environments.base import Environment
from unswayed.episodic.game import END, Game, check_size, layers
from unswayed.episodic.model import Model, Outcomes, check_outcomes, place, tabulate


class MDP(Environment):
    """A tabular MDP from `transitions` and `rewards`, or from `outcomes`.

    Args:
        transitions: Probabilities of shape (states, actions, states), or with the horizon as a
            first axis for per-step dynamics. A SciPy sparse matrix has a row for each pair.
        rewards: Of shape (states, actions), or the shape of `transitions` with or without its
            last axis.
        horizon: The most steps in an episode. Per-step dynamics give it by themselves.
        outcomes: `outcomes[state][action]` lists (probability, next state, reward), each with an
            optional `terminated` flag, as in Gymnasium's tables.
        per_step: Read `outcomes[h][state][action]` instead.
        initial: The first state, or a probability for each state.
        terminal: States that end the episode when entered. Their own rows are ignored.
        reward_range: What one step can pay; by default the least and greatest in the model.
        return_bound: On the total from any step on; by default the most that any path earns.
    """

    transitions: Any = field(default=None, repr=False)
    rewards: Any = field(default=None, repr=False)
    horizon: Count | None = None
    _: KW_ONLY
    outcomes: Any = field(default=None, repr=False)
    per_step: bool = False
    initial: Any = field(default=0, repr=False)
    terminal: tuple[Index, ...] = ()
    reward_range: tuple[Finite, Finite] | None = None
    return_bound: Finite | None = None

    def build(self) -> Model:
        given = [part is not None for part in (self.transitions, self.rewards, self.outcomes)]
        if given not in ([True, True, False], [False, False, True]):
            raise InputError("give either transitions and rewards, or outcomes")
        game, outcomes = self._from_lists() if given[-1] else self._from_arrays()
        model = tabulate(
            self._ended(game, outcomes) if self.terminal else outcomes,
            states=game.states,
            actions=game.actions,
            horizon=game.horizon,
            initial=self.initial,
            stationary=game.stationary,
            reward_range=self.reward_range,
            return_bound=self.return_bound,
        )
        for state in self.terminal:
            if model.initial[state]:
                raise InputError(f"state {state} is both initial and terminal")
        return model

    def _sized(self, states: int, actions: int, steps: int | None) -> Game:
        horizon = steps or self.horizon
        if not states or not actions or steps == 0:
            raise InputError("there should be at least one step, state and action")
        if horizon is None:
            raise InputError("horizon is required")
        if self.horizon not in (None, horizon):
            raise InputError(f"horizon is {self.horizon}, but the dynamics cover {steps} steps")
        check_size(states, actions, horizon)
        return Game(states, actions, horizon, 0.0, 0.0, 0.0, stationary=steps is None)

    def _from_arrays(self) -> tuple[Game, Outcomes]:
        if hasattr(self.transitions, "tocoo"):
            sparse = self.transitions.tocoo()
            rows, states = sparse.shape[0], sparse.shape[-1]
            if sparse.ndim != 2 or not states or rows % states:
                raise InputError(
                    f"sparse transitions should be (states × actions, states), not {sparse.shape}"
                )
            shape: tuple[int, ...] = (states, rows // states, states)
            game = self._sized(states, rows // states, None)
            pair, next_state, probability = sparse.row, sparse.col, sparse.data
        else:
            dense = _numbers("transitions", self.transitions)
            shape = dense.shape
            if dense.ndim not in (3, 4) or shape[-1] != shape[-3]:
                raise InputError(
                    "transitions should be (states, actions, states) or (horizon, states, actions, "
                    f"states), not {shape}"
                )
            game = self._sized(shape[-1], shape[-2], shape[0] if dense.ndim == 4 else None)
            check_outcomes(int(np.count_nonzero(dense)))
            pair, next_state = np.nonzero(dense.reshape(-1, game.states))
            probability = dense.reshape(-1, game.states)[pair, next_state]

        rewards = _numbers("rewards", self.rewards)
        if rewards.shape == shape:
            reward = rewards.reshape(-1, game.states)[pair, next_state]
        elif rewards.shape in (shape[:-1], shape[-3:-1]):
            reward = np.broadcast_to(rewards, shape[:-1]).ravel()[pair]
        else:
            fitting = " or ".join(map(str, dict.fromkeys([shape[-3:-1], shape[:-1], shape])))
            raise InputError(f"rewards should have the shape {fitting}, not {rewards.shape}")
        return game, Outcomes(pair, probability, next_state, reward)

    def _from_lists(self) -> tuple[Game, Outcomes]:
        tables = _entries(self.outcomes, "outcomes") if self.per_step else [self.outcomes]
        states = _entries(tables[0], "the states") if tables else []
        actions = _entries(states[0], "the actions of state 0") if states else []
        game = self._sized(len(states), len(actions), len(tables) if self.per_step else None)
        listed = np.array(list(_listed(game, tables)), float).reshape(-1, 4)
        return game, Outcomes(listed[:, 0].astype(np.int64), *listed[:, 1:].T)

    def _ended(self, game: Game, outcomes: Outcomes) -> Outcomes:
        """Send the steps into terminal states to `END`, and likewise the steps out of them."""
        if max(self.terminal) >= game.states:
            raise InputError(
                f"terminal has state {max(self.terminal)}; the states are 0 to {game.states - 1}"
            )
        pair, probability, next_state, reward = map(np.asarray, outcomes)
        pairs = np.arange(layers(game) * game.states * game.actions)
        ignored = np.isin(pairs // game.actions % game.states, self.terminal)
        kept, added = ~ignored[pair], int(ignored.sum())
        next_state = np.where(np.isin(next_state, self.terminal), END, next_state)
        # Only a teleport can reach those rows. They pay the nearest to 0 that is in range.
        paid = reward[kept & (probability > 0) & np.isfinite(reward)]
        unpaid = np.clip(
            0.0, *(self.reward_range or ((paid.min(), paid.max()) if len(paid) else (0, 0)))
        )
        return Outcomes(
            np.append(pair[kept], pairs[ignored]),
            np.append(probability[kept], np.ones(added)),
            np.append(next_state[kept], np.full(added, END)),
            np.append(reward[kept], np.full(added, unpaid)),
        )


def _numbers(name: str, values: Any) -> Floats:
    try:
        return np.asarray(values, float)
    except TypeError, ValueError:
        raise InputError(f"{name} should be a rectangular array of numbers") from None


def _entries(table: Any, what: str) -> list[Any]:
    """A list's entries, or those of a dictionary whose keys are 0, 1, 2, ..."""
    if isinstance(table, Mapping) and set(table) == set(range(len(table))):
        return [table[index] for index in range(len(table))]
    if isinstance(table, list | tuple | np.ndarray):
        return list(table)
    raise InputError(f"{what} should be a list, or a dictionary with the keys 0, 1, 2, ...")


def _listed(game: Game, tables: list[Any]) -> Iterator[tuple[int, float, float, float]]:
    pair = 0
    for h, table in enumerate(tables):
        rows = _entries(table, "the states")
        if len(rows) != game.states:
            raise InputError(f"step {h} has {len(rows)} states, and step 0 has {game.states}")
        for state, row in enumerate(rows):
            lists = _entries(row, f"the actions of state {state}")
            if len(lists) != game.actions:
                raise InputError(
                    f"state {state} has {len(lists)} actions, and state 0 has {game.actions}"
                )
            for outcomes in lists:
                yield from _parsed(game, pair, outcomes)
                pair += 1


def _parsed(game: Game, pair: int, outcomes: Any) -> Iterator[tuple[int, float, float, float]]:
    try:
        for outcome in outcomes:
            probability, next_state, reward, ends = (
                (*outcome, False) if len(outcome) == 3 else outcome
            )
            if not ends and not float(next_state).is_integer():
                raise ValueError
            yield pair, float(probability), END if ends else float(next_state), float(reward)
    except TypeError, ValueError:
        raise InputError(
            f"{place(game, pair)}: expected a list of (probability, next state, reward) "
            "or (probability, next state, reward, terminated)"
        ) from None
