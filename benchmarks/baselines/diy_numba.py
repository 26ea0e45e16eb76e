"""Do-it-yourself Numba scalar loops (plain O(K) per round), budgeted attacker included.
Usage: python diy_numba.py ALGO K RUNS T   (ALGO: exp3 ucb ts tsallis)"""

import json
import math
import os
import sys
import time

import numba
import numpy as np

ALGO, (K, R, T) = sys.argv[1], map(int, sys.argv[2:5])
BUDGET = float(os.environ.get("BUDGET", 1000))
A = ["exp3", "ucb", "ts", "tsallis"].index(ALGO)
g = min(1.0, math.sqrt(K * math.log(K) / ((math.e - 1) * 100_000)))


@numba.njit(fastmath=True, error_model="numpy")
def run(rng, T):
    s, n, w, mean = np.zeros(K), np.zeros(K), np.ones(K), np.zeros(K)
    tot, z, left, reg = float(K), -math.sqrt(K), BUDGET, 0.0
    for t in range(1, T + 1):
        a = 0
        if A == 0 or A == 3:
            u = rng.random()
            if A == 3:
                eta = 2 / math.sqrt(t)
                cap = s.min() - 2 / eta
                z = min(z, cap)
                for _ in range(50):
                    tot = d = 0.0
                    for i in range(K):
                        q = 2 / (eta * (s[i] - z))
                        w[i] = q * q
                        tot += q * q
                        d += q * q * q
                    if abs(tot - 1) < 1e-9:
                        break
                    z = min(z - (tot - 1) / (eta * d), cap)
            if A == 0 and u < g:
                a = min(int(u / g * K), K - 1)
            else:
                v = (u if A == 3 else (u - g) / (1 - g)) * tot
                while a < K - 1 and v >= w[a]:
                    v -= w[a]
                    a += 1
        elif A == 1 and t <= K:
            a = t - 1
        else:
            best, c = -1.0, math.sqrt(2 * math.log(t))
            for i in range(K):
                v = mean[i] + c * w[i] if A == 1 else rng.beta(1 + s[i], 1 + n[i] - s[i])
                if v > best:
                    best, a = v, i
        m = 0.9 if a == K - 1 else 0.5
        x = 1.0 if rng.random() < m else 0.0
        if a == K - 1 and x > 0 and left >= 1:
            left -= 1
            x = 0.0
        reg += 0.9 - m
        if A == 0:
            if x > 0:
                new = w[a] * math.exp(g / K / ((1 - g) * w[a] / tot + g / K))
                tot += new - w[a]
                w[a] = new
                if tot > 1e100:
                    w /= tot
                    tot = w.sum()
        elif A == 3:
            s[a] += (1 - x) * tot / w[a]
        else:
            s[a] += x
            n[a] += 1
            mean[a] = s[a] / n[a]
            w[a] = 1 / math.sqrt(n[a])
    return reg


t = time.process_time()
run(np.random.default_rng(0), 2)
comp, ts = time.process_time() - t, []
for _ in range(3):
    t = time.process_time()
    reg = np.array([run(np.random.default_rng(r), T) for r in range(R)])
    ts.append(time.process_time() - t)
print(
    json.dumps(
        {
            "peer": "diy_numba",
            "algo": ALGO,
            "K": K,
            "budget": BUDGET,
            "runs": R,
            "T": T,
            "ns_per_round": round(sorted(ts)[1] / (R * T) * 1e9, 1),
            "compile_s": round(comp, 2),
            "regret": round(reg.mean()),
            "sd": round(reg.std()),
        }
    )
)
