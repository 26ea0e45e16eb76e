"""What a user can tell an audit, and the sizes that it accepts."""

import re
from datetime import timedelta
from typing import Annotated, Any, Literal, NamedTuple, Self

import pydantic

from unswayed.bandits import Learner
from unswayed.core.validation import Count, Index, NonNegative, Positive, Seed, explain
from unswayed.logs.options import ReadOptions
from unswayed.online.events import learner_from

USUAL_ROUNDS = 100_000
MAX_ROUNDS = 10_000_000
MAX_ARM_ROUNDS = 2_000_000_000

SECONDS = {"second": 1, "minute": 60, "hour": 3_600, "day": 86_400, "week": 604_800}
SECONDS["month"] = 30 * SECONDS["day"]
_SHORT = {"s": "second", "sec": "second", "min": "minute", "h": "hour", "d": "day", "": "round"}

type Unit = Literal["round", "second", "minute", "hour", "day", "week", "month"]


class Rate(NamedTuple):
    amount: Positive
    per: Unit


class Delay(NamedTuple):
    amount: NonNegative
    unit: Unit


def _unit(text: str) -> str:
    name = text.strip().lower()
    return _SHORT.get(name, name.removesuffix("s"))


class Settings(ReadOptions, frozen=True, extra="forbid", arbitrary_types_allowed=True):
    """The keywords of `audit`, beside those of `ReadOptions`. The command has a flag for each.

    Attributes:
        policy: The learner to attack, or its name. By default Thompson sampling, or LinUCB
            with features, or the learner that served a durable policy's log.
        rounds: How many real visits each simulated run has. By default 100,000, or twenty times
            the delay if that is more.
        delay: How late rewards reach the learner: a number of visits, or text such as "10min".
            By default what the log shows, or none.
        traffic: Real visits, as text such as "50000/day". By default the log's own pace.
        top: With groups, how many of those with the most at stake are simulated.
        threat: A tamperer's budget to protect against, in place of the audit's own choice.
        fraud_rate: Sustained corruption in reward units: a number for each round, or text such
            as "50/day".
        seed: For the simulations.
        threads: By default, every core. The result does not depend on it.
    """

    policy: Learner | None = None
    rounds: Annotated[int, pydantic.Field(ge=100, le=MAX_ROUNDS)] | None = None
    delay: Delay | None = None
    traffic: Rate | None = None
    top: Index = 50
    threat: Positive | None = None
    fraud_rate: Rate | None = None
    seed: Seed = 0
    threads: Count | None = None

    @pydantic.field_validator("fraud_rate", "traffic", mode="before")
    @classmethod
    def _split_rate(cls, rate: object) -> object:
        if isinstance(rate, str) and "/" in rate:
            amount, _, per = rate.partition("/")
            return amount.strip(), _unit(per)
        return rate if rate is None or isinstance(rate, tuple) else (rate, "round")

    @pydantic.field_validator("traffic")
    @classmethod
    def _has_a_time(cls, rate: Rate | None) -> Rate | None:
        if rate and rate.per == "round":
            raise ValueError("should be visits in some time, such as 50000/day")
        return rate

    @pydantic.field_validator("delay", mode="before")
    @classmethod
    def _split_delay(cls, delay: object) -> object:
        if isinstance(delay, timedelta):
            return delay.total_seconds(), "second"
        if isinstance(delay, str) and (parts := re.fullmatch(r"(.*[\d.])\s*([a-zA-Z]*)\s*", delay)):
            return parts[1], _unit(parts[2])
        return delay if delay is None or isinstance(delay, tuple) else (delay, "round")

    @classmethod
    def checked(cls, keywords: dict[str, Any]) -> Self:
        """Settings from a user's keywords; what is wrong with them is an `InputError`."""
        if (policy := keywords.get("policy")) is not None:
            policy = learner_from(policy)
        try:
            return cls.model_validate(keywords | {"policy": policy})
        except pydantic.ValidationError as error:
            raise explain(error, "audit", cls.model_fields) from None
