import itertools
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from tests.logs.helpers import read, tally
from unswayed.audit.analysis.poisoning import inspect, reversal


def by_mean(log):
    sums = log.sums.over()
    return np.argsort(-log.scale.to_unit(sums.x / sums.trials)).tolist()


def honest(seed, rows=40_000, sticky=False):
    """A pays 4%, B 5% and C 3%. A few visitors make most visits, and some click far more."""
    generator = np.random.default_rng(seed)
    activity = generator.pareto(1.2, rows // 4) + 1
    who = generator.choice(len(activity), rows, p=activity / activity.sum())
    arm = who % 3 if sticky else generator.integers(3, size=rows)
    chance = np.take([0.04, 0.05, 0.03], arm) * generator.lognormal(-0.3, 0.8, len(activity))[who]
    return pd.DataFrame(
        {
            "time": 1.7e9 + generator.uniform(0, 7 * 86_400, rows),
            "ip": who,
            "arm": np.take(list("ABC"), arm),
            "click": generator.random(rows) < chance,
        }
    )


@pytest.mark.parametrize("sticky", [False, True])
def test_heavy_honest_visitors_are_not_suspected(sticky):
    for seed in range(5):
        found = inspect(log := read(honest(seed, 20_000, sticky)), by_mean)
        assert (found.sources.suspicious, found.bursts) == (0, [])
        assert found.cleaned is log


@pytest.mark.parametrize("addresses", [300, 2])
def test_bots_that_click_one_arm_are_found(addresses):
    frame = honest(0)
    is_bot = frame.index < 2_400
    frame.loc[is_bot, "ip"] = -1 - frame.index[is_bot] % addresses
    frame.loc[is_bot, "click"] = frame.arm[is_bot] == "A"
    found = inspect(read(frame), by_mean)
    assert 0.7 * 2_400 < found.sources.suspicious < 1.3 * 2_400
    assert (found.sources.promoted, found.sources.best_arm_as_logged) == ("A", "A")
    assert found.sources.heaviest[0].suspect
    assert found.cleaned.arms[by_mean(found.cleaned)[0]] == "B"
    assert sum(n for n, _ in tally(found.cleaned).values()) == 40_000 - found.sources.suspicious
    assert found.sources.best_arm_when_limited == "B"


def test_a_burst_needs_no_sources_and_is_no_lasting_change():
    frame = honest(1).drop(columns="ip").sort_values("time", ignore_index=True)
    during = (frame.index >= 20_000) & (frame.index < 20_400)
    found = inspect(read(frame.assign(click=frame.click | (during & (frame.arm == "C")))), by_mean)
    (burst,) = found.bursts
    assert (found.sources, burst.arm, burst.mean) == (None, "C", 1)
    assert burst.rows == (during & (frame.arm == "C")).sum()

    lucky = np.random.default_rng(0).random(len(frame)) < 0.3
    for better in (frame.index >= 30_000) & (frame.arm == "C"), during:
        assert not inspect(read(frame.assign(click=frame.click | (better & lucky))), by_mean).bursts


@pytest.mark.parametrize("seed", range(12))
def test_the_fewest_fake_rows_match_a_search(seed):
    generator = np.random.default_rng(seed)
    n, m = generator.integers(5, 40, 2).tolist()
    x = int(generator.integers(n // 2 + 1, n + 1))
    y = int(generator.integers(0, m // 2))
    log = read(pd.DataFrame({"arm": ["a", "b"], "trials": [n, m], "clicks": [x, y]}))
    fewest = next(
        rows
        for rows in itertools.count(1)
        for best in range(rows + 1)
        if Fraction(y + best, m + best) > Fraction(x, n + rows - best)
    )
    assert reversal(log, [0, 1]).rows == fewest


def test_bots_with_new_addresses_do_not_get_regulars_suspected():
    frame = honest(0)
    bots = frame[:12_000].assign(ip=-1 - frame.index[:12_000], click=frame.arm[:12_000] == "A")
    assert inspect(read(pd.concat([frame, bots])), by_mean).sources.suspects == 0
