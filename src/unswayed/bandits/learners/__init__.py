"""Bandit learners, one algorithm to a file."""

from unswayed.bandits.learners.barbar import BARBAR
from unswayed.bandits.learners.base import Guarantee, Learner
from unswayed.bandits.learners.elimination import Elimination, LayeredElimination
from unswayed.bandits.learners.epsilon_greedy import EpsilonGreedy
from unswayed.bandits.learners.exp3ix import Exp3IX
from unswayed.bandits.learners.exp3p import Exp3P
from unswayed.bandits.learners.exprb import Exp3, ExpRb
from unswayed.bandits.learners.healing_thompson import HealingThompson
from unswayed.bandits.learners.robust_thompson import RobustThompson
from unswayed.bandits.learners.thompson import Thompson
from unswayed.bandits.learners.trimmed_tsallis import TrimmedTsallis
from unswayed.bandits.learners.tsallis import TsallisINF
from unswayed.bandits.learners.ucb import UCB1, RobustUCB

__all__ = [
    "BARBAR",
    "UCB1",
    "Elimination",
    "EpsilonGreedy",
    "Exp3",
    "Exp3IX",
    "Exp3P",
    "ExpRb",
    "Guarantee",
    "HealingThompson",
    "LayeredElimination",
    "Learner",
    "RobustThompson",
    "RobustUCB",
    "Thompson",
    "TrimmedTsallis",
    "TsallisINF",
]
