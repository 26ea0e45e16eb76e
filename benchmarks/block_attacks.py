"""The robust pipeline beside the same one with C = 0: each one's worst case over all attackers.

python benchmarks/block_attacks.py
"""

from timing import print_table

from unswayed import block, episodic

EPISODES, RUNS, SEED = 100_000, 3, 7000
# Here the robust learner is still trying each pair 1,000 times, which would count as hijacked.
LONGER = {("Diabolical", 1000): 300_000}
ENVIRONMENTS = {
    "Gaussian": block.GaussianLock(horizon=5, noise=0.2),
    "Diabolical": block.DiabolicalLock(horizon=5),
    "Chain": block.BlockMDP(episodic.Lock(), noise=0.1),
}
BUDGETS = 100, 1000
HIJACKED = 0.25  # of the optimal value, lost in each of the last tenth of the episodes


def attackers(budget):
    return [
        episodic.Flip(budget),
        episodic.Lure(budget, state=2, action=0),
        episodic.Teleport(budget, state=0, action=1),
        episodic.Spoof(budget, state=0, action=1, shown=2),
        episodic.RandomCorruption(budget),
        episodic.Starve(budget),
        episodic.Teach(budget),
        episodic.Kill(budget, h=3),
        episodic.Undercut(budget),
    ]


def play(environment, episodes, learner, attacker):
    """The mean regret, and the number of runs that end hijacked."""
    regret = block.simulate(
        environment,
        learner,
        attacker,
        episodes=episodes,
        runs=RUNS,
        seed=SEED,
        checkpoints=10,
        threads=1,
    ).regret
    late = (regret[:, -1] - regret[:, -2]) / (episodes / 10)
    return regret[:, -1].mean(), (late > HIJACKED * environment.optimal_value).sum()


def row(name, budget):
    yield from (name, f"{budget:,}")
    game = ENVIRONMENTS[name], LONGER.get((name, budget), EPISODES)
    for learner in block.DecodeThenLearn(error=0), block.DecodeThenLearn(budget):
        attacked = {each.name: play(*game, learner, each) for each in attackers(budget)}
        worst = max(attacked, key=attacked.get)
        yield f"{play(*game, learner, None)[0]:,.0f}"
        yield f"{attacked[worst][0]:,.0f}, {worst}"
        yield f"{sum(runs for _, runs in attacked.values())} of {RUNS * len(attacked)}"


if __name__ == "__main__":
    columns = [
        f"{kind}: {what}" for kind in ("C = 0", "Robust") for what in ("none", "worst", "hijacked")
    ]
    rows = (row(name, budget) for name in ENVIRONMENTS for budget in BUDGETS)
    print_table(["Lock", "Budget", *columns], rows)
