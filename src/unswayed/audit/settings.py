"""What a user can tell an audit, and the sizes that it accepts."""

from typing import Annotated, Any, Literal, NamedTuple, Self

import pydantic

from unswayed.bandits import Learner
from unswayed.core.validation import Count, Positive, Seed, explain
from unswayed.logs.options import ReadOptions

MAX_ROUNDS = 10_000_000
MAX_ARM_ROUNDS = 2_000_000_000


class Rate(NamedTuple):
    amount: Positive
    per: Literal["round", "minute", "hour", "day", "week", "month"]


class Settings(ReadOptions, frozen=True, extra="forbid", arbitrary_types_allowed=True):
    """The keywords of `audit`, beside those of `ReadOptions`. The command has a flag for each.

    Attributes:
        policy: The learner to attack, or its name. By default Thompson sampling, or the learner
            that served a durable policy's log.
        rounds: How many decisions each simulated run makes.
        threat: A budget to protect against, in place of the one that the audit would choose.
        fraud_rate: Sustained corruption in reward units: a number for each round, or text such
            as "50/day".
        seed: For the simulations.
        threads: By default, every core. The result does not depend on it.
    """

    policy: Learner | None = None
    rounds: Annotated[int, pydantic.Field(ge=100, le=MAX_ROUNDS)] = 100_000
    threat: Positive | None = None
    fraud_rate: Rate | None = None
    seed: Seed = 0
    threads: Count | None = None

    @pydantic.field_validator("fraud_rate", mode="before")
    @classmethod
    def _split_rate(cls, rate: object) -> object:
        if isinstance(rate, str) and "/" in rate:
            return tuple(part.strip().lower() for part in rate.split("/", 1))
        return rate if rate is None or isinstance(rate, tuple) else (rate, "round")

    @classmethod
    def checked(cls, keywords: dict[str, Any]) -> Self:
        """Settings from a user's keywords; what is wrong with them is an `InputError`."""
        if (policy := keywords.get("policy")) is not None:
            policy = Learner.from_plain(policy)
        try:
            return cls.model_validate(keywords | {"policy": policy})
        except pydantic.ValidationError as error:
            raise explain(error, "audit", cls.model_fields) from None
