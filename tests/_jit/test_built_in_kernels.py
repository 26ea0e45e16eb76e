"""What only the compiled code can show: that loops are vectorised, and indexes are in bounds."""

import dataclasses
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from llvmlite import binding

from unswayed import bandits, episodic
from unswayed._jit import intrinsics, routine, vector4
from unswayed._jit.across_runs import lanewise, run_loop
from unswayed._jit.linking import checking_bounds
from unswayed._jit.routine import Routine
from unswayed.bandits.conformance.games import ARM_COUNTS


def built_in(role):
    """One of each, with settings at which short games reach their later phases."""
    wanted = {"budget": 5, "scale": 20} if role is bandits.Learner else {"budget": 5}
    return [
        kind(**{f.name: wanted[f.name] for f in dataclasses.fields(kind) if f.name in wanted})
        for kind in role.registered().values()
        if kind.is_built_in()
    ]


def play(learner, arms, attacker=None, runs=16):
    world = bandits.Bernoulli(tuple(np.linspace(0.1, 0.9, arms)))
    bandits.simulate(world, learner, attacker, rounds=3000, runs=runs, threads=1)


@pytest.fixture
def lanewise_loops(monkeypatch):
    """For each routine made so far that has a lanewise loop, whether LLVM vectorised them all."""
    verdicts, machine_code = [], routine.machine_code

    def recording(body, *arguments):
        code = machine_code(body, *arguments)
        text = str(code.result.library._get_module_for_linking())
        nodes = dict(re.findall(r"^(!\d+) = (.*)", text, re.MULTILINE))
        loops = [
            " ".join(nodes[hint] for hint in re.findall(r"!\d+", nodes[loop]))
            for loop in re.findall(r"!llvm\.loop (!\d+)", text)
        ]
        if loops := [hints for hints in loops if "parallel_accesses" in hints]:
            wide = re.search(r"<(vscale x )?\d+ x (double|i64)>", text)
            verdicts.append(bool(wide) and all("isvectorized" in hints for hints in loops))
        return code

    monkeypatch.setattr(routine, "machine_code", recording)
    return verdicts


wide_vectors = pytest.mark.skipif(
    not binding.get_host_cpu_features().get("avx2"), reason="what pays differs on other processors"
)


@wide_vectors
@pytest.mark.parametrize("name", ["ExpRb", "TrimmedTsallis", "TsallisINF", "UCB1"])
def test_the_lanewise_loops_hold_vector_instructions(name, lanewise_loops):
    [learner] = [learner for learner in built_in(bandits.Learner) if learner.name == name]
    play(learner, 10, bandits.ZeroBest(5))
    assert len(lanewise_loops) >= 3
    assert all(lanewise_loops), lanewise_loops


@lanewise
def halve_once(run, values):
    values[run] /= 2
    return False


@lanewise
def halve_until_small(run, values):
    while values[run] > 1:
        values[run] /= 2
    return False


@wide_vectors
@pytest.mark.parametrize(("step", "vectorised"), [(halve_once, True), (halve_until_small, False)])
def test_a_scalar_loop_is_noticed(step, vectorised, lanewise_loops):
    any_run = run_loop(step)

    def stage(t, values):
        any_run(step, len(values), (values,))

    Routine(stage, np.ones(16))
    assert lanewise_loops == [vectorised]


@pytest.mark.parametrize(
    "kernel",
    [
        lambda t, blocks: vector4.store(blocks, 0, vector4.load(blocks, 4 * t)),
        lambda t, blocks: intrinsics.add_after(blocks, 0, t, 0, 1.0),
    ],
)
def test_whole_vectors_are_checked_too(kernel):
    with checking_bounds():
        checked = Routine(kernel, np.zeros((1, 2, intrinsics.FAN_OUT)))
    checked.run(1)
    with pytest.raises(IndexError):
        checked.run(2)


def play_every_learner():
    for learner in built_in(bandits.Learner):
        for arms in ARM_COUNTS:
            print(learner, arms, flush=True)
            play(learner, arms, runs=24)
    for learner in built_in(episodic.Learner):
        print(learner, flush=True)
        episodic.simulate(episodic.RiverSwim(), learner, episodic.Flip(5), episodes=500, threads=1)


def test_no_built_in_learner_reaches_outside_an_array():
    # The conformance tests check attackers and environments. Unoptimised code compiles sooner.
    variables = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_OPT": "0"}
    command = [sys.executable, "-c", f"import {__name__} as tests; tests.play_every_learner()"]
    root = Path(__file__).parents[2]
    done = subprocess.run(command, cwd=root, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, f"{done.stdout.splitlines()[-1:]}\n{done.stderr}"
    assert done.stdout.count("\n") > 20
