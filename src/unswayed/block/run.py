"""One run: serve the explorer's orders, then let an episodic learner play on the labels."""

from collections.abc import Generator, Iterator
from typing import NamedTuple

import numpy as np

from unswayed._jit.routine import Routine
from unswayed.block import loop
from unswayed.block.decoding.base import Decoding, Game, Order
from unswayed.block.decoding.error import estimate_error
from unswayed.block.decoding.labels import Decoder
from unswayed.block.decoding.logbook import Episodes, Logbook
from unswayed.block.environments.base import Emitter, Environment, draw_hidden
from unswayed.block.learner import Learner
from unswayed.block.observation_buffer import ObservationBuffer
from unswayed.block.result import Failure
from unswayed.block.scoring import Grades, grade, solving_reward
from unswayed.core.arrays import Floats, Ints
from unswayed.core.validation import check_memory
from unswayed.episodic.adversary import open_adversary
from unswayed.episodic.attackers.base import Attacker
from unswayed.episodic.game import END
from unswayed.episodic.loop import open_world
from unswayed.episodic.player import Kernel, do_nothing
from unswayed.episodic.sampling import sampler_of

# Deep enough that Python's share is small, and shallow enough for a batch to stay in cache.
_EXPLORING_DEPTH, _LEARNING_DEPTH = 512, 2048


class Keys(NamedTuple):
    """Where each role's random stream starts; in the order of `Role`."""

    environment: np.uint64
    attacker: np.uint64
    learner: np.uint64


class Outcome(NamedTuple):
    curves: loop.Curves
    exploration_episodes: int
    estimated_error: float
    grades: Grades


class Run:
    """`play` yields the episodes that it has just played, and returns the `Outcome`."""

    def __init__(
        self,
        environment: Environment,
        learner: Learner,
        attacker: Attacker | None,
        keys: Keys,
        checkpoints: Ints,
    ) -> None:
        secrets, emissions, grading = np.random.default_rng(keys.environment).spawn(3)
        self._learner, self._learner_rng = learner, np.random.default_rng(keys.learner)
        self._mdp = mdp = draw_hidden(environment, secrets)
        self._emit, self._examine = Emitter(environment, emissions), Emitter(environment, grading)
        self._game = game = mdp.game._replace(episodes=int(checkpoints[-1]))
        self._world = open_world(game, sampler_of(mdp.model), mdp.gaps(), keys.environment)
        self._adversary = open_adversary(attacker, game, lambda: mdp, keys.attacker)
        self._curves = loop.blank_curves(checkpoints, solving_reward(mdp))

    @property
    def _played(self) -> int:
        return int(self._curves.clock[0])

    def play(self) -> Generator[int, None, Outcome]:
        found = yield from self._explore()
        explored, error = self._played, np.nan
        if isinstance(found, Decoding):
            error = estimate_error(found)
            yield from self._learn(found, error)
        grades = grade(self._mdp, self._examine, found.decoders)
        if isinstance(found, Order):
            level = min(found.level, self._game.horizon)
            if grades.failure is None or grades.failure.level >= level:
                reason = "the episodes ran out before it was decoded"
                grades = grades._replace(failure=Failure(level, reason))
        return Outcome(self._curves, explored, error, grades)

    def _explore(self) -> Generator[int, None, Decoding | Order]:
        """The decoding, or the order during which the episodes ran out."""
        game = self._game
        budget = self._learner.budget
        told = Game(game.horizon, game.actions, self._emit.features, game.episodes, budget)
        exploration = self._learner.explorer.explore(told, self._learner_rng)
        try:
            order = next(exploration)
            buffer = self._buffer(order.decoders, _EXPLORING_DEPTH, keep=True)
            while len(order.plans) <= game.episodes - self._played:
                order = exploration.send((yield from self._serve(order, buffer)))
        except StopIteration as stop:
            decoding: Decoding = stop.value
            return decoding
        if left := game.episodes - self._played:
            yield from self._serve(order._replace(plans=order.plans[:left]), buffer)
        return order

    def _serve(self, order: Order, buffer: ObservationBuffer) -> Generator[int, None, Episodes]:
        size, levels = len(order.plans), self._game.horizon + 1
        check_memory(
            24 * size * levels * (self._emit.features + 2),
            f"a batch of {size:,} episodes",
            "use fewer samples, levels or features",
        )
        first = self._played
        rollouts = loop.start_rollouts(first, order.plans)
        play = self._bind(loop.explore_until, buffer, rollouts)
        buffer.use(order.decoders)
        seen = []
        while (start := self._played - first) < size:
            buffer.refill()
            play.run(first + size)
            seen.append(buffer.fetch(rollouts.places[:, start : self._played - first]))
            yield self._played - first - start
        return Episodes(
            np.concatenate(seen, axis=1), rollouts.labels, rollouts.actions, rollouts.rewards
        )

    def _learn(self, decoding: Decoding, error: float) -> Iterator[int]:
        if self._played == self._game.episodes:
            return
        labels = max(decoder.labels for decoder in decoding.decoders[:-1])
        game = self._game._replace(states=labels, stationary=False)
        player = self._learner.second_stage(game, error).player(game)
        player.restart(self._learner_rng.integers(2**64, dtype=np.uint64))
        player.replay(*_records(decoding.log, game.horizon))

        buffer, play = self._buffer(decoding.decoders, _LEARNING_DEPTH, keep=False), None
        while (start := self._played) < game.episodes:
            if player.make_room(game.horizon) or play is None:
                stage = loop.SecondStage(player.bind(do_nothing()), player.counters, game.horizon)
                play = player.runner(self._bind(loop.learning(player.kernels), buffer, stage))
            buffer.refill()
            play(game.episodes)
            yield self._played - start

    def _buffer(self, decoders: list[Decoder], depth: int, keep: bool) -> ObservationBuffer:
        deepest = min(depth, self._game.episodes - self._played)
        return ObservationBuffer(
            self._emit, self._game.states, decoders, deepest=deepest, keep=keep
        )

    def _bind(
        self,
        play_until: Kernel,
        buffer: ObservationBuffer,
        player: loop.Rollouts | loop.SecondStage,
    ) -> Routine:
        stage = self._world, buffer.queues, self._adversary, self._curves
        return Routine(play_until, *stage, player)


def _records(log: Logbook, horizon: int) -> Iterator[Ints | Floats]:
    """The columns step, label, action, reward and next label, for a warm start."""
    levels = []
    for h in reversed(range(horizon)):  # so that Q-learning meets the rewards first
        _, _, labels, actions, rewards, following = log.visits(h).steps()
        following = following if h + 1 < horizon else np.full_like(following, END)
        levels.append((np.full_like(labels, h), labels, actions, rewards, following))
    return map(np.concatenate, zip(*levels, strict=True))
