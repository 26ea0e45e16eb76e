import numpy as np
import pandas as pd

from unswayed import audit
from unswayed.audit.analysis.arms import ArmsWorld
from unswayed.audit.analysis.posterior import Posterior
from unswayed.audit.reading import read_logs
from unswayed.audit.settings import Settings


def read(source, **settings):
    """The log that an audit would model."""
    (log,) = read_logs(source, Settings.checked(settings)).values()
    return log


def described(source, **settings):
    """The report on a log, with nothing simulated."""
    return audit.run_groups(source.assign(group="all"), by="group", top=0, **settings)["all"]


def world_of(frame, rounds, delay=0):
    return ArmsWorld(Posterior(read(frame), 0), rounds, delay)


def tally(log):
    """Each arm's trials and total reward."""
    sums = log.sums.over()
    return {arm: (n, x) for arm, n, x in zip(log.arms, sums.trials, sums.x, strict=True)}


def totals(means, rows, arms=None):
    """Totals whose rates are exactly `means`."""
    clicks = np.round(np.multiply(means, rows)).astype(int)
    return pd.DataFrame({"arm": arms or range(len(means)), "impressions": rows, "clicks": clicks})


def events(means, rows, seed=0):
    """Uniformly logged clicks. `means` is (arms,), or (periods, arms) for equal periods."""
    generator, means = np.random.default_rng(seed), np.atleast_2d(means)
    time, arm = np.arange(rows), generator.integers(means.shape[1], size=rows)
    click = generator.random(rows) < means[time * len(means) // rows, arm]
    return pd.DataFrame({"time": time, "arm": arm, "click": click})
