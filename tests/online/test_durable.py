import contextlib
import copy
import os
import pickle
import shutil
import sqlite3
from datetime import timedelta

import numpy as np
import pytest

from tests.online.helpers import ARMS, LEARNERS, each, fresh, members, play, python
from unswayed import InputError, Policy, bandits
from unswayed.online import is_database, read_log
from unswayed.online.durable import records, sync

LEARNER = bandits.ExpRb(budget=5)
posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "my ads?#%é.sqlite"


def opened(path, learner=LEARNER, arms=ARMS, **settings):
    return Policy.open(path, learner, arms, synchronous=False, **settings)


def sql(path, statement):
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as db:
        return db.execute(statement).fetchall()


@each(LEARNERS)
def test_two_handles_play_as_one_policy_in_memory_would(learner, path):
    handles, twin = [opened(path, learner, seed=3) for _ in range(2)], fresh(learner, seed=3)
    for turn in range(60):
        assert play(handles[turn % 2], 3, turn) == play(twin, 3, turn)
    assert Policy.open(path).probabilities() == twin.probabilities()


@pytest.mark.parametrize("window", [None, 4])
def test_handles_agree_through_snapshots_pruning_and_changing_arms(
    window, path, clock, monkeypatch
):
    monkeypatch.setattr(sync, "_LEAST_BACKLOG", 0)
    settings, rng = {"window": window, "max_pending": 6000, "seed": 1}, np.random.default_rng(1)
    handles, twin = [opened(path, **settings) for _ in range(3)], fresh(**settings)
    batches = []
    for turn in range(300):
        clock.now += rng.random()
        handle, action = handles[rng.choice(3, p=[0.6, 0.35, 0.05])], rng.integers(20)
        if action < 8 or not batches:
            size, available = rng.choice([1, 50, 3000]), twin.arms[:2] if action == 0 else None
            batches.append([policy.choose_many(size, available) for policy in (handle, twin)])
            assert batches[-1][0].arms.tolist() == batches[-1][1].arms.tolist()
        elif action < 17:
            ours, theirs = batches[-1 - rng.integers(min(len(batches), 6))]
            some = rng.integers(len(ours), size=len(ours))
            rewards = rng.random(len(some))
            taken = handle.update_many(ours[some], rewards)
            assert taken.tolist() == twin.update_many(theirs[some], rewards).tolist()
        elif action == 17:
            for policy in handle, twin:
                policy.change_arms(add=[turn], retire=policy.arms[:1])
        elif action == 18:
            handle.prune(timedelta(seconds=3))
            twin.settle()
        else:
            handles[0] = Policy.open(path, synchronous=False)
    for handle in handles:
        assert (handle.counts, handle.estimates()) == (twin.counts, twin.estimates())
        assert handle.probabilities() == twin.probabilities()


def test_commits_are_synchronous_by_default_and_ids_cannot_be_guessed(path, tmp_path):
    policy, twin = (Policy.open(p, LEARNER, ARMS, seed=0) for p in (path, tmp_path / "twin"))
    assert policy._keeper.store.query("PRAGMA synchronous") == [(2,)]
    ids = [policy.choose().id, policy.choose().id, *policy.choose_many(9).ids, twin.choose().id]
    assert len({id_.split("-")[1] for id_ in ids}) == 12
    with pytest.raises(InputError, match="unknown decision id"):
        policy.update(ids[0].removesuffix("1") + "2", 1)


@pytest.mark.parametrize(
    ("other", "difference"),
    [
        ({"learner": bandits.ExpRb(budget=6)}, r"budget=5.0, not 6.0"),
        ({"learner": bandits.Exp3()}, "learner='ExpRb', not 'Exp3'"),
        ({"reward_range": (0, 2)}, r"reward_range=\(0.0, 1.0\), not \(0.0, 2.0\)"),
        ({"window": 60}, "window=None, not 60"),
        ({"arms": ["a", "b", "z"]}, r"lacks \['z'\] and it also has \['c'\]"),
        ({"windw": 60}, "did you mean 'window'"),
    ],
)
def test_reopening_with_other_settings_names_the_difference(other, difference, path):
    opened(path).close()
    with pytest.raises(InputError, match=difference):
        opened(path, **other)


def test_a_policy_reopens_with_its_first_or_its_current_arms(path):
    with opened(path) as policy:
        policy.change_arms(add=["d"], retire=["a"])
    assert opened(path).arms == opened(path, arms=["d", "c", "b"]).arms == ["b", "c", "d"]
    with pytest.raises(InputError, match="closed"):
        policy.choose()


def test_other_files_are_refused_and_left_alone(path, tmp_path):
    with opened(path) as policy:
        policy.choose_many(5000)
        for write in policy.save, policy.export:
            with pytest.raises(InputError, match="this policy's database"):
                write(path)
    data = path.read_bytes()
    for content, statement, cause in [
        (b"arm,reward\n" * 100, "", "not a policy's database"),
        (data[: len(data) // 2], "", "truncated"),
        (data[:200], "", "truncated"),
        (b"", "CREATE TABLE customers (name)", "not a policy's"),
        (data, "PRAGMA user_version = 3", "newer unswayed"),
        (data, "UPDATE head SET last = 'x'", "damaged"),
        (data, "DROP TABLE head", "damaged"),
    ]:
        other = tmp_path / f"other {len(content)} {statement[:6]}"
        other.write_bytes(content)
        if statement:
            sql(other, statement)
        before = other.read_bytes()
        for read in opened, read_log:
            with pytest.raises(InputError, match=cause):
                read(other)
        assert other.read_bytes() == before
        assert is_database(other) == before.startswith(b"SQLite")
    with pytest.raises(InputError, match=r"use Policy\.open"):
        Policy.load(path)
    with pytest.raises(InputError, match="no policy in"):
        Policy.open(tmp_path / "missing")
    assert not (tmp_path / "missing").exists()


def test_a_path_that_cannot_be_a_file_is_named(path, tmp_path):
    for write in opened, fresh().save, opened(path).export:
        with pytest.raises(InputError, match="is a folder"):
            write(tmp_path)
        with pytest.raises(InputError, match="no folder"):
            write(tmp_path / "missing" / "log.csv")


def test_a_gap_in_the_journal_is_noticed(path):
    play(opened(path), 5)
    sql(path, "DELETE FROM events WHERE number = 4")
    with pytest.raises(InputError, match="damaged at event 4"):
        opened(path)


def test_copies_are_handles_on_the_same_file_and_a_save_is_not(path, tmp_path):
    policy = opened(path)
    for handle in copy.deepcopy(policy), pickle.loads(pickle.dumps(policy)):
        assert handle.update(policy.choose(), 1)
    policy.save(tmp_path / "saved")
    play(policy, 1)
    assert (policy.updates, Policy.load(tmp_path / "saved").updates) == (3, 2)


def test_a_full_database_loses_nothing_and_the_call_can_be_repeated(path, tmp_path):
    policy = opened(path)
    play(policy, 20)
    batch, before = policy.choose_many(1000), members(policy, tmp_path)
    store = policy._keeper.store
    store.query("PRAGMA max_page_count = 1")  # as many as it has now
    for call in lambda: policy.update_many(batch, np.ones(1000)), lambda: policy.choose_many(1000):
        with pytest.raises(OSError, match="full"):
            call()
        assert members(policy, tmp_path) == members(opened(path), tmp_path) == before
    store.query("PRAGMA max_page_count = 100000")
    assert policy.update_many(batch, np.ones(1000)).all()
    assert opened(path).updates == 1020


FILL = """
import os, resource, sys
from tests.online.helpers import ARMS, Policy, bandits
policy, acknowledged = Policy.open(sys.argv[1], bandits.ExpRb(budget=5), ARMS), 0
resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))
try:
    while True:
        acknowledged += policy.update(policy.choose(), 1)
except OSError:
    print(acknowledged, flush=True)
    os._exit(0)
"""


@posix
def test_a_write_that_fails_half_way_loses_nothing_acknowledged(path):
    acknowledged = int(python("-c", FILL, path))
    assert opened(path).updates == acknowledged > 10


@posix
def test_killed_processes_lose_no_update_and_count_none_twice():
    report = python("benchmarks/online_crashes.py", "--updates", 1500, "--kills", 20)
    assert "| 20 | 1,500 |" in report


def test_an_interrupted_call_is_undone(path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    policy = opened(path)
    decision = policy.choose()
    with monkeypatch.context() as patch:
        patch.setattr(records, "encode", interrupt)
        with pytest.raises(KeyboardInterrupt):
            policy.update(decision, 1)
    assert policy.updates == 0
    assert policy.update(decision, 1)


def test_a_signal_handler_that_closes_the_policy_does_not_hang(path, monkeypatch):
    policy = opened(path)
    decision = policy.choose()
    with monkeypatch.context() as patch:
        patch.setattr(policy._keeper.state, "rewarding", lambda _: policy.close())
        with pytest.raises(InputError, match="closed"):
            policy.update(decision, 1)
    assert opened(path).update(decision, 1)


def test_a_closed_policy_is_one_file(path, tmp_path):
    with opened(path) as policy:
        play(policy, 10)
    assert Policy.open(shutil.copy(path, tmp_path / "backup")).updates == 10
