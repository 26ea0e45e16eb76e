"""Checks on a compiled learner, driven one call at a time."""

import math
from typing import Any, NamedTuple

import numpy as np

from unswayed.bandits.engine.learner_stages import LearnerRoutines
from unswayed.bandits.game import Game, Ticket, blank_offer
from unswayed.bandits.learners.base import Learner, arrays_of
from unswayed.core.arrays import Floats, full
from unswayed.core.conformance import ConformanceError, chance_error, require
from unswayed.core.errors import InputError
from unswayed.core.streams import Role, stream_keys

_DRAWS = 3000


class Choice(NamedTuple):
    ticket: Ticket
    memo: Floats  # (memo size,)


class Solo:
    """One run of a learner, a call at a time, as a `Policy` drives it. Features are random."""

    def __init__(self, learner: Learner, game: Game) -> None:
        self.t, self.state = 0, learner.start(game)
        counters = stream_keys(0, Role.LEARNER, range(1))
        self.routines = LearnerRoutines(learner, self.state, counters, game)
        self.offer = blank_offer(1, game.arms, features=game.features, shared=game.shared)
        self._choose, self._features = self.routines.choose(self.offer), np.random.default_rng(0)

    def show_features(self, source: np.random.Generator) -> None:
        for features in self.offer.context, self.offer.features:
            features[...] = source.uniform(-1, 1, features.shape)

    def choose(self) -> Choice:
        self.t += 1
        self.show_features(self._features)
        return Choice(self._ticket(self.t), self.routines.memo[0].copy())

    def update(self, choice: Choice, reward: float) -> None:
        for column, value in zip(self.routines.tickets, choice.ticket, strict=True):
            column[0] = value
        self.routines.memo[0], self.routines.observed[0] = choice.memo, reward
        self.routines.update.run(self.t)

    def snapshot(self) -> dict[str, Any]:
        return {name: array.copy() for name, array in arrays_of(self.state).items()}

    def redraw(self, times: int) -> list[Ticket]:
        """The next choice, made again and again from the same state and features."""
        arrays, saved, tickets = arrays_of(self.state), self.snapshot(), []
        for _ in range(times):
            tickets.append(self._ticket(self.t + 1))
            for name, array in arrays.items():
                array[...] = saved[name]
        return tickets

    def _ticket(self, t: int) -> Ticket:
        self._choose.run(t)
        return Ticket(*(column[0] for column in self.routines.tickets))


def check_learner(learner: Learner, game: Game) -> None:
    """It copes with late rewards and one-sided ones, and it tells the truth about its draws."""
    arms, rounds = game.arms, game.horizon or 1
    try:
        learner.start(game._replace(horizon=None))
    except InputError:
        pass  # it says that it needs a horizon
    except TypeError as error:
        raise ConformanceError(
            f"{learner.name}: start fails when game.horizon is None, as it is in a Policy; "
            "cope without it, or raise InputError"
        ) from error

    solo = Solo(learner, game)
    fresh = solo.snapshot()
    for batches, size in (1, 10), (max(0, rounds - 20), 1):
        for _ in range(batches):
            for choice in reversed([solo.choose() for _ in range(size)]):
                solo.update(choice, choice.ticket.arm / (arms - 1))
        tickets = solo.redraw(_DRAWS)
        for name, array in solo.snapshot().items():
            # An infinite bound can be meant; one that leaves the probability undefined is not.
            spoilt = np.isnan(array) | np.isinf(array) & math.isnan(tickets[0].probability)
            spoilt &= np.isfinite(fresh[name]).all()
            require(not spoilt.any(), learner, f"{name} is not finite after {solo.t} rounds")
        _check_probabilities(learner, solo, tickets, arms)
    _check_fractions(learner, game)


def _check_fractions(learner: Learner, game: Game) -> None:
    """Attackers leave fractions even of 0/1 rewards, so rounding them away skews a comparison."""

    def learned(reward: float) -> list[bytes]:
        solo = Solo(learner, game)
        for _ in range(min(20, game.horizon or 1)):
            solo.update(solo.choose(), reward)
        return [array.tobytes() for array in arrays_of(solo.state).values()]

    after = {reward: learned(reward) for reward in (0.0, 0.01, 0.99, 1.0)}
    for reward, far_end in (0.99, 0.0), (0.01, 1.0):
        require(
            after[0.0] == after[1.0] or after[reward] != after[far_end],
            learner,
            f"it takes a reward of {reward} for {far_end:g}. Rewards lie anywhere in [0, 1]: sum "
            "them in an array of floats, or toss a coin with `uniform(stream) < reward`",
        )


def _check_probabilities(learner: Learner, solo: Solo, tickets: list[Ticket], arms: int) -> None:
    shares = np.bincount([ticket.arm for ticket in tickets], minlength=arms) / len(tickets)
    claims = [("its ticket", ticket.arm, ticket.probability) for ticket in set(tickets)]
    if learner.implements("probabilities"):
        before, chances = solo.snapshot(), full(arms, math.nan)
        solo.routines.probabilities(solo.offer, chances).run(solo.t + 1)
        # Scoring features needs scratch space; `contextual.check` sees that nothing else changes.
        for name, array in () if learner.contextual else solo.snapshot().items():
            unchanged = np.array_equal(array, before[name], equal_nan=True)
            require(unchanged, learner, f"probabilities changes {name}")
        total = chances.sum()
        require(abs(total - 1.0) < 1e-6, learner, f"probabilities adds up to {total:.6g}")
        claims += [("probabilities", arm, chance) for arm, chance in enumerate(chances)]
    for source, arm, chance in claims:
        require(
            not abs(shares[arm] - chance) > chance_error(len(tickets)),
            learner,
            f"in round {solo.t + 1} it draws arm {arm} with a probability near {shares[arm]:.2f}, "
            f"but {source} says {chance:.2f}. Give the arm's whole chance, or NaN",
        )
