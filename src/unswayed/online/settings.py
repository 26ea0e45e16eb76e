"""What a policy is built from, checked once."""

import math
import os
import reprlib
from collections.abc import Iterable
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Self

import pydantic

from unswayed.core.errors import InputError
from unswayed.core.validation import Count, Finite, Index, Seed, Unlimited, explain
from unswayed.online.durable.address import is_url

MAX_PENDING = 10_000_000
_PENDING_WITHOUT_WINDOW = 100_000
_FOR_LIFE = "reward_range", "lower_is_better", "seed"

_Seconds = Annotated[Unlimited, pydantic.Field(gt=0)]


class Settings(pydantic.BaseModel, frozen=True, extra="forbid", ser_json_inf_nan="strings"):
    """The arguments of `Policy`, apart from the learner and the arms."""

    reward_range: tuple[Finite, Finite] = (0.0, 1.0)
    lower_is_better: bool = False
    window: _Seconds | None = None
    max_pending: Annotated[Count, pydantic.Field(le=MAX_PENDING)]
    default_reward: Finite | None = None
    source_limit: Count | None = 1
    source_period: _Seconds = 86_400.0
    sticky: bool = False
    max_retractable: Annotated[Index, pydantic.Field(le=MAX_PENDING)] = 250_000
    costly_probabilities: bool = False
    seed: Seed | None = None

    @classmethod
    def checked(cls, window: Any = None, max_pending: Any = None, **others: Any) -> Self:
        """Settings from a user's arguments."""
        if max_pending is None and window == math.inf:
            raise InputError("an endless window closes by count alone; give max_pending")
        if max_pending is None:
            max_pending = _usual_max_pending(window)
        given = {"window": window, "max_pending": max_pending} | others
        for name in "window", "source_period":
            if isinstance(period := given.get(name), timedelta):
                given[name] = period.total_seconds()
        try:
            return cls(**given)
        except pydantic.ValidationError as error:
            raise explain(error, "Policy", cls.model_fields) from None

    def changed(self, **changes: Any) -> Self:
        """These settings with `changes`. A `max_pending` that was left to the window follows it."""
        kept = dict(self)
        if "window" in changes and self.max_pending == _usual_max_pending(self.window):
            kept["max_pending"] = None
        new = self.checked(**kept | changes)
        for name in _FOR_LIFE:
            if getattr(new, name) != kept[name]:
                raise InputError(
                    f"{name} cannot change from {kept[name]!r}; "
                    "make a new policy, and warm_start it from this one's log"
                )
        return new

    @pydantic.model_validator(mode="after")
    def _check_range(self) -> Self:
        low, high = self.reward_range
        if not 0 < self.span < math.inf:
            raise ValueError(f"reward_range should be (least, greatest), not {self.reward_range}")
        if self.default_reward is not None and not low <= self.default_reward <= high:
            raise ValueError(f"default_reward should be in the range {self.reward_range}")
        return self

    @property
    def span(self) -> float:
        """The greatest reward minus the least."""
        return self.reward_range[1] - self.reward_range[0]

    @property
    def worst(self) -> float:
        """The reward that kernels see as 0."""
        return self.reward_range[self.lower_is_better]

    @property
    def reach(self) -> float:
        """The best reward minus the worst."""
        return -self.span if self.lower_is_better else self.span


def _usual_max_pending(window: object) -> int:
    return _PENDING_WITHOUT_WINDOW if window is None else MAX_PENDING


def listed(values: Iterable[Any], what: str) -> list[Any]:
    """`values` as a list. A lone string would otherwise pass as a list of its letters."""
    if isinstance(values, (str, bytes)) or not isinstance(values, Iterable):
        raise InputError(f"{what} should be a list, not {reprlib.repr(values)}")
    return list(values)


def writable(path: str | os.PathLike[str]) -> Path:
    """`path`, if it can name a file."""
    if is_url(path):
        raise InputError("this takes the name of a file, and not a database's address")
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder; give the name of a file")
    if not path.parent.is_dir():
        raise InputError(f"there is no folder {path.parent} to hold {path.name}")
    return path
