"""Contextual bandits with corrupted rewards, on the bandit engine."""

from unswayed.contextual import attackers, environments, learners
from unswayed.contextual.attackers import *  # noqa: F403
from unswayed.contextual.conformance import check
from unswayed.contextual.environments import *  # noqa: F403
from unswayed.contextual.learners import *  # noqa: F403
from unswayed.contextual.simulation import Result, simulate

__all__ = ["Result", "check", "simulate"]
__all__ += attackers.__all__
__all__ += environments.__all__
__all__ += learners.__all__
