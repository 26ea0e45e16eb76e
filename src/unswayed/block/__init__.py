"""Block MDPs: learn a decoder from rich observations, then treat its mistakes as corruption."""

from unswayed.block.decoding.improved import ImprovedPCID
from unswayed.block.decoding.pcid import PCID
from unswayed.block.environments import (
    BernoulliLock,
    BlockMDP,
    DiabolicalLock,
    Environment,
    GaussianLock,
)
from unswayed.block.learner import DecodeThenLearn, Learner
from unswayed.block.live import to_gymnasium
from unswayed.block.result import Confusion, Failure, Result
from unswayed.block.simulation import simulate
from unswayed.episodic.attackers import Attacker

__all__ = [
    "PCID",
    "Attacker",
    "BernoulliLock",
    "BlockMDP",
    "Confusion",
    "DecodeThenLearn",
    "DiabolicalLock",
    "Environment",
    "Failure",
    "GaussianLock",
    "ImprovedPCID",
    "Learner",
    "Result",
    "simulate",
    "to_gymnasium",
]
