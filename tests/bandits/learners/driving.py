"""One run of a learner's compiled kernels, with the rewards in a test's hands."""

from functools import cached_property

import numpy as np

from unswayed import bandits
from unswayed.bandits.engine.learner_stages import LearnerRoutines
from unswayed.bandits.game import blank_offer
from unswayed.core.streams import Role, stream_keys

# Each layout of the kernels is compiled apart, so the tests keep to one size for each.
FEW, MANY = 5, 40

EVERY = [
    bandits.UCB1(),
    bandits.RobustUCB(3),
    bandits.EpsilonGreedy(),
    bandits.Thompson(),
    bandits.RobustThompson(3),
    bandits.HealingThompson(),
    bandits.TsallisINF(),
    bandits.TsallisINF("reduced-variance"),
    bandits.TrimmedTsallis(3),
    bandits.Exp3P(),
    bandits.Exp3IX(),
    bandits.Elimination(3),
    bandits.LayeredElimination(),
    bandits.BARBAR(scale=4),
    bandits.Exp3(),
    bandits.ExpRb(3),
]


class ByHand:
    def __init__(self, learner, arms, horizon=None, seed=0, span=1.0):
        self.learner, self.arms, self.t = learner, arms, 0
        game = bandits.Game(1, arms, horizon, span)
        self.state = learner.start(game)
        self._chances, self._offer = np.zeros(arms), blank_offer(1, arms)
        counters = stream_keys(seed, Role.LEARNER, range(1))
        self.routines = LearnerRoutines(learner, self.state, counters, game)
        self._tickets, self._observed = self.routines.tickets, self.routines.observed
        self._choose, self._update = self.routines.choose(self._offer), self.routines.update

    def choose(self):
        self.t += 1
        self._choose.run(self.t)
        return bandits.Ticket(*(column[0].item() for column in self._tickets))

    def hand(self, routine, ticket, reward=0.0):
        for column, value in zip(self._tickets, ticket, strict=True):
            column[0] = value
        self._observed[0] = reward
        routine.run(self.t)

    def update(self, ticket, reward):
        self.hand(self._update, ticket, reward)

    def play(self, rewards):
        """A round for each row of `rewards`; returns the arms."""
        arms = []
        for row in rewards:
            ticket = self.choose()
            self.update(ticket, row[ticket.arm])
            arms.append(ticket.arm)
        return arms

    @cached_property
    def _peek(self):
        return self.routines.probabilities(self._offer, self._chances)

    def probabilities(self):
        self._peek.run(self.t + 1)
        return self._chances.copy()

    def statistics(self):
        return self.learner.statistics(self.state)

    def restore(self, statistics, t):
        self.t = t
        self.learner.restore(self.state, statistics)
        self.routines.rebuild.run(t)


def uneven_rewards(rounds, arms, seed=1):
    """Continuous rewards whose means run from 0.83 down to 0.2."""
    return np.random.default_rng(seed).random((rounds, arms)) ** np.linspace(0.2, 4, arms)
