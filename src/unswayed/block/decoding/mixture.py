"""Gaussian clusters with one shared covariance, fitted by EM, and the linear decoder they give."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unswayed.block.decoding.labels import Observations
from unswayed.core.arrays import Floats, Ints

_PSEUDO_COUNT = 0.1
_FLOOR = 1e-3  # the least variance within a label, as a share of the feature's whole variance
_FEWEST_POINTS = 2


class Discriminant(NamedTuple):
    """Each cluster's score is linear in the observation, and a label takes its clusters' best."""

    weights: Observations  # (features, clusters)
    offsets: Observations  # (clusters,)
    shared: Ints | None = None  # `owners`, if some clusters share a label

    @property
    def owners(self) -> Ints:
        """(clusters,): the label of each."""
        return np.arange(len(self.offsets)) if self.shared is None else self.shared

    @property
    def labels(self) -> int:
        return int(self.owners.max()) + 1

    def scores(self, observations: Observations) -> Observations:
        scores = self.cluster_scores(observations)
        if self.shared is None:
            return scores
        return np.stack([scores[:, self.owners == z].max(axis=1) for z in range(self.labels)], 1)

    def cluster_scores(self, observations: Observations) -> Observations:
        scores = observations @ self.weights
        scores += self.offsets
        return scores

    def clusters(self, observations: Observations, labels: Ints) -> Ints:
        """For each observation, the best of its label's clusters."""
        allowed = self.owners == labels[:, None]
        return np.asarray(np.where(allowed, self.cluster_scores(observations), -np.inf).argmax(1))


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
    """x | cluster ~ N(mean, covariance) and cluster | context ~ prior, for a `Sample`."""

    means: Floats  # (clusters, features)
    covariance: Floats
    weights: Floats  # (features, clusters): covariance⁻¹ · means
    log_prior: Floats  # (contexts, clusters)
    posterior: Floats  # (points, clusters)
    assigned: Ints  # (points,)

    def decoder(self, sample: Sample, owners: Ints) -> Discriminant:
        """The log-likelihood of each cluster, less a constant, on raw observations."""
        weights = self.weights / sample.scale[:, None]
        offsets = -0.5 * np.sum(self.means.T * self.weights, axis=0) - sample.centre @ weights
        shared = None if np.array_equal(owners, np.arange(len(owners))) else owners
        return Discriminant(weights.astype(sample.dtype), offsets.astype(sample.dtype), shared)

    def likelihoods(self, sample: Sample) -> Floats:
        """(points, clusters): the log-likelihoods less a constant, with no regard to context."""
        offsets: Floats = -0.5 * np.sum(self.means.T * self.weights, axis=0)
        return sample.points @ self.weights + offsets

    def separations(self) -> Floats:
        """The squared Mahalanobis distance between each two means."""
        products = self.means @ self.weights
        lengths = np.diag(products)
        return np.maximum(lengths[:, None] + lengths - 2 * products, 0.0)

    def excess_error(self, owners: Ints) -> float:
        """The decoding error that is due to noise in the means, which more samples would remove.

        Noise lengthens the line between two means and turns it from the true one.
        """
        from scipy.special import ndtr

        sizes = np.maximum(self.posterior.sum(axis=0), 1)
        noise = self.means.shape[1] * (1 / sizes[:, None] + 1 / sizes)
        measured = np.maximum(self.separations(), 1e-12)
        true = np.maximum(measured - noise, 0.0)
        excess = ndtr(-true / np.sqrt(measured) / 2) - ndtr(-np.sqrt(true) / 2)
        excess[owners[:, None] == owners] = 0
        misread = np.bincount(owners, sizes * excess.sum(axis=1))
        return float(np.mean(misread / np.bincount(owners, sizes)))


def fit_mixture(sample: Sample, labels: Ints, contexts: Ints, steps: int = 10) -> Mixture:
    """EM from `labels`, until they stop changing. Labels that lose their points are dropped."""
    points = sample.points
    posterior = np.eye(labels.max() + 1)[labels]
    for _ in range(steps):
        sizes = posterior.sum(axis=0)
        kept = large_enough(sizes)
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


def large_enough(sizes: Floats | Ints) -> NDArray[np.bool_]:
    """Which clusters a fit keeps."""
    return np.asarray(sizes >= min(_FEWEST_POINTS, sizes.max()))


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
