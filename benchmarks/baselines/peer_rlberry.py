"""rlberry tabular agents on slippery FrozenLake-v1, default settings.
Usage: python peer_rlberry.py AGENT MAP ENV EPISODES [BONUS_SCALE]
AGENT: ucbvi optql psrl; MAP: 4x4 (H=20) 8x8 (H=100); ENV: gym (terminates) | absorb (always H
steps)
A round is one step."""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
import json
import sys
import time
import warnings
from importlib.metadata import version

warnings.simplefilter("ignore")
import gymnasium as gym
import numpy as np
import rlberry
from rlberry.spaces import Discrete

rlberry.logger.setLevel("ERROR")
AGENT, MAP, ENV, N = *sys.argv[1:4], int(sys.argv[4])
kw = {"bonus_scale_factor": float(sys.argv[5])} if len(sys.argv) > 5 else {}
H = {"4x4": 20, "8x8": 100}[MAP]
if version("rlberry") >= "0.7":
    from rlberry_scool.agents import UCBVIAgent as Agent
else:
    from rlberry import agents

    Agent = {"ucbvi": agents.UCBVIAgent, "optql": agents.OptQLAgent, "psrl": agents.PSRLAgent}[
        AGENT
    ]


class Lake(gym.Wrapper):
    def __init__(self):
        super().__init__(gym.make("FrozenLake-v1", map_name=MAP).unwrapped)
        # the agents reject plain Gymnasium spaces
        self.observation_space, self.action_space = (
            Discrete(int(self.env.observation_space.n)),
            Discrete(4),
        )
        self.returns, self.steps = [], 0
        self.env.reset(seed=0)

    def reset(self, **k):
        self.returns.append(0.0)
        return self.env.reset(**k)

    def step(self, a):
        s, r, done, cut, info = self.env.step(a)
        self.steps += 1
        self.returns[-1] += r
        return s, r, done and ENV == "gym", cut, info


Agent(Lake(), horizon=H, copy_env=False, **kw).fit(1) if version(
    "rlberry"
) < "0.7" else None  # compile
env = Lake()
agent = Agent(env, horizon=H, copy_env=False, seeder=0, **kw)
env.returns.clear()
t = time.process_time()
agent.fit(N)
dt = time.process_time() - t
P = env.unwrapped.P
V = np.zeros(len(P))
for _ in range(H):
    V = np.array([max(sum(p * (r + V[s2]) for p, s2, r, _ in P[s][a]) for a in P[s]) for s in P])
ret = np.array(env.returns[-N:])
print(
    json.dumps(
        dict(
            peer="rlberry " + version("rlberry"),
            algo=AGENT,
            map=MAP,
            env=ENV,
            **kw,
            episodes=N,
            episodes_per_s=round(N / dt, 2),
            steps_per_s=round(env.steps / dt),
            ns_per_round=round(dt / env.steps * 1e9),
            v_star=round(V[0], 4),
            regret=round(N * V[0] - ret.sum(), 1),
            return_by_fifth=[round(c.mean(), 4) for c in np.array_split(ret, min(5, N))],
        )
    )
)
