"""Do-it-yourself JAX bandits: jit + vmap + lax.scan, CPU, float64, budgeted attacker included.
Usage: python diy_jax.py ALGO K RUNS T   (ALGO: exp3 ucb ts tsallis; RUNS=0: jitted online step
from Python)
Compile time is reported apart; random-number generation is timed."""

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

jax.config.update("jax_enable_x64", True)
ALGO, (K, R, T) = sys.argv[1], map(int, sys.argv[2:5])
BUDGET = float(os.environ.get("BUDGET", 1000))
g = min(1.0, math.sqrt(K * math.log(K) / ((math.e - 1) * 100_000)))


def draw(p, u):
    return jnp.minimum((jnp.cumsum(p) < u).sum(), K - 1)


def step(carry, u):
    (s, n, z), left, reg, t, key = carry
    if ALGO == "exp3":
        w = s / s.sum()
        p = (1 - g) * w + g / K
        a = draw(p, u[0])
    elif ALGO == "ucb":
        a = jnp.argmax(jnp.where(n > 0, s / n + jnp.sqrt(2 * jnp.log(t) / n), jnp.inf))
    elif ALGO == "ts":
        key, k = jax.random.split(key)
        a = jnp.argmax(jax.random.beta(k, 1 + s, 1 + n - s))
    else:  # 1/2-Tsallis-INF, importance-weighted losses, 3 warm-started Newton steps
        eta = 2 / jnp.sqrt(t)
        z = jnp.minimum(z, s.min() - 2 / eta)
        for _ in range(3):
            q = 2 / (eta * (s - z))
            z = jnp.minimum(z - ((q * q).sum() - 1) / (eta * (q * q * q).sum()), s.min() - 2 / eta)
        p = (2 / (eta * (s - z))) ** 2
        p = p / p.sum()
        a = draw(p, u[0])
    m = jnp.where(a == K - 1, 0.9, 0.5)
    x = (u[1] < m) * 1.0
    hit = x * (a == K - 1) * (left >= 1)
    x = x - hit
    one = jnp.arange(K) == a
    if ALGO == "exp3":
        s = w * jnp.where(one, jnp.exp(g / K * x / p[a]), 1.0)
    elif ALGO == "tsallis":
        s = s + one * ((1 - x) / p[a])
    else:
        s, n = s + one * x, n + one
    return ((s, n, z), left - hit, reg + 0.9 - m, t + 1, key), None


def init(key):
    f = jnp.float64
    return (
        (jnp.full(K, float(ALGO == "exp3"), f), jnp.zeros(K), f(-math.sqrt(K))),
        f(BUDGET),
        f(0),
        f(1),
        key,
    )


def run(key):
    k1, k2 = jax.random.split(key)

    def chunk(c, k):
        return jax.lax.scan(step, c, jax.random.uniform(k, (100, 2)))

    return jax.lax.scan(chunk, init(k1), jax.random.split(k2, T // 100))[0][2]


t = time.process_time()
if R == 0:
    import numpy as np

    one_step, us = jax.jit(step), np.random.default_rng(0).random((T, 2))

    def f(_):
        c = init(jax.random.PRNGKey(0))
        for u in us:
            c, _ = one_step(c, u)
            float(c[2])  # a live caller must read a result every round
        return c[2]

    keys = f(None)
else:
    keys = jax.random.split(jax.random.key(0), R) if R > 1 else jax.random.key(0)
    f = jax.jit(jax.vmap(run) if R > 1 else run).lower(keys).compile()
comp, ts = time.process_time() - t, []
for _ in range(3):
    t = time.process_time()
    reg = f(keys).block_until_ready()
    ts.append(time.process_time() - t)
print(
    json.dumps(
        {
            "peer": "diy_jax",
            "algo": ALGO,
            "K": K,
            "budget": BUDGET,
            "runs": R,
            "T": T,
            "ns_per_round": round(sorted(ts)[1] / (max(R, 1) * T) * 1e9, 1),
            "compile_s": round(comp, 2),
            "regret": round(float(reg.mean())),
            "sd": round(float(reg.std())),
        }
    )
)
