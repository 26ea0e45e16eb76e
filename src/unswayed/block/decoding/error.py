"""Estimate the decoding error without true labels.

A Gaussian mixture fitted to a decoder's scores shows how far the labels overlap. Real observations
have heavier tails, which make that mixture too sure of itself. But a misread observation has
another state's past and future, so those calibrate it. Two states under one label do not show.
"""

from collections.abc import Sequence

import numpy as np

from unswayed.block.decoding.base import Decoding
from unswayed.block.decoding.labels import ENDED, UNKNOWN, Decoder, Observations
from unswayed.block.decoding.mixture import Discriminant, Sample, fit_mixture, large_enough
from unswayed.block.decoding.splitting import SUGGESTIVE, Clue
from unswayed.core.arrays import Floats

_TEMPERATURES = 1.5 ** np.arange(1, 9)
_EM_STEPS = 4
_FOLDS = 5
_CERTAIN = 4.0  # nats: a temperature that leaves every margin above this changes next to nothing
_IMPOSSIBLE = -1e30
_PSEUDO_COUNT = 0.01


def estimate_error(decoding: Decoding) -> float:
    """The mean error over the levels that were reached and are acted on."""
    errors = []
    for level, decoder in enumerate(decoding.decoders[:-1]):
        visits = decoding.log.visits(level)
        known = (visits.previous_labels != UNKNOWN) & (visits.next_labels != UNKNOWN)
        if len(live := np.flatnonzero(known & (visits.labels != ENDED))):
            visits = visits.of(live)
            past = Clue.from_columns([], [visits.previous_labels, visits.previous_actions])
            future = Clue.from_columns([visits.actions], [visits.next_labels, visits.paid_well()])
            observations = decoding.log.observations(level)[live]
            errors.append(level_error(decoder, observations, [past, future]))
    return float(np.mean(errors)) if errors else 0.0


def level_error(decoder: Decoder, observations: Observations, clues: Sequence[Clue]) -> float:
    """The share of a state's observations that get another's label, averaged over states.

    The `clues` must be independent of each other, given the state.
    """
    from scipy.special import softmax

    if decoder.labels == 1:
        return 0.0
    if isinstance(decoder, Discriminant) and decoder.shared is not None:
        likelihoods = _held_out_scores(decoder, observations)
        labels = likelihoods.argmax(axis=1)
        prior = np.log(np.bincount(labels, minlength=decoder.labels) + _PSEUDO_COUNT)
    else:  # a Gaussian for each label turns any decoder's scores into log-likelihoods
        scores = decoder.scores(observations)
        labels, sample = scores.argmax(axis=1), Sample(scores[:, 1:] - scores[:, :1])
        mixture = fit_mixture(sample, labels, np.zeros_like(labels), steps=20)
        likelihoods, prior = mixture.likelihoods(sample), mixture.log_prior[0]

    plain = softmax(likelihoods + prior, axis=1)
    fits = [(_explain(plain, clues)[0], plain)]
    ranked = np.sort(likelihoods, axis=1)
    closest = (ranked[:, -1] - ranked[:, -2]).min() if ranked.shape[1] > 1 else np.inf
    for temperature in _TEMPERATURES[closest / _CERTAIN < _TEMPERATURES]:
        fits.append(_explain(softmax(likelihoods / temperature + prior, axis=1), clues))
        if fits[-1][0] < max(fit for fit, _ in fits) - SUGGESTIVE:
            break
    # The temperature that best explains the clues, unless chance could have favoured it.
    best, posterior = max(fits, key=lambda fit: fit[0])
    if best - fits[0][0] < SUGGESTIVE:
        posterior = plain

    overlap = np.stack([np.bincount(labels, column) for column in posterior.T])
    totals = overlap.sum(axis=1)
    return float(np.mean(1 - overlap.max(axis=1)[totals > 0] / totals[totals > 0]))


def _held_out_scores(decoder: Discriminant, observations: Observations) -> Floats:
    """Each observation's scores from clusters refitted without it, since small ones memorise."""
    clusters = decoder.cluster_scores(observations).argmax(axis=1)
    scores = np.full((len(clusters), decoder.labels), _IMPOSSIBLE)
    folds = np.arange(len(clusters)) % _FOLDS
    for fold in range(_FOLDS):
        taught, tested = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        sample = Sample(observations[taught])
        mixture = fit_mixture(sample, clusters[taught], np.zeros_like(taught), steps=1)
        kept = large_enough(np.bincount(clusters[taught], minlength=len(decoder.owners)))
        present, owners = np.unique(decoder.owners[kept], return_inverse=True)
        scores[np.ix_(tested, present)] = mixture.decoder(sample, owners).scores(
            observations[tested]
        )
    return scores


def _explain(belief: Floats, clues: Sequence[Clue]) -> tuple[float, Floats]:
    """EM for each state's outcomes: the clues' log-likelihood, and the belief in their light."""
    posterior = belief
    for _ in range(_EM_STEPS):
        joint = belief.copy()
        for clue in clues:
            cells, size = clue.strata * clue.shape[1] + clue.outcomes, np.prod(clue.shape)
            counts = np.stack([np.bincount(cells, column, size) for column in posterior.T], axis=1)
            counts = counts.reshape(*clue.shape, -1) + _PSEUDO_COUNT
            joint *= (counts / counts.sum(axis=1, keepdims=True)).reshape(size, -1)[cells]
        chances = joint @ np.ones(joint.shape[1])
        posterior = joint / chances[:, None]
    return float(np.log(chances).sum()), posterior
