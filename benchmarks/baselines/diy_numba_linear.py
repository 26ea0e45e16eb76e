"""Do-it-yourself Numba loops for LinUCB and CW-OFUL (Sherman-Morrison), budgeted attacker included.
Usage: python diy_numba_linear.py ALGO MODEL K D RUNS T   (ALGO: linucb cwoful; MODEL: shared
disjoint)
shared: K fresh feature vectors a round, one parameter. disjoint: one fresh context a round, a
parameter for each arm.
Features are uniform on +-1/sqrt(D), noise is normal (0.1), and the attacker negates the mean
until BUDGET is spent.
Drawing the features is timed. With POOL=n they are instead picked from n stored rounds, as when
replaying a data set.
Sizes are compile-time constants, the generator is an inlined SplitMix64, and the long loops
vectorise."""

import json
import math
import os
import sys
import time

os.environ["NUMBA_SLP_VECTORIZE"] = "1"  # off by default; worth up to 2x on short, unrolled loops
import numba
import numpy as np

ALGO, MODEL, (K, D, R, T) = sys.argv[1], sys.argv[2], map(int, sys.argv[3:7])
BUDGET, POOL = float(os.environ.get("BUDGET", 50)), int(os.environ.get("POOL", 0))
SHARED, WEIGHTED = MODEL == "shared", ALGO == "cwoful"
BETA, ALPHA, N, U = 1.0, 0.1, K * D if SHARED else D, np.uint64
jit = numba.njit(fastmath=True, error_model="numpy")


@numba.njit(inline="always")
def fill(x, counter):
    for i in range(N):
        z = (counter + U(i)) * U(0x9E3779B97F4A7C15)
        z = (z ^ (z >> U(30))) * U(0xBF58476D1CE4E5B9)
        z = (z ^ (z >> U(27))) * U(0x94D049BB133111EB)
        x[i] = np.int64(z ^ (z >> U(31))) * (2.0**-63 / math.sqrt(D))


@jit
def shared(rng, truth, pool, T):
    P, theta, g, x = (
        np.eye(D),
        np.zeros(D),
        np.zeros(D),
        np.zeros(N),
    )  # x[j * K + a]: the arms run fastest
    q, mean, true, score = np.zeros(K), np.zeros(K), np.zeros(K), np.zeros(K)
    left, regret, counter = BUDGET, 0.0, U(rng.random() * 2.0**62)
    for t in range(T):
        if POOL:
            row = int(rng.random() * POOL)
            for i in range(N):
                x[i] = pool[row, i]
        else:
            fill(x, counter + U(t * N))
        for a in range(K):
            v = m = r = 0.0
            for i in range(D):
                s = 0.5 * P[i, i] * x[i * K + a]
                for j in range(i):
                    s += P[i, j] * x[j * K + a]
                v += s * x[i * K + a]
                m += theta[i] * x[i * K + a]
                r += truth[0, i] * x[i * K + a]
            q[a], mean[a], true[a], score[a] = 2 * v, m, r, m + BETA * math.sqrt(2 * v)
        a, top, best = 0, score[0], true[0]
        for i in range(1, K):
            a = i if score[i] > top else a
            top = max(top, score[i])
            best = max(best, true[i])
        regret += best - true[a]
        y = true[a] + 0.1 * rng.standard_normal()
        if left >= 2 * abs(true[a]):
            left -= 2 * abs(true[a])
            y -= 2 * true[a]
        w = min(1.0, ALPHA / math.sqrt(q[a])) if WEIGHTED else 1.0
        f = w / (1 + w * q[a])
        for i in range(D):
            s = 0.0
            for j in range(D):
                s += P[i, j] * x[j * K + a]
            g[i] = s
        for i in range(D):
            k = f * g[i]
            theta[i] += k * (y - mean[a])
            for j in range(D):
                P[i, j] -= k * g[j]
    return regret


@jit
def disjoint(rng, truth, pool, T):
    M = (
        D * (D + 1) // 2
    )  # packed triangles: an arm's width is one dot product with the pairs x_i x_j
    P, theta, x, g, pairs = (
        np.zeros((K, M)),
        np.zeros((K, D)),
        np.zeros(D),
        np.zeros(D),
        np.zeros(M),
    )
    full = np.zeros((K, D, D))
    for i in range(D):
        P[:, i * (i + 3) // 2] = 1.0
        full[:, i, i] = 1.0
    left, regret, counter = BUDGET, 0.0, U(rng.random() * 2.0**62)
    for t in range(T):
        if POOL:
            row = int(rng.random() * POOL)
            for i in range(N):
                x[i] = pool[row, i]
        else:
            fill(x, counter + U(t * N))
        for i in range(D):
            o, v = U(i * (i + 1) // 2), x[i]
            for j in range(U(i)):
                pairs[o + j] = 2 * v * x[j]
            pairs[o + U(i)] = v * v
        a, top, best, q, mean, true = 0, -1e30, -1e30, 0.0, 0.0, 0.0
        for b in range(K):
            v = m = r = 0.0
            for i in range(M):
                v += P[b, i] * pairs[i]
            for i in range(D):
                m += theta[b, i] * x[i]
                r += truth[b, i] * x[i]
            s = m + BETA * math.sqrt(v)
            best = max(best, r)
            if s > top:
                a, top, q, mean, true = b, s, v, m, r
        regret += best - true
        y = true + 0.1 * rng.standard_normal()
        if left >= 2 * abs(true):
            left -= 2 * abs(true)
            y -= 2 * true
        w = min(1.0, ALPHA / math.sqrt(q)) if WEIGHTED else 1.0
        f = w / (1 + w * q)
        for i in range(D):
            s = 0.0
            for j in range(D):
                s += full[a, i, j] * x[j]
            g[i] = s
        for i in range(D):
            k, o = f * g[i], U(i * (i + 1) // 2)
            theta[a, i] += k * (y - mean)
            for j in range(D):
                full[a, i, j] -= k * g[j]
            for j in range(U(i + 1)):
                P[a, o + j] -= k * g[j]
    return regret


source = np.random.default_rng(0)
truth = source.normal(size=(K, D))
truth /= np.linalg.norm(truth, axis=1, keepdims=True)
pool, run = source.uniform(-1, 1, (max(POOL, 1), N)) / math.sqrt(D), shared if SHARED else disjoint
t = time.process_time()
run(source, truth, pool, 2)
comp, ts = time.process_time() - t, []
for _ in range(3):
    t = time.process_time()
    reg = np.array([run(np.random.default_rng(r), truth, pool, T) for r in range(R)])
    ts.append(time.process_time() - t)
print(
    json.dumps(
        {
            "peer": "diy_numba",
            "algo": ALGO,
            "model": MODEL,
            "K": K,
            "d": D,
            "pool": POOL,
            "runs": R,
            "T": T,
            "ns_per_round": round(sorted(ts)[1] / (R * T) * 1e9, 1),
            "compile_s": round(comp, 2),
            "regret": round(reg.mean(), 1),
            "sd": round(reg.std(), 1),
        }
    )
)
