import numpy as np
import pytest
from scipy.special import ndtr
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from unswayed.block.decoding.labels import decode
from unswayed.block.decoding.mixture import Sample, fit_mixture


def blobs(rng, sizes, noise, features=10):
    states = np.arange(len(sizes)).repeat(sizes)
    return np.eye(features)[states] + noise * rng.standard_normal((len(states), features)), states


def fit(points, labels):
    sample = Sample(points)
    mixture = fit_mixture(sample, labels, np.zeros_like(labels), steps=50)
    return mixture, mixture.decoder(sample, np.arange(len(mixture.means)))


def test_the_decoder_is_the_linear_discriminant_with_equal_priors():
    rng = np.random.default_rng(0)
    mixing = np.eye(10) + 0.2 * rng.standard_normal((10, 10))
    points, states = blobs(rng, [3000, 1000, 500], 0.2)
    fresh = blobs(rng, [1000] * 3, 0.5)[0] @ mixing
    peer = LinearDiscriminantAnalysis(priors=[1 / 3] * 3).fit(points @ mixing, states)
    _, decoder = fit(points @ mixing, states)
    assert (decode(decoder, fresh) == peer.predict(fresh)).mean() > 0.98


def test_em_repairs_wrong_labels_and_drops_empty_ones():
    rng = np.random.default_rng(1)
    points, states = blobs(rng, [100] * 3, 0.1)
    labels = np.where(rng.random(300) < 0.3, rng.integers(3, size=300), states) * 2
    np.testing.assert_array_equal(fit(points, labels)[0].assigned, states)


def test_units_offsets_and_constant_features_change_nothing():
    points, states = blobs(np.random.default_rng(2), [50] * 3, 0.3)
    changed = np.c_[points * np.logspace(-6, 6, 10) + 1e3, np.full(150, 0.1)]
    expected = decode(fit(points, states)[1], points)
    assert (decode(fit(changed, states)[1], changed) == expected).mean() > 0.99


def test_the_excess_error_is_what_a_small_sample_costs():
    rng = np.random.default_rng(4)
    claimed, real = [], []
    for _ in range(60):
        points, states = blobs(rng, [25, 25], 0.35, features=20)
        sample = Sample(points)
        mixture = fit_mixture(sample, states, states, steps=1)
        fresh, truth = blobs(rng, [1000] * 2, 0.35, features=20)
        claimed.append(mixture.excess_error(np.arange(2)))
        real.append((decode(mixture.decoder(sample, np.arange(2)), fresh) != truth).mean())
    assert np.mean(claimed) == pytest.approx(np.mean(real) - ndtr(-(0.5**0.5) / 0.35), rel=0.5)
