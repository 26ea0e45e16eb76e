"""The episodic learners: speed beside JAX and rlberry, Taxi, scaling, start-up, and regret.

Usage: python benchmarks/episodic.py [ucbvi] [psrl] [trimmed] [taxi] [scale] [live] [cold] [regret]

For rlberry's column, set RLBERRY_PYTHON to the interpreter of an environment with rlberry 0.5.0.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict

import gymnasium
import numpy as np
from timing import baseline, cpu_seconds, print_table

from unswayed import episodic
from unswayed.episodic import CRMVP, MVP, PSRL, UCBVI, Flip, TrimmedVI


def play(*game, episodes=100_000, **options):
    return episodic.simulate(*game, episodes=episodes, threads=1, **options)


def timed(*game, **options):
    """The CPU seconds and the result of a whole call, compiling aside."""
    play(*game, episodes=1)
    began = time.process_time()
    result = play(*game, **options)
    return time.process_time() - began, result


def lake(size="4x4", horizon=20):
    return episodic.from_gymnasium(gymnasium.make("FrozenLake-v1", map_name=size), horizon)


def ucbvi():
    """Episodes a second: medians of three turns, in which the sides alternate."""
    learners = [
        UCBVI(bonus, replan=replan)
        for bonus in ("simplified", "bernstein")
        for replan in ("eighth", "episode")
    ]
    for size, horizon, sample, runs in ("4x4", 20, 100_000, 5), ("8x8", 100, 4000, 1):
        mdp, rates, regrets = lake(size, horizon), defaultdict(list), {}
        for _ in range(3):
            for name, batch in ("JAX, one run", 1), ("JAX, 64 runs", 64):
                report = baseline("diy_jax_ucbvi.py", size, batch, sample // min(batch, 16))
                rates[name].append(report["episodes_per_s"])
            for learner in learners:
                seconds, result = timed(mdp, learner, runs=runs)
                name = f"{learner.bonus}, {learner.replan}"
                rates[name].append(runs * 100_000 / seconds)
                regrets[name] = result.regret[:, -1].mean()
        if python := os.environ.get("RLBERRY_PYTHON"):
            for ending, episodes in ("absorb", sample // 10), ("gym", sample):
                report = baseline("peer_rlberry.py", "ucbvi", size, ending, episodes, python=python)
                rates[f"rlberry, {ending}"].append(report["episodes_per_s"])

        rate = {name: statistics.median(values) for name, values in rates.items()}
        peers = {name: value for name, value in rate.items() if name not in regrets}
        rows = [
            [name, f"{rate[name]:,.0f}", f"{regret:,.0f}"]
            + [f"{rate[name] / theirs:,.1f}x" for theirs in peers.values()]
            for name, regret in regrets.items()
        ]
        against = (f"{name}: {theirs:,.0f}" for name, theirs in peers.items())
        print_table([size, "episodes/s", "regret", *against], rows)


def psrl():
    """Episodes a second beside rlberry's PSRL, which draws before every episode."""
    python = os.environ["RLBERRY_PYTHON"]

    def rows():
        for size, horizon, episodes, theirs in (
            ("4x4", 20, 100_000, 1000),
            ("8x8", 100, 10_000, 200),
        ):
            peers = [
                baseline("peer_rlberry.py", "psrl", size, ending, theirs, python=python)
                for ending in ("absorb", "gym")
            ]
            for replan in "lazily", "episode":
                seconds, result = timed(lake(size, horizon), PSRL(replan=replan), episodes=episodes)
                rate, rates = episodes / seconds, [peer["episodes_per_s"] for peer in peers]
                ratios = (f"{rate / each:,.0f}x of {each:,.0f}" for each in rates)
                yield size, replan, f"{rate:,.0f}", f"{result.regret[0, -1]:,.0f}", *ratios

    print_table(["map", "replan", "episodes/s", "regret", "rlberry", "terminating"], rows())


def trimmed():
    """Nanoseconds a step on RiverSwim, under Flip(100)."""
    lengths = {"step": 300, "episode": 5000, "eighth": 100_000, "doubling": 100_000}

    def nanoseconds(learner):
        game, episodes = (episodic.RiverSwim(), learner, Flip(100)), lengths[learner.replan]
        seconds = statistics.median(timed(*game, episodes=episodes, runs=5)[0] for _ in range(5))
        return f"{seconds / (5 * episodes * 20) * 1e9:,.1f}"

    rows = (
        [kind.__name__, *(nanoseconds(kind(100, replan=replan)) for replan in lengths)]
        for kind in (TrimmedVI, CRMVP)
    )
    print_table(["ns a step", *lengths], rows)


def taxi():
    """A run has converged once no later block of 5,000 episodes is 5% short of optimal."""
    name = max(name for name in gymnasium.registry if name.startswith("Taxi"))

    def rows():
        for horizon, episodes in (20, 200_000), (200, 50_000):
            mdp = episodic.from_gymnasium(name, horizon)
            seconds, result = timed(
                mdp, TrimmedVI(0), episodes=episodes, checkpoints=episodes // 5000
            )
            short = np.diff(result.regret[0], prepend=0) / 5000 / mdp.optimal_value
            needed = 5000 * (np.flatnonzero(short > 0.05)[-1] + 1)
            yield horizon, f"{episodes:,}", f"{seconds:.1f}", f"{needed:,}", f"{short[-1]:.2%}"

    print_table(["horizon", "episodes", "seconds", "within 5% after", "last block's loss"], rows())


def in_a_new_process(code, **environment):
    """The CPU seconds that `code` reports as `seconds`, and the peak MiB."""
    script = (
        f"import time; from unswayed import episodic as e\n{code}\n"
        # `getrusage` would report this process's peak, which a child inherits.
        "print(seconds, int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]) / 1024)"
    )
    output = subprocess.check_output([sys.executable, "-c", script], env=os.environ | environment)
    return [float(number) for number in output.split()]


def scale():
    """TrimmedVI(10) under Flip(10) on random MDPs of 4 actions and 10 steps."""

    def cell(states, runs, episodes):
        seconds, peak = in_a_new_process(
            f"game = e.RandomMDP({states}, 4, 10), e.TrimmedVI(10), e.Flip(10)\n"
            "e.simulate(*game, episodes=1); began = time.process_time()\n"
            f"e.simulate(*game, episodes={episodes}, runs={runs}, threads=1)\n"
            "seconds = time.process_time() - began"
        )
        return f"{seconds:.2f} s, {peak:.0f} MiB"

    sizes = (1, 10_000), (7, 1000), (1000, 10)
    rows = (
        [f"{states:,}", *(cell(states, *size) for size in sizes)] for states in (5, 50, 500, 5000)
    )
    print_table(
        ["states", *(f"{runs:,} × {episodes:,} episodes" for runs, episodes in sizes)], rows
    )


def live():
    """Microseconds a step on FrozenLake, each row adding to the one above."""

    def walk(env, agent):
        state, _ = env.reset(seed=0)
        if agent:
            agent.reset()
        for action in np.random.default_rng(0).integers(4, size=50_000).tolist():
            state, reward, terminated, truncated, _ = env.step(
                agent.act(state) if agent else action
            )
            if agent:
                agent.observe(state, reward, terminated, truncated)
            if terminated or truncated:
                state, _ = env.reset()

    plain = gymnasium.make("FrozenLake-v1", max_episode_steps=20)
    attacked = episodic.under_attack(plain, Flip(10**9))
    cases = {
        "Gymnasium alone": (plain, None),
        "under_attack": (attacked, None),
        "Agent": (attacked, episodic.Agent.for_environment(attacked, TrimmedVI(100))),
    }
    rows = (
        (name, f"{cpu_seconds(lambda case=case: walk(*case)) / 50_000 * 1e6:.1f}")
        for name, case in cases.items()
    )
    print_table(["", "µs a step"], rows)


def cold():
    """From starting Python to a first small result."""

    def row(learner):
        code = (
            f"e.simulate(e.RiverSwim(), e.{learner}, e.Flip(100), episodes=1000)\n"
            "seconds = time.process_time()"
        )
        with tempfile.TemporaryDirectory() as cache:
            times = [in_a_new_process(code, NUMBA_CACHE_DIR=cache)[0] for _ in range(2)]
        return learner, *(f"{seconds:.1f}" for seconds in times)

    learners = "TrimmedVI(100)", "CRMVP(100)", "UCBVI()"
    print_table(["learner", "empty cache, s", "cached, s"], map(row, learners))


def every_attacker(mdp, budget):
    """Those that aim at a pair take the best first action, or the worst as their decoy."""
    start, game = int(mdp.model.initial.argmax()), mdp.game
    best, worst = (int(pick(mdp.optimal_q[0, start])) for pick in (np.argmax, np.argmin))
    return [
        Flip(budget),
        episodic.Lure(budget, start, worst),
        episodic.Teleport(budget, start, best),
        episodic.Spoof(budget, start, best, shown=start),
        episodic.RandomCorruption(budget),
        episodic.Starve(budget),
        episodic.Teach(budget),
        episodic.Kill(budget, h=game.horizon // 2),
        episodic.Undercut(budget),
    ]


def regret():
    """Unattacked, and the worst case over all attackers at C = 1,000.

    † marks a learner that ends losing a tenth of the optimal value more than it does unattacked.
    """
    sure_or_not = [[(1, episodic.END, 0.2)], [(0.35, episodic.END, 1), (0.65, episodic.END, 0)]]
    mdps = {
        "Lock": episodic.Lock(),
        "Gamble": episodic.MDP(outcomes=[sure_or_not], horizon=1),
        "Grid": episodic.GridWorld("S..H\n.#..\n...G", 12, slip=0.1),
        "RiverSwim": episodic.RiverSwim(),
        "Lake": lake(),
    }
    learners = {
        "TrimmedVI(1000)": TrimmedVI(1000),
        "TrimmedVI(0, growth=0.3)": TrimmedVI(0, growth=0.3),
        "TrimmedVI(0)": TrimmedVI(0),
        "CRMVP(1000)": CRMVP(1000),
        "CRMVP(1000, scale=0.01)": CRMVP(1000, scale=0.01),
        "MVP()": MVP(),
        "UCBVI()": UCBVI(),
        'UCBVI("simplified")': UCBVI("simplified"),
        "PSRL()": PSRL(),
        "OptimisticQ()": episodic.OptimisticQ(),
    }

    def losses(*game):
        """The mean regret, and the mean loss of an episode in the last tenth."""
        curve = play(*game, runs=3, checkpoints=10).regret.mean(axis=0)
        return curve[-1], (curve[-1] - curve[-2]) / 10_000

    def cell(mdp, learner):
        clean, late = losses(mdp, learner)
        attacked = {each.name: losses(mdp, learner, each) for each in every_attacker(mdp, 1000)}
        worst = max(attacked, key=attacked.get)
        held = max(loss for _, loss in attacked.values()) > late + mdp.optimal_value / 10
        return f"{clean:,.0f} / {attacked[worst][0]:,.0f}{'†' * bool(held)} {worst}"

    rows = (
        [f"`{name}`", *(cell(mdp, each) for mdp in mdps.values())]
        for name, each in learners.items()
    )
    print_table(["Learner", *mdps], rows)


if __name__ == "__main__":
    for name in sys.argv[1:] or ["ucbvi", "trimmed", "taxi"]:
        globals()[name]()
