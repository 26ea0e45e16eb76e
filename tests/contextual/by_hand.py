"""One run of a contextual learner with the features in a test's hands, and plain regressions."""

import numpy as np

from unswayed.bandits import Game, Ticket
from unswayed.bandits.engine.learner_stages import LearnerRoutines
from unswayed.bandits.game import blank_offer
from unswayed.core.streams import Role, stream_keys

# Small sizes are compiled apart, so the tests keep to one, and to one beyond them.
SMALL, LARGE = 5, 14


class ByHand:
    def __init__(self, learner, arms, features, shared=False, restricted=False, **game):
        game = Game(1, arms, features=features, shared=shared, **game)
        self.t, self.shared, self.state = 0, shared, learner.start(game)
        self.offer = blank_offer(1, arms, restricted, features, shared)
        keys = stream_keys(0, Role.LEARNER, range(1))
        self.routines = LearnerRoutines(learner, self.state, keys, game)
        self._choose = self.routines.choose(self.offer)

    def show(self, features):
        """A context, or a row for each arm."""
        (self.offer.features if self.shared else self.offer.context)[0] = np.transpose(features)

    def choose(self, features):
        self.t += 1
        self.show(features)
        self._choose.run(self.t)
        ticket = Ticket(*(column[0].item() for column in self.routines.tickets))
        return ticket, self.routines.memo[0].copy()

    def update(self, ticket, memo, reward):
        self.routines.tickets.arm[0], self.routines.memo[0] = ticket.arm, memo
        self.routines.observed[0] = reward
        self.routines.update.run(self.t)


class Regressions:
    """Keeps V and Σ w φ y, and solves them afresh for every question."""

    def __init__(self, arms, size, ridge, shared):
        self.arms, self.shared = arms, shared
        self.V = np.tile(ridge * np.eye(size), (arms, 1, 1))
        self.b = np.zeros((arms, size))

    def assess(self, features):
        """m and u for each arm."""
        rows = np.broadcast_to(features, self.b.shape)
        solved = np.linalg.solve(self.V, rows[..., None])[..., 0]
        return (solved * self.b).sum(axis=1), np.sqrt((solved * rows).sum(axis=1))

    def learn(self, arm, features, y, weight=1.0):
        row, which = (features[arm], slice(None)) if self.shared else (features, arm)
        self.V[which] += weight * np.outer(row, row)
        self.b[which] += weight * y * row
