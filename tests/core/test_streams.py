import tracemalloc

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from unswayed.core.streams import Role, stream_keys


@given(st.integers(0, 2**130), st.sampled_from(Role), st.integers(0, 3000), st.integers(0, 9))
def test_the_keys_are_those_of_numpys_seed_sequence(seed, role, first, count):
    sequence = np.random.SeedSequence(seed, spawn_key=(int(role),))
    keys = stream_keys(seed, role, range(first, first + count))
    assert keys.dtype == np.uint64
    assert np.array_equal(keys, sequence.generate_state(first + count, np.uint64)[first:])


def test_a_late_run_takes_no_memory_and_keeps_its_key():
    tracemalloc.start()
    try:
        keys = stream_keys(7, Role.LEARNER, range(10**8, 10**8 + 2))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 10**6
    assert keys.tolist() == [
        11022314691720459902,
        7050722908979363166,
    ]  # as NumPy gives
