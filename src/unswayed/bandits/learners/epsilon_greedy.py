"""ε-greedy with a falling ε (Auer, Cesa-Bianchi and Fischer 2002), or a constant one."""

from typing import NamedTuple

from unswayed._jit.across_runs import lanewise
from unswayed.bandits.game import Game, Offer, Ticket, is_offered
from unswayed.bandits.learners.base import Guarantee
from unswayed.bandits.learners.parts.means import IndexLearner, Means, no_means
from unswayed.bandits.learners.parts.per_arm import get
from unswayed.bandits.learners.parts.ranking import UNPLAYED, chances, draw, top
from unswayed.core.arrays import Floats, position
from unswayed.core.streams import Stream, uniform
from unswayed.core.validation import Positive, Probability


class Rule(NamedTuple):
    """ε is `falling` / t + `constant`."""

    falling: float
    constant: float


def _index(state: Means, run: int, arm: int) -> float:
    """The ranking's index at x = 1: the mean, or `UNPLAYED`."""
    return get(state.ranking.mean, run, arm) + get(state.ranking.slope, run, arm)


def _epsilon(state: Means, t: int, best: float) -> float:
    """Zero until each arm has been played once."""
    chance: float = min(1.0, state.rule.falling / t + state.rule.constant)
    return chance if best < UNPLAYED else 0.0


def _count_offered(offer: Offer, arms: int) -> int:
    if len(offer.restricted) == 0:
        return arms
    among = 0
    for arm in range(arms):
        among += is_offered(offer, arm)
    return among


def _nth_offered(offer: Offer, n: int) -> int:
    if len(offer.restricted) == 0:
        return n
    nth, passed = 0, 0
    for arm in range(len(offer.availability)):
        passed += is_offered(offer, arm)
        nth += passed <= n
    return nth


class EpsilonGreedy(IndexLearner):
    """Plays the best mean so far, or with probability min(1, cK/t) any arm (Auer et al. 2002).

    Args:
        exploration: c. Regret is logarithmic if c is large beside 1/gap²; c = 1/K gives ε = 1/t.
        epsilon: A constant ε, in place of the falling one. Regret is then linear.
        shuffle: Break ties at random. If not, the first arm wins, so first pulls are in order.
    """

    guarantee = Guarantee("nothing", "stationary", "published")

    exploration: Positive = 5.0
    epsilon: Probability | None = None

    def __post_init__(self) -> None:
        if self.epsilon is not None and self.exploration != EpsilonGreedy.exploration:
            raise ValueError("give exploration or epsilon, not both")

    def start(self, game: Game) -> Means:
        falling = self.exploration * game.arms if self.epsilon is None else 0.0
        return no_means(
            game, Rule(falling, self.epsilon or 0.0), optimism=0.0, shuffle=self.shuffle
        )

    @staticmethod
    @lanewise
    def choose(
        state: Means, run: int, t: int, offer: Offer, memo: Floats, stream: Stream
    ) -> Ticket:
        share, among = uniform(stream), _count_offered(offer, state.pulls.arms)
        greedy, ties = draw(state.ranking, run, 1.0, share, offer)
        random, best = _nth_offered(offer, int(share * among)), _index(state, run, greedy)
        chance = _epsilon(state, t, best)
        arm = position(random if uniform(stream) < chance else greedy)
        is_best = (_index(state, run, arm) == best) & (state.ranking.shuffle | (arm == greedy))
        return Ticket(arm, chance / among + is_best * (1.0 - chance) / ties, 0)

    @staticmethod
    def probabilities(state: Means, run: int, t: int, offer: Offer, out: Floats) -> None:
        chances(state.ranking, run, 1.0, offer, out)
        chance = _epsilon(state, t, top(state.ranking, run, 1.0, offer)[0])
        among = _count_offered(offer, len(out))
        for arm in range(len(out)):
            out[arm] = is_offered(offer, arm) * chance / among + (1.0 - chance) * out[arm]
