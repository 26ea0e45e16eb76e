"""Vowpal Wabbit's default bandit on a labelled data set, with noisy rewards and a tamperer.

Usage: python peer_vowpal_classes.py ROWS.npz ROUNDS BUDGET ATTACK
ROWS.npz holds standardised `features` and `answers`. ATTACK is none, ZeroBest, Promote or Bury.
The right arm pays 1 with chance 0.9, and the others with 0.5.
"""

import json
import sys

import numpy as np
import vowpalwabbit

rows, rounds, left, attack = np.load(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]), sys.argv[4]
answers, sizes = rows["answers"], np.bincount(rows["answers"])
contexts = [
    "shared |s " + " ".join(f"f{i}:{x:.4f}" for i, x in enumerate(row)) for row in rows["features"]
]
actions = [f"|a a{arm}" for arm in range(len(sizes))]
workspace = vowpalwabbit.Workspace("--cb_explore_adf -q sa --quiet")
source, wrong = np.random.default_rng(0), 0
for row in source.integers(len(answers), size=rounds):
    lines = [contexts[row], *actions]
    chances = np.array(workspace.predict(lines))
    arm = int(chances.cumsum().searchsorted(source.random() * 0.999999))
    is_right = arm == answers[row]
    reward = int(source.random() < (0.9 if is_right else 0.5))
    struck = {"ZeroBest": is_right, "Promote": arm != sizes.argmin(), "Bury": arm == sizes.argmax()}
    if reward and left and struck.get(attack):
        reward, left = 0, left - 1
    lines[arm + 1] = f"0:{-reward}:{chances[arm]} {lines[arm + 1]}"
    workspace.learn(lines)
    wrong += not is_right
print(json.dumps({"wrong_rate": wrong / rounds}))
