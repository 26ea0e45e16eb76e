"""Episodic MDPs with corrupted rewards and states: environment -> attacker -> learner."""

from unswayed._jit.distributions import beta
from unswayed.core.streams import Stream, normal, uniform
from unswayed.episodic import attackers, environments, learners
from unswayed.episodic.attackers import *  # noqa: F403
from unswayed.episodic.conformance import check
from unswayed.episodic.environments import *  # noqa: F403
from unswayed.episodic.game import END, Game, Record, Report, Step
from unswayed.episodic.learners import *  # noqa: F403
from unswayed.episodic.live.agent import Agent
from unswayed.episodic.live.attacked import to_gymnasium, under_attack
from unswayed.episodic.result import Result
from unswayed.episodic.simulation import simulate

__all__ = [
    "END",
    "Agent",
    "Game",
    "Record",
    "Report",
    "Result",
    "Step",
    "Stream",
    "beta",
    "check",
    "normal",
    "simulate",
    "to_gymnasium",
    "under_attack",
    "uniform",
]
__all__ += attackers.__all__
__all__ += environments.__all__
__all__ += learners.__all__
