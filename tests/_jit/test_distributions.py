import numpy as np
import pytest
from scipy import stats

from unswayed._jit.distributions import beta, gamma, gamma_spread
from unswayed._jit.routine import Routine
from unswayed.core.streams import Role, Stream, stream_keys


def fill(t, counters, a, b, out):
    for index in range(len(out)):
        stream = Stream(counters, 0)
        out[index] = beta(stream, a, b) if b else gamma(stream, a, gamma_spread(a))


def draws(a, b=0.0, count=200_000):
    out = np.empty(count)
    Routine(fill, stream_keys(4, Role.LEARNER, range(1)), float(a), float(b), out).run()
    return out


@pytest.mark.parametrize("shape", [1, 1.5, 7, 1e9])
def test_gamma_draws_fit_in_the_body_and_in_both_tails(shape):
    ranks = stats.gamma.cdf(draws(shape, count=1_000_000), shape)
    assert stats.kstest(ranks[:200_000], "uniform").pvalue > 1e-3
    # Beyond these, a normal draw comes from outside the ziggurat.
    for tail in ranks < 1e-4, ranks > 1 - 1e-4:
        assert tail.sum() == pytest.approx(100, abs=40)


@pytest.mark.parametrize(("a", "b"), [(1, 1), (0.3, 2), (0.5, 0.5), (900, 100)])
def test_beta_draws_fit(a, b):
    assert stats.kstest(draws(a, b), "beta", (a, b)).pvalue > 1e-3


def test_tiny_shapes_give_the_right_mean_and_no_nan():
    assert draws(1e-5, 3e-5).mean() == pytest.approx(0.25, abs=0.005)
