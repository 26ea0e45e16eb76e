"""A log's mean rewards as a linear function of its features, one function for each arm.

An arm's weights are those of all arms together plus its own, whose prior is normal. The prior's
widths, one for the intercept and one for the slopes, are drawn from their own posterior. Without
that, noise in a thin log would pass for visitors who prefer different arms.
"""

import itertools
import math

import numpy as np

from unswayed.core.arrays import Floats
from unswayed.core.errors import InputError
from unswayed.logs.log import Log
from unswayed.logs.rows import Rows

MAX_SIZE = 250_000  # arms × (features + 1)²

_DRAWS, _VISITORS = 200, 4_000
_CLIP = 5.0  # standard deviations, as in a `Policy`
_PRIOR_WIDTHS = np.geomspace(1e-3, 30, 12)  # in standard deviations of the noise


class Regression:
    """Plausible weights, and visitors to try them on. Means are on the scale of [0, 1].

    Attributes:
        declared: Each feature's categories, or none for a number.
        scaling: Each number's centre and scale.
        visitors: (visitors, d) a sample of the log's features, standardised, and then a 1.
        theta: (draws, arms, d).
        dispersion: The rewards' variance, as a share of a coin's with the same mean.
        best: (draws,) the mean reward of each visitor's best arm.
        gaps: (draws, arms) how far always showing one arm falls short of that.
        shares: (arms,) of the visitors, for whom each is best.
    """

    def __init__(self, log: Log, seed: int) -> None:
        rows, arms, rng = log.records, len(log.arms), np.random.default_rng(seed)
        assert rows is not None and rows.features is not None
        if arms * (len(rows.feature_names) + 1) ** 2 > MAX_SIZE:
            raise InputError(
                f"{log.name} has {arms:,} arms and {len(rows.feature_names):,} features, counting "
                f"each value of a text; with these arms an audit takes "
                f"{max(math.isqrt(MAX_SIZE // arms) - 1, 0):,}, so name fewer with --features"
            )
        rows = rows if rows.count is None else rows.take(rows.count > 0)
        self.log, (self.declared, self.scaling, x) = log, _standardised(rows)
        n = rows.trials
        y = np.clip(log.scale.to_unit(rows.reward / n), 0, 1)
        self.theta, noise = _draws(x, y, n, rows, rng)
        self.visitors = x[rng.choice(len(x), _VISITORS, p=n / n.sum())]

        self.best, self.gaps, self.shares = (
            np.empty(_DRAWS),
            np.empty((_DRAWS, arms)),
            np.zeros(arms),
        )
        coin = 0.0
        for draw, theta in enumerate(self.theta):
            means = np.clip(self.visitors @ theta.T, 0, 1)
            self.best[draw] = means.max(axis=1).mean()
            self.gaps[draw] = np.maximum(self.best[draw] - means.mean(axis=0), 0)
            self.shares += np.bincount(means.argmax(axis=1), minlength=arms) / (_DRAWS * _VISITORS)
            coin += (means * (1 - means)).mean() / _DRAWS
        self.dispersion = 1.0 if log.scale.binary else min(noise / max(coin, 1e-12), 1.0)

    @property
    def order(self) -> list[int]:
        """From the best single arm to the worst."""
        return list(map(int, self.gaps.mean(axis=0).argsort(kind="stable")))


def _standardised(
    rows: Rows,
) -> tuple[dict[str, list[str]], dict[str, tuple[float, float]], Floats]:
    """As `RobustLinUCB` is served them: indicators are left as they are."""
    assert rows.features is not None
    x, declared = np.ones((len(rows), len(rows.feature_names) + 1)), dict[str, list[str]]()
    found = {}
    for place, (name, values) in enumerate(zip(rows.feature_names, rows.features.T, strict=True)):
        column, is_text, category = name.partition("=")
        if is_text and np.isin(values, (0, 1)).all():
            declared.setdefault(column, []).append(category)
            x[:, place] = values
            continue
        declared[name], apart = [], values - np.median(values)
        spread = np.median(abs(apart[apart != 0])) / 0.6745 if apart.any() else 1.0
        x[:, place] = np.clip(apart / spread, -_CLIP, _CLIP)
        found[name] = float(np.median(values)), float(spread)
    x[:, :-1] /= (root := math.sqrt(len(declared)))
    return declared, {name: (centre, root * scale) for name, (centre, scale) in found.items()}, x


def _draws(
    x: Floats, y: Floats, n: Floats, rows: Rows, rng: np.random.Generator
) -> tuple[Floats, float]:
    """Weights from the posterior, and the noise's variance. A row is the mean `y` of `n` trials."""
    arms, size = len(rows.arms), x.shape[1]
    gram, moments = np.zeros((arms, size, size)), np.zeros((arms, size, 1))
    by_arm = np.argsort(rows.arm, kind="stable")
    for part in np.split(by_arm, np.flatnonzero(np.diff(rows.arm[by_arm])) + 1):
        weighted = x[part].T * n[part]
        gram[rows.arm[part[0]]] = weighted @ x[part]
        moments[rows.arm[part[0]], :, 0] = weighted @ y[part]
    common = np.linalg.solve(
        gram.sum(axis=0) + np.diag([1.0] * (size - 1) + [1e-6]), moments.sum(axis=0)
    )
    moments -= gram @ common
    squares = float(n @ (y - x @ common[:, 0]) ** 2)
    # Totals hide their spread, so they get the most that their mean allows.
    squares += 0.0 if rows.count is None else float(n @ (y * (1 - y)))

    def fitted(widths: tuple[float, ...]) -> tuple[Floats, Floats, float, float]:
        """The precision's factor, the whitened weights, the noise and the log evidence."""
        prior = np.array([widths[0]] * (size - 1) + [widths[1]]) ** -2.0
        factor = np.linalg.cholesky(gram + np.diag(prior))
        whitened = np.linalg.solve(factor, moments)
        noise = (max(squares - float((whitened**2).sum()), 0.0) + 0.25) / (n.sum() + 1)
        volume = np.log(np.diagonal(factor, axis1=1, axis2=2) / np.sqrt(prior)).sum()
        return factor, whitened, noise, float(-volume - n.sum() / 2 * math.log(noise))

    grid = list(itertools.product(_PRIOR_WIDTHS.tolist(), repeat=2))
    evidence = np.array([fitted(widths)[3] for widths in grid])
    chances = np.exp(evidence - evidence.max())
    theta, mean_noise = [], 0.0
    for widths, count in zip(grid, rng.multinomial(_DRAWS, chances / chances.sum()), strict=True):
        if count:
            factor, whitened, noise, _ = fitted(widths)
            shaken = whitened + math.sqrt(noise) * rng.standard_normal((arms, size, count))
            theta.append((common + np.linalg.solve(factor.mT, shaken)).transpose(2, 0, 1))
            mean_noise += noise * count / _DRAWS
    return np.ascontiguousarray(rng.permutation(np.concatenate(theta))), mean_noise
