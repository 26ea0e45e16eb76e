"""What a policy is built from, checked once."""

import math
import os
import reprlib
import stat
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Self

import pydantic

from unswayed.core.errors import InputError
from unswayed.core.validation import Count, Finite, Index, Seed, Unlimited, explain
from unswayed.online.durable.address import is_url
from unswayed.online.features import Declared, declared, encoded_size, per_feature
from unswayed.storage.atomic import PRIVATE

MAX_PENDING = 10_000_000
_PENDING_WITHOUT_WINDOW = 100_000
_RETRACTABLE = 250_000
# Each remembered decision keeps its features, so with many of them the usual limits are lower.
_NUMBERS_PENDING, _NUMBERS_RETRACTABLE = 2**27, 2**22
_FOR_LIFE = "reward_range", "lower_is_better", "seed", "features", "centre", "scale"

_Seconds = Annotated[Unlimited, pydantic.Field(gt=0)]


class Settings(pydantic.BaseModel, frozen=True, extra="forbid", ser_json_inf_nan="strings"):
    """The arguments of `Policy`, apart from the learner and the arms."""

    features: Annotated[Declared, pydantic.BeforeValidator(declared)] = ()
    shared: bool = False
    centre: tuple[float | None, ...] = ()
    scale: tuple[float | None, ...] = ()
    reward_range: tuple[Finite, Finite] = (0.0, 1.0)
    lower_is_better: bool = False
    window: _Seconds | None = None
    max_pending: Annotated[Count, pydantic.Field(le=MAX_PENDING)]
    default_reward: Finite | None = None
    source_limit: Count | None = 1
    source_period: _Seconds = 86_400.0
    sticky: bool = False
    max_retractable: Annotated[Index, pydantic.Field(le=MAX_PENDING)] = _RETRACTABLE
    costly_probabilities: bool = False
    seed: Seed | None = None

    @classmethod
    def checked(cls, window: Any = None, max_pending: Any = None, **others: Any) -> Self:
        """Settings from a user's arguments."""
        if max_pending is None and window == math.inf:
            raise InputError("an endless window closes by count alone; give max_pending")
        try:
            others["features"] = features = declared(others.get("features"))
        except ValueError as error:
            raise InputError(f"Policy: features: {error}") from None
        if max_pending is None:
            max_pending = _usual_max_pending(window, features)
        if others.get("max_retractable") is None:
            most = _NUMBERS_RETRACTABLE // (encoded_size(features) or 1)
            others["max_retractable"] = min(_RETRACTABLE, most)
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
        usual = _usual_max_pending(self.window, self.features)
        if "window" in changes and self.max_pending == usual:
            kept["max_pending"] = None
        new = self.checked(**kept | changes)
        for name in _FOR_LIFE:
            if getattr(new, name) != kept[name]:
                raise InputError(
                    f"{name} cannot change from {kept[name]!r}; "
                    "make a new policy, and warm_start it from this one's log"
                )
        return new

    @pydantic.field_validator("centre", "scale", mode="before")
    @classmethod
    def _one_for_each(cls, given: object, info: pydantic.ValidationInfo) -> object:
        return per_feature(info.data.get("features", ()), given, info.field_name == "scale")

    @pydantic.model_validator(mode="after")
    def _check_features(self) -> Self:
        if self.shared and not self.features:
            raise ValueError("shared=True needs features=")
        for place, centre in enumerate(self.centre):
            if centre is not None and not (self.scale and self.scale[place]):
                raise ValueError(f"{self.features[place][0]!r} has a centre, so give it a scale")
        return self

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


def _usual_max_pending(window: object, features: Declared) -> int:
    usual = _PENDING_WITHOUT_WINDOW if window is None else MAX_PENDING
    return min(usual, _NUMBERS_PENDING // (encoded_size(features) or 1))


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


def make_private(path: Path) -> None:
    """Close a file that will hold the key to the ids, unless its mode was chosen on purpose."""
    with suppress(OSError):
        if stat.S_IMODE(path.stat().st_mode) == 0o644:  # as version 1 and `touch` make files
            path.chmod(PRIVATE)
