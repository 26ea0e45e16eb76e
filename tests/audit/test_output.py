import json
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from tests.audit.helpers import events
from tests.browser import render
from unswayed import Policy, audit, bandits
from unswayed.cli import app

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/synthetic_clicks.csv"
NAMES = ["<script>x</script>", "=1+1", "[red]", r"$\x$", "\x1b[2J\u202e", "日本語" + "w" * 80]


def command(*arguments):
    result = CliRunner().invoke(app, ["audit", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0
    return result.stdout


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    """The terminal's text and the output folder, for arms whose names look like markup."""
    folder = tmp_path_factory.mktemp("it's [a]")
    frame = events([[0.6, 0.2, 0.1, 0.1, 0.1, 0.1], [0.8, 0.2, 0.1, 0.1, 0.1, 0.1]], 12_000)
    frame.assign(arm=[NAMES[arm] for arm in frame.arm]).to_csv(folder / "log.csv", index=False)
    return command(folder / "log.csv", "--rounds", 2_000, "--threads", 1, "--out", folder), folder


def test_names_stay_text_in_the_terminal_the_json_and_the_policy(hostile):
    text, folder = hostile
    assert all(f"\n{name} " in text for name in NAMES[:4])
    assert "\x1b" not in text
    assert "(arm = 'arm', reward = 'click', time = 'time')" in text
    saved = json.loads((folder / "audit.json").read_text())
    assert {arm["name"] for arm in saved["arms"]} == set(NAMES)
    scope = {}
    exec("\n".join(line.strip() for line in text.splitlines() if "Policy" in line), scope)
    assert (scope["bandits"], type(scope["policy"])) == (bandits, Policy)
    assert set(scope["policy"].arms) == set(NAMES)


def test_the_page_works_offline_on_a_desktop_and_a_phone(hostile):
    saved = json.loads((hostile[1] / "audit.json").read_text())
    for page in render(hostile[1] / "audit.html"):
        assert all(text in page["text"] for text in [*NAMES[:4], *saved["summary"]])
        assert "script" not in page["tags"]
        assert [width > 0 for width in page["images"]] == [True] * 5
        assert (page["overflow"], page["requests"]) == (0, 0)


def test_no_control_or_direction_character_reaches_the_page(hostile):
    page = (hostile[1] / "audit.html").read_text(encoding="utf-8")
    assert not {"\x1b", "\u202e"} & set(page)
    assert r"<td>\x1b[2J\u202e</td>" in page


def test_json_is_all_that_is_printed():
    found = json.loads(command(EXAMPLE, "--json", "--rounds", 5_000, "--threads", 1))
    assert sum(arm["count"] for arm in found["arms"]) == found["effective_sample_size"] == 4_000
    assert max(found["arms"], key=lambda arm: arm["mean"])["name"] == found["best_arm"]
    assert found["breakdown_budget"] > 0
    assert found["recommendation"]["policy"].startswith("Policy(")
    assert found["warnings"] == []


def test_groups_are_summarised_even_when_one_has_a_single_arm(tmp_path):
    (path := tmp_path / "tests.csv").write_text("test,arm,click\n<b>,a,1\n<b>,b,0\nlone,a,1\n")
    assert "Of 2 groups, 2 have too little data" in command(path, "--by", "test", "--out", tmp_path)
    assert list(json.loads((tmp_path / "audit.json").read_text())["groups"]) == ["<b>", "lone"]
    assert "test = &lt;b&gt;" in (tmp_path / "audit.html").read_text()


def test_bad_input_exits_with_one_line(tmp_path):
    (path := tmp_path / "log.csv").write_text("arm,click\na,1\nb,maybe\n")
    arguments = [sys.executable, "-m", "unswayed", "audit", path, "--json"]
    result = subprocess.run(arguments, capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert "line 3: column 'click' holds 'maybe'" in result.stderr


@pytest.mark.parametrize(("logger", "size", "clicks"), [("random", 10_000, 46), ("bts", 655.7, 69)])
def test_the_open_bandit_logs_cannot_rank_their_arms(shared_data, logger, size, clicks):
    report = audit.run(shared_data / f"open_bandit_{logger}_men.csv")
    assert (report.verdict, len(report.arms)) == ("unranked", 34)
    assert report.effective_sample_size == pytest.approx(size, abs=0.05)
    assert f"{clicks} clicks" in str(report)
    assert logger == "bts" or report.data.uniform_mean == pytest.approx(0.0046)


def test_the_latency_table_is_read_as_costs_without_its_failed_probes(shared_data):
    report = audit.run(shared_data / "seattle_rtt.csv")
    assert sum(arm.count for arm in report.arms) == 688 * 98 - 1_036
    assert report.ranked_arms[0].mean == min(arm.mean for arm in report.arms)
    assert report.effective_sample_size < 688 * 98 / 4
