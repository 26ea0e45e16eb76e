import errno
import json
import shutil
import signal
import tomllib
from pathlib import Path

import filelock
import numpy as np
import pytest

from tests.experiments.helpers import SPEC, command, table, units, write_plugin
from unswayed import bandits, experiments
from unswayed.core.errors import InputError
from unswayed.experiments import fingerprints
from unswayed.experiments.cells import expand
from unswayed.experiments.spec import load_spec
from unswayed.report.experiment import write_report

BASE = tomllib.loads(SPEC)


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return table(experiments.run(BASE, tmp_path_factory.mktemp("plain"), threads=1).folder)


def steps_played(spec, out, **options):
    done = [0]
    experiments.run(spec, out, progress=lambda steps, _total: done.append(steps), **options)
    return max(done)


def test_the_rows_are_those_of_simulate(expected):
    rows = expected.to_pandas().query("learner == 'ExpRb' and budget == 40")
    result = bandits.simulate(
        bandits.OneBest(),
        bandits.ExpRb(40),
        bandits.ZeroBest(40),
        rounds=2000,
        runs=11,
        seed=3,
        checkpoints=4,
    )
    for column, values in result.frame().items():
        assert rows[column].tolist() == values.tolist()


@pytest.mark.parametrize("threads", [2, 16])
def test_threads_change_no_value(tmp_path, expected, threads):
    experiments.run(BASE, tmp_path, threads=threads)
    assert table(tmp_path).equals(expected)


def test_only_what_is_missing_is_played(tmp_path, expected):
    small = BASE | {"runs": 3, "sweep": {"budget": [5]}, "learners": BASE["learners"][:1]}
    assert steps_played(small, tmp_path) == 3 * 2000
    assert experiments.measure(BASE, tmp_path).missing_runs == 66 - 3
    assert steps_played(BASE, tmp_path) == (66 - 3) * 2000
    assert table(tmp_path).equals(expected)
    assert steps_played(BASE | {"runs": 5}, tmp_path) == 0
    assert table(tmp_path).num_rows == 6 * 5 * 4


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 4},
        {"checkpoints": 5},
        {"as_served": True},
        {"environment": {"name": "OneBest", "best": 0.8}},
        {"attackers": [{"name": "MirrorGap", "budget": "$budget"}]},
    ],
)
def test_changed_settings_reuse_nothing(tmp_path, change):
    experiments.run(BASE, tmp_path)
    assert steps_played(BASE | change, tmp_path) == 66 * 2000


def test_changed_data_or_engine_reuses_nothing(tmp_path, monkeypatch):
    data, out = tmp_path / "data.csv", tmp_path / "out"
    spec = BASE | {"environment": {"name": "Table", "path": str(data)}, "runs": 1}
    data.write_text("a,b\n0.1,0.2\n")
    assert [steps_played(spec, out) for _ in range(2)] == [12_000, 0]
    data.write_text("a,b\n0.1,0.3\n")
    assert steps_played(spec, out) == 12_000
    fingerprints.engine_fingerprint.cache_clear()
    monkeypatch.setattr(fingerprints, "_text", lambda file: "edited")
    try:
        assert steps_played(spec, out) == 12_000
    finally:
        fingerprints.engine_fingerprint.cache_clear()


@pytest.mark.parametrize(
    "damage", [lambda b: b[: len(b) // 2], lambda b: b"", lambda b: b[:300] + b"x" + b[301:]]
)
def test_a_damaged_unit_is_played_again_alone(tmp_path, expected, damage):
    experiments.run(BASE, tmp_path, threads=1)
    victim = tmp_path / "units" / min(units(tmp_path))
    victim.write_bytes(damage(victim.read_bytes()))
    (tmp_path / "results.parquet").write_bytes(b"PAR1")
    assert steps_played(BASE, tmp_path, threads=1) == 11 * 2000
    assert table(tmp_path).equals(expected)


def test_a_full_disk_loses_no_finished_unit(tmp_path, expected, monkeypatch):
    experiments.run(BASE | {"sweep": {"budget": [0]}}, tmp_path, threads=1)
    before, write = table(tmp_path), Path.write_bytes

    def filling(path, content):
        if len(units(tmp_path)) >= 4:
            write(path, content[:100])
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, content)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(Path, "write_bytes", filling)
        experiments.run(BASE, tmp_path, threads=1)
    assert table(tmp_path).equals(before)
    assert steps_played(BASE, tmp_path) == 2 * 11 * 2000
    assert table(tmp_path).equals(expected)


def with_stubborn(folder, settings):
    extra = f'{{ name = "Stubborn", {settings} }}'
    (folder / "spec.toml").write_text(
        SPEC.replace('"$budget" }]\nattackers', f'"$budget" }}, {extra}]\nattackers')
    )
    return "run", folder / "spec.toml", "--plugin", write_plugin(folder), "--no-draw", "--out"


def test_a_killed_run_resumes_and_an_edited_helper_is_noticed(tmp_path, expected):
    trap, out = tmp_path / "trap", tmp_path / "out"
    run = with_stubborn(tmp_path, f"trap = '{trap}'")
    experiments.run(BASE | {"sweep": {"budget": [40]}}, out)
    trap.touch()
    assert command(*run, out, "--threads", 1).returncode == -signal.SIGKILL
    survivors = units(out)
    assert command(*run, out).returncode == 0
    assert survivors.items() < units(out).items()
    frame = table(out).to_pandas()
    assert frame.query("learner != 'Stubborn'").reset_index(drop=True).equals(expected.to_pandas())
    np.testing.assert_allclose(frame.query("learner == 'Stubborn' and round == 2000").regret, 800)

    (tmp_path / "arm_picker.py").write_text("def pick(arm):\n    return 9 - arm\n")
    assert command(*run, out).returncode == 0
    np.testing.assert_allclose(
        table(out).to_pandas().query("learner == 'Stubborn'").regret, 0, atol=1e-6
    )


def test_a_failing_unit_is_reported_and_the_rest_are_kept(tmp_path, expected):
    done = command(*with_stubborn(tmp_path, "arm = 12"), tmp_path / "out")
    assert done.returncode == 1
    assert (
        "Stubborn, attacker ZeroBest, budget = 40, runs 0 to 10: RuntimeError: no such arm"
        in done.stderr
    )
    assert "Traceback" not in done.stderr
    assert table(tmp_path / "out").equals(expected)


def test_a_folder_in_use_is_left_alone(tmp_path):
    (tmp_path / "units").mkdir()
    with (
        filelock.FileLock(tmp_path / "units/run.lock"),
        pytest.raises(InputError, match="another run"),
    ):
        experiments.run(BASE, tmp_path)
    assert not units(tmp_path)


@pytest.mark.parametrize("name", ["manifest.json", "summary.md", "summary.tex"])
def test_another_programs_files_are_not_overwritten(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="not from an experiment"):
        experiments.run(BASE, tmp_path)
    assert (tmp_path / name).read_text() == "mine"


def test_a_later_format_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(experiments.results, "FORMAT", 99)
        experiments.run(BASE, tmp_path)
    for attempt in (lambda: experiments.load(tmp_path), lambda: experiments.run(BASE, tmp_path)):
        with pytest.raises(InputError, match="format version 99"):
            attempt()
    assert json.loads((tmp_path / "manifest.json").read_text())["format"] == 99


def test_a_format_1_folder_opens_whole():
    results = experiments.load(Path(__file__).parent / "format-1")
    assert results.frame().shape == (4 * 2 * 2, 10)
    row = results.summary().query("learner == 'Exp3' and budget == 5 and measure == 'spent'")
    assert row["mean"].item() == 5


@pytest.mark.parametrize("key", ["path", "file"])
def test_a_file_that_your_own_component_names_is_part_of_its_key(tmp_path, key):
    class Reading(bandits.ExpRb):
        path: str = ""
        file: str = ""

    data, keys = tmp_path / "prior.txt", []
    spec = load_spec(BASE | {"learners": [{"name": "Reading", "budget": 1, key: str(data)}]})
    for text in "0", "0", "1":
        data.write_text(text)
        keys.append(expand(spec)[0].simulation.key)
    assert keys[0] == keys[1] != keys[2]


@pytest.mark.parametrize(
    ("values", "setting", "shown"),
    [
        ([None, 0.1], {"learners": [{"name": "Exp3", "eta": "$x"}]}, ["null", "0.1"]),
        ([1, 2**70], {"seed": "$x"}, ["1", str(2**70)]),
    ],
)
def test_every_sweep_value_reaches_the_summary(tmp_path, values, setting, shown):
    spec = BASE | {"sweep": {"x": values}, "learners": ["Exp3"], "attackers": []} | setting
    assert (
        experiments.run(spec, tmp_path).summary().query("measure == 'regret'").x.tolist() == shown
    )


def test_a_dry_run_refuses_what_a_run_would(tmp_path):
    attackers = [{"name": "ClickFraud", "budget": "$budget", "target": 12}]
    with pytest.raises(InputError, match="target should be an arm"):
        experiments.measure(BASE | {"attackers": attackers}, tmp_path)
    with pytest.raises(InputError, match="the limit is"):
        experiments.measure(BASE | {"runs": 10**9}, tmp_path)


def test_a_dry_run_writes_nothing(tmp_path):
    size = experiments.measure(BASE, tmp_path / "out")
    assert (size.cells, size.runs, size.rows) == (6, 66, 264)
    assert size.seconds > 0
    assert not (tmp_path / "out").exists()


def test_a_format_1_folder_is_reported_and_run_again_and_its_drafts_go(tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "format-1", tmp_path / "old")
    assert write_report(experiments.load(folder))[0][1][0].rows
    (folder / ".a1.draft.parquet").touch()
    (folder / ".b2.draft.parquet" / "draft.parquet").mkdir(parents=True)
    assert len(experiments.run(BASE, folder).frame())
    assert not list(folder.glob(".*.draft.*"))
