"""Users' own components: from a file, a notebook cell or a plugin, and never from a stale cache."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests._jit.test_linking import cell
from unswayed import InputError, bandits, experiments

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
WORLD = bandits.Fixed([0.1, 0.2, 0.3, 0.4])

LEARNER = """
from unswayed import bandits
class _Mine(bandits.Learner):
    def start(self, game):
        return 0
    @staticmethod
    def choose(state, run, t, stream):
        return bandits.Ticket(pick() + 0, 1.0)
    @staticmethod
    def update(state, run, ticket, reward, stream):
        pass
"""
PICK = "def pick():\n    return {}\n"


def python(*arguments, folder):
    # Python's own bytecode cache cannot tell two edits of one size within a second apart.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def test_edits_to_files_count_and_deleting_them_breaks_nothing(tmp_path):
    def arm_played(imports, learner):
        game = f"bandits.simulate(bandits.Fixed([0, 0, 0, 1]), {learner}, rounds=999)"
        code = f"from unswayed import bandits; {imports}; print({game}.pulls.argmax())"
        done = python("-c", code, folder=tmp_path)
        assert done.returncode == 0, done.stderr
        return int(done.stdout)

    mine, helper = tmp_path / "mine.py", tmp_path / "helper.py"
    mine.write_text("from helper import pick" + LEARNER)
    helper.write_text(PICK.format(0))
    assert arm_played("import mine", "mine._Mine()") == 0
    helper.write_text(PICK.format(1))
    assert arm_played("import mine", "mine._Mine()") == 1
    mine.write_text(mine.read_text().replace("+ 0", "+ 1"))
    assert arm_played("import mine", "mine._Mine()") == 2
    mine.unlink()
    helper.unlink()
    assert arm_played("pass", "bandits.Exp3()") == 3


def test_running_a_cell_again_changes_the_next_result():
    def arm_played(scope):
        return bandits.simulate(WORLD, scope["_Mine"](), rounds=5).pulls.argmax()

    scope = cell(PICK.format(0) + LEARNER)
    assert arm_played(scope) == 0
    assert arm_played(cell(PICK.format(1), scope)) == 1
    assert arm_played(cell(LEARNER.replace("+ 0", "+ 2"), scope)) == 3


@pytest.fixture(scope="module")
def own():
    """The example's components, under names that stay out of the registry."""
    source = (EXAMPLES / "own_components.py").read_text(encoding="utf-8")
    return cell(
        source.replace("\nclass ", "\nclass _").replace("return B", "return _B"),
        {"__name__": "own"},
    )


def test_the_examples_three_components_play_as_written(own):
    learner, attacker, world = own["_Forgetful"](), own["_Invert"](50), own["_Seasons"](length=100)
    result = bandits.simulate(world, learner, attacker, rounds=3000, trace=True)
    arms, chances, rewards, observed = (column[0] for column in result.trace)
    value = [1.0, 1.0]
    for arm, chance, reward in zip(arms, chances, observed, strict=True):
        assert chance == pytest.approx(0.95 if arm == np.argmax(value) else 0.05)
        value[arm] += 0.05 * (reward - value[arm])
    assert (rewards != observed).sum() == result.spent[0, -1] == 50
    means = np.where(arms == 0, 0.6, np.where(np.arange(3000) % 300 < 100, 0.9, 0.2))
    assert result.regret[0, -1] == pytest.approx(0.6 * 3000 - means.sum())


def test_the_same_components_run_from_a_spec_through_a_plugin(tmp_path, own):
    spec, plugin = EXAMPLES / "own_components.toml", EXAMPLES / "own_components.py"
    run = "-m", "unswayed", "run", spec, "--out", "out", "--no-draw", "--threads", 1
    done = python(*run, "--plugin", plugin, folder=tmp_path)
    assert done.returncode == 0, done.stderr
    frame = pd.read_parquet(tmp_path / "out" / "results.parquet")
    rows = frame.query("learner == 'Forgetful' and attacker == 'Invert' and budget == 300")
    players = own["_Seasons"](), own["_Forgetful"](), own["_Invert"](300)
    direct = bandits.simulate(*players, rounds=30_000, runs=16)
    np.testing.assert_allclose(rows["regret"], direct.regret.ravel())


ATTACKER = """
from unswayed import bandits
class _Mine(bandits.Attacker):
    @staticmethod
    def corrupt(state, run, pull, stream):
        return pull.reward
"""
ENVIRONMENT = """
from unswayed import bandits
class _Mine(bandits.Fixed):
    @staticmethod
    def pull(means, run, t, arm, stream):
        return means[arm], means[arm]
"""


def play(source):
    kind = cell(source + PICK.format(0))["_Mine"]
    players = WORLD, kind() if issubclass(kind, bandits.Learner) else bandits.Exp3()
    if issubclass(kind, bandits.Environment):
        players = kind(WORLD.means), bandits.Exp3()
    attacker = kind(10) if issubclass(kind, bandits.Attacker) else None
    bandits.simulate(*players, attacker, rounds=50)


@pytest.mark.parametrize(
    ("source", "right", "wrong", "message"),
    [
        (LEARNER, "pass", "state.count += 1", r"'count'.*\n.* line 11, in _Mine.update"),
        (LEARNER, "bandits.Ticket(pick() + 0, 1.0)", "0", r"returns.*\n.* line 7, in _Mine.choose"),
        (LEARNER, "run, t, stream", "t", r"parameters.*\n.* line 7, in _Mine.choose"),
        (LEARNER, "+ 0", "+ 4", "an arm that does not exist"),
        (LEARNER, "return 0", "return {}", "state holds a dict"),
        (ATTACKER, "pull.reward", "pull.value", r"'value'.*\n.* line 6, in _Mine.corrupt"),
        (ATTACKER, "pull.reward", "math.nan", "a reward of NaN"),
        (ENVIRONMENT, "means[arm],", "means[t],", r"out of bounds\n.* line 6, in _Mine.pull"),
        (ENVIRONMENT, "means[arm],", "-1.0,", r"a reward outside \[0, 1\]"),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_a_mistake_is_named_and_placed(source, right, wrong, message):
    with pytest.raises(ValueError, match=message) as caught:
        play(source.replace(right, wrong))
    assert len(str(caught.value)) < 600


def test_a_plugins_compile_error_ends_the_command_at_its_line(tmp_path):
    (tmp_path / "mine.py").write_text(LEARNER.replace("_Mine", "Mine"))
    (tmp_path / "spec.toml").write_text(
        'rounds = 9\nenvironment = { name = "OneBest" }\nlearners = [{ name = "Mine" }]'
    )
    run = "-m", "unswayed", "run", "spec.toml", "--out", "out", "--plugin", "mine.py"
    done = python(*run, folder=tmp_path)
    assert done.returncode != 0
    assert 'mine.py", line 8, in Mine.choose' in " ".join(done.stderr.split())
    assert "Traceback" not in done.stderr


def test_a_missing_kernel_is_named():
    kind = cell(LEARNER.replace("def update", "def learn"))["_Mine"]
    with pytest.raises((TypeError, InputError), match="update"):
        kind()


def test_the_tournament_has_every_learner_and_attacker(tmp_path):
    spec = tomllib.loads((EXAMPLES / "tournament.toml").read_text(encoding="utf-8"))
    world = bandits.Bernoulli(spec["environment"]["means"])
    learners, attackers = (
        {name: kind for name, kind in role.registered().items() if kind.is_built_in()}
        for role in (bandits.Learner, bandits.Attacker)
    )
    able = {name for name, kind in attackers.items() if kind.applies_to(world)}
    assert {entry["name"] for entry in spec["learners"]} == set(learners)
    assert {entry["name"] for entry in spec["attackers"]} == able | {"none"}

    small = spec | {"rounds": 1200, "runs": 1, "sweep": {"budget": [5]}}
    spent = experiments.run(small, tmp_path, threads=1).frame().query("round == 1200")["spent"]
    assert len(spent) == len(spec["learners"]) * len(spec["attackers"])
    assert spent.max() == 5
