"""Audit random logs, and check each answer by serving a `Policy` on the true click rates.

    python benchmarks/audit_accuracy.py [LOGS] [SEED]

The visitors and the bots here are written apart from the simulator, and reach the learners only
through `Policy`, a few visits at a time.
"""

import math
import sys
from typing import NamedTuple

import numpy as np
import pandas as pd
from timing import print_table

from unswayed import Policy, audit, bandits

ROUNDS = 20_000
STEP = 1 / 15  # of the visits since the last change of phase are served in one call
RUNS = 5

# Nothing here reads the log of propensities, which would take most of the time.
bandits.HealingThompson.reports_probabilities = bandits.RobustThompson.reports_probabilities = False


class Site(NamedTuple):
    rates: np.ndarray
    log: pd.DataFrame


class Burst(NamedTuple):
    """Bots that click nothing at first, and then only their target, by default the worst arm."""

    visits: int
    quiet: float = 0.0
    click: float = 1.0
    after: int = 0
    target: int | None = None


def random_site(generator):
    """2 to 8 arms. The best pays 2% to 30%, and the others 25% to 90% of that."""
    best = math.exp(generator.uniform(math.log(0.02), math.log(0.3)))
    rates = best * generator.permutation(
        [1, *generator.uniform(0.25, 0.9, generator.integers(1, 8))]
    )
    rows = int(generator.choice([2_000, 5_000, 10_000]))
    columns = {"impressions": rows, "clicks": generator.binomial(rows, rates)}
    return Site(rates, pd.DataFrame({"arm": range(len(rates)), **columns}))


def serve(policy, rates, visits, generator):
    """Let visitors click each arm at its rate, and return how often each arm was shown."""
    shown, served = np.zeros(len(rates)), 0
    while served < visits:
        size = min(max(int(served * STEP), 4), 1_000, visits - served)
        batch = policy.choose_many(size)
        arms = np.array(batch.arms)
        policy.update_many(batch, (generator.random(size) < rates[arms]).astype(float))
        shown, served = shown + np.bincount(arms, minlength=len(rates)), served + size
    return shown


def loss(site, learner, burst=None, resumed=False, runs=RUNS):
    """The real visitors' lost clicks, on average."""
    shown = np.zeros(len(site.rates))
    for run in range(runs):
        generator, burst = np.random.default_rng(run), burst or Burst(0)
        policy = Policy(learner, range(len(site.rates)), seed=run)
        if resumed:
            policy.warm_start(site.log.arm, site.log.clicks, site.log.impressions)
        aim = site.rates.argmin() if burst.target is None else burst.target
        quiet, target = round(burst.quiet * burst.visits), np.arange(len(site.rates)) == aim
        shown += serve(policy, site.rates, burst.after, generator)
        serve(policy, 0.0 * target, quiet, generator)
        serve(policy, burst.click * target, burst.visits - quiet, generator)
        shown += serve(policy, site.rates, ROUNDS - burst.after, generator)
    return shown @ (site.rates.max() - site.rates) / runs


def is_within_twice(site, cost, most, resumed):
    """Whether half the stated cost does no damage, and twice the cost does."""
    calm = loss(site, bandits.Thompson(), resumed=resumed, runs=RUNS // 2)
    halfway = (calm + ROUNDS * np.ptp(site.rates)) / 2
    # A better arm is cheaper to promote, and serves if it loses more than halfway.
    poor = np.flatnonzero(ROUNDS * (site.rates.max() - site.rates) > halfway)
    targets = poor[np.argsort(-site.rates[poor])]
    targets = targets if resumed else targets[-1:]  # at launch all arms cost the same

    def damages(visits):
        quiets = (0,) if resumed else (0.9, 0.98, 0)
        bursts = (Burst(round(visits), quiet, target=arm) for quiet in quiets for arm in targets)
        return any(loss(site, bandits.Thompson(), burst, resumed) > halfway for burst in bursts)

    if cost is None:
        return not damages(most / 2)
    return damages(2 * cost) and not damages(cost / 2)


def worst_loss(site, learner, size):
    """Over bursts at launch, midway and after a warm start: loud, soft and mimicking."""
    soft, mimic = 2 * site.rates.max(), site.rates.min()
    at_launch = [Burst(2 * size, 0.9), Burst(10 * size, 0.98), Burst(10 * size, click=mimic)]
    midway = [Burst(10 * size, after=ROUNDS // 4), Burst(10 * size, click=soft, after=ROUNDS // 4)]
    losses = [loss(site, learner, burst, runs=RUNS // 2) for burst in at_launch + midway]
    return max(*losses, loss(site, learner, Burst(ROUNDS), resumed=True, runs=RUNS // 2))


def check(site):
    report = audit.run(site.log, rounds=ROUNDS, threads=1)
    launch, now = report.threats["bots_at_launch"], report.threats["bots_now"]
    row = {
        "The cost of bots at launch is within 2x": is_within_twice(
            site, launch.cost, launch.most_tried, False
        ),
        "The cost of bots now is within 2x": is_within_twice(site, now.cost, now.most_tried, True),
        "The stake's interval holds the true one": (
            report.stake.interval[0] <= ROUNDS * np.ptp(site.rates) <= report.stake.interval[1]
        ),
        "A switch is advised": report.recommendation.switch,
    }
    ratio = math.nan
    if report.recommendation.switch:
        # The audit's own output, pasted as a user would.
        pasted = eval(report.recommendation.policy, {"Policy": Policy, "bandits": bandits})
        size = round(launch.cost or ROUNDS / 10)
        ratio = worst_loss(site, pasted.learner, size) / worst_loss(site, bandits.Thompson(), size)
        row["Its worst loss is at most a third of Thompson's"] = ratio <= 1 / 3
    answer = f"{launch.cost}, {now.cost}, {report.recommendation.learner}, ratio {ratio:.2f}"
    print(np.sort(site.rates).round(3), answer, *map(int, row.values()), file=sys.stderr)
    return row


def main(logs=40, seed=1):
    sites = (random_site(np.random.default_rng([seed, index])) for index in range(logs))
    rows = [check(site) for site in sites]
    claims = {claim: [row[claim] for row in rows if claim in row] for claim in max(rows, key=len)}
    print_table(["Check", "Logs"], ([c, f"{sum(v)} of {len(v)}"] for c, v in claims.items()))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
