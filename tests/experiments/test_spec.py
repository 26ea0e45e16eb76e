import tomllib

import pytest

from tests.experiments.helpers import SPEC
from unswayed import experiments
from unswayed.cli.experiments import PAPERS
from unswayed.core.errors import InputError
from unswayed.experiments.cells import expand
from unswayed.experiments.spec import load_spec


def changed(**settings):
    return tomllib.loads(SPEC) | settings


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (changed(round=5), "unknown key 'round'; did you mean 'rounds'"),
        (changed(problem="bandits"), "did you mean 'bandit'"),
        (changed(problem="episodic"), "as episodes"),
        (changed(environment={"name": "bernouli"}), "did you mean 'Bernoulli'"),
        (changed(environment={"means": [0, 1]}), "needs a name"),
        (changed(environment={"name": "Table", "path": "nowhere.csv"}), "nowhere.csv"),
        (changed(learners=[{"name": "ExpRb", "buget": 1}]), "did you mean 'budget'"),
        (changed(learners=[{"name": "ExpRb", "budget": "$bugdet"}]), "did you mean 'budget'"),
        (changed(learners=[{"name": "Exp3"}, {"name": "Exp3"}]), "listed twice"),
        (changed(learners=[{"name": "os.system"}]), "unknown learner"),
        (changed(sweep={"budget": [1, -1]}), "greater than or equal to 0, not -1"),
        (changed(sweep={"budget": [1, 1.0]}), "lists a value twice"),
        (changed(sweep={"budget": [1, "1"]}), "lists a value twice"),
        (changed(learners={"name": "Exp3"}), r"\[\[learners\]\], in double brackets"),
        (changed(learners=[{"name": "Exp3", "runs": 5}]), "own runs goes above the first"),
        (changed(learners=["TrimmedVI"]), 'is for problem = "episodic"'),
        (changed(rounds=None, episodes=5), 'for MDPs, set problem = "episodic"'),
        (changed(studies=[{"name": "a"}, {"name": "b", "runs": 0}]), "study 'b': runs"),
        (
            changed(
                studies=[
                    {},
                    {
                        "name": "b",
                        "sweep": {"Budget": [1]},
                        "runs": "$Budget",
                        "learners": ["Exp3"],
                        "attackers": [],
                    },
                ]
            ),
            "differ only in case",
        ),
        (changed(sweep={"budget": [1], "eta": [1]}), "sweep.eta changes nothing"),
        (changed(sweep={"budget": [1], "Regret": [1]}), "cannot name a sweep variable"),
        (changed(sweep={"a": [{"budget": 1}, {"b": 2}]}), "the same variables"),
        (changed(sweep={"budget": []}), "at least 1 item"),
        (changed(runs=0), "runs: should be greater"),
        (changed(runs=10**9), "the limit is 2,000,000,000"),
        (changed(sweep={"budget": list(range(1000)), "s": list(range(1000))}, seed="$s"), "limit"),
        (changed(measure="regrets"), "did you mean 'regret'"),
        (changed(plots=[{"x": "budgets"}]), "did you mean 'budget'"),
        (changed(plots=[{"x": "budget", "logy": True}]), "did you mean 'plots.0..log_y'"),
        (changed(studies=[{"name": "../up"}]), "name"),
        (changed(studies=[{"name": "a"}, {"name": "a"}]), "a name of its own"),
    ],
)
def test_a_bad_spec_is_refused_before_anything_is_written(tmp_path, spec, message):
    with pytest.raises(InputError, match=message):
        experiments.run(spec, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_entries_are_crossed_and_tables_move_together():
    sweep = {"arms": [2, 3], "size": [{"n": 10, "budget": 1}, {"n": 20, "budget": 2}]}
    spec = changed(sweep=sweep, rounds="$n", environment={"name": "OneBest", "size": "$arms"})
    cells = [cell.simulation for cell in expand(load_spec(spec)) if cell.learner == "ExpRb"]
    found = [(s.environment.arms, s.length, s.learner.budget) for s in cells]
    assert found == [(2, 10, 1), (2, 20, 2), (3, 10, 1), (3, 20, 2)]


def test_namesakes_are_told_apart_by_their_settings():
    learners = [{"name": "Exp3"}, {"name": "Exp3", "eta": 0.5}, {"name": "Exp3", "label": "mine"}]
    labels = [cell.learner for cell in expand(load_spec(changed(learners=learners)))]
    assert labels[:3] == ["Exp3", "Exp3(eta=0.5)", "mine"]


def test_a_name_alone_will_do_and_a_label_is_only_text():
    learners = ["Exp3", {"name": "Exp3", "label": "$η$ tuned"}]
    cells = expand(load_spec(changed(environment="OneBest", learners=learners)))
    assert [cell.learner for cell in cells[:2]] == ["Exp3", "$η$ tuned"]


def test_a_path_may_start_at_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "a.csv").write_text("x,y\n0.1,0.2\n")
    [cell, *_] = expand(load_spec(changed(environment={"name": "Table", "path": "~/a.csv"})))
    assert cell.simulation.environment.names == ("x", "y")


def test_a_spec_saved_on_windows_reads_the_same(tmp_path):
    (tmp_path / "a.toml").write_bytes(SPEC.replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_spec(tmp_path / "a.toml").studies == load_spec(changed()).studies


@pytest.mark.parametrize("paper", PAPERS)
def test_each_papers_spec_is_an_ordinary_valid_one(paper):
    assert len(expand(load_spec(PAPERS[paper]))) > 4
