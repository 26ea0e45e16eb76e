"""Learners that are ordinary Python objects. The environment and the ledger stay compiled."""

import functools
import math
import threading
from abc import abstractmethod
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, NoReturn, Protocol

import numpy as np

from unswayed._jit.callback import Callbacks
from unswayed._jit.routine import Routine
from unswayed.bandits.engine.buffers import blank_tickets
from unswayed.bandits.game import Game, Offer, Ticket, is_impossible
from unswayed.bandits.learners.base import Learner
from unswayed.core.arrays import Words, full
from unswayed.core.errors import InputError
from unswayed.core.streams import Stream

# Threads would only fight over the GIL, and users' objects need not be safe between them.
_ONE_BATCH_AT_A_TIME = threading.RLock()


class Agent(Protocol):
    """One run of an uncompiled learner."""

    def choose(self) -> int | tuple[int, float]:
        """An arm, counted from 0; or the arm and the probability that it had."""

    def update(self, arm: int, reward: float, /) -> None:
        """Learn from the observed reward, scaled to [0, 1], of the oldest unanswered choice."""


class PythonLearner(Learner):
    """A base for learners that are not compiled. They can be simulated, but not served."""

    takes_history = False

    @abstractmethod
    def spawn(self, game: Game, seed: int) -> Agent:
        """A fresh agent for one run, all of whose randomness comes from `seed`."""

    def start(self, game: Game) -> NoReturn:
        raise InputError(f"{self.name} is not compiled, so it can only be simulated")

    @staticmethod
    def choose(state: Any, run: int, t: int, stream: Stream) -> Ticket:
        raise NotImplementedError("the agent chooses")

    @staticmethod
    def update(state: Any, run: int, ticket: Ticket, reward: float, stream: Stream) -> None:
        raise NotImplementedError("the agent learns")


class AgentRoutines:
    """An agent for each run, behind the routines that `LearnerRoutines` has for a compiled one."""

    def __init__(self, learner: PythonLearner, keys: Words, game: Game) -> None:
        self._agents: list[Any] = [
            learner.spawn(game._replace(runs=1, first_run=game.first_run + run), key % 2**32)
            for run, key in enumerate(keys.tolist())
        ]
        if not all(hasattr(self._agents[0], method) for method in ("choose", "update")):
            raise InputError(f"{learner.name}.spawn should return an object with choose and update")
        self._game, self._callbacks = game, Callbacks()
        self.tickets, self.observed = blank_tickets(game.runs), full(game.runs, 0.0)
        self._contextual = learner.contextual
        self.memo = full((game.runs, game.features * learner.contextual), 0.0)
        self.update = self._callbacks.routine(self._update)

    def choose(self, offer: Offer) -> Routine:
        return self._callbacks.routine(functools.partial(self._choose, offer))

    def run(self, loop: Routine, t: int) -> None:
        """Run a routine that calls these."""
        with _ONE_BATCH_AT_A_TIME:
            self._callbacks.run(loop, t)

    def _choose(self, offer: Offer) -> None:
        game, agents = self._game, self._agents
        if self._contextual:
            shown = offer.features.transpose(0, 2, 1) if game.shared else offer.context
            choices = [agent.choose(x) for agent, x in zip(agents, shown.copy(), strict=True)]
        else:
            choices = [agent.choose() for agent in agents]
        checked = [_checked(choice, game.arms) for choice in choices]
        self.tickets.arm[:], self.tickets.probability[:] = zip(*checked, strict=True)
        if self._contextual:
            self.memo[:] = shown[range(game.runs), self.tickets.arm] if game.shared else shown

    def _update(self) -> None:
        memos = [self.memo.copy()] if self._contextual else []
        answers = self.tickets.arm.tolist(), self.observed.tolist(), *memos
        for agent, *answer in zip(self._agents, *answers, strict=True):
            agent.update(*answer)


def _checked(choice: Any, arms: int) -> tuple[int, float]:
    paired = isinstance(choice, tuple) and len(choice) >= 2
    arm, probability = choice[:2] if paired else (choice, math.nan)
    if not (isinstance(arm, int | Integral) and 0 <= int(arm) < arms):
        raise InputError(f"the learner chose {arm!r}, which is not an arm from 0 to {arms - 1}")
    if paired and (not isinstance(probability, Real) or is_impossible(float(probability))):
        raise InputError(f"the learner gave {probability!r}, which is not a probability above 0")
    return int(arm), float(probability)


def _counts_successes(policy: Any) -> bool:
    """Whether it keeps River's Beta posteriors, which take any reward but 0 for a success."""
    from river import bandit, proba

    kept = getattr(policy, "reward_obj", None)
    kept = getattr(kept, "obj", kept)  # inside a rolling window
    return isinstance(policy, bandit.BayesUCB) or isinstance(kept, proba.Beta)


class _RiverAgent:
    def __init__(self, policy: Any, arms: Sequence[int], seed: int) -> None:
        self._policy, self._arms = policy, arms
        self.update = policy.update
        if _counts_successes(policy):
            toss = np.random.default_rng(seed).random
            self.update = lambda arm, reward: policy.update(arm, float(toss() < reward))

    def choose(self) -> int:
        arm: int = self._policy.pull(self._arms)
        return arm


class _River(PythonLearner):
    policy: Any

    @property
    def name(self) -> str:
        return f"river.{type(self.policy).__name__}"

    def spawn(self, game: Game, seed: int) -> Agent:
        fresh = self.policy.clone({"seed": seed} if hasattr(self.policy, "seed") else {})
        return _RiverAgent(fresh, list(range(game.arms)), seed)


def from_river(policy: Any) -> PythonLearner:
    """A policy of `river.bandit` as a learner. Each run gets an untrained clone, seeded afresh."""
    if isinstance(policy, type) or not all(hasattr(policy, name) for name in ("pull", "clone")):
        raise InputError(f"expected a River policy, such as bandit.UCB(delta=1), not {policy!r}")
    return _River(policy)
