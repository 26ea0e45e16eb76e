"""Contextual learners: how often they are wrong, beside peers and under attack, and their speed.

Usage: python benchmarks/contextual.py [TABLE ...]
Tables: plain segment vowpal designed shared routing mabwiser drift speed
`mabwiser` needs that package. For `vowpal`, set VOWPAL_PYTHON to a Python that has vowpalwabbit.
"""

import math
import os
import statistics
import sys
import tempfile

import numpy as np
from timing import baseline, cpu_seconds, print_table

from unswayed import bandits
from unswayed import contextual as cx

BUDGET, ROUNDS = 316, 100_000
ATTACKS = None, cx.ZeroBest(BUDGET), cx.Promote(BUDGET), cx.Bury(BUDGET), cx.ContextualACE(BUDGET)


def noisy(dataset):
    return cx.Classification(dataset=dataset, right=0.9, wrong=0.5)


def wrong(world, learner, attacker=None, rounds=ROUNDS, runs=4, **options):
    """The percentage of rounds with a wrong arm."""
    result = cx.simulate(world, learner, attacker, rounds=rounds, runs=runs, threads=1, **options)
    return 100 * result.wrong_rate[:, -1].mean()


def plain():
    rivals = cx.LinUCB(), cx.LinUCB(beta=0.25), cx.LinearThompson(), cx.SquareCB()

    def row(dataset, rewards):
        world = noisy(dataset) if rewards == "noisy" else cx.Classification(dataset=dataset)
        options = {"rounds": 20_000, "runs": 8}
        ours, *theirs = (wrong(world, one, **options) for one in (cx.RobustLinUCB(), *rivals))
        met = ours <= max(1.1 * min(theirs), min(theirs) + 0.3)
        return dataset, rewards, *(f"{x:.2f}" for x in (ours, *theirs)), "yes" if met else "NO"

    names = "iris", "wine", "breast_cancer", "phishing", "segment", "digits"
    header = ["data", "rewards", "RobustLinUCB(0)", "LinUCB", "β = 0.25", "Thompson", "SquareCB"]
    rows = (row(name, rewards) for name in names for rewards in ("exact", "noisy"))
    print_table([*header, "within 10% or 0.3"], rows)


def segment():
    learners = {
        "RobustLinUCB": cx.RobustLinUCB(BUDGET),
        "RobustLinUCB, randomised": cx.RobustLinUCB(BUDGET, randomised=True),
        "CW-OFUL, by hand": cx.CWOFUL(ridge=1, beta=1, alpha=2 * math.sqrt(19) / BUDGET),
        "LinUCB": cx.LinUCB(),
    }
    world = noisy("segment")
    print_table(
        ["learner", *(attack.name if attack else "none" for attack in ATTACKS)],
        (
            (name, *(f"{wrong(world, learner, attack):.1f}" for attack in ATTACKS))
            for name, learner in learners.items()
        ),
    )


def vowpal():
    world, attacks = noisy("segment"), ("none", "ZeroBest", "Promote", "Bury")
    features = world.contexts[:, :-1] * math.sqrt(world.dimension - 1)
    python = os.environ.get("VOWPAL_PYTHON", sys.executable)
    with tempfile.TemporaryDirectory() as folder:
        np.savez(rows := f"{folder}/rows.npz", features=features, answers=world.answers)
        reports = [
            baseline("peer_vowpal_classes.py", rows, ROUNDS, BUDGET, attack, python=python)
            for attack in attacks
        ]
    print_table(attacks, [[f"{100 * report['wrong_rate']:.1f}" for report in reports]])


def designed():
    """Each family's worst setting is picked on two runs, and then measured on fresh ones."""
    world, starts = noisy("segment"), (0, 300, 3000)
    families = {
        "Ambush": [cx.Ambush(BUDGET, width) for width in (0.05, 0.1, 0.2, 0.4)],
        "ZeroBest, late": [cx.ZeroBest(BUDGET, after=after) for after in (300, 1000, 3000, 10_000)],
        "ZeroBest, in a segment": [cx.ZeroBest(BUDGET, feature) for feature in range(0, 18, 3)],
        "Bury, any arm": [cx.Bury(BUDGET, arm, after=at) for arm in range(7) for at in starts[::2]],
        "FlipTheta": [cx.FlipTheta(BUDGET, after=after) for after in starts],
        "ZeroBest, 3 times the budget": [cx.ZeroBest(3 * BUDGET)],
        "ZeroBest, 10 times the budget": [cx.ZeroBest(10 * BUDGET)],
        "Bots, 316 with large features": [
            cx.Bots(BUDGET, scale=scale, after=after)
            for scale in (10, 1000)
            for after in starts[::2]
        ],
        "Bots, a steady 20%": [cx.Bots(math.inf, share=0.2)],
    }

    def row(name, attacks):
        ours = cx.RobustLinUCB(BUDGET)
        worst = max(attacks, key=lambda attack: wrong(world, ours, attack, 40_000, runs=2))
        both = (f"{wrong(world, one, worst, first_run=100):.1f}" for one in (ours, cx.LinUCB()))
        return name, *both, worst

    print_table(["attack", "RobustLinUCB", "LinUCB", "worst"], (row(*f) for f in families.items()))


def linear(shared, arms, size):
    """The baselines' game."""
    theta = np.random.default_rng(0).normal(size=(arms, size))
    theta /= np.linalg.norm(theta, axis=1, keepdims=True)
    return cx.Linear(theta[0] if shared else theta, arms, cx.Uniform(-(size**-0.5), size**-0.5))


def shared():
    world, attacks = linear(True, 20, 5), (None, cx.FlipTheta(100), cx.TopN(100))

    def regret(learner, attack):
        result = cx.simulate(world, learner, attack, rounds=20_000, runs=16, threads=1)
        return f"{result.regret[:, -1].mean():.0f}"

    learners = (
        cx.RobustLinUCB(100),
        cx.CWOFUL(100),
        cx.CWOFUL(ridge=1, beta=1, alpha=0.02),
        cx.LinUCB(),
    )
    rows = ((learner, *(regret(learner, attack) for attack in attacks)) for learner in learners)
    print_table(["learner", "none", "FlipTheta", "TopN"], rows)


def routing():
    import topohub

    def row(topology, source, destination, flood):
        world = cx.Routing(topohub.get(topology), source, destination, paths=50, scale=0.005)
        budget = flood * world.span
        attacker = cx.FloodLink(budget) if flood else None
        links = cx.RobustLinUCB(budget), cx.LinUCB()
        paths = bandits.Thompson(), bandits.UCB1(), bandits.RobustThompson(budget)
        results = (
            cx.simulate(world, learner, attacker, rounds=20_000, runs=4, threads=1)
            for learner in (*links, *paths)
        )
        return topology, flood, *(f"{result.regret[:, -1].mean():,.0f}" for result in results)

    networks = (
        ("sndlib/germany50", "Kiel", "Muenchen"),
        ("sndlib/cost266", "Lisbon", "Helsinki"),
        ("sndlib/janos-us", "Seattle", "Miami"),
    )
    header = ["network", "floods", "RobustLinUCB", "LinUCB", "Thompson", "UCB1", "RobustThompson"]
    print_table(header, (row(*network, flood) for network in networks for flood in (0, 100)))


class _MABWiserAgent:
    def __init__(self, game):
        from mabwiser.mab import MAB, LearningPolicy

        arms = list(range(game.arms))
        self.model = MAB(arms, LearningPolicy.LinUCB(alpha=1.0, l2_lambda=1.0))
        self.model.fit(arms, [0.0] * game.arms, np.zeros((game.arms, game.features)))  # no lesson

    def choose(self, features):
        return int(self.model.predict(features[None]))

    def update(self, arm, reward, features):
        self.model.partial_fit([arm], [reward], features[None])


class MABWiser(cx.PythonLearner):
    def spawn(self, game, seed):
        return _MABWiserAgent(game)


def mabwiser():
    ours, theirs = (
        cx.simulate(noisy("segment"), learner, cx.ZeroBest(30), rounds=3000, trace=True).trace.arm
        for learner in (cx.LinUCB(), MABWiser())
    )
    print_table(["choices", "the same as MABWiser's"], [(ours.size, (ours == theirs).sum())])


def drift():
    from unswayed._jit.routine import Routine
    from unswayed.bandits.game import blank_offer
    from unswayed.contextual import ridge

    def row(name, rows):
        size, laps = rows.shape[1], 10**7 // len(rows)
        model, offer = (
            ridge.untrained(bandits.Game(1, 2, features=size), 1.0),
            blank_offer(1, 2, features=size),
        )
        learn, assess = ridge.learn, ridge.assess

        def learning(count, model, rows):
            for step in range(count):
                learn(model, 0, 0, rows[step % len(rows)], 0.0, 1.0)

        Routine(learning, model, rows[:, None].copy()).run(10**7)
        scoring = Routine(lambda t, model, offer: assess(model, 0, offer), model, offer)
        # A QR factor, since forming V would lose more accuracy than is being measured.
        factor = np.linalg.qr(np.vstack([math.sqrt(laps) * rows, np.eye(size)]), mode="r")
        errors = []
        for context in rows[:100]:
            offer.context[0] = context
            scoring.run()
            fresh = np.linalg.norm(np.linalg.solve(factor.T, context))
            errors.append(abs(math.sqrt(model.variance[0]) / fresh - 1))
        return name, f"{max(errors):.1e}"

    source, ones = np.random.default_rng(0), np.ones(10**5)
    normal = source.normal(size=(10**5, 10))
    cases = {
        "normal": normal,
        "indicators and an intercept": np.c_[np.eye(9)[source.integers(9, size=10**5)], ones],
        "raw timestamps": np.c_[normal[:, 2:], 1.8e9 + 30 * np.arange(10**5), ones],
    }
    print_table(["features", "relative error of a width"], (row(*case) for case in cases.items()))


def speed():
    def row(is_shared, arms, size, runs, rounds):
        world, model = linear(is_shared, arms, size), "shared" if is_shared else "disjoint"
        players = cx.CWOFUL(ridge=1, beta=1, alpha=0.1), cx.FlipTheta(50)

        def play(rounds=rounds):
            cx.simulate(world, *players, rounds=rounds, runs=runs, threads=1)

        play(10)
        arguments = "cwoful", model, arms, size, max(runs // 8, 1), rounds
        theirs = baseline("diy_numba_linear.py", *arguments)["ns_per_round"]
        ours = statistics.median(cpu_seconds(play, 1) for _ in range(3)) / (runs * rounds) * 1e9
        return model, arms, size, runs, f"{theirs:,.0f}", f"{ours:,.0f}", f"{theirs / ours:.1f}x"

    cases = (
        (True, 20, 5, 48, 20_000),
        (False, 10, 10, 48, 20_000),
        (False, 10, 50, 4, 20_000),
        (True, 100, 20, 8, 5_000),
        (False, 100, 20, 8, 5_000),
        (False, 10, 10, 1, 200_000),
    )
    header = ["model", "arms", "features", "runs", "Numba by hand", "unswayed", "speed-up"]
    print_table(header, (row(*case) for case in cases))


if __name__ == "__main__":
    everything = plain, segment, vowpal, designed, shared, routing, mabwiser, drift, speed
    tables = {table.__name__: table for table in everything}
    for name in sys.argv[1:] or tables:
        tables[name]()
