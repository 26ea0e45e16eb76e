import numpy as np
import pytest
from scipy.special import ndtr

from unswayed.block.decoding.error import level_error
from unswayed.block.decoding.labels import decode
from unswayed.block.decoding.mixture import Discriminant
from unswayed.block.decoding.splitting import Clue

DECODER = Discriminant(np.eye(10, 2), np.zeros(2))
STATES = np.arange(2).repeat([6000, 2000])


def clues(rng):
    """A past and a future that each agree with the state 9 times in 10."""
    return [Clue.from_columns([], [STATES ^ (rng.random(len(STATES)) < 0.1)]) for _ in range(2)]


@pytest.mark.parametrize("noise", [0.1, 0.2, 0.3, 0.4])
def test_with_gaussian_noise_the_estimate_is_the_closed_form(noise):
    rng = np.random.default_rng(3)
    points = np.eye(10)[STATES] + noise * rng.standard_normal((len(STATES), 10))
    expected = ndtr(-(0.5**0.5) / noise)
    assert level_error(DECODER, points, clues(rng)) == pytest.approx(expected, 0.2, 3e-4)


def test_the_clues_reveal_heavy_tails_that_a_gaussian_misses():
    rng = np.random.default_rng(4)
    spread = np.where(rng.random((len(STATES), 1)) < 0.15, 0.45, 0.05)
    points = np.eye(10)[STATES] + spread * rng.standard_normal((len(STATES), 10))
    real = (decode(DECODER, points) != STATES).mean()
    assert level_error(DECODER, points, []) < real / 3
    assert real / 2 < level_error(DECODER, points, clues(rng)) < 2 * real
