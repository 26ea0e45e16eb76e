"""The compiled loop: the learner acts, the MDP answers, the attacker edits, the learner counts."""

from typing import NamedTuple

import numpy as np

from unswayed._jit.intrinsics import call
from unswayed._jit.routine import Routine
from unswayed.core.arrays import Floats, Ints, Words, full, position
from unswayed.core.streams import Stream, seek
from unswayed.episodic.adversary import Adversary, falsify
from unswayed.episodic.game import END, Game, Step, row_of
from unswayed.episodic.planning.counts import OutcomeCounts, record, room
from unswayed.episodic.planning.planner import Plan, choose
from unswayed.episodic.sampling import Sampler, draw, draw_start
from unswayed.episodic.scoring import Score


class World(NamedTuple):
    """The true MDP and its random stream. Block MDPs play in it too."""

    game: Game
    sampler: Sampler
    gaps: Floats
    key: Words  # (1,): where the run's random stream starts
    counter: Words  # (1,)


def open_world(game: Game, sampler: Sampler, gaps: Floats, key: np.uint64) -> World:
    return World(game, sampler, gaps, full(1, key, np.uint64), full(1, 0, np.uint64))


def first_state(world: World, episode: int) -> int:
    """Begin an episode, whose draws depend on its number alone."""
    stream = Stream(world.counter, 0)
    seek(stream, world.key[0], episode, 0)
    return draw_start(world.sampler, stream)


def clean_step(world: World, h: int, state: int, shown: int, action: int) -> Step:
    game, sampler = world.game, world.sampler
    pair = row_of(game, h, state) * game.actions + action
    outcome = draw(sampler, pair, Stream(world.counter, 0))
    return Step(h, state, shown, action, sampler.reward[outcome], sampler.next_state[outcome])


class Curves(NamedTuple):
    """One run's values at the checkpoints."""

    checkpoints: Ints
    clock: Ints  # episodes played, checkpoints passed
    regret: Floats  # since the checkpoint before, which keeps rounding errors small
    gap_regret: Floats  # likewise
    spent: Floats
    policy_regret: Floats  # of the plan in force, for one episode


def blank_curves(checkpoints: Ints) -> Curves:
    return Curves(checkpoints, full(2, 0, int), *(full(len(checkpoints), 0.0) for _ in range(4)))


def play_episode(
    episode: int,
    world: World,
    adversary: Adversary,
    counts: OutcomeCounts,
    plan: Plan,
    replan: Routine,
) -> float:
    """Return the summed gaps of the actions taken, along the true states."""
    state = shown = first_state(world, episode)
    gaps = 0.0
    for h in range(world.game.horizon):
        action = choose(counts, plan, replan, h, shown)
        gaps += world.gaps[h, position(state), action]
        report = falsify(adversary, clean_step(world, h, state, shown, action))
        record(counts, h, shown, action, report.reward, report.shown_state)
        state, shown = report.next_state, report.shown_state
        if state == END:
            break
    return gaps


def play_until(
    last: int,
    world: World,
    adversary: Adversary,
    counts: OutcomeCounts,
    plan: Plan,
    replan: Routine,
    score: Score,
    curves: Curves,
) -> None:
    """Play up to episode `last`, or until the counts need room. `replan` also updates `score`."""
    while curves.clock[0] < last and room(counts) >= counts.game.horizon:
        episode, passed = curves.clock[0] + 1, position(curves.clock[1])
        curves.gap_regret[passed] += play_episode(episode, world, adversary, counts, plan, replan)
        curves.regret[passed] += score.expected[0]
        if episode == curves.checkpoints[passed]:
            curves.spent[passed] = adversary.ledger.spent[0]
            curves.policy_regret[passed] = score.expected[0]
            curves.clock[1] += 1
        curves.clock[0] = episode


def in_turn(h: int, routines: Ints) -> None:
    for routine in routines:
        call(routine, h)
