"""The bounds that the manual states hold under the corruption that it names."""

import math
import re
from pathlib import Path

from unswayed import bandits

MANUAL = Path(__file__).parents[2] / "docs" / "algorithms" / "learners.md"


class _Swap(bandits.Attacker):
    """Moves both arms a little past their midpoint, so one payment buys twice its harm."""

    oblivious = True

    @staticmethod
    def corrupt(state, run, pull, stream):
        return 0.45 if pull.reward > 0.5 else 0.55


def test_tsallis_inf_pays_twice_an_oblivious_budget_and_no_more():
    rounds, budget = 100_000, 20_000
    arms = bandits.Table([[0.0, 1.0]] * rounds)
    result = bandits.simulate(arms, bandits.TsallisINF(), _Swap(budget), rounds=rounds, runs=8)
    regret, clean = result.regret.mean(axis=0).max(), 4 * math.sqrt(2 * rounds) + 1

    row = re.search(
        r"`TsallisINF` \| oblivious .* 4√\(KT\) \+ 1 \+ (\d)C;", MANUAL.read_text("utf-8")
    )
    assert row
    assert clean + budget < regret <= clean + int(row[1]) * budget
