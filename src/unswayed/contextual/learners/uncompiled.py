"""Contextual learners that are ordinary Python objects."""

from unswayed import bandits
from unswayed.contextual.learners.base import Learner


class PythonLearner(bandits.PythonLearner, Learner):
    """A base for learners that are not compiled. They can be simulated, but not served.

    `spawn(game, seed)` returns an agent with `choose(features)` and
    `update(arm, reward, features)`. It is given the context in both; or, if `game.shared`, first a
    row for each arm and then the chosen arm's row.
    """
