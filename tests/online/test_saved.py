"""Saving, loading and copying."""

import copy
import fnmatch
import json
import os
import pickle
from typing import NamedTuple

import numpy as np
import pytest

from tests.online.helpers import LEARNERS, each, fresh, members, play, python, rewrite
from unswayed import InputError, Policy, bandits
from unswayed.bandits.game import Ticket

CONTINUE = """
import json, sys
from pathlib import Path
from tests.online.helpers import Policy, play
folder, ends = Path(sys.argv[1]), {}
for name, ids in json.loads((folder / "pending.json").read_text()).items():
    policy = Policy.load(folder / name, fresh_draws=False)
    assert policy.update_many(ids, [1] * len(ids)).all()
    ends[name] = play(policy, 500, seed=1)
print(json.dumps(ends))
"""


def test_every_learner_continues_bit_for_bit_in_a_new_process(tmp_path):
    pending, ends = {}, {}
    for learner in LEARNERS:
        policy = fresh(learner, seed=None)
        play(policy, 500)
        pending[learner.name] = ids = policy.choose_many(5).ids
        policy.save(tmp_path / learner.name)
        policy.update_many(ids, [1] * 5)
        ends[learner.name] = [list(chosen) for chosen in play(policy, 500, seed=1)]
    (tmp_path / "pending.json").write_text(json.dumps(pending))
    assert json.loads(python("-c", CONTINUE, tmp_path)) == ends


@each(LEARNERS)
def test_another_release_needs_nothing_of_the_kernels_layout(learner, tmp_path):
    policy = fresh(learner)
    play(policy, 2000)
    policy.choose_many(5)
    policy.save(tmp_path / "saved")
    other = Policy.load(rewrite(tmp_path / "saved", tmp_path / "other", {"release": "0.0"}))
    assert other.probabilities() == pytest.approx(policy.probabilities(), rel=1e-6, abs=1e-12)


def test_held_rewards_windows_and_availability_are_saved(clock, tmp_path):
    policy = fresh(window=10)
    batch = policy.choose_many(20_000, ["a", "c"])
    policy.update_many(batch[::2], batch.arms[::2] == "c")
    policy.save(tmp_path / "saved")
    loaded = Policy.load(tmp_path / "saved")
    assert members(loaded, tmp_path) == members(policy, tmp_path)
    assert not loaded.update(batch[0], 1)
    clock.now += 10
    assert play(loaded, 50) == play(policy, 50)
    assert loaded.updates == 10_000


def test_a_saved_file_stops_growing_once_it_holds_all_that_can_be_retracted(tmp_path):
    policy, sizes = fresh(max_retractable=20_000), []
    for batches in 50, 450:
        for _ in range(batches):
            policy.update_many(policy.choose_many(1000), np.full(1000, 0.5))
        policy.save(tmp_path / "saved")
        sizes.append((tmp_path / "saved").stat().st_size)
    assert sizes[1] < 1.1 * sizes[0]


def test_a_damaged_file_is_refused_or_reads_the_same(tmp_path):
    policy, path = fresh(), tmp_path / "saved"
    play(policy, 50)
    policy.save(path)
    data = path.read_bytes()
    for length in range(0, len(data), 397):
        path.write_bytes(data[:length])
        with pytest.raises(InputError, match="truncated or damaged"):
            Policy.load(path)
    for place in range(0, len(data), 97):
        path.write_bytes(data[:place] + bytes([data[place] ^ 0x10]) + data[place + 1 :])
        try:
            assert Policy.load(path).probabilities() == pytest.approx(policy.probabilities())
        except InputError as error:
            assert str(path) in str(error)


@pytest.mark.parametrize(
    ("header", "arrays", "cause"),
    [
        ({"version": 3}, {}, "newer unswayed"),
        ({"learners": [{"name": "Mine"}]}, {}, "unknown learner 'Mine'"),
        ({}, {"recent/arm": np.array([3])}, "out of range"),
        ({}, {"recent/steps": np.array([4])}, "do not add up"),
        ({}, {"arms/key": np.array([0, 0, 1])}, "do not add up"),
    ],
)
def test_a_file_that_this_release_did_not_write_is_refused(header, arrays, cause, tmp_path):
    policy = fresh()
    policy.choose()
    policy.save(tmp_path / "saved")
    with pytest.raises(InputError, match=cause):
        Policy.load(rewrite(tmp_path / "saved", tmp_path / "edited", header, arrays))


@pytest.mark.parametrize(
    ("learner", "name", "value"),
    [
        (bandits.Elimination(budget=5), "per_arm/status", 100),
        (bandits.Elimination(budget=5), "recent/tag", 100),
        (bandits.Thompson(), "per_arm/a", -1),
        (bandits.RobustThompson(5), "per_arm/sums", -1e9),
        (bandits.Thompson(), "kernel/*", 10**9),
    ],
)
def test_an_edited_index_never_reaches_a_kernel(learner, name, value, tmp_path):
    play(policy := fresh(learner), 50)
    policy.save(tmp_path / "saved")
    with np.load(tmp_path / "saved") as saved:
        edits = {n: np.full_like(saved[n], value) for n in fnmatch.filter(saved.files, name)}
    edited = rewrite(tmp_path / "saved", tmp_path / "edited", arrays=edits)
    if name.startswith("kernel"):  # these are only caches
        assert Policy.load(edited).probabilities() == pytest.approx(policy.probabilities())
    else:
        with pytest.raises(InputError, match="do not add up"):
            Policy.load(edited)


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    policy = fresh()
    policy.save(tmp_path / "saved")
    play(policy, 5)

    def full(_):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        policy.save(tmp_path / "saved")
    assert Policy.load(tmp_path / "saved").updates == 0
    assert [path.name for path in tmp_path.iterdir()] == ["saved"]


@pytest.mark.parametrize("seed", [0, None])
@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda p: pickle.loads(pickle.dumps(p))]
)
def test_a_copy_knows_the_past_and_has_its_own_future(clone, seed):
    policy = fresh(seed=seed)
    play(policy, 50)
    earlier, twin = policy.choose(), clone(policy)
    assert twin.probabilities() == policy.probabilities()
    ours, theirs = policy.choose_many(200), twin.choose_many(200)
    assert (ours.arms == theirs.arms).all() == (seed is not None)
    assert not set(ours.ids) & set(theirs.ids)
    assert twin.update(earlier, 1)
    assert (twin.updates, policy.updates) == (51, 50)
    with pytest.raises(InputError, match="unknown decision id"):
        twin.update(ours[0], 1)


def test_two_loads_share_neither_ids_nor_draws_unless_asked(tmp_path):
    fresh(seed=None).save(tmp_path / "saved")
    same, new = ({"fresh_draws": False}, {})
    loads = [Policy.load(tmp_path / "saved", **how) for how in (same, same, new, new)]
    first, second, third, fourth = (policy.choose_many(200) for policy in loads)
    assert (
        first.arms.tolist() == second.arms.tolist() != third.arms.tolist() != fourth.arms.tolist()
    )
    assert len({*first.ids, *second.ids, *third.ids}) == 600


FORK = """
import json, multiprocessing
from tests.online.helpers import fresh
policy = fresh(seed=None)
def draw(_):
    batch = policy.choose_many(100)
    return "".join(batch.arms), batch.ids[0]
with multiprocessing.get_context("fork").Pool(3, maxtasksperchild=1) as pool:
    print(json.dumps([*pool.map(draw, range(3), chunksize=1), draw(None)]))
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_forked_copies_share_neither_draws_nor_ids():
    draws, ids = zip(*json.loads(python("-c", FORK)), strict=True)
    assert len(set(draws)) == len(set(ids)) == 4


class Stay(NamedTuple):
    arms: int
    arm: np.ndarray


class WinStay(bandits.Learner):
    """A user's learner with only the three required methods."""

    def start(self, game):
        return Stay(game.arms, np.zeros(game.runs, np.int64))

    @staticmethod
    def choose(state, run, t, stream):
        return Ticket(state.arm[run], 1.0, 0)

    @staticmethod
    def update(state, run, ticket, reward, stream):
        state.arm[run] = (ticket.arm + (reward == 0.0)) % state.arms


def test_a_users_own_learner_is_served_and_saved(tmp_path):
    policy = fresh(WinStay())
    policy.update(policy.choose(), 0)
    policy.save(tmp_path / "saved")
    assert Policy.load(tmp_path / "saved").choose().arm == "b"
    with pytest.raises(InputError, match="cannot report its probabilities"):
        policy.probabilities()
