"""ε-greedy with a falling ε (Auer, Cesa-Bianchi and Fischer 2002)."""

from typing import NamedTuple

from unswayed._jit.across_runs import lanewise
from unswayed.bandits.game import Game, Ticket
from unswayed.bandits.learners.base import Guarantee
from unswayed.bandits.learners.parts.means import IndexLearner, Means, count_pull, no_means
from unswayed.bandits.learners.parts.per_arm import get
from unswayed.bandits.learners.parts.ranking import UNPLAYED, chances, draw, draw_among, top
from unswayed.bandits.learners.parts.sweeps import EVERY_ARM, is_offered
from unswayed.core.arrays import Floats, Ints, position
from unswayed.core.streams import Stream, uniform
from unswayed.core.validation import Positive


class Candidates(NamedTuple):
    """The greedy draw and the uniform one."""

    greedy: int
    ties: int
    random: int
    among: int


def _index(state: Means, run: int, arm: int) -> float:
    """The ranking's index at x = 1: the mean, or `UNPLAYED`."""
    return get(state.ranking.mean, run, arm) + get(state.ranking.slope, run, arm)


def epsilon(state: Means, t: int, best: float) -> float:
    """Zero until each arm has been played once."""
    return min(1.0, state.exploration * state.pulls.arms / t) if best < UNPLAYED else 0.0


def _toss(state: Means, run: int, t: int, drawn: Candidates, stream: Stream) -> Ticket:
    best = _index(state, run, drawn.greedy)
    chance = epsilon(state, t, best)
    arm = position(drawn.random if uniform(stream) < chance else drawn.greedy)
    is_best = _index(state, run, arm) == best
    count_pull(state, run, arm)
    return Ticket(arm, chance / drawn.among + is_best * (1.0 - chance) / drawn.ties, 0)


def _count_offered(offers: Ints, arms: int) -> int:
    among = 0
    for arm in range(arms):
        among += is_offered(offers, arm)
    return among


def _mix(state: Means, run: int, t: int, offers: Ints, out: Floats) -> None:
    chances(state.ranking, run, 1.0, offers, out)
    chance = epsilon(state, t, top(state.ranking, run, 1.0, offers)[0])
    among = _count_offered(offers, len(out))
    for arm in range(len(out)):
        out[arm] = is_offered(offers, arm) * chance / among + (1.0 - chance) * out[arm]


class EpsilonGreedy(IndexLearner):
    """Plays the best mean so far, or with probability min(1, cK/t) any arm (Auer et al. 2002).

    Args:
        exploration: c. Regret is logarithmic if c is large beside 1/gap²; c = 1/K gives ε = 1/t.
    """

    guarantee = Guarantee("nothing", "stationary", "published")

    exploration: Positive = 5.0

    def start(self, game: Game) -> Means:
        return no_means(game, self.exploration, optimism=0.0)

    @staticmethod
    @lanewise
    def choose(state: Means, run: int, t: int, stream: Stream) -> Ticket:
        share, arms = uniform(stream), state.pulls.arms
        greedy, ties = draw(state.ranking, run, 1.0, share)
        return _toss(state, run, t, Candidates(greedy, ties, int(share * arms), arms), stream)

    @staticmethod
    def choose_among(state: Means, run: int, t: int, offers: Ints, stream: Stream) -> Ticket:
        share, among = uniform(stream), _count_offered(offers, len(offers))
        greedy, ties = draw_among(state.ranking, run, 1.0, share, offers)
        random, passed = 0, 0
        for arm in range(len(offers)):
            passed += is_offered(offers, arm)
            random += passed <= share * among
        return _toss(state, run, t, Candidates(greedy, ties, random, among), stream)

    @staticmethod
    def probabilities(state: Means, run: int, t: int, out: Floats) -> None:
        _mix(state, run, t, EVERY_ARM, out)

    @staticmethod
    def probabilities_among(state: Means, run: int, t: int, offers: Ints, out: Floats) -> None:
        _mix(state, run, t, offers, out)
