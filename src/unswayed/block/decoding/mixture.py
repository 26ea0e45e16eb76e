"""Gaussian labels with one shared covariance, fitted by EM, and the linear decoder they give."""

from typing import NamedTuple

import numpy as np

from unswayed.block.decoding.labels import Decoder, Observations
from unswayed.core.arrays import Floats, Ints

_PSEUDO_COUNT = 0.1
_FLOOR = 1e-3  # the least variance within a label, as a share of the feature's whole variance
_FEWEST_POINTS = 2


class Discriminant(NamedTuple):
    """Scores that are linear in the observation."""

    weights: Observations  # (features, labels)
    offsets: Observations  # (labels,)

    @property
    def labels(self) -> int:
        return len(self.offsets)

    def scores(self, observations: Observations) -> Observations:
        scores = observations @ self.weights
        scores += self.offsets
        return scores


def one_label(features: int) -> Discriminant:
    """The decoder of a level about which nothing is known."""
    return Discriminant(np.zeros((features, 1), np.float32), np.zeros(1, np.float32))


class Sample:
    """Observations, standardised so that no result depends on a feature's units."""

    def __init__(self, observations: Observations) -> None:
        self.dtype = observations.dtype
        self.centre = observations.mean(axis=0, dtype=np.float64)
        varies = (observations != observations[0]).any(axis=0)
        self.points = np.where(varies, observations - self.centre, 0.0)
        self.scale = np.where(varies, np.sqrt(np.mean(self.points**2, axis=0)), 1.0)
        self.points /= self.scale
        self.gram = self.points.T @ self.points


class Mixture(NamedTuple):
    """x | label ~ N(mean, covariance) and label | context ~ prior, for a standardised `Sample`."""

    means: Floats  # (labels, features)
    covariance: Floats
    weights: Floats  # (features, labels): covariance⁻¹ · means
    log_prior: Floats  # (contexts, labels)
    posterior: Floats  # (points, labels)
    assigned: Ints  # (points,)

    def decoder(self, sample: Sample) -> Discriminant:
        """The log-likelihood of each label, less a constant, on raw observations."""
        weights = self.weights / sample.scale[:, None]
        offsets = -0.5 * np.sum(self.means.T * self.weights, axis=0) - sample.centre @ weights
        return Discriminant(weights.astype(sample.dtype), offsets.astype(sample.dtype))

    def separations(self) -> Floats:
        """The squared Mahalanobis distance between each two means."""
        products = self.means @ self.weights
        lengths = np.diag(products)
        return np.maximum(lengths[:, None] + lengths - 2 * products, 0.0)

    def excess_error(self) -> float:
        """The decoding error that is due to noise in the means, which more samples would remove.

        Noise lengthens the line between two means and turns it from the true one.
        """
        from scipy.special import ndtr

        sizes = np.maximum(self.posterior.sum(axis=0), 1)
        noise = self.means.shape[1] * (1 / sizes[:, None] + 1 / sizes)
        measured = np.maximum(self.separations(), 1e-12)
        true = np.maximum(measured - noise, 0.0)
        excess = ndtr(-true / np.sqrt(measured) / 2) - ndtr(-np.sqrt(true) / 2)
        return float(excess.sum(axis=1).mean())


def fit_mixture(sample: Sample, labels: Ints, contexts: Ints, steps: int = 10) -> Mixture:
    """EM from `labels`, until they stop changing. Labels that lose their points are dropped."""
    points = sample.points
    posterior = np.eye(labels.max() + 1)[labels]
    for _ in range(steps):
        sizes = posterior.sum(axis=0)
        kept = sizes >= min(_FEWEST_POINTS, sizes.max())
        posterior, sizes = posterior[:, kept], sizes[kept]
        means = posterior.T @ points / sizes[:, None]
        covariance = _shrink((sample.gram - means.T * sizes @ means) / len(points), len(points))
        weights = np.linalg.solve(covariance, means.T)
        counts = np.stack([np.bincount(contexts, column) for column in posterior.T], axis=1)
        log_prior = np.log(counts + _PSEUDO_COUNT)

        scores = points @ weights - 0.5 * np.sum(means.T * weights, axis=0) + log_prior[contexts]
        labels, earlier = scores.argmax(axis=1), labels
        posterior = np.exp(scores - scores[np.arange(len(scores)), labels][:, None])
        posterior /= (posterior @ np.ones(len(sizes)))[:, None]
        if np.array_equal(labels, earlier):
            break
    return Mixture(means, covariance, weights, log_prior, posterior, labels)


def _shrink(covariance: Floats, points: int) -> Floats:
    """Shrink the correlations by the oracle-approximating weight of Chen et al. (2010)."""
    features = len(covariance)
    variances = np.maximum(np.diag(covariance), 0.0) + _FLOOR
    shrunk = covariance * (1 - np.eye(features))
    squares = float((shrunk**2 / variances).sum(axis=1) @ (1 / variances))
    weight = (squares + features + features**2) / ((points + 1) * max(squares, 1e-12))
    shrunk *= max(1 - weight, 0.0)
    np.fill_diagonal(shrunk, variances)
    return shrunk


def estimate_error(decoder: Decoder, observations: Observations) -> float:
    """The share of a state's observations that get another's label, averaged over states.

    No true labels are needed: a mixture fitted to the decoder's scores shows how far the labels
    overlap. Two states under one label do not show.
    """
    if decoder.labels == 1 or len(observations) == 0:
        return 0.0
    scores = decoder.scores(observations)
    labels = scores.argmax(axis=1)
    sample = Sample(scores[:, 1:] - scores[:, :1])
    posterior = fit_mixture(sample, labels, np.zeros_like(labels), steps=20).posterior
    overlap = np.stack([np.bincount(labels, column) for column in posterior.T])
    totals = overlap.sum(axis=1)
    return float(np.mean(1 - overlap.max(axis=1)[totals > 0] / totals[totals > 0]))
