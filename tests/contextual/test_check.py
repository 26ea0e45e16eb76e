"""Users' own contextual components, and the check that finds their faults."""

import numpy as np
import pytest

from unswayed import bandits
from unswayed import contextual as cx


class _Signs(cx.Learner):
    """Keeps each arm's summed advantage for each sign of the first feature."""

    def start(self, game):
        return np.zeros((game.runs, 2, game.arms)), np.zeros(game.runs, int)

    def memo_size(self, game):
        return 1

    @staticmethod
    def choose(state, run, t, offer, memo, stream):
        memo[run, 0] = state[1][run] = offer.context[run, 0] > 0
        return bandits.Ticket(state[0][run, state[1][run]].argmax(), 1.0)

    @staticmethod
    def update(state, run, ticket, memo, reward, stream):
        state[0][run, int(memo[run, 0]), ticket.arm] += reward - 0.7


class _Stale(_Signs):
    @staticmethod
    def update(state, run, ticket, memo, reward, stream):
        state[0][run, state[1][run], ticket.arm] += reward - 0.7


class _Coin(cx.Environment):
    arms, dimension = 2, 1
    written: int = 2

    def start(self, game):
        return self.written

    @staticmethod
    def present(written, run, t, scene, stream):
        scene.offer.context[run, 0] = side = 1.0 * (bandits.uniform(stream) < 0.5)
        for arm in range(written):
            scene.means[run, arm] = 0.9 if arm == side else 0.1

    @staticmethod
    def pull(written, run, t, arm, mean, stream):
        return mean


def test_a_users_learner_and_environment_pass_and_play():
    cx.check(_Signs(), _Coin(), rounds=100)
    cx.check(_Coin(), rounds=100)
    assert cx.simulate(_Coin(), _Signs(), rounds=1000).wrong_rate[0, -1] == 0.001


def test_a_learner_that_keeps_its_context_in_the_state_is_caught():
    with pytest.raises(bandits.ConformanceError, match=r"needs in `memo\[run\]`"):
        cx.check(_Stale(), _Coin(), rounds=100)


def test_an_environment_that_leaves_a_mean_unwritten_is_caught():
    with pytest.raises(bandits.ConformanceError, match="some means unwritten"):
        cx.check(_Coin(written=1))


def test_the_default_learner_conforms_and_stays_within_its_arrays():
    cx.check(cx.RobustLinUCB(5, randomised=True), rounds=100)
