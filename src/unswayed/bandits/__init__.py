"""Adversarial bandits with corrupted rewards: environment -> attacker -> learner."""

from unswayed._jit.across_runs import lanewise
from unswayed.bandits import attackers, environments, learners
from unswayed.bandits.attackers import *  # noqa: F403
from unswayed.bandits.conformance import ConformanceError, check
from unswayed.bandits.environments import *  # noqa: F403
from unswayed.bandits.game import Game, Offer, Pull, Ticket, Visit, is_offered
from unswayed.bandits.history import History
from unswayed.bandits.learners import *  # noqa: F403
from unswayed.bandits.result import Result
from unswayed.bandits.routing import FloodLink, Routing
from unswayed.bandits.simulation import simulate
from unswayed.bandits.uncompiled import PythonLearner, from_river
from unswayed.core.streams import Stream, normal, uniform

__all__ = [
    "ConformanceError",
    "FloodLink",
    "Game",
    "History",
    "Offer",
    "Pull",
    "PythonLearner",
    "Result",
    "Routing",
    "Stream",
    "Ticket",
    "Visit",
    "check",
    "from_river",
    "is_offered",
    "lanewise",
    "normal",
    "simulate",
    "uniform",
]
__all__ += attackers.__all__
__all__ += environments.__all__
__all__ += learners.__all__
