"""Interrupts, other users, long readers and damaged files."""

import contextlib
import os
import shutil
import signal
import sqlite3
import stat
import tempfile
from pathlib import Path

import numpy as np
import pytest

from tests.online.helpers import ARMS, play
from unswayed import InputError, Policy, bandits
from unswayed.online import read_log
from unswayed.online.durable import sqlite

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and file modes")


def opened(path):
    return Policy.open(path, bandits.ExpRb(budget=5), ARMS, synchronous=False)


@posix
def test_an_interrupt_anywhere_leaves_the_file_unlocked_and_the_policy_whole(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(sqlite, "PATIENCE", 0.0)
    policy, other = opened(tmp_path / "db"), sqlite.SQLiteStore(tmp_path / "db")
    before = signal.signal(signal.SIGALRM, interrupt)
    try:
        for wait in np.random.default_rng(0).uniform(1e-5, 4e-4, 100):
            _ = policy.counts  # or most would land in loading the snapshot
            with contextlib.suppress(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, wait)
                while True:
                    policy.update(policy.choose(), 1)
            other.turn(lambda: None)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    assert policy.counts == opened(tmp_path / "db").counts


@pytest.mark.parametrize("part", ["db", "db-wal", "events"])
def test_damage_is_refused_or_changes_nothing(part, tmp_path):
    (live := tmp_path / "live").mkdir()
    policy, rng, refused = opened(live / "db"), np.random.default_rng(0), 0
    play(policy, 230)  # past a checkpoint, so that both files hold events
    expected = policy.estimates()
    for trial in range(24):
        copy = Path(shutil.copytree(live, tmp_path / str(trial), ignore=lambda *_: ["db-shm"]))
        if part == "events":
            with contextlib.closing(sqlite3.connect(copy / "db", isolation_level=None)) as db:
                number = int(rng.integers(3, 463))
                [(data,)] = db.execute("SELECT data FROM events WHERE number = ?", [number])
                damaged = [harmed(data, rng, trial), number]
                db.execute("UPDATE events SET data = ? WHERE number = ?", damaged)
        else:
            (copy / part).write_bytes(harmed((copy / part).read_bytes(), rng, trial))
        try:
            assert Policy.open(copy / "db").estimates() == expected
        except InputError, OSError:
            refused += 1
    assert refused == 24 if part == "events" else refused > 0


def harmed(data, rng, trial):
    place = int(rng.integers(len(data)))
    flipped = bytes([data[place] ^ 1 << rng.integers(8)]) + data[place + 1 :]
    return data[:place] + flipped * (trial % 3 > 0)


@posix
def test_every_file_is_private_and_keeps_its_mode(tmp_path):
    policy = opened(tmp_path / "db")
    play(policy, 1)
    for _ in range(2):
        policy.save(tmp_path / "saved")
        policy.export(tmp_path / "log.csv")
    modes = {file.name: stat.S_IMODE(file.stat().st_mode) for file in tmp_path.iterdir()}
    assert (set(modes.values()), len(modes)) == ({0o600}, 7)
    policy.close()
    assert {file.name for file in tmp_path.iterdir()} == {"db", "saved", "log.csv"}


@pytest.mark.skipif(os.name != "posix" or os.geteuid(), reason="needs to become another user")
def test_another_user_reads_the_log_and_leaves_no_file_behind():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with opened(folder / "db") as policy:
            play(policy, 3)
            policy.log()  # imports what the other user may not be able to
        folder.chmod(0o777)
        (folder / "db").chmod(0o644)
        os.seteuid(65534)
        try:
            assert len(read_log(folder / "db")) == 3
        finally:
            os.seteuid(0)
        assert [file.name for file in folder.iterdir()] == ["db"]


def test_the_wal_shrinks_again_after_a_long_read(tmp_path):
    policy, wal = opened(tmp_path / "db"), tmp_path / "db-wal"
    with contextlib.closing(sqlite3.connect(policy.path, isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM head").fetchall()
        for _ in range(10):
            policy.update_many(policy.choose_many(20_000), np.zeros(20_000))
        grown = wal.stat().st_size
    play(policy, 450)
    assert wal.stat().st_size <= 2**23 < grown / 2


def test_nobody_can_write_during_a_checkpoint(tmp_path, monkeypatch):
    policy, connect, attempts = opened(tmp_path / "db"), sqlite.connect, []
    rival = connect(policy.path, "mode=rw")

    def try_to_write(statement):
        if "wal_checkpoint" in statement:
            try:
                rival.executescript("BEGIN IMMEDIATE; ROLLBACK")
                attempts.append("wrote")
            except sqlite3.OperationalError:
                attempts.append("waited")

    def watched(*arguments):
        db = connect(*arguments)
        db.set_trace_callback(try_to_write)
        return db

    monkeypatch.setattr(sqlite, "connect", watched)
    play(policy, 450)
    rival.close()
    assert attempts == ["waited"] * 2
    assert policy._keeper.store.query("PRAGMA wal_autocheckpoint") == [(0,)]


def test_a_handle_that_is_far_behind_catches_up_before_it_takes_the_lock(tmp_path, monkeypatch):
    behind, busy = opened(tmp_path / "db"), opened(tmp_path / "db")
    for arm in range(8):
        busy.change_arms(add=[arm], retire=busy.arms[:1])
    turn, seen = behind._keeper.store.turn, []

    def watched(action):
        seen.append(list(behind._keeper.state.arms.live))
        return turn(action)

    monkeypatch.setattr(behind._keeper.store, "turn", watched)
    behind.choose()
    assert seen == [[5, 6, 7]]
