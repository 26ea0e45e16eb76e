"""Block MDPs for outside agents."""

from typing import Any

import numpy as np

from unswayed import episodic
from unswayed.block.environments.base import Environment, draw_hidden
from unswayed.core.validation import check_seed


def to_gymnasium(
    environment: Environment, attacker: episodic.Attacker | None = None, *, seed: int = 0
) -> Any:
    """A block MDP as a Gymnasium environment of vectors, in which `info["h"]` is the level.

    Args:
        attacker: It acts on the hidden states, as in `episodic.under_attack`.
        seed: For the secrets, such as a lock's right actions. `reset` does not change them.
    """
    mdp = draw_hidden(Environment.expect(environment), np.random.default_rng(check_seed(seed)))
    hidden = episodic.under_attack(mdp, attacker) if attacker else episodic.to_gymnasium(mdp)
    from unswayed.block.exported import Emitting

    return Emitting(hidden, environment)
