"""Files that earlier releases wrote. They are never written again: a new format adds a folder.

To write a new format's folder: `python -m tests.online.test_formats tests/online/format-N`.
"""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.online.helpers import ARMS, LEARNERS, MEANS, play, python
from unswayed import InputError, Policy, bandits
from unswayed.online import read_log, snapshot
from unswayed.online.durable import sqlite

HERE = Path(__file__).parent
FILES = sorted(path for path in HERE.glob("format-*/*") if path.suffix in (".policy", ".sqlite"))


def copied(file, folder):
    for part in file.parent.glob(f"{file.name}*"):
        shutil.copy(part, folder)
    return folder / file.name


def test_the_current_formats_have_their_files():
    assert list(HERE.glob(f"format-{snapshot.SAVED.version}/*.policy"))
    assert list(HERE.glob(f"format-{sqlite.VERSION}/*.sqlite"))


@pytest.mark.parametrize("file", FILES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_an_old_file_opens_with_its_probabilities_and_pending_decisions(
    file, tmp_path, monkeypatch
):
    monkeypatch.setattr(snapshot, "__version__", "a later release")
    expected = json.loads((file.parent / "expected.json").read_text())[file.stem]
    if file.suffix == ".sqlite":
        before = read_log(path := copied(file, tmp_path))
        policy = Policy.open(path, synchronous=False)
        assert (log := policy.log()).equals(before)
        assert log["decision"].iloc[-1] == int(expected["pending"][-1][0].rpartition("-")[2])
        if "log" in expected:
            assert (
                log.drop(columns="time").to_csv(index=False, lineterminator="\n") == expected["log"]
            )
        assert log["arm"].tolist()[-3:] == [arm for _, arm in expected["pending"]]
    else:
        policy = Policy.load(file)
    assert policy.probabilities() == pytest.approx(dict(expected["probabilities"]), abs=1e-7)
    assert policy.counts._asdict() == expected["counts"]
    assert not policy.update(expected["answered"], 1)
    writer, token, sequence = expected["pending"][0][0].split("-")
    with pytest.raises(InputError, match="unknown decision id"):
        policy.update(f"{writer}-{int(token, 16) ^ 1:016x}-{sequence}", 1)
    assert policy.update_many([id_ for id_, _ in expected["pending"]], [1, 0, 1]).all()
    assert policy.choose().arm in policy.arms


KILL_MIGRATIONS = """
import os, sys
from tests.online.test_formats import HERE, Path, Policy, copied, read_log, sqlite
def fresh_copy(name):
    (folder := Path(sys.argv[1], name)).mkdir()
    return copied(HERE / "format-1/killed.sqlite", folder)
with Policy.open(fresh_copy("whole")) as whole:
    expected, log = (whole.counts, whole.probabilities()), whole.log()
query, versions = sqlite.SQLiteStore.query, set()
for last in range(3, 99, 8):
    path, left = fresh_copy(str(last)), iter(range(last))
    if not (child := os.fork()):
        def dying(*arguments):
            return query(*arguments) if next(left, None) is not None else os.kill(os.getpid(), 9)
        sqlite.SQLiteStore.query = dying
        Policy.open(path).counts
        os._exit(0)
    os.waitpid(child, 0)
    versions.add(sqlite.SQLiteStore(path, read_only=True).version())
    with Policy.open(path) as policy:
        assert (policy.counts, policy.probabilities()) == expected and policy.log().equals(log)
print(sorted(versions))
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_migration_that_is_killed_loses_nothing(tmp_path):
    assert python("-c", KILL_MIGRATIONS, tmp_path).strip() == "[1, 2]"


def write(folder):
    def finish(name, policy, batches):
        for _ in range(batches):
            batch = policy.choose_many(50)
            policy.update_many(batch, [MEANS.get(arm, 0.5) for arm in batch.arms])
        pending = policy.choose_many(3)
        expected[name] = {
            "probabilities": list(policy.probabilities().items()),
            "counts": policy.counts._asdict(),
            "answered": batch[-1].id,
            "pending": [decision[:2] for decision in pending],
        }
        policy.save(folder / f"{name}.policy")

    folder.mkdir()
    expected = {}
    for learner in LEARNERS:
        finish(learner.name, Policy(learner, ARMS, seed=0), batches=2)
    # Every kind of event, and no snapshot after them: what a killed process leaves.
    options = {"reward_range": (0, 2), "lower_is_better": True, "max_pending": 60}
    learner = bandits.ExpRb(budget=5)
    policy = Policy.open(folder / "journal.sqlite", learner, ARMS, window=float("inf"), **options)
    play(policy, 20)
    policy.warm_start(["a", "b"], [3, 9], counts=[10, 10])
    policy.choose_many(5, ["a", "b"], sources=[1, 1, 2, 2, 3], sticky=True)
    policy.retract(source=2)
    policy.reconfigure(bandits.ExpRb(budget=6))
    policy.change_arms(add=[7], retire=["b"])
    finish("journal", policy, batches=2)
    del policy
    (folder / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    write(Path(sys.argv[1]))
