"""The compiled loop: the learner acts, the MDP answers, the attacker edits, the learner learns."""

import functools
from typing import Any, NamedTuple

import numpy as np

from unswayed.core.arrays import Floats, Ints, Words, full, position
from unswayed.core.streams import Stream, seek
from unswayed.episodic.adversary import Adversary, falsify
from unswayed.episodic.game import END, Game, Record, Step, row_of
from unswayed.episodic.player import Kernel, Kernels
from unswayed.episodic.sampling import Sampler, draw, draw_start
from unswayed.episodic.scoring import Score


class World(NamedTuple):
    """The true MDP and its random stream. Block MDPs play in it too."""

    game: Game
    sampler: Sampler
    gaps: Floats  # (horizon, states, actions)
    key: Words  # (1,): where the run's random stream starts
    counter: Words  # (1,)


def open_world(game: Game, sampler: Sampler, gaps: Floats, key: np.uint64) -> World:
    return World(game, sampler, gaps, full(1, key, np.uint64), full(1, 0, np.uint64))


def first_state(world: World, episode: int) -> int:
    """Begin an episode, whose draws depend on its number alone."""
    stream = Stream(world.counter, 0)
    seek(stream, world.key[0], episode, 0)
    return draw_start(world.sampler, stream)


def clean_step(world: World, episode: int, h: int, state: int, shown: int, action: int) -> Step:
    game, sampler = world.game, world.sampler
    pair = row_of(game, h, state) * game.actions + action
    outcome = draw(sampler, pair, Stream(world.counter, 0))
    reward, next_state = sampler.reward[outcome], sampler.next_state[outcome]
    return Step(h, state, shown, action, reward, next_state, episode)


class Curves(NamedTuple):
    """One run's values at the checkpoints. All but the clock are (checkpoints,)."""

    checkpoints: Ints
    clock: Ints  # (2,): episodes played, checkpoints passed
    regret: Floats  # since the checkpoint before, which keeps rounding errors small
    gap_regret: Floats  # likewise
    spent: Floats
    policy_regret: Floats  # of the plan in force, for one episode


def blank_curves(checkpoints: Ints) -> Curves:
    return Curves(checkpoints, full(2, 0, int), *(full(len(checkpoints), 0.0) for _ in range(4)))


@functools.cache
def playing(kernels: Kernels) -> Kernel:
    """The loop for a player's kernels."""
    begin, act, observe, room = kernels

    def play_episode(
        episode: int, world: World, adversary: Adversary, player: Any, stream: Stream
    ) -> float:
        """Return the summed gaps of the actions taken, along the true states."""
        state = shown = first_state(world, episode)
        begin(player, episode, stream)
        gaps = 0.0
        for h in range(world.game.horizon):
            action = act(player, h, shown, stream)
            gaps += world.gaps[h, position(state), action]
            report = falsify(adversary, clean_step(world, episode, h, state, shown, action))
            observe(player, Record(h, shown, action, report.reward, report.shown_state), stream)
            state, shown = report.next_state, report.shown_state
            if state == END:
                break
        return gaps

    def play_until(
        last: int,
        world: World,
        adversary: Adversary,
        player: Any,
        counters: Words,
        score: Score,
        curves: Curves,
    ) -> None:
        """Play up to episode `last`, or until the player needs room. Its judge updates `score`."""
        stream = Stream(counters, 0)
        while curves.clock[0] < last and room(player) >= world.game.horizon:
            episode, passed = curves.clock[0] + 1, position(curves.clock[1])
            gaps = play_episode(episode, world, adversary, player, stream)
            curves.gap_regret[passed] += gaps
            curves.regret[passed] += score.expected[0]
            if episode == curves.checkpoints[passed]:
                curves.spent[passed] = adversary.ledger.spent[0]
                curves.policy_regret[passed] = score.expected[0]
                curves.clock[1] += 1
            curves.clock[0] = episode

    return play_until
