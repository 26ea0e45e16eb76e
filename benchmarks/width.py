"""Every component through every interface, at sizes that nothing was tuned to.

Usage: python benchmarks/width.py [learners] [attackers] [environments] [episodic] [mdps]
                                  [block] [run] [policy] [audit] [start]

Components come from the registry, so a new one is timed without a change here.
"""

import inspect
import itertools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from timing import cpu_seconds, print_table

import unswayed
from unswayed import bandits, experiments

ARMS, STATES, RUNS = (2, 37, 10_000), (5, 130, 5_000), (1, 7, 1_000)
BUDGET = 50
LEAST_SECONDS, MOST_SECONDS = 0.1, 5


def settings_of(kind, budget=BUDGET):
    return dict.fromkeys({"budget", "visits"} & inspect.signature(kind).parameters.keys(), budget)


def each(role, budget=BUDGET):
    return {name: kind(**settings_of(kind, budget)) for name, kind in role.registered().items()}


def means(arms):
    return np.random.default_rng(arms).uniform(0.05, 0.85, arms).tolist()


def seconds_each(play, enough=0):
    """CPU seconds a step, set-up included, over `enough` steps if that is affordable."""
    play(1)
    length = 25
    while True:
        seconds = cpu_seconds(lambda: play(length), repeats=1)  # noqa: B023
        if seconds > (LEAST_SECONDS if length >= enough else MOST_SECONDS):
            return seconds / length
        length *= 4


def figure(value):
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


def grid(title, sizes, unit, cell, names, all_runs=RUNS):
    """A row for each name and a column for each size, holding a figure for each number of runs."""
    header = [f"{title}, {' / '.join(f'{runs:,}' for runs in all_runs)} runs"]
    print_table(
        header + [f"{size:,} {unit}" for size in sizes],
        (
            [name, *(" / ".join(cell(name, size, runs) for runs in all_runs) for size in sizes)]
            for name in names
        ),
    )


def round_ns(environment, learner, attacker, runs):
    def play(rounds):
        bandits.simulate(environment, learner, attacker, rounds=rounds, runs=runs, threads=1)

    return figure(seconds_each(play, max(5_000, 2 * environment.arms)) / runs * 1e9)


def learners():
    players = each(bandits.Learner)
    players["TsallisINF, reduced variance"] = bandits.TsallisINF("reduced-variance")

    def cell(name, arms, runs):
        environment = bandits.Bernoulli(means(arms))
        return round_ns(environment, players[name], bandits.ZeroBest(BUDGET), runs)

    grid("ns a round", ARMS, "arms", cell, players)


def network(arms):
    import networkx

    return bandits.Routing(networkx.grid_2d_graph(7, 7), (0, 0), (6, 6), paths=min(arms, 1000))


def attackers():
    """Against Exp3, with a budget that never runs out."""
    players, networks = each(bandits.Attacker, 1e12), {arms: network(arms) for arms in ARMS}

    def cell(name, arms, runs):
        environment = bandits.Bernoulli(means(arms))
        if not players[name].applies_to(environment):
            environment = networks[arms]
        return round_ns(environment, bandits.Exp3(), players[name], runs)

    grid("ns a round", ARMS, "arms", cell, players)


def environments():
    def rows(arms):
        return [means(arms), means(arms)[::-1], means(arms)]

    builders = {
        "OneBest": bandits.OneBest,
        "Piecewise": lambda arms: bandits.Piecewise(rows(arms)),
        "Drifting": lambda arms: bandits.Drifting(rows(arms)),
        "Table": lambda arms: bandits.Table(np.random.default_rng(0).random((777, arms))),
        "Routing": network,
    }
    built = {
        (name, arms): builders[name](arms) if name in builders else kind(means(arms))
        for name, kind in bandits.Environment.registered().items()
        for arms in ARMS
    }

    def cell(name, arms, runs):
        learner = bandits.Exp3() if built[name, arms].bounded else bandits.UCB1()
        return round_ns(built[name, arms], learner, None, runs)

    grid("ns a round", ARMS, "arms", cell, bandits.Environment.registered())


def microseconds(world, learner, attacker, runs):
    def play(episodes):
        options = {"episodes": episodes, "runs": runs, "threads": 1, "keep_plans": False}
        unswayed.episodic.simulate(world, learner, attacker, **options)

    play(1)
    episodes = 20_000 if runs < 100 else 200
    return figure(cpu_seconds(lambda: play(episodes), repeats=1) / (episodes * runs) * 1e6)


def episodic():
    """Random MDPs with 4 actions and 10 steps, for a fixed number of episodes."""
    package = unswayed.episodic
    worlds = {states: package.RandomMDP(states, 4, 10) for states in STATES}
    players, attacks = each(package.Learner), each(package.Attacker, 10**9)
    pairs = {name: (learner, None) for name, learner in players.items()}
    pairs |= {f"TrimmedVI, {name}": (players["TrimmedVI"], a) for name, a in attacks.items()}

    def cell(name, states, runs):
        return microseconds(worlds[states], *pairs[name], runs)

    grid("µs an episode", STATES, "states", cell, pairs)


def mdps():
    """The other episodic environments."""
    package = unswayed.episodic
    others = {
        "Arms": package.Arms(means(37)),
        "Needle": package.Needle(),
        "Lock": package.Lock(length=13),
        "RiverSwim": package.RiverSwim(states=11, horizon=40),
        "GridWorld": package.GridWorld(["S" + "." * 12, *["." * 13] * 11, "." * 12 + "G"], 40),
        "Gymnasium (Taxi)": package.Gymnasium("Taxi-v4", 50),
    }
    print_table(
        ["µs an episode of TrimmedVI", "1 run", "7 runs"],
        (
            [name, *(microseconds(world, package.TrimmedVI(BUDGET), None, runs) for runs in (1, 7))]
            for name, world in others.items()
        ),
    )


def block():
    package = unswayed.block

    def cell(name, horizon, runs):
        def play(episodes):
            world, learner = getattr(package, name)(horizon=horizon), package.DecodeThenLearn()
            package.simulate(world, learner, episodes=episodes, runs=runs, threads=1)

        play(1)
        return figure(cpu_seconds(lambda: play(100_000), repeats=1) / runs)

    locks = "BernoulliLock", "GaussianLock", "DiabolicalLock"
    grid("seconds a run of 100,000 episodes", (3, 13, 37), "levels", cell, locks, (1, 7))


def run():
    """Every bandit learner in one spec, beside the same calls to `simulate`."""
    players = each(bandits.Learner)

    def rows():
        for arms, runs in itertools.product(ARMS, RUNS):
            rounds = min(200_000, 2_000_000 // runs) // (10 if arms > 1000 else 1)
            environment = bandits.Bernoulli(means(arms))
            spec = {
                "rounds": rounds,
                "runs": runs,
                "environment": {"name": "Bernoulli", "means": means(arms)},
                "learners": [{"name": n, **settings_of(type(p))} for n, p in players.items()],
                "attackers": [{"name": "ZeroBest", "budget": BUDGET}],
            }

            def directly(environment=environment, rounds=rounds, runs=runs):
                for learner in players.values():
                    attacker = bandits.ZeroBest(BUDGET)
                    bandits.simulate(
                        environment, learner, attacker, rounds=rounds, runs=runs, threads=1
                    )

            def by_spec(spec=spec):
                with tempfile.TemporaryDirectory() as out:
                    experiments.run(spec, out, threads=1)

            directly(rounds=1)
            times = (f"{cpu_seconds(work, repeats=1):.2f}" for work in (directly, by_spec))
            yield f"{arms:,}", f"{runs:,}", f"{rounds:,}", *times

    print_table(["arms", "runs", "rounds", "`simulate`, s", "`run`, s"], rows())


def policy():
    def cell(learner, arms):
        served = unswayed.Policy(learner, arms=range(arms), seed=0)
        pays = np.random.default_rng(0).random(4096) < np.array(means(arms))[:, None][:37]

        def play(decisions):
            for index in range(decisions):
                decision = served.choose()
                served.update(decision, float(pays[decision.arm % 37, index % 4096]))

        return figure(seconds_each(play) * 1e6)

    print_table(
        ["µs to choose and update", *(f"{arms:,} arms" for arms in ARMS)],
        ([name, *(cell(p, arms) for arms in ARMS)] for name, p in each(bandits.Learner).items()),
    )


def totals(arms):
    """A log's totals in which one arm is plainly the best."""
    import pandas as pd

    random = np.random.default_rng(arms)
    rates = np.append(random.uniform(0.01, 0.05, arms - 1), 0.08)
    clicks = random.binomial(20_000, rates)
    return pd.DataFrame({"variant": range(arms), "impressions": 20_000, "clicks": clicks})


def audit():
    players = each(bandits.Learner)

    def cell(name, arms):
        began = time.perf_counter()
        unswayed.audit.run(totals(arms), policy=players[name])
        return figure(time.perf_counter() - began)

    def row(name):
        cell(name, 2)
        return [name, cell(name, 2), cell(name, 37)]

    print_table(["seconds an audit, every core", "2 arms", "37 arms"], map(row, players))


FIRST_RESULTS = {
    "`bandits.simulate`": "from unswayed import bandits as b;"
    "b.simulate(b.Bernoulli([0.5, 0.9]), b.ExpRb(10), b.ZeroBest(10), rounds=1000, runs=10)",
    "`episodic.simulate`": "from unswayed import episodic as e;"
    "e.simulate(e.RiverSwim(), e.TrimmedVI(10), e.Flip(10), episodes=1000)",
    "`block.simulate`": "from unswayed import block as b;"
    "b.simulate(b.BernoulliLock(horizon=5), b.DecodeThenLearn(), episodes=2000)",
    "`Policy`": "from unswayed import Policy, bandits;"
    "p = Policy(bandits.ExpRb(10), arms=['a', 'b']); p.update(p.choose(), 1)",
}


def start():
    """Whole processes on the clock; cold is with an empty compile cache."""
    commands = {name: ["-c", code] for name, code in FIRST_RESULTS.items()} | {
        f"`unswayed {line}`": ["-m", "unswayed", *line.split()]
        for line in (
            "--help",
            "reproduce exprb",
            "audit examples/synthetic_clicks.csv",
            "run examples/tournament.toml",
        )
    }

    def seconds(arguments, cache):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "examples").symlink_to(Path(__file__).resolve().parents[1] / "examples")
            began, variables = time.perf_counter(), os.environ | {"NUMBA_CACHE_DIR": cache}
            command = [sys.executable, *arguments]
            subprocess.run(command, cwd=folder, env=variables, check=True, capture_output=True)
            return figure(time.perf_counter() - began)

    def rows():
        for name, arguments in commands.items():
            with tempfile.TemporaryDirectory() as cache:
                yield name, seconds(arguments, cache), seconds(arguments, cache)

    print_table(["seconds to a first result", "cold", "warm"], rows())


SECTIONS = learners, attackers, environments, episodic, mdps, block, run, policy, audit, start

if __name__ == "__main__":
    by_name = {section.__name__: section for section in SECTIONS}
    for name in sys.argv[1:] or by_name:
        by_name[name]()
