import json
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from tests.audit.helpers import events, read
from tests.browser import render
from unswayed import Policy, audit, bandits
from unswayed.audit.analysis.posterior import Posterior
from unswayed.audit.present import details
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
    return command(folder / "log.csv", "--rounds", 1_000, "--details", "--out", folder), folder


def test_names_stay_text_in_the_terminal_the_json_and_the_policy(hostile):
    text, folder = hostile
    assert all(f"\n{name} " in text for name in NAMES[:4])
    assert "\x1b" not in text
    assert "arm = 'arm', reward = 'click', time = 'time'. Not used: none." in text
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
    assert all(0 < one["loss"] <= 1.2 * found["at_stake"] for one in found["threats"].values())
    assert found["threats"].keys() == {"bots_at_launch", "bots_now", "tampering"}


def test_the_summary_fits_one_screen():
    lines = command(EXAMPLE, "--rounds", 5_000).splitlines()
    assert sum(len(textwrap.wrap(line, 100)) or 1 for line in lines) <= 24


def test_groups_are_sorted_by_stake_and_only_the_top_are_simulated(tmp_path):
    rows = [f"t{i},a,9000,900\nt{i},b,9000,{900 + 20 * i}" for i in range(30)]
    rows += ["<b>,a,9000,900\n<b>,b,9000,2700", "lone,a,10,1"]
    (path := tmp_path / "tests.csv").write_text("\n".join(["test,arm,views,clicks", *rows]))
    text = command(path, "--by", "test", "--top", 1, "--rounds", 1_000, "--out", tmp_path)
    assert text.index("<b>") < text.index("t29") < text.index("t28") < text.index("and 22 more")
    groups = json.loads((tmp_path / "audit.json").read_text())["groups"]
    assert [name for name, group in groups.items() if group["threats"]] == ["<b>"]
    assert (groups["lone"]["at_stake"], round(groups["<b>"]["at_stake"], -1)) == (0, 200)
    page = (tmp_path / "audit.html").read_text()
    assert page.index("<td>t29<") < page.index("<td>lone<") < page.index("test = &lt;b&gt;")


def test_a_gamed_log_says_so_and_does_not_crown_the_frauds_arm(tmp_path):
    honest = events([0.03, 0.06], 30_000).assign(ip=np.arange(30_000))
    bots = events([1, 0], 2_000, seed=1).assign(ip=-1 - np.arange(2_000) % 100)
    frame = pd.concat([honest, bots.assign(time=15 * bots.time)]).replace({"arm": {0: "A", 1: "B"}})
    frame.rename(columns={"ip": "who"}).to_csv(path := tmp_path / "log.csv", index=False)
    text = command(path, "--source", "who", "--rounds", 5_000, "--out", tmp_path)
    found = json.loads((tmp_path / "audit.json").read_text())
    assert found["sources"]["suspicious"] == pytest.approx(2_000, rel=0.05)
    assert found["sources"]["best_arm_when_limited"] == found["best_arm"] == "B"
    assert "As logged 'A' looks best, but with each source limited 'B' does" in text
    assert f"{found['reversal']['rows']:,} in this log would have put 'A' in the lead" in text
    assert found["warnings"][0].startswith("This log looks gamed")
    assert "This log looks gamed" in (tmp_path / "audit.html").read_text()


def test_bad_input_exits_with_one_line(tmp_path):
    (path := tmp_path / "log.csv").write_text("arm,click\na,1\nb,maybe\n")
    arguments = [sys.executable, "-m", "unswayed", "audit", path, "--json"]
    result = subprocess.run(arguments, capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert "line 3: column 'click' holds 'maybe'" in result.stderr


@pytest.mark.parametrize(("logger", "size", "clicks"), [("random", 10_000, 46), ("bts", 655.7, 69)])
def test_the_open_bandit_logs_get_a_price_though_they_rank_no_arm(
    shared_data, logger, size, clicks
):
    report = audit.run(shared_data / f"open_bandit_{logger}_men.csv", rounds=1_000)
    assert (report.verdict, len(report.arms)) == ("unranked", 34)
    assert report.effective_sample_size == pytest.approx(size, abs=0.05)
    assert f"{clicks} clicks" in details.breakdown(report)[0]
    assert report.at_stake > 0 and len(report.threats) == 3 and report.recommendation
    assert logger == "bts" or report.data.uniform_mean == pytest.approx(0.0046)


def test_the_latency_table_is_read_as_costs_without_its_failed_probes(shared_data):
    model = Posterior(log := read(shared_data / "seattle_rtt.csv"), 0)
    sums = log.sums.over()
    assert sums.trials.sum() == 688 * 98 - 1_036
    assert model.ranking.order[0] == np.argmin(sums.x / sums.trials)
    assert log.effective_sample_size < 688 * 98 / 4
