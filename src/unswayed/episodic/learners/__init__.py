"""Episodic learners, one file for each algorithm."""

from unswayed.episodic.learners.base import Learner, OptimisticLearner
from unswayed.episodic.learners.crmvp import CRMVP, MVP
from unswayed.episodic.learners.optimistic_q import OptimisticQ
from unswayed.episodic.learners.psrl import PSRL
from unswayed.episodic.learners.trimmed import TrimmedVI
from unswayed.episodic.learners.ucbvi import UCBVI
from unswayed.episodic.learners.uncompiled import PythonLearner

__all__ = [
    "CRMVP",
    "MVP",
    "PSRL",
    "UCBVI",
    "Learner",
    "OptimisticLearner",
    "OptimisticQ",
    "PythonLearner",
    "TrimmedVI",
]
