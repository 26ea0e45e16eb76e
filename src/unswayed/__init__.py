"""Online learning when someone corrupts the feedback."""

import importlib
from typing import TYPE_CHECKING

from unswayed._version import __version__ as __version__
from unswayed.core.errors import InputError

if TYPE_CHECKING:
    from unswayed import audit, bandits, block, contextual, episodic, experiments, offpolicy, online
    from unswayed.online import Decision, Policy

__all__ = [
    "Decision",
    "InputError",
    "Policy",
    "audit",
    "bandits",
    "block",
    "contextual",
    "episodic",
    "experiments",
    "offpolicy",
    "online",
]

if not TYPE_CHECKING:  # a checker that saw this would accept any misspelt name

    def __getattr__(name: str) -> object:
        """Import on first use, so that `import unswayed` loads neither NumPy nor Numba."""
        if name in ("Decision", "Policy"):
            return getattr(importlib.import_module("unswayed.online"), name)
        if name in __all__:
            return importlib.import_module(f"unswayed.{name}")
        raise AttributeError(f"module 'unswayed' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
