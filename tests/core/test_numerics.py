import numpy as np
from scipy import stats

from unswayed._jit.elementary import exp
from unswayed._jit.routine import Routine
from unswayed.core.streams import Role, Stream, normal, seek, stream_keys, uniform


def test_exp_is_as_accurate_as_it_says():
    def fill(t, x, out):
        for index in range(len(x)):
            out[index] = exp(x[index])

    x = np.concatenate([np.linspace(-700, 700, 100_001), np.linspace(-1, 1, 100_001)])
    out = np.empty_like(x)
    Routine(fill, x, out).run()
    assert (abs(out / np.exp(x) - 1) < 1e-15 * (1 + abs(x))).all()


def test_the_generator_is_splitmix64():
    def fill(t, counters, out):
        for index in range(len(out)):
            out[index] = uniform(Stream(counters, 0))

    out = np.empty(3)
    Routine(fill, np.array([1234567], np.uint64), out).run()
    published = [6457827717110365317, 3203168211198807973, 9817491932198370423]
    assert out.tolist() == [(word >> 11) / 2**53 for word in published]


def test_draws_of_neighbouring_runs_rounds_and_slots_are_independent():
    def fill(t, keys, counters, out):
        for run in range(out.shape[0]):
            for step in range(out.shape[1]):
                for slot in range(out.shape[2]):
                    seek(Stream(counters, run), keys[run], step, slot)
                    out[run, step, slot] = normal(Stream(counters, run))

    out = np.empty((50, 200, 20))
    Routine(fill, stream_keys(0, Role.ENVIRONMENT, range(50)), np.zeros(50, np.uint64), out).run()
    assert stats.kstest(out.ravel(), "norm").pvalue > 1e-3
    for axis in range(3):
        assert abs((out * np.roll(out, 1, axis)).mean()) < 4 / out.size**0.5


def test_roles_have_streams_of_their_own():
    keys = [stream_keys(seed, role, range(100)) for role in Role for seed in range(10)]
    assert len(np.unique(keys)) == 3000
