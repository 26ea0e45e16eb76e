"""What the three players of a bandit game are told, and what they hand each other."""

from typing import Any, NamedTuple

from unswayed.core.arrays import Floats, Ints, full

MAX_ARMS = 1_000_000
_LARGEST = 1e150  # sums of such rewards, and their squares, stay finite


class Game(NamedTuple):
    """The size of a batch of runs. Bounded rewards are scaled to [0, 1]; higher is better."""

    runs: int
    arms: int
    horizon: int | None = None  # None for a learner that is served, or simulated as served
    span: float = 1.0  # the user's reward units in one scaled unit; divide a budget by it
    first_run: int = 0  # the number of the batch's run 0 in the whole simulation
    bounded: bool = True  # if not, rewards are any finite numbers, in the user's own units
    noise: float = 0.5  # rewards are sub-Gaussian with this σ, as all within [0, 1] are with ½
    features: int = 0  # the length of a context, or of an arm's features
    shared: bool = False  # whether the features are the arms' own, for one model that they share
    fresh_arms: bool = False  # whether those are drawn anew in every round
    has_constant: bool = False  # whether the last feature is always 1

    @property
    def reward_range(self) -> tuple[float, float]:
        """The least and the greatest reward that a kernel can meet."""
        return (0.0, 1.0) if self.bounded else (-_LARGEST, _LARGEST)


class Offer(NamedTuple):
    """What a learner chooses from, and what it knows of the visit.

    Attributes:
        availability: (arms,), to be read only if `restricted`. It is 0 for an arm that is
            unavailable now, and otherwise 1 plus the number of choices learned from at which the
            arm was available.
        restricted: Not empty once an arm has been unavailable or has been added. It is a tuple
            so that the compiler knows, and leaves out the branch that is not taken.
        context: (runs, features), for a contextual learner with a model for each arm.
        features: (runs, features, arms), for one with a model that the arms share.
    """

    availability: Ints
    restricted: tuple[int, ...]
    context: Floats
    features: Floats


def blank_offer(
    runs: int, arms: int, restricted: bool = False, features: int = 0, shared: bool = False
) -> Offer:
    """Every arm, with room for a context or, if `shared`, for each arm's features."""
    return Offer(
        availability=full(arms * restricted, 1, int),
        restricted=(0,) * restricted,
        context=full((runs, 0 if shared else features), 0.0),
        features=full((runs, features if shared else 0, arms), 0.0),
    )


def is_offered(offer: Offer, arm: int) -> bool:
    """Whether the learner may choose this arm."""
    return len(offer.restricted) == 0 or bool(offer.availability[arm] > 0)


class Ticket(NamedTuple):
    """All that a learner's `update` needs to know of a choice, however late it comes."""

    arm: int
    probability: float  # NaN where it is too costly to work out
    tag: int = 0  # the learner's own: an epoch, a layer


def is_impossible(probability: Any) -> Any:
    """For a ticket's probability, or an array of them. NaN passes, as it stands for unknown."""
    return (probability <= 0.0) | (probability > 1.0 + 1e-9)


class Pull(NamedTuple):
    """What an attacker sees."""

    t: int  # the round, from 1
    arm: int
    probability: float  # of the learner choosing this arm; NaN for an oblivious attacker
    reward: float  # the true one
    remaining: float  # budget left, in scaled units


class Visit(NamedTuple):
    """What a bot sees."""

    t: int  # the round of the next real visitor
    number: int  # among the bots' visits, from 1
    arm: int  # that it was shown
