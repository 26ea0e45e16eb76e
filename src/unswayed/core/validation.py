"""Parameter types, and Pydantic's complaints in plain words."""

import reprlib
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError

from unswayed.core.errors import InputError, unknown
from unswayed.core.memory import free_memory


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


_Number = BeforeValidator(_not_boolean)

Finite = Annotated[float, Field(allow_inf_nan=False), _Number]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False), _Number]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False), _Number]
Probability = Annotated[float, Field(ge=0, le=1), _Number]
Unlimited = Annotated[float, Field(ge=0), _Number]  # infinity is allowed
Count = Annotated[int, Field(ge=1, le=10**12), _Number]
Index = Annotated[int, Field(ge=0, le=10**12), _Number]
Seed = Annotated[int, Field(ge=0), _Number]

_UNKNOWN_KEY = {"extra_forbidden", "unexpected_keyword_argument"}
_COUNT, _SEED = TypeAdapter[int](Count), TypeAdapter[int](Seed)
_FIRST_RUN = TypeAdapter[int](Annotated[int, Field(ge=0, le=10**8), _Number])


def explain(error: ValidationError, subject: str, keys: Iterable[str] = ()) -> InputError:
    """One sentence for what is wrong with `subject`, whose valid keys are `keys`."""
    # A misspelt key also shows up as a missing one; the misspelling is the cause.
    problem = min(error.errors(), key=lambda problem: problem["type"] not in _UNKNOWN_KEY)
    place = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in problem["loc"])
    place = place.removeprefix(".")
    message = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
    if problem["type"] in _UNKNOWN_KEY:
        return InputError(f"{subject}: {unknown('key', place, keys)}")
    if problem["type"].startswith("missing"):
        return InputError(f"{subject}: {place} is required")
    if isinstance(problem["input"], str | int | float | None):
        message += f", not {reprlib.repr(problem['input'])}"
    return InputError(f"{subject}: {place} {message}" if place else f"{subject}: {message}")


def _checked(adapter: TypeAdapter[int], name: str, value: object) -> int:
    try:
        return adapter.validate_python(value)
    except ValidationError as error:
        raise explain(error, name) from None


def check_count(name: str, value: object) -> int:
    """`value` as a whole number from 1 to 10^12."""
    return _checked(_COUNT, name, value)


def check_seed(value: object) -> int:
    """`value` as a whole number from 0 up."""
    return _checked(_SEED, "seed", value)


def check_first_run(value: object) -> int:
    """`value` as a whole number from 0 to 10^8, well short of where the runs' keys repeat."""
    return _checked(_FIRST_RUN, "first_run", value)


def check_memory(needed: float, what: str, remedy: str) -> None:
    """Refuse, before any work, a job whose `needed` bytes this process cannot have."""
    if needed > 2**26 and needed > (free := free_memory()):
        raise InputError(
            f"{what} needs {needed / 2**30:,.1f} GiB of memory and {free / 2**30:,.1f} GiB "
            f"is free; {remedy}"
        )
