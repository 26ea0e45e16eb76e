import numpy as np

from unswayed import block, episodic
from unswayed.block.decoding.mixture import Discriminant
from unswayed.block.environments.base import Emitter
from unswayed.block.observation_buffer import ObservationBuffer, take


def test_each_step_gets_an_unused_observation_of_its_state_under_the_latest_decoder():
    def tagged(states, level, rng):
        return np.c_[states, np.full(len(states), level), rng.standard_normal(len(states))]

    rng = np.random.default_rng(0)
    emit = Emitter(block.BlockMDP(episodic.RiverSwim(3, 1), tagged), rng)
    signs = [Discriminant(np.outer([0, 0, 1], [-way, way]), np.zeros(2)) for way in (1, -1)]
    buffer, tags = ObservationBuffer(emit, 3, [signs[0]] * 2, deepest=8, keep=True), []
    for episode in range(300):
        way = episode // 7 % 2
        buffer.use([signs[way]] * 2)
        buffer.refill()
        states = rng.integers(3, size=2)
        places, labels = np.array([take(buffer.queues, *at) for at in enumerate(states)]).T
        seen = buffer.fetch(places.astype(int)[:, None])[:, 0]
        np.testing.assert_array_equal(seen[:, :2], np.c_[states, [0, 1]])
        np.testing.assert_array_equal(labels, (seen[:, 2] > 0) ^ way)
        tags += seen[:, 2].tolist()
    assert len(set(tags)) == 600
