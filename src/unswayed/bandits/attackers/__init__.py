"""Bandit attackers, one source to a file."""

from unswayed.bandits.attackers.ace import ACE
from unswayed.bandits.attackers.ambush import Ambush
from unswayed.bandits.attackers.base import Attacker
from unswayed.bandits.attackers.bots import Bots
from unswayed.bandits.attackers.click_fraud import ClickFraud
from unswayed.bandits.attackers.hijacker import Hijacker
from unswayed.bandits.attackers.jun import JunEpsilonGreedy, JunOracle, JunUCB
from unswayed.bandits.attackers.ma_zhou import MaZhou
from unswayed.bandits.attackers.mirror_gap import MirrorGap
from unswayed.bandits.attackers.observation_free import ObservationFree
from unswayed.bandits.attackers.zero_best import ObliviousZeroBest, ZeroBest
from unswayed.bandits.attackers.zuo import Zuo

__all__ = [
    "ACE",
    "Ambush",
    "Attacker",
    "Bots",
    "ClickFraud",
    "Hijacker",
    "JunEpsilonGreedy",
    "JunOracle",
    "JunUCB",
    "MaZhou",
    "MirrorGap",
    "ObliviousZeroBest",
    "ObservationFree",
    "ZeroBest",
    "Zuo",
]
