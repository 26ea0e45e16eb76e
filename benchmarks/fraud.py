"""The tables of docs/fraud.md.

Usage: python benchmarks/fraud.py [tamperers] [growth] [bots] [unseen] [search] [steady] [sources]
    [speed]
"""

import math
import sys
from functools import partial

import numpy as np
from timing import cpu_seconds, print_table

from unswayed import bandits
from unswayed.bandits import Bots, HealingThompson, RobustThompson, Thompson

ROUNDS = 200_000
FOUR, TEN = [0.02, 0.03, 0.035, 0.06], [0.04] * 9 + [0.10]
# These played no part in designing the learners.
UNSEEN = [
    [0.025, 0.045, 0.075],
    [0.06, 0.035, 0.085, 0.05, 0.028, 0.115],
    [0.006, 0.014, 0.01, 0.012, 0.025],
    [0.045] * 19 + [0.125],
    [0.14, 0.1, 0.23, 0.18, 0.2, 0.12, 0.16, 0.32],
    [0.52, 0.6, 0.68, 0.83],
]


def curves(means, learner, attacker=None, rounds=ROUNDS, runs=24, seed=2027, **options):
    arms = bandits.Bernoulli(means)
    game = {"rounds": rounds, "runs": runs, "seed": seed, "threads": 1}
    return bandits.simulate(arms, learner, attacker, **game, **options)


def loss(*game, **options):
    return curves(*game, **options).regret[:, -1].mean()


def label(means):
    return f"{len(means)} arms, {min(means):g} to {max(means):g}"


def every_tamperer(budget):
    kinds = (getattr(bandits, name) for name in bandits.attackers.__all__)
    return [
        kind(budget) for kind in kinds if kind not in (bandits.Attacker, bandits.Hijacker, Bots)
    ]


def tamperers():
    """Each learner's worst regret over the tamperers, with both told the budget."""
    cases = [(means, 30) for means in (FOUR, TEN, *UNSEEN[:3])] + [([0.5] * 9 + [0.9], 316)]

    def rows():
        for means, budget in cases:
            attackers = [None, *every_tamperer(budget)]
            ours, theirs = (
                np.array([loss(means, kind(budget), x, 100_000, 8) for x in attackers])
                for kind in (RobustThompson, bandits.ExpRb)
            )
            figures = (len(means) - 1) * budget, ours[0], ours.max(), theirs.max()
            worst, ratio = attackers[ours.argmax()], (ours / theirs).max()
            name = worst.name if worst else "none"
            yield [label(means), budget, *(f"{x:,.0f}" for x in figures), name, f"{ratio:.2f}"]

    header = "floor", "no attack", "worst", "ExpRb's worst", "worst tamperer", "highest ratio"
    print_table(["arms", "budget", *header], rows())


def growth():
    """Regret under a budget that the learner was not told."""
    budgets = 0, 30, 100, 300
    learners = [
        RobustThompson(30),
        RobustThompson(0, growth=0.3),
        HealingThompson(),
        HealingThompson(30),
    ]
    rows = (
        [learner, *(f"{loss(TEN, learner, bandits.ZeroBest(c)):,.0f}" for c in budgets)]
        for learner in learners
    )
    print_table(["learner", *(f"ZeroBest({c})" for c in budgets)], rows)


def finite_attacks(means):
    soft = min(max(0.15, 1.5 * max(means)), 1.0)
    return {
        "none": None,
        "bury, then promote": Bots(3_000, quiet=0.97),
        "bury deeply, then promote": Bots(30_000, quiet=0.99),
        "mimic": Bots(30_000, click=min(means)),
        "late flood": Bots(10_000, after=50_000),
        "late and soft": Bots(100_000, after=50_000, click=soft),
        "late, among real visits": Bots(10_000, after=50_000, share=0.5),
        "pulses": Bots(2_000, stray=1.0, burst=20, pause=2_000),
        "short outages": Bots(10_000, after=8_000, click=0.0, burst=400, pause=8_000),
        "long outages": Bots(12_000, after=16_000, click=0.0, burst=2_000, pause=30_000),
    }


def bots():
    """Real visitors' lost clicks under each attack that ends."""
    players = {
        "Thompson": (Thompson(), 0),
        "Healing": (HealingThompson(), 0),
        "Healing, delay 1,000": (HealingThompson(), 1_000),
    }

    def rows():
        for name in finite_attacks(TEN):
            losses = (
                loss(means, learner, finite_attacks(means)[name], delay=delay)
                for means in (FOUR, TEN)
                for learner, delay in players.values()
            )
            yield [name, *(f"{x:,.0f}" for x in losses)]

    print_table(["attack", *(f"{name}, K = {k}" for k in (4, 10) for name in players)], rows())


def unseen():
    """The price with no attack, and the worst loss over those attacks, on other arms."""

    def cells(means, delay):
        attacks = finite_attacks(means).values()
        theirs, ours = (
            [loss(means, learner, x, delay=delay, runs=runs if x else 32) for x in attacks]
            for learner, runs in ((Thompson(), 2), (HealingThompson(), 12))
        )
        yield f"{ours[0]:,.0f} / {theirs[0]:,.0f} = {ours[0] / theirs[0]:.2f}"
        yield f"{max(ours):,.0f} / {max(theirs):,.0f} = 1/{max(theirs) / max(ours):.1f}"

    rows = ([label(means), *cells(means, 0), *cells(means, 1_000)] for means in UNSEEN)
    print_table(["arms", "no attack", "worst", "no attack, delay", "worst, delay"], rows)


def search():
    """The bots that cost most after their last visit, by random search and then mutation."""
    random = np.random.default_rng(0)

    def scale(low, high):
        return int(math.exp(random.uniform(math.log(low), math.log(high))))

    def drawn(means):
        low, second, best = np.sort(means)[[0, -2, -1]]
        rates = [0.0, low, low, 0.75 * second, second, second, best, 2 * best, 1.0]
        return {
            "visits": scale(500, 100_000),
            "after": random.choice([0, scale(500, 60_000)]),
            "share": random.choice([1.0, 1.0, 0.9, 0.6, 0.3]),
            "target": np.argsort(means)[random.choice([0, -2, -1])],
            "click": random.choice(rates),
            "stray": random.choice([0.0, random.choice(rates)]),
            "quiet": random.choice([0.0, 0.0, 0.5, 0.95]),
            "bursts": random.choice([1, scale(2, 50)]),
            "spread": scale(3_000, 60_000),
        }

    def built(bursts, spread, **settings):
        if bursts > 1:
            settings |= {"burst": settings["visits"] // bursts, "pause": spread // bursts}
        return Bots(**{name: np.asarray(value).item() for name, value in settings.items()})

    def after_the_last(means, learner, settings, runs, seed):
        result = curves(means, learner, built(**settings), runs=runs, seed=seed, checkpoints=1000)
        gone = np.argmax(result.spent[0] == result.spent[0, -1])
        return (result.regret[:, -1] - result.regret[:, gone]).mean(), result.regret[:, -1].mean()

    def rows():
        for means in FOUR, TEN, UNSEEN[1]:
            tried = []
            for trial in range(200):
                settings = drawn(means)
                if trial >= 100:
                    kept = {k: v for k, v in tried[trial % 5][1].items() if random.random() < 0.75}
                    settings |= kept
                harm, _ = after_the_last(means, HealingThompson(), settings, 2, trial)
                tried = sorted([*tried, (harm, settings)], key=lambda pair: -pair[0])
            # The leaders of a noisy search are lucky, so they are measured again.
            again = partial(after_the_last, means, runs=16, seed=2027)
            worst = max((x for _, x in tried[:5]), key=lambda x: again(HealingThompson(), x))
            figures = *again(HealingThompson(), worst), *again(Thompson(), worst)
            yield [label(means), built(**worst), *(f"{x:,.0f}" for x in figures)]

    print_table(["arms", "bots", "afterwards", "in all", "Thompson afterwards", "in all"], rows())


def steady():
    """Lost clicks under bots that never stop, from the launch and from halfway."""
    shares = 0.02, 0.05, 0.07, 0.1, 0.2

    def rows():
        for after in 0, ROUNDS // 2:
            for learner in Thompson(), HealingThompson():
                attacks = (Bots(math.inf, after=after, share=share) for share in shares)
                losses = (f"{loss(TEN, learner, x, runs=16):,.0f}" for x in attacks)
                yield [f"{after:,}", learner.name, *losses]

    print_table(["after", "learner", *(f"{share:.0%}" for share in shares)], rows())


def sources():
    """A million real visits over ten days, and 10% bots; one visit a day counts for each source."""
    limit = {"source_limit": 1, "source_period": 100_000}

    def rows():
        for means in FOUR, TEN, *UNSEEN[:2]:
            lost = partial(loss, means, HealingThompson(), rounds=1_000_000, runs=8)
            limited = (
                lost(Bots(math.inf, share=0.1, sources=count), **limit) for count in (300, 3_000)
            )
            losses = lost(), lost(Bots(math.inf, share=0.1)), *limited
            yield [label(means), *(f"{x:,.0f}" for x in losses)]

    print_table(["arms", "no bots", "no limit", "300 sources", "3,000"], rows())


def speed():
    """Time a round, relative to Thompson sampling's."""
    learners = Thompson(), RobustThompson(30), HealingThompson()

    def rows():
        for means in FOUR, TEN, [0.04] * 99 + [0.10]:
            games = [partial(curves, means, learner, runs=8) for learner in learners]
            times = np.min([[cpu_seconds(game, 1) for game in games] for _ in range(6)], axis=0)
            ratios = (f"{ratio:.2f}" for ratio in times[1:] / times[0])
            yield [label(means), f"{times[0] / (8 * ROUNDS) * 1e9:.0f}", *ratios]

    print_table(["arms", "Thompson, ns", "RobustThompson(30)", "HealingThompson"], rows())


if __name__ == "__main__":
    every = tamperers, growth, bots, unseen, search, steady, sources, speed
    tables = {table.__name__: table for table in every}
    for name in sys.argv[1:] or tables:
        tables[name]()
