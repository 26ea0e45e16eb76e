"""What a `Policy` loses in regret: `python benchmarks/online_regret.py [delay|arms|clicks ...]`."""

import dataclasses
import math
import sys
from collections import defaultdict

import numpy as np
from timing import print_table

from unswayed import Policy, bandits

MEANS = np.array([0.5] * 9 + [0.9])
BEST, ROUNDS, RUNS, BUDGET = 9, 100_000, 20, 316


def with_budget(budget):
    kinds = bandits.Elimination, bandits.ExpRb, bandits.TrimmedTsallis, bandits.RobustUCB
    return [kind(budget=budget) for kind in kinds]


OTHERS = [
    kind()
    for kind in bandits.Learner.registered().values()
    if "budget" not in [field.name for field in dataclasses.fields(kind)]
]


def label(learner):
    return f"{learner.name}({learner.budget:.0f})" if hasattr(learner, "budget") else learner.name


def delayed(learner, arms, delay, seed):
    """A policy that applies each reward only once `delay` further decisions have been made."""
    return Policy(learner, range(arms), window=math.inf, max_pending=delay + 1, seed=seed)


def regret(learner, budget, seed, delay, rotating=False):
    """Under ZeroBest. With `rotating`, another bad arm is unavailable in each batch."""
    policy, rng, lost = delayed(learner, len(MEANS), delay, seed), np.random.default_rng(seed), 0
    for turn in range(ROUNDS // 1000):
        available = [arm for arm in range(len(MEANS)) if arm != turn % BEST] if rotating else None
        batch = policy.choose_many(1000, available)
        rewards = rng.random(1000) < MEANS[batch.arms]
        zeroed = np.flatnonzero(rewards & (batch.arms == BEST))[:budget]
        rewards[zeroed], budget = False, budget - len(zeroed)
        policy.update_many(batch, rewards)
        lost += (MEANS[BEST] - MEANS[batch.arms]).sum()
    return lost


def undelayed(learner, budget):
    attacker = bandits.ZeroBest(budget=budget) if budget else None
    options = {"rounds": ROUNDS, "runs": RUNS, "threads": 1, "as_served": True}
    return bandits.simulate(bandits.Bernoulli(MEANS), learner, attacker, **options).regret[:, -1]


def shown(values):
    return f"{np.mean(values):,.0f} ± {2 * np.std(values, ddof=1) / math.sqrt(len(values)):,.0f}"


def delay_row(learner):
    cells = []
    for budget in 0, int(getattr(learner, "budget", BUDGET)):
        cells.append(undelayed(learner, budget))
        for delay in 1000, 10_000:
            cells.append([regret(learner, budget, seed, delay) for seed in range(RUNS)])
    return label(learner), *map(shown, cells)


def serve(policy, means, rng, size, available=None):
    batch = policy.choose_many(size, available)
    policy.update_many(batch, rng.random(size) < means[batch.arms])
    return batch.arms


def rare_takes(learner, mean, seed, offers=5):
    """Whether each offer is taken, for a third arm that is available in `offers` of 500 rounds."""
    policy, rng = Policy(learner, range(3), seed=seed), np.random.default_rng(seed)
    means, taken = np.array([0.5, 0.6, mean]), []
    for _ in range(400):
        if offers < 500:
            serve(policy, means, rng, 500 - offers, available=[0, 1])
        taken.append(serve(policy, means, rng, offers) == 2)
    return np.concatenate(taken)


def new_share(learner, mean, seed):
    """Of the next 20,000 rounds, for a third arm that is added after 100,000."""
    policy, rng = Policy(learner, range(2), seed=seed), np.random.default_rng(seed)
    means = np.array([0.5, 0.6, mean])
    for _ in range(200):
        serve(policy, means, rng, 500)
    policy.add_arm(2)
    return np.mean([serve(policy, means, rng, 100) == 2 for _ in range(200)])


def arms_row(learner):
    def mean_of(measure, *arguments, **options):
        return np.mean([measure(learner, *arguments, seed, **options) for seed in range(5)], axis=0)

    bad, good = mean_of(rare_takes, 0.1), mean_of(rare_takes, 0.9)
    shares = bad[1000:].mean(), good[1000:].mean(), mean_of(new_share, 0.1), mean_of(new_share, 0.9)
    pulls = f"{bad.sum():,.0f} / {mean_of(rare_takes, 0.1, offers=500).sum():,.0f}"
    budget = int(getattr(learner, "budget", BUDGET))
    attacked = [regret(learner, budget, seed, 1000, rotating=True) for seed in range(RUNS)]
    return label(learner), *(f"{share:.1%}" for share in shares), pulls, shown(attacked)


def clicks_row(name, delay, well_set):
    """Only clicks are reported, each after a `delay` in batches of 250."""
    rates, cells = np.array([0.04] * 9 + [0.06]), []
    for settings in {"window": math.inf, "max_pending": well_set}, {}:
        lost = np.zeros(6)
        for seed in range(len(lost)):
            policy = Policy(bandits.Thompson(), range(10), seed=seed, **settings)
            rng, due = np.random.default_rng(seed), defaultdict(list)
            for turn in range(ROUNDS // 250):
                batch = policy.choose_many(250)
                for id_ in batch[rng.random(250) < rates[batch.arms]].ids:
                    due[turn + int(delay(rng))].append(id_)
                policy.update_many(due[turn], np.ones(len(due[turn])))
                lost[seed] += (rates.max() - rates[batch.arms]).sum()
        cells.append(shown(lost))
    return name, f"{well_set:,}", *cells


def clicks():
    cases = [
        ("At the end of its batch", lambda rng: 0, 251),
        ("After 5,000 decisions", lambda rng: 20, 5251),
        ("Exponential, mean 1,000", lambda rng: rng.exponential(4), 4000),
    ]
    header = "A click comes", "Window", "Regret with it", "With no window"
    print_table(header, (clicks_row(*case) for case in cases))


def delay():
    delays = "1,000", "10,000"
    header = ["Learner", "No attack: delay 0", *delays, "ZeroBest: delay 0", *delays]
    print_table(header, map(delay_row, [*with_budget(BUDGET), *OTHERS, *with_budget(1000)]))


def arms():
    header = ["Learner", "Rare, bad", "Rare, good", "New, bad", "New, good"]
    header += ["Bad arm's pulls: rare / always there", "Regret under ZeroBest"]
    learners = *OTHERS, *with_budget(10), *with_budget(BUDGET)
    print_table(header, (arms_row(one) for one in learners if one.capabilities.subsets))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (delay, arms, clicks)}
    for name in sys.argv[1:] or parts:
        parts[name]()
