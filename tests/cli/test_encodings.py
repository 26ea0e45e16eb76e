"""Every command on an output that lacks most of Unicode, as a pipe on Windows can."""

import io
import json
import sys

import pytest

from unswayed import cli
from unswayed.cli.experiments import PAPERS

SPEC = """
title = "β → Ж"
rounds = 100
environment = { name = "Bernoulli", means = [0.2, 0.8] }
learners = [{ name = "Exp3", label = "η Ж" }]
"""


@pytest.fixture
def output(monkeypatch, tmp_path):
    def run(*arguments):
        with monkeypatch.context() as patch:
            patch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))
            patch.setattr(sys, "argv", ["unswayed", *arguments])
            with pytest.raises(SystemExit) as ended:
                cli.main()
            assert not ended.value.code
            sys.stdout.flush()
            return sys.stdout.buffer.getvalue()

    monkeypatch.chdir(tmp_path)
    return run


def test_help_and_the_catalogue(output):
    for command in cli.app.registered_commands:
        assert b"Usage" in output(command.name or command.callback.__name__, "--help")
    assert b"TrimmedVI" in output("list")
    assert b"\\u03b" in output("list", "ExpRb")


@pytest.mark.parametrize("paper", PAPERS)
def test_a_spec_stays_utf_8(output, paper):
    assert output("reproduce", paper, "--spec") == PAPERS[paper].read_bytes()


def test_a_run_and_its_report(output, tmp_path):
    (tmp_path / "spec.toml").write_text(SPEC, "utf-8")
    assert b"\\u03b7 \\u0416" in output("run", "spec.toml", "--out", "results")
    assert b"\\u03b7 \\u0416" in output("report", "results")


def test_an_audit(output, tmp_path):
    (tmp_path / "log.csv").write_text("arm,impressions,clicks\né😀,200,150\nb,200,20\n", "utf-8")
    assert b"\xe9\\U0001f600" in output("audit", "log.csv", "--rounds", "200")
    assert "é😀" in str(json.loads(output("audit", "log.csv", "--rounds", "200", "--json")))
