"""How often the off-policy intervals hold the true value, on fixed and on adaptive logs."""

import sys

import numpy as np
import pandas as pd
from scipy.special import expit, softmax
from timing import print_table

from unswayed import offpolicy

ARMS, BATCH = 4, 50


def uniform(generator, wins, pulls, x):
    return np.full(ARMS, 1 / ARMS)


def lopsided(generator, wins, pulls, x):
    return np.array([0.01, 0.04, 0.15, 0.8])


def by_features(generator, wins, pulls, x):
    return softmax(1.5 * x[:, :1] * np.linspace(-1, 1, ARMS), axis=1)


def greedy(generator, wins, pulls, x):
    """ε-greedy, with ε falling as the cube root of time."""
    epsilon = (1 + pulls.sum()) ** (-1 / 3)
    return epsilon / ARMS + (1 - epsilon) * (np.arange(ARMS) == ((wins + 1) / (pulls + 2)).argmax())


def thompson(generator, wins, pulls, x):
    """The chances are those of 1,000 draws, so a beaten arm's can reach 0."""
    draws = generator.beta(wins + 1, pulls - wins + 1, (1_000, ARMS))
    return np.bincount(draws.argmax(axis=1), minlength=ARMS) / 1_000


LOGS = {
    "Uniform": (uniform, 0.1, 0.9),
    "Uniform, rare clicks": (uniform, 0.002, 0.01),
    "Shares from 1% to 80%": (lopsided, 0.02, 0.3),
    "Chosen by features": (by_features, 0.1, 0.9),
    "ε-greedy, ε falling": (greedy, 0.1, 0.9),
    "Thompson, close arms": (thompson, 0.03, 0.06),
    "Thompson, distant arms": (thompson, 0.1, 0.9),
}


def trial(generator, logger, low, high, rows):
    """The estimates for three targets, each with its true value on these visits."""
    x, base = generator.normal(size=(rows, 2)), generator.uniform(low, high, ARMS)
    chances = expit(np.log(base / (1 - base)) + 0.7 * x @ generator.normal(size=(2, ARMS)))
    wins, pulls, parts = np.zeros(ARMS), np.zeros(ARMS), []
    for batch in np.arange(rows).reshape(-1, BATCH):
        shares = np.broadcast_to(logger(generator, wins, pulls, x[batch]), (BATCH, ARMS))
        arm = (generator.random((BATCH, 1)) > shares.cumsum(axis=1)[:, :-1]).sum(axis=1)
        click = generator.random(BATCH) < chances[batch, arm]
        wins, pulls = wins + np.bincount(arm, click, ARMS), pulls + np.bincount(arm, None, ARMS)
        parts.append(np.column_stack([arm, click, shares[np.arange(BATCH), arm]]))
    frame = pd.DataFrame(np.vstack(parts), columns=["arm", "click", "propensity"]).astype(
        {"arm": int}
    )
    frame = frame.assign(u=x[:, 0], v=x[:, 1], best=chances.argmax(axis=1))
    if frame.arm.nunique() < ARMS:
        return []
    found = offpolicy.evaluate(frame, ["uniform", 0], target_arm="best", features="u,v")
    truths = chances.mean(), chances[:, 0].mean(), chances.max(axis=1).mean()
    return list(zip(found.targets.values(), truths, strict=True))


def holds(estimate, truth):
    return estimate.interval[0] <= truth <= estimate.interval[1]


def table(logs):
    for kind, (label, setting) in enumerate(LOGS.items()):
        found = [
            pair
            for index in range(logs)
            for pair in trial(
                np.random.default_rng([kind, index]), *setting, (500, 2_000, 5_000)[index % 3]
            )
        ]
        supported = [(one, truth) for one, truth in found if one.supported]
        cells = [
            " / ".join(
                f"{np.mean([holds(getattr(one, name), truth) for one, truth in part]):.1%}"
                for part in (found, supported)
            )
            for name in ("ips", "snips", "doubly_robust")
        ]
        yield label, f"{len(supported) / len(found):.0%}", *cells


if __name__ == "__main__":
    header = ["Logged by", "Supported", "IPS", "SNIPS", "Doubly robust"]
    print_table(header, table(int(sys.argv[1]) if sys.argv[1:] else 300))
