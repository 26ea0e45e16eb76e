import math
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from unswayed import InputError, Policy, bandits
from unswayed.online import read_log


def opened(folder, arms=("a", "b", "c"), **settings):
    return Policy.open(folder / "db", bandits.ExpRb(budget=5), arms, synchronous=False, **settings)


def test_the_log_holds_each_decision_under_its_arms_name(tmp_path, clock):
    policy = opened(tmp_path, reward_range=(1, 9), max_pending=3)
    assert policy.log().empty
    start, made = clock.now, [policy.choose(["a"]), policy.choose(["b", "c"])]
    policy.update(made[1], 4)
    policy.change_arms(add=[7], retire=["a"])
    clock.now += 1.5
    made += [policy.choose([7]), policy.choose(), policy.choose()]
    policy.update_many([made[0], made[1], made[2]], [9, 9, 2.5])  # late, a repeat, and a good one
    log = read_log(tmp_path / "db")
    assert log["decision"].tolist() == [1, 2, 3, 4, 5]
    assert [time.timestamp() - start for time in log["time"]] == [0, 0, 1.5, 1.5, 1.5]
    assert list(zip(log["arm"], log["probability"], strict=True)) == [d[1:] for d in made]
    np.testing.assert_array_equal(log["reward"], [1, 4, 2.5, math.nan, math.nan])
    assert log["status"].tolist() == ["expired", "rewarded", "rewarded", "pending", "pending"]
    served = bandits.Learner.named(log.attrs["learner"])(**log.attrs["learner_settings"])
    assert (served, log.attrs["reward_range"]) == (policy.learner, (1, 9))


def test_clicks_show_in_the_log_no_sooner_than_non_clicks(tmp_path, clock):
    policy = opened(tmp_path, window=10)
    policy.update(policy.choose_many(2)[0], 1)
    assert policy.log()["reward"].isna().all()
    clock.now += 10
    assert policy.log()["reward"].tolist() == [1, 0]


@pytest.mark.parametrize("arms", [[3, 10], ['x, "y"\n', "é"]])
@pytest.mark.parametrize(("name", "read"), [("l.CSV", pd.read_csv), ("l.parquet", pd.read_parquet)])
def test_an_export_reads_back_as_the_log(name, read, arms, tmp_path):
    policy = opened(tmp_path, arms)
    policy.export(tmp_path / name)
    assert read(tmp_path / name).empty
    batch = policy.choose_many(5000)
    policy.update_many(batch[:4000], np.linspace(0, 1, 4000))
    policy.export(tmp_path / name)
    table, log = read(tmp_path / name), policy.log()
    assert table["arm"].tolist() == batch.arms.tolist()
    assert (pd.to_datetime(table["time"], format="ISO8601") == log["time"]).all()
    np.testing.assert_allclose(
        table[["probability", "reward"]], log[["probability", "reward"]], 1e-9
    )


def test_a_csv_export_holds_no_formula(tmp_path):
    policy = opened(tmp_path, ["=1+1", "plain"])
    policy.choose(["=1+1"])
    policy.export(tmp_path / "log.csv")
    assert pd.read_csv(tmp_path / "log.csv")["arm"].tolist() == ["'=1+1"]
    with pytest.raises(InputError, match=r"\.parquet or a \.csv"):
        policy.export(tmp_path / "log.txt")


def test_pruning_drops_the_log_and_keeps_what_was_learned(tmp_path, clock):
    policy, sleeper = opened(tmp_path), opened(tmp_path)
    waiting = policy.choose()
    policy.change_arms(add=["d"], retire=["a"])
    for _ in range(3):
        clock.now += 100
        batch = policy.choose_many(100)
        policy.update_many(batch, batch.arms == "d")
    learned = policy.probabilities()
    policy.prune(timedelta(seconds=150))
    assert policy.log()["decision"].tolist() == list(range(102, 302))
    assert policy.log()["arm"].tolist()[-100:] == batch.arms.tolist()
    policy.prune(datetime.fromtimestamp(clock.now + 1, UTC))
    assert policy.log().empty
    assert sleeper.probabilities() == opened(tmp_path).probabilities() == learned
    sleeper.update(waiting, 1)
    assert policy.counts.pending == 0
    with pytest.raises(InputError, match="datetime"):
        policy.prune(30)


def test_a_pruned_file_stops_growing(tmp_path):
    sizes = []
    for _ in range(5):
        with opened(tmp_path, max_retractable=0) as policy:
            policy.update_many(policy.choose_many(20_000), np.ones(20_000))
            policy.prune(timedelta(0))
        sizes.append((tmp_path / "db").stat().st_size)
    assert sizes[-1] < 1.05 * sizes[1]
