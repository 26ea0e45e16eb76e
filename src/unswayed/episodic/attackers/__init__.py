"""Attackers on rewards and states."""

from unswayed.episodic.attackers.base import Attacker
from unswayed.episodic.attackers.hijacking import Kill, Starve, Teach, Undercut
from unswayed.episodic.attackers.random_corruption import RandomCorruption
from unswayed.episodic.attackers.targeted import Flip, Lure, Spoof, Teleport

__all__ = [
    "Attacker",
    "Flip",
    "Kill",
    "Lure",
    "RandomCorruption",
    "Spoof",
    "Starve",
    "Teach",
    "Teleport",
    "Undercut",
]
