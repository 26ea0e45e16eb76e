"""Thompson sampling with Beta posteriors (Thompson 1933; Agrawal and Goyal 2012)."""

import math

from unswayed.bandits.game import Game, Offer, Ticket
from unswayed.bandits.learners.base import Guarantee, Learner, Statistics
from unswayed.bandits.learners.parts import sampler
from unswayed.bandits.learners.parts.posterior import winning_chances
from unswayed.bandits.learners.parts.sampler import Sampler
from unswayed.core.arrays import Floats, Ints
from unswayed.core.streams import Stream, uniform


def _count(state: Sampler, run: int, arm: int, successes: float, failures: float) -> None:
    state.a[run, arm] += successes
    state.b[run, arm] += failures
    sampler.classify(state, run, arm)


class Thompson(Learner):
    """Plays the arm with the largest draw from its Beta posterior (Agrawal and Goyal 2012).

    A reward between 0 and 1 counts as a success with that probability.
    """

    guarantee = Guarantee("nothing", "stationary", "published")
    takes_subsets = True
    counts_offers = False

    def start(self, game: Game) -> Sampler:
        return sampler.uniform_priors(game)

    @staticmethod
    def choose(
        state: Sampler, run: int, t: int, offer: Offer, memo: Floats, stream: Stream
    ) -> Ticket:
        return Ticket(sampler.draw(state, run, offer, stream), math.nan, 0)

    @staticmethod
    def update(state: Sampler, run: int, ticket: Ticket, reward: float, stream: Stream) -> None:
        success = 1.0 * (uniform(stream) < reward)
        _count(state, run, ticket.arm, success, 1.0 - success)

    @staticmethod
    def forget(state: Sampler, run: int, ticket: Ticket, reward: float, stream: Stream) -> None:
        success = 1.0 * (uniform(stream) < reward)
        _count(state, run, ticket.arm, -success, success - 1.0)

    @staticmethod
    def absorb(
        state: Sampler, run: int, arm: int, count: float, total: float, stream: Stream
    ) -> None:
        successes = min(math.floor(total) + (uniform(stream) < total % 1.0), count)
        _count(state, run, arm, successes, count - successes)

    @staticmethod
    def needs_upkeep(state: Sampler, run: int, t: int) -> bool:
        return sampler.is_bar_due(state, run)

    @staticmethod
    def upkeep(state: Sampler, run: int, t: int) -> None:
        sampler.move_bar(state, run)

    @staticmethod
    def rebuild(state: Sampler, run: int, t: int) -> None:
        sampler.classify_all(state, run)

    @staticmethod
    def probabilities(state: Sampler, run: int, t: int, offer: Offer, out: Floats) -> None:
        winning_chances(state.a[run], state.b[run], offer, out)

    def is_sound(self, saved: Statistics, tags: Ints) -> bool:
        return all(((shape > 0.5) & (shape < 1e18)).all() for shape in saved.per_arm.values())

    def statistics(self, state: Sampler) -> Statistics:
        return Statistics({"a": state.a[0], "b": state.b[0]}, sampler.bar_of(state))
