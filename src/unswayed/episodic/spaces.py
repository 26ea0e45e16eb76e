"""Gymnasium's discrete spaces, numbered from 0."""

import math
import operator
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from unswayed.core.errors import InputError, import_extra

Form = Literal["number", "tuple", "array"]
IntegerType = Literal["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]


class Numbering(NamedTuple):
    """Numbers the elements of a space, with the last part changing fastest."""

    form: Form
    starts: tuple[int, ...]
    sizes: tuple[int, ...]
    dtypes: tuple[IntegerType, ...] = ()  # of each part; none where all are int64

    @classmethod
    def of(cls, space: Any, what: str) -> Self:
        """For `Discrete`, a flat `MultiDiscrete`, or a `Tuple` of `Discrete`."""
        spaces = import_extra("gymnasium.spaces", "gymnasium")
        if isinstance(space, spaces.MultiDiscrete) and space.nvec.ndim == 1:
            starts, sizes = tuple(space.start.tolist()), tuple(space.nvec.tolist())
            return cls("array", starts, sizes, _dtypes([space] * len(sizes)))
        parts = space.spaces if isinstance(space, spaces.Tuple) else [space]
        if not all(isinstance(part, spaces.Discrete) for part in parts):
            kind = "continuous (Box)" if isinstance(space, spaces.Box) else type(space).__name__
            raise InputError(
                f"the {what} space is {kind}; it should be Discrete, MultiDiscrete or a Tuple of "
                "Discrete (Gymnasium's Discretize wrappers make one)"
            )
        starts, sizes = tuple(int(p.start) for p in parts), tuple(int(p.n) for p in parts)
        form: Form = "tuple" if isinstance(space, spaces.Tuple) else "number"
        return cls(form, starts, sizes, _dtypes(parts))

    @classmethod
    def of_environment(cls, env: Any) -> tuple[Self, Self]:
        """The numberings of `env`'s observations and actions."""
        if not isinstance(env, import_extra("gymnasium", "gymnasium").Env):
            raise InputError(f"expected a Gymnasium environment, not {type(env).__name__}")
        return cls.of(env.observation_space, "observation"), cls.of(env.action_space, "action")

    @property
    def size(self) -> int:
        return math.prod(self.sizes)

    @property
    def span(self) -> str:
        return f"{self.element(0)} to {self.element(self.size - 1)}"

    def number(self, element: Any, what: str) -> int:
        try:
            if self.form == "number":
                number = operator.index(element) - self.starts[0]
                if 0 <= number < self.sizes[0]:
                    return number
            else:
                number = 0
                for part, start, size in zip(element, self.starts, self.sizes, strict=True):
                    if not start <= operator.index(part) < start + size:
                        break
                    number = number * size + operator.index(part) - start
                else:
                    return number
        except TypeError, ValueError:
            pass
        raise InputError(f"the {what} is {element!r}; it should be from {self.span}, in integers")

    def element(self, number: int) -> Any:
        """The element with this number, in the space's own dtype. An int64 is a Python `int`."""
        if self.form == "number":
            number += self.starts[0]
            return np.dtype(self.dtypes[0]).type(number) if self.dtypes else number
        parts = np.add(np.unravel_index(number, self.sizes), self.starts).tolist()
        if self.form == "array":
            return np.array(parts, self.dtypes[0] if self.dtypes else np.int64)
        if not self.dtypes:
            return tuple(parts)
        return tuple(np.dtype(d).type(part) for d, part in zip(self.dtypes, parts, strict=True))


def _dtypes(spaces: Any) -> tuple[IntegerType, ...]:
    names = tuple(space.dtype.name for space in spaces)
    return () if set(names) == {"int64"} else names
