"""The bodies of requests and answers. Their docstrings go into the OpenAPI document."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field

from unswayed.online import Status
from unswayed.online.arms import Arm

MAX_BATCH = 10_000

type Several[Item] = Annotated[list[Item], Field(max_length=MAX_BATCH)]
Source = str | int
Number = Annotated[float, Field(allow_inf_nan=False)]
Features = dict[str, Any] | list[Any]  # the policy checks the values


def _parsed(time: object) -> object:
    if not isinstance(time, str):
        return time
    if (moment := datetime.fromisoformat(time)).tzinfo is None:
        raise ValueError("needs its offset from UTC, such as Z")
    return moment


class Request(BaseModel, extra="forbid", strict=True):
    pass


class Offer(Request):
    """What the decisions of one call to the policy have in common."""

    available: list[Arm] | None = Field(None, description="The arms to draw from, if not all.")
    learn: bool = Field(True, description="False serves a visit without learning from it.")
    sticky: bool | None = Field(None, description="A source keeps its arm for its period.")
    actions: dict[str, Features] | list[Features] | None = Field(
        None, description="For a shared model, each arm's features: by name, or in the arms' order."
    )


class Decide(Offer):
    """One decision."""

    source: Source | None = Field(None, description="Who is asking: an address, an account.")
    context: Features | None = Field(None, description="The visit's features, by name or in order.")


class DecideBatch(Offer):
    """Many decisions: a count, or a source or a context for each."""

    count: int | None = Field(None, ge=1, le=MAX_BATCH)
    sources: Several[Source | None] | None = None
    contexts: Several[Features] | None = None


class Reward(Request):
    """The reward of a decision."""

    id: str
    reward: Number
    time: Annotated[Number | datetime | None, BeforeValidator(_parsed)] = Field(
        None, description="When it was earned, as Unix seconds or RFC 3339. By default now."
    )


class RewardBatch(Request):
    """Many rewards. One bad row refuses all."""

    rewards: Several[Reward]


class Retract(Request):
    """Decisions to take back: by id, by source, or by a source's key in the status."""

    ids: Several[str] = []
    sources: Several[Source] = []
    keys: Several[Annotated[str, Field(pattern="^[0-9a-f]{16}$")]] = []


class ChangeArms(Request):
    """Arms to retire and to add, in one step."""

    add: Several[Arm] = []
    retire: Several[Arm] = []


class Prune(Request):
    """Drop the older part of the log. What is learned, pending or retractable stays."""

    older_than: Number = Field(ge=0, le=1e10, description="Seconds.")


class Decided(BaseModel):
    """`probability` is null where it is costly and the policy does not work it out."""

    id: str
    arm: Arm
    probability: float | None


class DecidedBatch(BaseModel):
    decisions: list[Decided]


class Counted(BaseModel):
    """False for a repeat, a late reward, or a decision that is not learned from."""

    counted: bool


class CountedBatch(BaseModel):
    counted: list[bool]


class Retracted(BaseModel):
    retracted: int


class Arms(BaseModel):
    arms: list[Arm]


class Failure(BaseModel):
    error: str


def key_text(key: int) -> str:
    """A source's key has 64 bits, which a number in JavaScript would not keep."""
    return key.to_bytes(8, signed=True).hex()


def key_from(text: str) -> int:
    return int.from_bytes(bytes.fromhex(text), signed=True)


def plain_status(status: Status) -> dict[str, Any]:
    """Arms go in a list, since as keys 1 and "1" would be the same."""
    arms = [{"arm": arm, **_plain(found)} for arm, found in status.arms.items()]
    sources = [_plain(one) | {"key": key_text(one.key)} for one in status.heaviest_sources]
    parts = {name: _plain(part) for name, part in vars(status).items()}
    return parts | {"arms": arms, "heaviest_sources": sources}


def _plain(value: Any) -> Any:
    if hasattr(value, "_asdict"):
        return {name: _plain(part) for name, part in value._asdict().items()}
    return list(map(_plain, value)) if isinstance(value, list) else value
