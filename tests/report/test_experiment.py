import math
import tomllib

import filelock
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import stats

from tests.browser import render
from tests.experiments.helpers import SPEC
from unswayed import experiments
from unswayed.core.errors import InputError
from unswayed.experiments import summaries
from unswayed.report import tables
from unswayed.report.experiment import write_report
from unswayed.report.latex import latex
from unswayed.report.sections import Section

HOSTILE = r"=1+1 <script>$\x$ 50%|[b]"
BASE = tomllib.loads(SPEC)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    spec = BASE | {
        "title": HOSTILE,
        "sweep": {"budget": [0, 40]},
        "learners": [{"name": "Exp3"}, {"name": "ExpRb", "budget": "$budget", "label": HOSTILE}],
        "attackers": [{"name": "none"}, *BASE["attackers"]],
    }
    results = experiments.run(spec, tmp_path_factory.mktemp("it's [a] run=1"))
    write_report(results)
    return results


def test_intervals_and_paired_differences_match_scipy(results):
    last = results.frame().query("round == 2000 and budget == 40 and attacker == 'ZeroBest'")
    first, second = (last[last.learner == name].regret.to_numpy() for name in ("Exp3", HOSTILE))
    cell = "budget == 40 and attacker == 'ZeroBest'"
    row = results.summary().query(f"{cell} and learner == 'Exp3' and measure == 'regret'").squeeze()
    assert (row.low, row.high) == pytest.approx(stats.ttest_1samp(first, 0).confidence_interval())
    study = results.manifest["studies"][0]
    row = summaries.paired(results.path, study, "regret", "Exp3").query(cell).squeeze()
    assert (row.low, row.high) == pytest.approx(
        stats.ttest_rel(second, first).confidence_interval()
    )


def test_the_page_holds_all_four_figures_and_needs_no_other_file(results):
    page = (results.folder / "report.html").read_text()
    assert page.count('src="') == page.count('src="data:image/png') == 4
    assert {file.name for file in results.folder.glob("figures/*.p??")} == {
        f"main-regret-{kind}.{suffix}"
        for kind in ("budget", "curves", "heatmap", "paired")
        for suffix in ("png", "pdf")
    }


def test_a_browser_shows_the_page_whole_at_desktop_and_phone_width(results):
    for seen in render(results.folder / "report.html"):
        assert HOSTILE in seen["text"]
        assert "script" not in seen["tags"]
        assert len(seen["images"]) == 4
        assert all(seen["images"])
        assert (seen["overflow"], seen["requests"]) == (0, 0)


def test_users_text_stays_text(results):
    page = (results.folder / "report.html").read_text()
    assert "<script>" not in page
    assert "&lt;script&gt;" in page
    assert "'" + HOSTILE in pd.read_csv(results.folder / "summary.csv").learner.tolist()
    assert r"\<script\>\$\\x\$ 50%\|\[b\]" in (results.folder / "summary.md").read_text()
    assert r"\$\textbackslash{}x\$ 50\%" in (results.folder / "summary.tex").read_text()


def test_a_fit_finds_a_known_exponent_and_old_figures_go(tmp_path):
    spec = {
        "rounds": "$rounds",
        "sweep": {"rounds": [1000, 100_000]},
        "environment": {"name": "Fixed", "means": [0, 1]},
        "learners": [{"name": "Exp3", "eta": 1}],
        "plots": [{"x": "rounds", "fit": True}],
    }
    [(_, [_, exponents])] = write_report(experiments.run(spec, tmp_path))
    assert float(exponents.rows[0][-1]) == pytest.approx(1, abs=0.02)
    (tmp_path / "figures/mine.png").touch()
    write_report(experiments.run(spec | {"plots": []}, tmp_path))
    assert [file.name for file in tmp_path.glob("figures/*.png")] == ["mine.png"]


def test_a_report_lasts_only_as_long_as_its_results(tmp_path):
    spec = BASE | {"plots": [{"x": "budget"}]}
    write_report(experiments.run(spec, tmp_path))
    drawn = [tmp_path / "report.html", *tmp_path.glob("summary.*"), *tmp_path.glob("figures/*.p??")]
    experiments.run(spec, tmp_path)
    assert [file.exists() for file in drawn] == [True] * 6
    results = experiments.run(spec | {"seed": 4}, tmp_path)
    assert not any(file.exists() for file in drawn)
    with filelock.FileLock(tmp_path / "units/run.lock"), pytest.raises(InputError, match="another"):
        write_report(results)


def test_a_measure_without_a_curve_or_a_finite_mean_is_not_drawn_as_if_it_had_one(
    results, tmp_path
):
    frame = results.frame()
    frame["solved"] = frame.regret.where(frame.budget == 0, math.inf)
    pq.write_table(pa.Table.from_pandas(frame.assign(never=math.nan)), tmp_path / "results.parquet")
    study = results.manifest["studies"][0] | {
        "measure": "solved",
        "scalars": ["solved", "never"],
        "plots": [
            {"kind": "curves"},
            *({"kind": "sweep", "x": "budget", "y": y} for y in ("solved", "never")),
        ],
    }
    curves, sweep = Section(experiments.Results(tmp_path, results.manifest), study).figures()
    assert curves.name == "main-regret-curves"
    assert "4 cell(s) have no finite mean" in sweep.caption


def test_control_characters_are_spelled_out_and_latex_gets_its_own_symbols():
    table = tables.Table("a", ["\x1b[2J"], [["*ε ≤ Λ√K"]], [])
    assert "\x1b" not in tables.markdown(table) + latex(table)
    assert r"{*}$\epsilon$ $\leq$ $\Lambda$$\surd$K" in latex(table)


def test_a_list_can_be_swept(tmp_path):
    spec = BASE | {
        "sweep": {"means": [[0.1, 0.9], [0.4, 0.5]]},
        "environment": {"name": "Bernoulli", "means": "$means"},
        "learners": [{"name": "Exp3"}],
        "attackers": [],
        "runs": 1,
    }
    [(_, [finals])] = write_report(experiments.run(spec, tmp_path))
    assert [row[0] for row in finals.rows] == ["[0.1, 0.9]", "[0.4, 0.5]"]


@pytest.mark.parametrize(
    ("numbers", "text"),
    [
        ((13856.7, 149.2), "13,857 ± 149"),
        ((0.04321, 0.002), "0.0432 ± 0.0020"),
        ((0, 0), "0 ± 0"),
        ((8.0,), "8"),
        ((math.inf,), "inf"),
    ],
)
def test_estimates_are_rounded_alike(numbers, text):
    assert tables.estimate(*numbers) == text
