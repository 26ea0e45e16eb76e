"""river.bandit; sim = bandit.evaluate on a minimal Gymnasium env.
Usage: python peer_river.py ALGO K MODE   (ALGO: exp3 ucb ts eps; MODE: online sim)
Prints one JSON line; CPU time, median of 3 blocks.
"""

import os

for _v in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[_v] = "1"
os.environ["MPLBACKEND"] = "Agg"
import contextlib
import io
import json
import math
import random
import sys
import time
import warnings

warnings.simplefilter("ignore")
ALGO, K, MODE = sys.argv[1], int(sys.argv[2]), sys.argv[3]
MU = [0.5] * (K - 1) + [0.9]
ARMS = list(range(K))
GAMMA = min(1.0, math.sqrt(K * math.log(K) / ((math.e - 1) * 100_000)))
u = random.Random(0).random


def cpu(f, n):
    t = time.process_time()
    f(n)
    return time.process_time() - t


def online(loop, warm=K + 100):
    """loop(n) plays n more rounds; the warm-up gets past one pull per arm."""
    n = max(10, int(0.3 * warm / max(cpu(loop, warm), 1e-5)))
    return sorted(cpu(loop, n) for _ in range(3))[1] / n * 1e9, n


def sim(run, n, runs=1):
    """run(n) is a whole fresh experiment of n rounds (times `runs`)."""
    return sorted(cpu(run, n) for _ in range(3))[1] / (n * runs) * 1e9, n * runs


def measure():
    from river import bandit, proba

    p = {
        "exp3": lambda: bandit.Exp3(gamma=GAMMA, seed=1),
        "ucb": lambda: bandit.UCB(delta=1, seed=1),
        "ts": lambda: bandit.ThompsonSampling(proba.Beta(), seed=1),
        "eps": lambda: bandit.EpsilonGreedy(epsilon=0.1, seed=1),
    }[ALGO]()
    if MODE == "sim":
        import gymnasium as gym

        class Env(gym.Env):
            def __init__(self, n):
                self.n, self.action_space = n, gym.spaces.Discrete(K)

            def step(self, a):
                self.n -= 1
                return 0, u() < MU[a], False, self.n == 0, {}

        def run(n):
            for _ in bandit.evaluate([p], Env(n), n_episodes=1, seed=0):
                pass

        return sim(run, 20000 if K <= 100 else (500 if ALGO == "ts" else 3000))

    def loop(n):
        for _ in range(n):
            a = p.pull(ARMS)
            p.update(a, u() < MU[a])

    return online(loop)


with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
    ns, rounds = measure()
print(
    json.dumps(
        {
            "peer": "river",
            "algo": ALGO,
            "K": K,
            "mode": MODE,
            "ns_per_round": round(ns, 1),
            "rounds": rounds,
        }
    )
)
