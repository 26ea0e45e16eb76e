"""Contextual learners, one algorithm to a file."""

from unswayed.contextual.learners.base import Learner
from unswayed.contextual.learners.linucb import CWOFUL, LinUCB
from unswayed.contextual.learners.robust import RobustLinUCB
from unswayed.contextual.learners.squarecb import SquareCB
from unswayed.contextual.learners.thompson import LinearThompson
from unswayed.contextual.learners.uncompiled import PythonLearner

__all__ = [
    "CWOFUL",
    "Learner",
    "LinUCB",
    "LinearThompson",
    "PythonLearner",
    "RobustLinUCB",
    "SquareCB",
]
