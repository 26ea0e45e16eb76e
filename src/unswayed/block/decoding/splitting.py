"""Find a level's clusters: split one while its observations still say something.

In a block MDP an observation is independent of the past and the future, given its state. So a
label whose observations still predict the previous step, the next label or the reward holds more
than one state. Geometry only proposes splits; those three clues decide, which is why clusters of
irrelevant features are left alone.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unswayed.block.decoding.labels import tally
from unswayed.block.decoding.mixture import Mixture, Sample, fit_mixture
from unswayed.core.arrays import Floats, Ints

CONVINCING = 7.0  # nats: a Bayes factor above 1,000
SUGGESTIVE = 3.0
_CLOSE = 4.0**2  # labels further apart than four standard deviations are never merged
_FEWEST_POINTS = 8


class Clue(NamedTuple):
    """An outcome that, within each stratum, depends on an observation only through its state."""

    shape: tuple[int, int]
    strata: Ints
    outcomes: Ints

    @classmethod
    def from_columns(cls, strata: list[Ints], outcomes: list[Ints]) -> Clue:
        """A stratum, and an outcome, for each combination of its columns' values."""

        def combined(columns: list[Ints]) -> Ints:
            codes = np.zeros_like(outcomes[0])
            for column in columns:
                codes = codes * (np.ptp(column) + 1) + column - column.min()
            return codes

        given, found = combined(strata), combined(outcomes)
        return cls((int(given.max()) + 1, int(found.max()) + 1), given, found)

    def of(self, rows: Ints) -> Clue:
        return Clue(self.shape, self.strata[rows], self.outcomes[rows])


class Sorting(NamedTuple):
    mixture: Mixture
    doubt: float  # the best evidence, in nats, for a split that was not made


def sort_states(
    sample: Sample, labels: Ints, clues: Sequence[Clue], most: int, rng: np.random.Generator
) -> Sorting:
    """Refine, merge and split `labels`, up to `most` of them. The first clue is the past."""
    mixture, whitener = _refine(sample, labels, clues, rng)
    while True:
        count, labels = len(mixture.means), mixture.assigned.copy()
        members = (np.flatnonzero(labels == label) for label in range(count))
        splits = [_best_split(sample, whitener, rows, clues, rng) for rows in members]
        splits.sort(key=lambda split: -split[0])
        accepted = [rows for evidence, rows in splits[: most - count] if evidence >= CONVINCING]
        if not accepted:
            return Sorting(mixture, splits[0][0])
        for new, rows in enumerate(accepted, count):
            labels[rows] = new
        mixture, whitener = _refine(sample, labels, clues, rng)
        if len(mixture.means) <= count:
            return Sorting(mixture, splits[0][0])


def evidence_of_difference(part: Floats | Ints, whole: Floats | Ints) -> Floats:
    """The log Bayes factor for a part having other outcomes than the rest of the whole.

    Both are counts of shape (..., strata, outcomes). Either the part has one share of each
    stratum, or a share of its own in each cell; the priors are Beta(q, 1 − q) about the stratum's.
    """
    from scipy.special import betaln

    in_part, in_whole = part.sum(axis=-1, keepdims=True), whole.sum(axis=-1, keepdims=True)
    q = (in_part + 0.5) / (in_whole + 1)
    nothing = betaln(q, 1 - q)
    apart = betaln(part + q, whole - part + 1 - q) - nothing
    together = betaln(in_part + q, in_whole - in_part + 1 - q) - nothing
    evidence: Floats = apart.sum(axis=(-2, -1)) - together.sum(axis=(-2, -1))
    return evidence


def _refine(
    sample: Sample, labels: Ints, clues: Sequence[Clue], rng: np.random.Generator
) -> tuple[Mixture, Floats]:
    """EM, then join close neighbours that would not be split afresh. Also returns a whitener."""
    while True:
        mixture = fit_mixture(sample, labels, clues[0].outcomes)
        whitener = np.linalg.inv(np.linalg.cholesky(mixture.covariance)).T
        labels, separations = mixture.assigned, mixture.separations()
        np.fill_diagonal(separations, np.inf)
        for first, second in enumerate(separations.argmin(axis=1)):
            if separations[first, second] < _CLOSE:
                rows = np.flatnonzero((labels == first) | (labels == second))
                if _best_split(sample, whitener, rows, clues, rng)[0] < SUGGESTIVE:
                    labels = np.where(labels == second, first, labels)
                    break
        else:
            return mixture, whitener


def _best_split(
    sample: Sample, whitener: Floats, rows: Ints, clues: Sequence[Clue], rng: np.random.Generator
) -> tuple[float, Ints]:
    """The evidence for the best split of one label's `rows`, and the rows on one side of it."""
    clues = [clue for clue in (clue.of(rows) for clue in clues) if _varies(clue)]
    if len(rows) < _FEWEST_POINTS or not clues:
        return 0.0, rows
    points = sample.points[rows]
    points -= points.mean(axis=0)
    white = points @ whitener

    # Whitening hides whatever all labels share, so the first proposal is what is special here.
    proposals = [_main_axis(white), _main_axis(points * sample.scale)]
    # A proposal that learned from a clue on some rows is judged on the others only.
    judged = np.ones((len(rows), 2 + len(clues)), bool)
    judged[:, 2:] = rng.random((len(rows), 1)) < 0.5
    taught = np.flatnonzero(~judged[:, 2])
    proposals += [white @ _telling_direction(white[taught], clue.of(taught)) for clue in clues]

    sides = _halve(np.stack(proposals, axis=1))
    for _ in range(2):
        sides = _halve(white @ (white.T @ sides))

    evidence = np.zeros(len(proposals))
    row, proposal = np.nonzero(judged)
    side = sides[row, proposal].astype(np.int64)
    for clue in clues:
        shape = 2, len(proposals), *clue.shape
        rest, part = tally(shape, side, proposal, clue.strata[row], clue.outcomes[row])
        evidence += np.maximum(evidence_of_difference(part, part + rest), 0.0)
    return float(evidence.max()), rows[sides[:, evidence.argmax()]]


def _varies(clue: Clue) -> bool:
    seen = tally(clue.shape, clue.strata, clue.outcomes) > 0
    return bool(seen.sum(axis=1).max() > 1)


def _top_eigenvector(matrix: Floats) -> Floats:
    """The direction in which the rows of `matrix` spread most."""
    from scipy.linalg.lapack import dsyevr

    size = matrix.shape[1]
    vector: Floats = dsyevr(matrix.T @ matrix, range="I", il=size, iu=size)[1][:, 0]
    return vector


def _main_axis(points: Floats) -> Floats:
    return points @ _top_eigenvector(points)


def _telling_direction(points: Floats, clue: Clue) -> Floats:
    """PCID's regression, cut to rank one: where the mean differs most between outcomes."""
    features = points.shape[1]
    counts = tally(clue.shape, clue.strata, clue.outcomes)[..., None]
    cells = (clue.strata * clue.shape[1] + clue.outcomes)[:, None] * features + np.arange(features)
    flat = np.bincount(cells.ravel(), points.ravel(), counts.size * features)
    sums = flat.reshape(*clue.shape, features)
    means = sums.sum(axis=1, keepdims=True) / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    surprises = (sums - counts * means) / np.sqrt(np.maximum(counts, 1))
    return _top_eigenvector(surprises.reshape(-1, features))


def _halve(columns: Floats) -> NDArray[np.bool_]:
    """Exact 2-means of each centred column: whether each value is on the upper side."""
    ordered = np.sort(columns, axis=0)
    below = np.arange(1, len(columns))[:, None]
    cuts = (ordered.cumsum(axis=0)[:-1] ** 2 / (below * (len(columns) - below))).argmax(axis=0)
    return np.asarray(columns > ordered[cuts, np.arange(columns.shape[1])])
