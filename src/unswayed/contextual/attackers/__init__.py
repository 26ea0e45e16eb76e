"""Contextual attackers."""

from unswayed.contextual.attackers.base import Attacker
from unswayed.contextual.attackers.bots import Bots
from unswayed.contextual.attackers.fitting import Ambush, ContextualACE
from unswayed.contextual.attackers.flip_theta import FlipTheta
from unswayed.contextual.attackers.flood import FloodLink
from unswayed.contextual.attackers.lowering import Bury, Promote, TopN, ZeroBest

__all__ = [
    "Ambush",
    "Attacker",
    "Bots",
    "Bury",
    "ContextualACE",
    "FlipTheta",
    "FloodLink",
    "Promote",
    "TopN",
    "ZeroBest",
]
