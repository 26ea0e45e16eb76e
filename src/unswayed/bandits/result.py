"""What a bandit simulation returns."""

from dataclasses import dataclass

from unswayed.bandits.engine.buffers import Trace
from unswayed.core import result
from unswayed.core.arrays import Floats, Ints


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result(result.Result):
    """Curves of shape (runs, checkpoints), in the environment's own reward units.

    Attributes:
        checkpoints: The rounds at which the curves are sampled; the last is the final round.
        regret: Against the best fixed arm so far, on true rewards; on means where they are known.
        observed_regret: `regret` plus the sum of (true − observed reward) over the pulls.
        spent: The attacker's budget used; for `Bots`, their visits.
        corruption: The sum of |true − observed reward|; below `spent` for an oblivious attacker.
        pulls: (runs, arms).
        late_pulls: (runs, arms), over the last tenth of the rounds.
        trace: Every round's arm, probability and rewards, if asked for.
    """

    curves = ("regret", "observed_regret", "spent", "corruption")

    observed_regret: Floats
    corruption: Floats
    pulls: Ints
    late_pulls: Ints
    trace: Trace | None = None
