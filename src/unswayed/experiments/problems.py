"""The kinds of problem that an experiment can pose."""

import importlib
from types import ModuleType
from typing import NamedTuple

from unswayed.core.components import Component


class Problem(NamedTuple):
    packages: tuple[str, ...]  # the one with `simulate`, then those that it stands on
    time_unit: str
    unit_steps: int  # rounds or episodes, over all its runs, that make a unit worth a file
    group: int  # runs that are best played together

    @property
    def module(self) -> ModuleType:
        return importlib.import_module(f"unswayed.{self.packages[0]}")

    @property
    def length_key(self) -> str:
        """The keyword of `simulate`, and the key of a spec, for a run's length."""
        return f"{self.time_unit}s"

    def base(self, role: str) -> type[Component]:
        """The class that every "environment", "learner" or "attacker" of this problem extends."""
        kind: type[Component] = getattr(self.module, role.title())
        return kind


PROBLEMS = {
    "bandit": Problem(("bandits", "logs", "core", "_jit"), "round", 100_000_000, 8),
    "contextual": Problem(
        ("contextual", "bandits", "logs", "core", "_jit"), "round", 10_000_000, 1
    ),
    "episodic": Problem(("episodic", "core", "_jit"), "episode", 1_000_000, 1),
    "block": Problem(("block", "episodic", "core", "_jit"), "episode", 50_000, 1),
}
