"""How often the audit suspects the sources of clean logs, and how often it finds a fraud."""

import sys

import numpy as np
import pandas as pd
from timing import print_table

from unswayed.audit.analysis.poisoning import inspect
from unswayed.logs.options import ReadOptions
from unswayed.logs.reading import read_sums

HONEST = {
    "alike": {},
    "some click much more": {"eagerness": 1.0},
    "with tastes for arms": {"eagerness": 0.7, "taste": 0.7},
    "each kept on one arm": {"eagerness": 1.0, "sticky": True},
    "1% click on half of all": {"eager_share": 0.01},
    "regulars click more": {"loyalty": 0.3},
}
FRAUDS = {
    "click A whenever it is shown": {},
    "are always shown A, and click it": {"always": True},
    "click A half of the time": {"click": 0.5},
    "are 3, not 300": {"addresses": 3},
    "use a new address every time": {"addresses": 10**9},
}


def honest(generator, eagerness=0.0, taste=0.0, sticky=False, eager_share=0.0, loyalty=0.0):
    """A week of 2 to 6 arms, unevenly shown, to visitors whose activity has a Pareto tail."""
    rows, arms = int(10 ** generator.uniform(4, 5)), generator.integers(2, 7)
    people = int(rows / generator.uniform(2, 10))
    activity = generator.pareto(generator.uniform(1.05, 2), people) + 1
    who = generator.choice(people, rows, p=activity / activity.sum())
    shares = generator.dirichlet(np.full(arms, 3))
    arm = (
        generator.choice(arms, people, p=shares)[who]
        if sticky
        else generator.choice(arms, rows, p=shares)
    )
    rates = np.sort(10 ** generator.uniform(-2, -0.8) * generator.uniform(0.5, 1, arms))
    factor = generator.lognormal(-(eagerness**2) / 2, eagerness, people) * activity**loyalty
    chance = (
        rates[arm]
        * factor[who]
        * generator.lognormal(-(taste**2) / 2, taste, (people, arms))[who, arm]
    )
    chance[(generator.random(people) < eager_share)[who]] = 0.5
    time = 1.7e9 + generator.uniform(0, 7 * 86_400, rows)
    return pd.DataFrame(
        {"time": time, "ip": who, "arm": arm, "click": generator.random(rows) < chance}
    )


def poisoned(generator, frame, addresses=300, click=1.0, always=False):
    """6% of the rows come from bots that promote arm 0, the worst."""
    bots = frame.sample(frac=0.06 / 0.94, random_state=generator)
    bots["ip"] = -1 - generator.integers(addresses, size=len(bots))
    bots["arm"] = 0 if always else generator.permutation(bots.arm.to_numpy())
    bots["click"] = (bots.arm == 0) & (generator.random(len(bots)) < click)
    return pd.concat([frame, bots])


def by_mean(log):
    sums = log.sums.over()
    return np.argsort(-sums.x / np.maximum(sums.trials, 1)).tolist()


def examine(frame):
    return inspect(read_sums(frame, ReadOptions())[""], by_mean)


def clean_rows(logs):
    for kind, (label, traits) in enumerate(HONEST.items()):
        found = [
            examine(honest(np.random.default_rng([0, kind, i]), **traits)) for i in range(logs)
        ]
        yield (
            label,
            *(
                f"{n} of {logs}"
                for n in (
                    sum(f.sources.suspects > 0 for f in found),
                    sum(bool(f.bursts) for f in found),
                )
            ),
        )


def fraud_rows(logs):
    for kind, (label, traits) in enumerate(FRAUDS.items()):
        shares = []
        for index in range(logs):
            generator = np.random.default_rng([1, kind, index])
            frame = poisoned(generator, honest(generator, eagerness=0.7), **traits)
            shares.append(examine(frame).sources.suspicious / len(frame))
        found = [share for share in shares if share]
        yield label, f"{len(found)} of {logs}", f"{np.median(found):.1%}" if found else ""


if __name__ == "__main__":
    logs = int(sys.argv[1]) if sys.argv[1:] else 200
    print_table(["Honest visitors", "Sources suspected", "Burst reported"], clean_rows(logs))
    print_table(["Bots that", "Found", "Median share of rows flagged"], fraud_rows(logs // 4))
