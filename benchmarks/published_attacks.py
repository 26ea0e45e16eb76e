"""Attack costs in the set-up of Zuo (2024), and what RobustUCB's growing allowance withstands.

python benchmarks/published_attacks.py
"""

import math

from timing import print_table

from unswayed import bandits

SEED = 7000
# (σ, gap): the costs of Jun et al.'s attack and of Zuo's, in github.com/ShiliangZuo/BanditAttack.
PUBLISHED = {
    (0.1, 0.1): (11.6, 1.43),
    (0.1, 1): (61.3, 2.41),
    (0.1, 2): (115.7, 3.42),
    (1, 0.1): (68.0, 14.2),
    (1, 1): (116.4, 15.9),
    (1, 2): (141.2, 16.9),
    (2, 0.1): (135.0, 29.2),
    (2, 1): (177.0, 30.2),
    (2, 2): (232.5, 31.1),
}


def costs(sigma, gap):
    yield from (sigma, gap)
    world, ucb = bandits.Gaussian([0, gap], sigma), bandits.UCB1(9 * sigma**2, shuffle=False)
    attackers = bandits.JunUCB(math.inf, target=0, margin=sigma), bandits.Zuo(math.inf, target=0)
    for attacker, published in zip(attackers, PUBLISHED[sigma, gap], strict=True):
        result = bandits.simulate(world, ucb, attacker, rounds=10_000, runs=400, seed=SEED)
        yield from (f"{result.spent[:, -1].mean():.1f}", published)


def regrets(learner):
    yield f"budget {learner.budget:g}, growth {learner.growth:g}"
    world = bandits.Bernoulli([0.9, 0.7, 0.5])
    for budget in 0, 100, 1000:
        attackers = bandits.ZeroBest(budget), bandits.JunUCB(budget), bandits.MaZhou(budget)
        results = [
            bandits.simulate(world, learner, attacker, rounds=100_000, runs=16, seed=SEED)
            for attacker in attackers
        ]
        yield f"{max(result.regret[:, -1].mean() for result in results):,.0f}"


if __name__ == "__main__":
    header = ["σ", "Gap", "JunUCB", "Published", "Zuo", "Published"]
    print_table(header, (costs(*game) for game in PUBLISHED))
    learners = [bandits.RobustUCB(c, growth=g) for c, g in ((0, 0), (0, 1), (1000, 0))]
    print_table(["RobustUCB", "No attack", "C = 100", "C = 1,000"], map(regrets, learners))
