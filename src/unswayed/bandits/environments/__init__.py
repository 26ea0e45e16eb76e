"""Bandit environments."""

from unswayed.bandits.environments.base import Environment
from unswayed.bandits.environments.changing import Drifting, Piecewise
from unswayed.bandits.environments.stationary import (
    Bernoulli,
    Beta,
    Fixed,
    Gaussian,
    OneBest,
    Stationary,
)
from unswayed.bandits.environments.table import Table

__all__ = [
    "Bernoulli",
    "Beta",
    "Drifting",
    "Environment",
    "Fixed",
    "Gaussian",
    "OneBest",
    "Piecewise",
    "Stationary",
    "Table",
]
