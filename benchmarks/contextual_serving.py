"""A contextual decision's cost: `python benchmarks/contextual_serving.py VW_PYTHON [ARMS,D ...]`.

VW_PYTHON is an interpreter that has `vowpalwabbit` and NumPy.
"""

import json
import random
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from timing import print_table

from unswayed import Policy
from unswayed import contextual as cx

SIZES = (2, 3), (10, 10), (100, 20), (10, 100), (5, 300)
PEER = Path(__file__).parent / "baselines" / "peer_contextual.py"


def loops(arms, size):
    """The peer's workload, from arrays, from dicts and in batches. Each call makes 2,048 rounds."""
    rng, uniform = np.random.default_rng(0), random.Random(0).random
    contexts = rng.normal(size=(2048, size)) / np.sqrt(size)
    means = np.clip(0.5 + 0.25 * contexts @ rng.normal(size=(size, arms)), 0, 1)
    policy, lists = Policy(cx.RobustLinUCB(100), range(arms), features=size), means.tolist()
    named = [{f"x{j}": x for j, x in enumerate(row)} for row in contexts.tolist()]

    def one_by_one(given):
        for context, mean in zip(given, lists, strict=True):
            decision = policy.choose(context=context)
            policy.update(decision, uniform() < mean[decision.arm])

    def batch():
        made = policy.choose_many(contexts=contexts)
        policy.update_many(made, rng.random(2048) < means[np.arange(2048), made.arms])

    rows = list(contexts)
    return lambda: one_by_one(rows), lambda: one_by_one(named), batch


def microseconds(loop):
    start, rounds = time.process_time(), 0
    while (spent := time.process_time() - start) < 0.25:
        loop()
        rounds += 2048
    return 1e6 * spent / rounds


def row(python, arms, size):
    ours, turns = loops(arms, size), []
    for loop in ours:
        microseconds(loop)
    for _ in range(3):
        printed = subprocess.check_output([python, PEER, "vw_plain", str(arms), str(size)])
        turns.append([json.loads(printed)["ns_per_round"] / 1000, *map(microseconds, ours)])
    peer, *times = np.median(turns, axis=0)
    return f"{arms:,}, {size}", f"{peer:.1f}", *(f"{t:.2f} ({peer / t:.1f}x)" for t in times)


if __name__ == "__main__":
    sizes = [tuple(map(int, size.split(","))) for size in sys.argv[2:]] or SIZES
    header = "Arms, features", "Vowpal Wabbit, µs", "Array", "Dict", "Batch"
    print_table(header, (row(sys.argv[1], *size) for size in sizes))
