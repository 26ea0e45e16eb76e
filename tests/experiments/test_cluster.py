"""A real scheduler with two worker processes, on loopback."""

import subprocess
import sys
import tomllib

import pytest
from distributed import Client, LocalCluster

from tests.experiments.helpers import SPEC, command, table, write_plugin
from unswayed import experiments
from unswayed.core.errors import InputError
from unswayed.experiments import cluster
from unswayed.experiments.plugins import load_plugin

BASE = tomllib.loads(SPEC)


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(host="127.0.0.1", silence_logs=60, **options) as local,
        Client(local) as client,
    ):
        yield client


def test_the_command_gives_the_values_of_threads(client, tmp_path):
    (tmp_path / "spec.toml").write_text(SPEC)
    address = client.scheduler.address
    done = command(
        "run", "spec.toml", "--out", "dask", "--scheduler", address, "--no-draw", cwd=tmp_path
    )
    assert done.returncode == 0, done.stderr
    assert table(tmp_path / "dask").equals(table(experiments.run(BASE, tmp_path / "here").folder))


def test_a_wait_for_workers_and_a_lost_scheduler_are_each_one_line(tmp_path):
    (tmp_path / "spec.toml").write_text(SPEC)
    options = {"n_workers": 0, "dashboard_address": "127.0.0.1:0", "silence_logs": 60}
    with LocalCluster(host="127.0.0.1", **options) as empty:
        line = [sys.executable, "-m", "unswayed", "run", "spec.toml", "--scheduler"]
        run = subprocess.Popen(
            [*line, empty.scheduler_address], cwd=tmp_path, stderr=subprocess.PIPE, text=True
        )
        notice = run.stderr.readline()
    try:
        _, error = run.communicate(timeout=120)
    finally:
        run.kill()
    assert "no workers yet" in notice
    assert (run.returncode, error.count("\n")) == (1, 1), error
    assert "scheduler was lost" in error


def test_a_version_mismatch_is_named_before_any_work(client, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "versions", lambda: {"numba": "0.1"})
    with pytest.raises(InputError, match=r"a worker has numba .* and this machine has 0\.1"):
        experiments.run(BASE, tmp_path, scheduler=client)


def test_own_code_and_data_travel_and_a_lost_worker_changes_nothing(client, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    load_plugin(write_plugin(tmp_path, "travelling_picker"))
    trap, data = tmp_path / "trap", tmp_path / "data.csv"
    data.write_text("a,b,c\n0.1,0.2,0.9\n0.3,0.9,0.5\n")
    spec = BASE | {
        "environment": {"name": "Table", "path": str(data)},
        "learners": [*BASE["learners"], {"name": "Stubborn", "arm": 1, "trap": str(trap)}],
        "runs": 2,
    }
    expected = table(experiments.run(spec, tmp_path / "here").folder)

    def after_reading(*arguments):
        for file in (data, tmp_path / "plugin.py", tmp_path / "travelling_picker.py"):
            file.unlink()
        return play(*arguments)

    play, before = cluster.on_cluster, set(client.nthreads())
    monkeypatch.setattr(cluster, "on_cluster", after_reading)
    trap.touch()
    experiments.run(spec, tmp_path / "dask", scheduler=client)
    assert before - set(client.nthreads())
    assert table(tmp_path / "dask").equals(expected)


def test_a_worker_on_another_python_is_refused(client, tmp_path):
    def pretend(version):
        import platform

        real, platform.python_version = platform.python_version(), lambda: version
        return real

    worker = [next(iter(client.nthreads()))]
    expected = cluster._identity("bandit")
    [real] = client.run(pretend, "3.99.1", workers=worker).values()
    try:
        with pytest.raises(InputError, match=r"a worker has Python 3\.99 and this machine has 3\."):
            experiments.run(BASE, tmp_path, scheduler=client)
        # One that joins later answers before it unpickles anything.
        late = client.submit(cluster._attempt_packed, "bandit", expected, b"", b"", workers=worker)
        assert "a worker has Python 3.99" in late.result()
    finally:
        client.run(pretend, real, workers=worker)
