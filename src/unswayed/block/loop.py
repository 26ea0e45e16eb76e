"""The compiled loop. It is the episodic one, but the learner sees the label of an observation.

Both stages play the same episode, and differ in how they `act` and what they `note`.
"""

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unswayed.block.observation_buffer import Queues, take
from unswayed.core.arrays import Floats, Ints, Words, full, position
from unswayed.core.streams import Stream
from unswayed.episodic.adversary import Adversary, falsify
from unswayed.episodic.game import END, Record
from unswayed.episodic.loop import World, clean_step, first_state
from unswayed.episodic.player import Kernel, Kernels

SOLVED_EVERY = 100  # episodes


class Curves(NamedTuple):
    """One run's score."""

    checkpoints: Ints
    solving_reward: float  # the mean reward that counts as solved
    clock: Ints  # episodes played, checkpoints passed
    regret: Floats  # since the checkpoint before
    spent: Floats
    earned: Floats  # (1,)
    solved_at: Floats  # (1,)


def blank_curves(checkpoints: Ints, solving_reward: float) -> Curves:
    regret, spent = (full(len(checkpoints), 0.0) for _ in range(2))
    return Curves(
        checkpoints, solving_reward, full(2, 0, int), regret, spent, full(1, 0.0), full(1, np.inf)
    )


def _playing(is_ready: Kernel, act: Kernel, note: Kernel) -> Kernel:
    def play_episode(
        episode: int, world: World, queues: Queues, adversary: Adversary, player: Any
    ) -> tuple[float, float]:
        """Return the summed gaps of the actions taken, and the true reward."""
        state = shown = first_state(world, episode)
        place, label = take(queues, 0, shown)
        gaps = earned = 0.0
        for h in range(world.game.horizon):
            action = act(player, episode, h, place, label)
            gaps += world.gaps[h, position(state), action]
            step = clean_step(world, episode + 1, h, state, shown, action)
            earned += step.reward
            report = falsify(adversary, step)
            state, shown, earlier = report.next_state, report.shown_state, label
            place, label = (END, END) if state == END else take(queues, h + 1, shown)
            note(player, episode, h, earlier, action, report.reward, place, label)
            if state == END:
                break
        return gaps, earned

    def play_until(
        last: int, world: World, queues: Queues, adversary: Adversary, curves: Curves, player: Any
    ) -> None:
        """Play up to episode `last`, or until a queue or the player needs Python's help."""
        while curves.clock[0] < last and not queues.empty[0] and is_ready(player):
            gaps, earned = play_episode(curves.clock[0], world, queues, adversary, player)
            _score(curves, gaps, earned, adversary.ledger.spent[0])

    return play_until


def _score(curves: Curves, gaps: float, earned: float, spent: float) -> None:
    played, passed = curves.clock[0] + 1, position(curves.clock[1])
    curves.clock[0] = played
    curves.regret[passed] += gaps
    curves.earned[0] += earned
    if played % SOLVED_EVERY == 0 and curves.earned[0] > played * curves.solving_reward:
        curves.solved_at[0] = min(curves.solved_at[0], played)
    if played == curves.checkpoints[passed]:
        curves.spent[passed] = spent
        curves.clock[1] += 1


class Rollouts(NamedTuple):
    """The first stage's player: it follows each episode's plan, and writes down what it sees."""

    first: int  # the episode that the first plan is for
    plans: NDArray[np.int32]  # (episodes, horizon, labels)
    places: Ints  # (horizon + 1, episodes): in the queues, or `END`
    labels: Ints
    actions: Ints  # (horizon, episodes)
    rewards: Floats


def start_rollouts(first: int, plans: NDArray[np.int32]) -> Rollouts:
    episodes, horizon, _ = plans.shape
    places, labels = np.full((2, horizon + 1, episodes), END)
    steps = horizon, episodes
    return Rollouts(first, plans, places, labels, np.zeros(steps, np.int64), np.zeros(steps))


def _always(rollouts: Rollouts) -> bool:
    return True


def _follow(rollouts: Rollouts, episode: int, h: int, place: int, label: int) -> int:
    row = episode - rollouts.first
    rollouts.places[h, row], rollouts.labels[h, row] = place, label
    return position(rollouts.plans[row, h, label])


def _log_step(
    rollouts: Rollouts,
    episode: int,
    h: int,
    label: int,
    action: int,
    reward: float,
    place: int,
    seen: int,
) -> None:
    row = episode - rollouts.first
    rollouts.actions[h, row], rollouts.rewards[h, row] = action, reward
    rollouts.places[h + 1, row], rollouts.labels[h + 1, row] = place, seen


explore_until = _playing(_always, _follow, _log_step)


class SecondStage(NamedTuple):
    """The second stage's player: an episodic learner, whose states are the labels."""

    player: Any
    counters: Words  # (1,)
    horizon: int


@functools.cache
def learning(kernels: Kernels) -> Kernel:
    """The second stage's loop, for an episodic player's kernels."""
    begin, own_act, observe, room = kernels

    def has_room(stage: SecondStage) -> bool:
        return bool(room(stage.player) >= stage.horizon)

    def act(stage: SecondStage, episode: int, h: int, place: int, label: int) -> int:
        if h == 0:
            begin(stage.player, episode + 1, Stream(stage.counters, 0))
        return int(own_act(stage.player, h, label, Stream(stage.counters, 0)))

    def note(
        stage: SecondStage,
        episode: int,
        h: int,
        label: int,
        action: int,
        reward: float,
        place: int,
        seen: int,
    ) -> None:
        record = Record(h, label, action, reward, END if h + 1 == stage.horizon else seen)
        observe(stage.player, record, Stream(stage.counters, 0))

    return _playing(has_room, act, note)
