"""SMPyBandits policies; sim = Evaluator, one repetition.
Usage: python peer_smpy.py ALGO K MODE   (ALGO: exp3 ucb ts tsallis; MODE: online sim)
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
    from SMPyBandits import Policies as P

    cls, kw = {
        "exp3": (P.Exp3, {"gamma": GAMMA}),
        "ucb": (P.UCB, {}),
        "ts": (P.Thompson, {}),
        "tsallis": (P.TsallisInf, {}),
    }[ALGO]
    if MODE == "sim":
        from SMPyBandits.Arms import Bernoulli
        from SMPyBandits.Environment import Evaluator

        def run(n):
            Evaluator(
                {
                    "horizon": n,
                    "repetitions": 1,
                    "n_jobs": 1,
                    "verbosity": 0,
                    "environment": [{"arm_type": Bernoulli, "params": MU}],
                    "policies": [{"archtype": cls, "params": kw}],
                }
            ).startAllEnv()

        return sim(
            run,
            (3000 if ALGO == "tsallis" else 20000)
            if K <= 100
            else (1500 if ALGO == "ts" else 5000),
        )
    p = cls(K, **kw)
    p.startGame()

    def loop(n):
        for _ in range(n):
            a = p.choice()
            p.getReward(a, 1.0 if u() < MU[a] else 0.0)

    return online(loop)


with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
    ns, rounds = measure()
print(
    json.dumps(
        {
            "peer": "smpy",
            "algo": ALGO,
            "K": K,
            "mode": MODE,
            "ns_per_round": round(ns, 1),
            "rounds": rounds,
        }
    )
)
