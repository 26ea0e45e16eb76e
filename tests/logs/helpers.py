import pytest

from unswayed.audit.reading import read_logs
from unswayed.audit.settings import Settings

# 5% of 400 and 20% of 200.
ROWS = [("A", int(i % 20 == 0)) for i in range(400)] + [("B", int(i % 5 == 0)) for i in range(200)]
EVENTS = {"A": (400, 20), "B": (200, 40)}
TOTALS = {"A": (30_000, 1_200), "B": (5_000, 500)}


def read(source, **settings):
    """The log that an audit would model."""
    (log,) = read_logs(source, Settings.checked(settings)).values()
    return log


def tally(log):
    """Each arm's trials and total reward."""
    sums = log.sums.over()
    return {arm: (n, x) for arm, n, x in zip(log.arms, sums.trials, sums.x, strict=True)}


def means(log):
    """Each arm's mean, weighted by 1/propensity."""
    sums = log.sums.over()
    return pytest.approx(dict(zip(log.arms, sums.wx / sums.w, strict=True)))


def lines(header, line, rows=ROWS):
    """A text with `line(index, arm, click)` for each row."""
    return header + "\n" + "".join(line(i, arm, y) + "\n" for i, (arm, y) in enumerate(rows))
