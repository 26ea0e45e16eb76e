"""Contextual peers, online from Python: one choose and one update per decision, a model for each
arm.
Usage: python peer_contextual.py PEER K D
PEER: vw vw_squarecb vw_plain mabwiser river bayesianbandits coba numpy
Contexts are converted to each peer's own format beforehand, which favours the peers.
Prints one JSON line; CPU time, median of 3 blocks."""

import os

for _v in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[_v] = "1"
import itertools
import json
import random
import sys
import time
import warnings

import numpy as np

warnings.simplefilter("ignore")
PEER, K, D = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
rng, u, ARMS = np.random.default_rng(0), random.Random(0).random, list(range(K))
X = rng.normal(size=(2048, D)) / np.sqrt(D)
MEANS = np.clip(0.5 + 0.25 * X @ rng.normal(size=(D, K)), 0, 1).tolist()


def draw(p):
    v = u()
    for a, q in enumerate(p):  # noqa: B007
        v -= q
        if v < 0:
            break
    return a


def build():
    """The contexts, and step(context, means), which makes one decision and learns from it."""
    if PEER.startswith("vw"):
        import vowpalwabbit

        text = [" ".join(f"{j}:{v:.4f}" for j, v in enumerate(x)) for x in X]
        if PEER == "vw_plain":  # VW's fastest form: no arm features, epsilon-greedy
            vw = vowpalwabbit.Workspace(f"--cb_explore {K} --quiet")

            def step(x, m):
                p = vw.predict("| " + x)
                a = draw(p)
                vw.learn(f"{a + 1}:{-(u() < m[a])}:{p[a]} | {x}")

            return text, step
        vw = vowpalwabbit.Workspace(
            "--cb_explore_adf -q sa --quiet" + " --squarecb" * (PEER == "vw_squarecb")
        )

        def step(lines, m):
            p = vw.predict(lines)
            a = draw(p)
            lines = lines.copy()
            lines[a + 1] = f"0:{-(u() < m[a])}:{p[a]} {lines[a + 1]}"
            vw.learn(lines)

        return [["shared |s " + x] + [f"|a a{a}" for a in ARMS] for x in text], step
    if PEER == "mabwiser":
        from mabwiser.mab import MAB, LearningPolicy

        mab = MAB(ARMS, LearningPolicy.LinUCB(alpha=1.0))
        mab.fit(ARMS, [0.5] * K, X[:K])

        def step(x, m):
            a = mab.predict(x)
            mab.partial_fit([a], [float(u() < m[a])], x)

        return list(X[:, None]), step
    if PEER == "river":
        from river import bandit

        policy = bandit.LinUCBDisjoint(seed=1)

        def step(x, m):
            a = policy.pull(ARMS, context=x)
            policy.update(a, x, float(u() < m[a]))

        return [dict(enumerate(x)) for x in X.tolist()], step
    if PEER == "bayesianbandits":
        import bayesianbandits as bb

        agent = bb.ContextualAgent(
            [bb.Arm(a, learner=bb.NormalRegressor(alpha=1, beta=4)) for a in ARMS],
            bb.ThompsonSampling(),
        )

        def step(x, m):
            a = agent.pull(x)[0]
            agent.update(x, np.array([float(u() < m[a])]))

        return list(X[:, None]), step
    if PEER == "coba":  # keeps one matrix of K(D+1) rows for all arms
        import coba

        learner, hot = (
            coba.LinUCBLearner(features=["a", "ax"]),
            [tuple(r) for r in np.eye(K).tolist()],
        )

        def step(x, m):
            action, p = learner.predict(x, hot)[:2]
            learner.learn(x, action, float(u() < m[action.index(1)]), p)

        return X.tolist(), step
    inverse, theta = (
        np.tile(np.eye(D), (K, 1, 1)),
        np.zeros((K, D)),
    )  # LinUCB by hand: no checks, ids or late rewards
    flat = inverse.reshape(K * D, D)

    def step(x, m):
        g = (flat @ x).reshape(K, D)
        q, mean = g @ x, theta @ x
        a = int((mean + np.sqrt(q)).argmax())
        k = g[a] / (1 + q[a])
        theta[a] += k * ((u() < m[a]) - mean[a])
        inverse[a] -= k[:, None] * g[a]

    return list(X), step


contexts, step = build()
rounds = itertools.cycle(zip(contexts, MEANS, strict=False))


def cpu(n):
    t = time.process_time()
    for x, m in itertools.islice(rounds, n):
        step(x, m)
    return (time.process_time() - t) / n


cpu(5)
cpu(min(3 * K, max(10, int(1 / cpu(10)))))
n = max(10, int(0.25 / cpu(20)))
print(
    json.dumps(
        {
            "peer": PEER,
            "K": K,
            "d": D,
            "ns_per_round": round(sorted(cpu(n) for _ in range(3))[1] * 1e9),
            "rounds": n,
        }
    )
)
