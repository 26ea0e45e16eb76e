"""Do-it-yourself JAX UCBVI on slippery FrozenLake (absorbing, H steps, replans every episode),
float64.
Bonus min(c*sqrt(1/n) + 1/n, 1), values clipped at 1 (total reward <= 1): a heuristic, not a
theorem's constants.
Usage: python diy_jax_ucbvi.py MAP RUNS EPISODES [c]"""

import os

os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false"
import json
import sys
import time

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np

jax.config.update("jax_enable_x64", True)
MAP, R, N = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
C = float(sys.argv[4]) if len(sys.argv) > 4 else 1.0
H = {"4x4": 20, "8x8": 100}[MAP]
G = gym.make("FrozenLake-v1", map_name=MAP).unwrapped.P
S, A = len(G), 4
nxt = jnp.array([[[o[1] for o in (G[s][a] * 3)[:3]] for a in range(A)] for s in range(S)])
V = np.zeros(S)
for _ in range(H):
    V = np.array(
        [max(sum(p * (r + V[s2]) for p, s2, r, _ in G[s][a]) for a in range(A)) for s in range(S)]
    )


def episode(carry, key):
    n, cnt, rew = carry
    m = jnp.maximum(n, 1)
    P, r = cnt / m[:, None], rew / m + jnp.minimum(C / jnp.sqrt(m) + 1 / m, 1)

    def back(v, _):
        q = (r + P @ v).reshape(S, A)
        return jnp.minimum(q.max(1), 1), q.argmax(1)

    pi = jax.lax.scan(back, jnp.zeros(S), None, H, reverse=True)[1]

    def fwd(s, x):
        a = x[0][s]
        s2 = nxt[s, a, x[1]]
        return s2, (s * A + a, s2, ((s2 == S - 1) & (s != S - 1)) * 1.0)

    sa, s2, x = jax.lax.scan(fwd, jnp.int64(0), (pi, jax.random.randint(key, (H,), 0, 3)))[1]
    return (n.at[sa].add(1), cnt.at[sa, s2].add(1), rew.at[sa].add(x)), x.sum()


def run(key):
    return jax.lax.scan(
        episode,
        (jnp.zeros(S * A), jnp.zeros((S * A, S)), jnp.zeros(S * A)),
        jax.random.split(key, N),
    )[1]


keys = jax.random.split(jax.random.key(0), R) if R > 1 else jax.random.key(0)
t = time.process_time()
f = jax.jit(jax.vmap(run) if R > 1 else run).lower(keys).compile()
comp = time.process_time() - t
t = time.process_time()
ret = np.asarray(f(keys)).reshape(R, N).mean(0)
dt = time.process_time() - t
print(
    json.dumps(
        {
            "peer": "diy_jax",
            "algo": "ucbvi",
            "map": MAP,
            "c": C,
            "runs": R,
            "episodes": N,
            "episodes_per_s": round(R * N / dt),
            "steps_per_s": round(R * N * H / dt),
            "ns_per_round": round(dt / (R * N * H) * 1e9),
            "compile_s": round(comp, 2),
            "v_star": round(V[0], 4),
            "regret": round(N * V[0] - ret.sum(), 1),
            "return_by_fifth": [round(c.mean(), 4) for c in np.array_split(ret, 5)],
        }
    )
)
