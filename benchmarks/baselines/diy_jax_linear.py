"""Do-it-yourself JAX LinUCB and CW-OFUL: jit + lax.scan over a batch of runs, CPU, float64. The
game of diy_numba_linear.py.
Usage: python diy_jax_linear.py ALGO MODEL K D RUNS T   (ALGO: linucb cwoful; MODEL: shared
disjoint)
Compile time is reported apart; drawing the features is timed (SplitMix64, since jax.random would
cost more than the learner)."""

import os

os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["OMP_NUM_THREADS"] = "1"
os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false"
import json
import math
import sys
import time

import jax
import jax.numpy as jnp
import numpy as np

jax.config.update("jax_enable_x64", True)
ALGO, MODEL, (K, D, R, T) = sys.argv[1], sys.argv[2], map(int, sys.argv[3:7])
BUDGET, BETA, ALPHA, SHARED, U = (
    float(os.environ.get("BUDGET", 50)),
    1.0,
    0.1,
    MODEL == "shared",
    np.uint64,
)
truth = np.random.default_rng(0).normal(size=(K, D))
truth /= np.linalg.norm(truth, axis=1, keepdims=True)


def features(counter, shape):
    n = math.prod(shape)
    z = (counter * U(n) + jnp.arange(n, dtype=U)) * U(0x9E3779B97F4A7C15)
    z = (z ^ (z >> 30)) * U(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> 27)) * U(0x94D049BB133111EB)
    return ((z ^ (z >> 31)).astype(jnp.int64) * (2.0**-63 / math.sqrt(D))).reshape(shape)


def step(carry, noise):
    P, theta, left, regret, counter = carry
    if SHARED:
        x = features(counter, (K, D))
        g = x @ P
        q, mean, true = (g * x).sum(1), x @ theta, x @ truth[0]
    else:
        x = features(counter, (D,))
        g = P @ x
        q, mean, true = g @ x, theta @ x, truth @ x
    a = jnp.argmax(mean + BETA * jnp.sqrt(q))
    cost = 2 * jnp.abs(true[a])
    hit = left >= cost
    y = jnp.where(hit, -true[a], true[a]) + noise
    w = jnp.minimum(1.0, ALPHA / jnp.sqrt(q[a])) if ALGO == "cwoful" else 1.0
    k = g[a] * w / (1 + w * q[a])
    move, shrink = k * (y - mean[a]), jnp.outer(k, g[a])
    P, theta = (
        (P - shrink, theta + move) if SHARED else (P.at[a].add(-shrink), theta.at[a].add(move))
    )
    return (P, theta, left - hit * cost, regret + true.max() - true[a], counter + U(1)), None


def run(r):
    lead = () if SHARED else (K,)
    start = (
        jnp.broadcast_to(jnp.eye(D), (*lead, D, D)),
        jnp.zeros((*lead, D)),
        jnp.float64(BUDGET),
        jnp.float64(0),
        (r + U(1)) << 36,
    )
    return jax.lax.scan(step, start, 0.1 * jax.random.normal(jax.random.key(r), (T,)))[0][3]


runs = jnp.arange(R, dtype=U)
t = time.process_time()
f = jax.jit(jax.vmap(run)).lower(runs).compile()
comp, ts = time.process_time() - t, []
for _ in range(3):
    t = time.process_time()
    reg = np.asarray(f(runs))
    ts.append(time.process_time() - t)
print(
    json.dumps(
        {
            "peer": "diy_jax",
            "algo": ALGO,
            "model": MODEL,
            "K": K,
            "d": D,
            "runs": R,
            "T": T,
            "ns_per_round": round(sorted(ts)[1] / (R * T) * 1e9, 1),
            "compile_s": round(comp, 2),
            "regret": round(reg.mean(), 1),
            "sd": round(reg.std(), 1),
        }
    )
)
