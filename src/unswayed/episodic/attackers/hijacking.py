"""Attackers that hide what the best policy earns, so that the learner settles for a worse one."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from unswayed.core.arrays import Floats, Ints, full
from unswayed.core.errors import InputError
from unswayed.core.streams import Stream
from unswayed.core.validation import Index, Probability
from unswayed.episodic.attackers.base import Attacker, unchanged
from unswayed.episodic.environments.base import Environment
from unswayed.episodic.game import END, Game, Report, Step, tie_width


class Starve(Attacker):
    """Turns the highest reward that the environment pays into the lowest, each time."""

    def start_against(self, game: Game, known: Callable[[], Environment]) -> Game:
        try:
            return game._replace(highest=float(known().model.reward.max()))
        except InputError:
            return game

    @staticmethod
    def corrupt(state: Game, step: Step, stream: Stream) -> Report:
        reward = state.lowest if step.reward == state.highest else step.reward
        return Report(reward, step.next_state, step.next_state)


def second_best(game: Game, gaps: Floats) -> Ints:
    """For each first state, the best action that is not optimal, or −1 if all are."""
    worse = np.where(gaps[0] > tie_width(game), gaps[0], np.inf)
    return np.where(np.isfinite(worse).any(axis=1), worse.argmin(axis=1), -1)


class TeachState(NamedTuple):
    target: Ints  # (states,): the first action to teach
    lowest: float


class Teach(Attacker):
    """Ends the episode, with the lowest reward, after any first action but the second best."""

    def start(self, game: Game, gaps: Callable[[], Floats]) -> TeachState:
        return TeachState(second_best(game, gaps()), game.lowest)

    @staticmethod
    def corrupt(state: TeachState, step: Step, stream: Stream) -> Report:
        target = state.target[step.state]
        if step.h == 0 and target >= 0 and step.action != target:
            return Report(state.lowest, END, END)
        return unchanged(step)


class KillState(NamedTuple):
    h: int
    dead: int
    is_last: bool
    lowest: float
    values: Floats  # (1 + states,): V* after step h; `END` comes first


class Kill(Attacker):
    """Teleports the learner to the dead state whenever it survives one step of the episode.

    It survives if its next state is worth more than the dead one. After the last step nothing is
    worth anything, so there it loses the reward instead.

    Args:
        h: The step, from 0.
        dead: By default the state that is worth least, or `END` if ending is worse than them all.
    """

    h: Index = 0
    dead: Index | None = None

    def start_against(self, game: Game, known: Callable[[], Environment]) -> KillState:
        for name, value, count in ("h", self.h, game.horizon), ("dead", self.dead, game.states):
            if value is not None and value >= count:
                raise InputError(f"Kill: {name} is {value}, but should be from 0 to {count - 1}")
        values, is_last = known().optimal_values, self.h + 1 == game.horizon
        dead = self.dead
        if dead is None:
            dead = int(values[0].argmin()) if values[0].min() <= tie_width(game) else END
        later = np.zeros(1 + game.states) if is_last else np.append(0.0, values[self.h + 1])
        return KillState(self.h, dead, is_last, game.lowest, later)

    @staticmethod
    def corrupt(state: KillState, step: Step, stream: Stream) -> Report:
        if step.h != state.h:
            return unchanged(step)
        if state.is_last and step.reward > state.lowest:
            dead = END if step.next_state == END else state.dead
            return Report(state.lowest, dead, dead)
        is_better = state.values[step.next_state + 1] > state.values[state.dead + 1]
        if step.next_state != END and is_better:
            return Report(step.reward, state.dead, state.dead)
        return unchanged(step)


class ShownReturns(NamedTuple):
    """What the learner has been shown, by the first state and action of each episode."""

    target: Ints  # (states,): the first action to teach
    lowest: float
    highest: float
    margin: float  # in the rewards' units
    target_value: Floats  # (states,): its Q*, which stands in until it has been tried
    episodes: Floats  # (states, actions)
    earned: Floats  # (states, actions)
    first: Ints  # (2,): this episode's state and action


class Undercut(Attacker):
    """Spends only when it must, to keep every first action looking worse than the second best.

    It follows the mean return that the learner has been shown after each first action. A reward
    that would lift one of those means to within `margin` of the target's becomes the lowest.

    Args:
        margin: As a share of the reward range.
    """

    margin: Probability = 0.1

    def start_against(self, game: Game, known: Callable[[], Environment]) -> ShownReturns:
        mdp, pairs = known(), (game.states, game.actions)
        target = second_best(game, mdp.gaps())
        return ShownReturns(
            target,
            game.lowest,
            game.highest,
            self.margin * (game.highest - game.lowest),
            mdp.optimal_q[0, np.arange(game.states), target],
            episodes=full(pairs, 0.0),
            earned=full(pairs, 0.0),
            first=full(2, 0, int),
        )

    @staticmethod
    def corrupt(state: ShownReturns, step: Step, stream: Stream) -> Report:
        begins = step.h == 0
        start, action = (step.state, step.action) if begins else (state.first[0], state.first[1])
        target = state.target[start]
        if target < 0 or action == target:
            return unchanged(step)
        tried = state.episodes[start, target]
        level = state.earned[start, target] / tried if tried else state.target_value[start]
        allowed = (level - state.margin) * (state.episodes[start, action] + begins)
        worth_hiding = step.reward > 0.0 or state.highest <= 0.0
        if worth_hiding and state.earned[start, action] + step.reward > allowed:
            return Report(state.lowest, step.next_state, step.next_state)
        return unchanged(step)

    @staticmethod
    def observe(state: ShownReturns, step: Step, report: Report) -> None:
        if step.h == 0:
            state.first[0], state.first[1] = step.state, step.action
            state.episodes[step.state, step.action] += 1.0
        state.earned[state.first[0], state.first[1]] += report.reward
