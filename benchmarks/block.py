"""Block MDPs: episodes to solve, regret against K and the decoding error, and speed.

python benchmarks/block.py [PART ...]

The parts are solving, plain, slope, error, stages, others, speed and sizes.
"""

import sys

import numpy as np
from timing import cpu_seconds, print_table

from unswayed import block, episodic

SEED = 7000  # the defaults were not tuned on it
DEFAULT = block.DecodeThenLearn()
LOCKS = {
    "Bernoulli": block.BernoulliLock(),
    "Gaussian, σ = 0.1": block.GaussianLock(noise=0.1),
    "Gaussian, σ = 0.2": block.GaussianLock(noise=0.2),
    "Distractors, σ = 0.1": block.GaussianLock(distractors=True),
}


def play(environment, learner=DEFAULT, **settings):
    return block.simulate(environment, learner, seed=SEED, threads=1, **settings)


def pcid(samples, smallest_cluster=0):
    return block.DecodeThenLearn(explorer=block.PCID(samples, smallest_cluster=smallest_cluster))


def solved(result):
    times = result.episodes_to_solve
    return f"{np.median(times):,.0f} ({np.isfinite(times).sum()}/{result.runs})"


def exponent(episodes, regret):
    return f"{np.polyfit(np.log(episodes), np.log(regret), 1)[0]:.2f}"


def solving():
    def row(name, lock, episodes):
        result = play(lock, episodes=episodes, runs=20)
        yield from (name, solved(result), f"{result.episodes_to_solve.max():,.0f}")
        yield f"{np.median(result.exploration_episodes):,.0f}"
        yield f"{result.decoding_error.mean():.4f}"
        yield np.isfinite(result.failed_level).sum()

    games = [(name, lock, 20_000) for name, lock in LOCKS.items()]
    games += [("Gaussian, σ = 0.3", block.GaussianLock(noise=0.3), 20_000)]
    games += [("Diabolical", block.DiabolicalLock(), 60_000)]
    header = ["Lock", "Median (solved)", "Slowest", "Exploration", "Decoding error", "Failures"]
    print_table(header, (row(*game) for game in games))


def plain():
    learners = {f"n = {n}": pcid(n) for n in (60, 100, 150)} | {"30-point rule": pcid(300, 30)}
    rows = (
        [name, *(solved(play(lock, each, episodes=20_000, runs=20)) for each in learners.values())]
        for name, lock in LOCKS.items()
    )
    print_table(["PCID", *learners], rows)


def slope():
    lengths = 10_000, 100_000, 1_000_000

    def row(name, horizon, learner_for):
        lock = block.BernoulliLock(horizon)
        regret = [play(lock, learner_for(k), episodes=k, runs=5).regret[:, -1] for k in lengths]
        means = np.mean(regret, axis=1)
        return [name, horizon, *(f"{mean:,.0f}" for mean in means), exponent(lengths, means)]

    learners = {"Default": lambda k: DEFAULT, "PCID, n = √K": lambda k: pcid(round(k**0.5))}
    rows = (row(name, h, each) for name, each in learners.items() for h in (5, 20))
    print_table(["Explorer", "H", *(f"K = {k:,}" for k in lengths), "Slope"], rows)


def error():
    """Each K is a game of its own, since exploration depends on it."""
    lengths = 10**4, 10**5, 10**6, 10**7

    def row(noise):
        lock = block.GaussianLock(5, noise)
        results = [play(lock, episodes=k, runs=4) for k in lengths]
        regret = [result.regret[:, -1].mean() for result in results]
        yield from (noise, f"{results[-2].decoding_error.mean():.2g}")
        yield f"{results[-2].estimated_error.mean():.2g}"
        yield from (f"{mean:,.0f}" for mean in regret)
        yield ", ".join(exponent(lengths[i : i + 2], regret[i : i + 2]) for i in range(3))

    header = ["σ", "ε", "Estimate", *(f"K = {k:,}" for k in lengths), "Slope in each decade"]
    print_table(header, map(row, (0.1, 0.15, 0.175, 0.2, 0.25, 0.3, 0.4)))


def stages():
    learners = {
        "TrimmedVI, a share (default)": DEFAULT,
        "TrimmedVI, a share of the true 2ε": None,
        "TrimmedVI, a share, scale 1": block.DecodeThenLearn(scale=1),
        "TrimmedVI, C = 0": block.DecodeThenLearn(error=0),
        "CR-MVP, a share": block.DecodeThenLearn(method="crmvp"),
        "CR-MVP, C = 0": block.DecodeThenLearn(method="crmvp", error=0),
        "CR-MVP, C = εHKι": block.DecodeThenLearn(method="slides"),
    }
    locks = [block.GaussianLock(10, noise) for noise in (0.2, 0.3, 0.4)]

    def cell(lock, learner):
        if learner is None:
            error = play(lock, episodes=100_000).decoding_error[0]
            learner = block.DecodeThenLearn(error=float(error))
        return f"{play(lock, learner, episodes=100_000, runs=5).regret[:, -1].mean():,.0f}"

    rows = ([name, *(cell(lock, each) for lock in locks)] for name, each in learners.items())
    print_table(["Second stage", *(f"σ = {lock.noise}" for lock in locks)], rows)


def others():
    """MDPs that are no locks, beside the same second stage with the hidden states in view."""
    import gymnasium

    def row(name, mdp):
        result = play(block.BlockMDP(mdp, noise=0.1), episodes=100_000, runs=3)
        learner = episodic.TrimmedVI(0, scale=0.2)
        seeing = episodic.simulate(mdp, learner, episodes=100_000, runs=3, seed=SEED, threads=1)
        yield from (name, f"{np.median(result.exploration_episodes):,.0f}")
        yield f"{result.decoding_error.mean():.4f}"
        yield from (f"{each.regret[:, -1].mean():,.0f}" for each in (result, seeing))

    mdps = {
        "Chain, H = 4": episodic.Lock(),
        "RiverSwim, H = 20": episodic.RiverSwim(),
        "FrozenLake, H = 20": episodic.from_gymnasium(gymnasium.make("FrozenLake-v1"), horizon=20),
    }
    header = ["MDP", "Exploration", "Decoding error", "Regret", "Regret with states in view"]
    print_table(header, (row(*item) for item in mdps.items()))


def speed():
    def row(name, lock, solving):
        result = play(lock, episodes=solving)
        assert np.isfinite(result.episodes_to_solve).all()
        short, long = (
            cpu_seconds(lambda k=k: play(lock, episodes=k)) for k in (solving, solving + 10**6)
        )
        return name, f"{solving:,}", f"{short:.2f}", f"{long - short:.1f}"

    games = [(name, lock, 4000) for name, lock in LOCKS.items()]
    games += [("Diabolical", block.DiabolicalLock(), 25_000)]
    header = ["Lock", "Episodes", "CPU seconds to solve", "For 10⁶ more episodes"]
    print_table(header, (row(*game) for game in games))


def sizes():
    def wide(features):
        mdp = block.GaussianLock(10).hidden(np.random.default_rng(SEED))
        one_hot = np.eye(3, features, dtype=np.float32)
        return block.BlockMDP(mdp, lambda states, level, rng: one_hot[states], noise=0.1)

    def row(name, environment, episodes):
        results = []
        seconds = cpu_seconds(lambda: results.append(play(environment, episodes=episodes)), 1)
        return name, f"{episodes:,}", f"{results[0].episodes_to_solve[0]:,.0f}", f"{seconds:.1f}"

    play(block.GaussianLock(3), episodes=1000)
    games = [(f"H = {h}", block.GaussianLock(h), k) for h, k in ((50, 20_000), (200, 400_000))]
    games += [(f"H = 10, {d:,} features", wide(d), 100 * d) for d in (200, 500)]
    print_table(["Gaussian lock", "Episodes", "Solved at", "CPU seconds"], (row(*g) for g in games))


if __name__ == "__main__":
    for name in sys.argv[1:] or ["solving", "speed"]:
        globals()[name]()
