"""How the conformance checks judge and complain."""

import math
from typing import Any

from unswayed.core.components import Component
from unswayed.core.errors import InputError

_LOG_ODDS = 20.0  # a statistical test fails by chance once in about e^20 times


class ConformanceError(InputError):
    """A component breaks a promise that results rely on."""


def require(holds: Any, component: Component, fault: str) -> None:
    if not holds:
        raise ConformanceError(f"{component.name}: {fault}")


def chance_error(samples: int) -> float:
    """How far from its expectation a mean of numbers in [0, 1] can stray (Hoeffding)."""
    return math.sqrt(_LOG_ODDS / (2 * samples))
