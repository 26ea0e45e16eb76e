import dataclasses
import io
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from unswayed import Policy, bandits
from unswayed.online.snapshot import SAVED

ROOT = Path(__file__).resolve().parents[2]
MEANS = {"a": 0.3, "b": 0.5, "c": 0.8}
ARMS = list(MEANS)


def build(kind, budget=5):
    """BARBAR's own first epoch would outlast every test."""
    wanted = {"budget": budget, "scale": 20}
    return kind(**{f.name: wanted[f.name] for f in dataclasses.fields(kind) if f.name in wanted})


LEARNERS = [build(kind) for kind in bandits.Learner.registered().values() if kind.is_built_in()]


def each(learners):
    return pytest.mark.parametrize("learner", learners, ids=lambda learner: learner.name)


def fresh(learner=None, arms=ARMS, seed=0, **settings):
    return Policy(learner or bandits.ExpRb(budget=5), arms, seed=seed, **settings)


def play(policy, rounds, seed=0, means=MEANS):
    """Answer each decision at once, and return what was chosen with what probability."""
    chosen = []
    for draw in np.random.default_rng(seed).random(rounds):
        decision = policy.choose()
        policy.update(decision, draw < means[decision.arm])
        chosen.append(decision[1:])
    return chosen


def members(policy, folder):
    """All that a policy would save, by name."""
    policy.save(folder / "members.zip")
    with zipfile.ZipFile(folder / "members.zip") as archive:
        content = {name: archive.read(name) for name in archive.namelist()}
    # Each handle on a durable policy has its own.
    return content | {"policy.json": re.sub(rb'"own_stream": \d+', b"", content["policy.json"])}


def statistic(policy, folder, name):
    return np.load(io.BytesIO(members(policy, folder)[f"per_arm/{name}.npy"]))


def rewrite(path, target, header=None, arrays=None):
    """Copy a saved file with some of its header's fields or its arrays replaced."""
    with SAVED.opened(path) as contents:
        SAVED.save(target, contents.header | (header or {}), contents.arrays | (arrays or {}))
    return target


def python(*arguments):
    """The output of a new interpreter, which can import these helpers."""
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
