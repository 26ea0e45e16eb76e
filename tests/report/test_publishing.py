"""Figures and tables for a paper."""

import math
import re
import shutil
import subprocess

import matplotlib
import pandas as pd
import pytest

from unswayed import InputError, experiments
from unswayed.experiments.spec import load_spec
from unswayed.report.experiment import write_report
from unswayed.report.latex import latex
from unswayed.report.sections import Section
from unswayed.report.tables import Table, estimates_table

LABEL = r"Exp3, $\eta_t = ε/2$ & 5% \$"
SPEC = {
    "rounds": 500,
    "runs": 3,
    "sweep": {"eta": [0.1, 1.0]},
    "environment": {"name": "Bernoulli", "means": [0.1, 0.9]},
    "learners": [{"name": "Exp3", "eta": "$eta", "label": LABEL}, {"name": "Exp3"}],
    "math": True,
    "figures": {"size": [3.25, 2.5], "font": "STIXGeneral", "font_size": 8},
    "plots": [
        {"x": "eta", "x_label": r"rate $\eta$", "y_label": "$R_T$", "titles": False},
        {"kind": "curves", "y": "spent", "size": [6, 2], "legend": "none"},
    ],
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    results = experiments.run(SPEC, tmp_path_factory.mktemp("paper"), threads=1)
    write_report(results)
    return results


def test_a_pdf_has_the_size_asked_for_and_only_embedded_truetype_fonts(results):
    for name, box in ("regret-eta", b"234 180"), ("spent-curves", b"432 144"):
        pdf = (results.folder / f"figures/main-{name}.pdf").read_bytes()
        assert b"/MediaBox [ 0 0 " + box in pdf
        assert b"/FontFile2" in pdf
        assert b"/Type3" not in pdf
        assert set(re.findall(rb"/BaseFont /\w+\+(\w+)", pdf)) == {b"STIXGeneral"}
    assert matplotlib.rcParams["pdf.fonttype"] == 3  # the user's own settings are left alone


@pytest.mark.parametrize("asked", [True, False])
def test_dollars_are_mathematics_only_where_the_spec_asks(results, asked):
    study = results.manifest["studies"][0] | ({} if asked else {"mathematics": []})
    figure = next(Section(results, study).figures()).figure
    [ax], [legend] = figure.axes, figure.legends
    assert ax.get_xlabel() == (r"rate $\eta$" if asked else r"rate \$\eta\$")
    assert (ax.xaxis.label.get_fontsize(), ax.get_title()) == (8, "")
    assert (legend.texts[0].get_text() == LABEL) == asked
    assert load_spec(SPEC | {"math": False}).studies[0].mathematics == []


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"figures": {"font": "STIXGenral"}}, "did you mean 'STIXGeneral'"),
        ({"figures": {"size": [0, 2]}}, r"figures.size\[0\]"),
        ({"figures": {"fontsize": 9}}, "did you mean 'figures.font_size'"),
        *(
            ({"plots": [{"kind": "curves", "x_label": label}]}, "not valid mathematics")
            for label in (r"$\frac$", "5 $", r"$\input{x}$", r"$\text{\input x}$", "$^^5cinput$")
        ),
    ],
)
def test_a_bad_font_size_or_formula_is_refused_before_any_work(change, message):
    with pytest.raises(InputError, match=message):
        load_spec(SPEC | change)


def bold(means, best, learners):
    games = len(means) // learners
    frame = pd.DataFrame(
        {
            "attacker": [f"a{game}" for game in range(games) for _ in range(learners)],
            "learner": [f"l{learner}" for learner in range(learners)] * games,
            "mean": means,
            "high": math.nan,
        }
    )
    return re.findall(r"boldmath (.*?)}", latex(estimates_table("", frame, [], best)))


def test_the_best_entry_of_each_game_is_bold_and_so_are_ties():
    means = [1200.2, 999.0, 5.001, 5.002, math.inf, math.inf, math.nan, -2.0]
    assert bold(means, "min", 2) == ["999", "5.00", "5.00", "$-$2"]
    assert bold(means[:2], "max", 2) == ["1,200"]
    assert bold([*range(9, 2, -1), *range(10, 17)], "min", 7) == ["3", "10"]
    assert bold(means, None, 2) == bold(means, "min", 1) == []


@pytest.mark.skipif(shutil.which("pdflatex") is None, reason="needs pdflatex")
@pytest.mark.parametrize("packages", ["booktabs", "booktabs,graphicx"])
def test_the_tables_compile_and_fit(results, tmp_path, packages):
    tables = (results.folder / "summary.tex").read_text()
    assert re.findall(r"label{(.*?)}", tables) == ["tab:main-regret", "tab:main-spent"]
    assert r"$\eta_t = \epsilon /2$ \& 5\%" in tables
    columns = 30 if "graphicx" in packages else 2
    tables += latex(Table("long", ["a_b"] * columns, [["-1"] * columns] * 100, [1], "long"))
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{{packages}}}\begin{{document}}{tables}"
        r"\end{document}"
    )
    command = ["pdflatex", "-halt-on-error", "-draftmode", "paper.tex"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True, text=True).stdout
    assert not re.search("Overfull|too large", log)
    assert "newlabel{tab:long:3}" in (tmp_path / "paper.aux").read_text()
