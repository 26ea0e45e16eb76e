import numpy as np

from unswayed.block.decoding.joining import count_outcomes, join_alike
from unswayed.block.decoding.mixture import Discriminant
from unswayed.block.decoding.splitting import Clue


def owners(clusters, *clues):
    return join_alike([count_outcomes(clusters, clusters.max() + 1, c) for c in clues]).tolist()


def join(blends, sizes):
    """Each cluster holds three states in the given shares; a past mostly names its state."""
    rng = np.random.default_rng(0)
    clusters = np.arange(len(sizes)).repeat(sizes)
    states = np.array([rng.choice(3, p=blends[cluster]) for cluster in clusters])
    past = np.where(rng.random(len(states)) < 0.9, states, rng.integers(3, size=len(states)))
    return owners(clusters, Clue.from_columns([], [past]))


def test_clusters_of_one_state_share_a_label_and_a_rare_state_keeps_its_own():
    assert join(np.eye(3)[[0, 1, 0, 2, 1, 0]], [80, 60, 40, 12, 90, 20]) == [0, 1, 0, 2, 1, 0]


def test_a_small_blend_joins_its_chief_state_but_a_large_one_is_a_state():
    blends = [[1, 0, 0], [0, 1, 0], [0.3, 0.7, 0]]
    assert join(blends, [400, 400, 100]) == [0, 1, 1]
    assert join(blends, [400, 400, 400]) == [0, 1, 2]


def test_twins_stay_apart_on_one_clue_however_alike_the_other_is():
    rng = np.random.default_rng(1)
    twins, actions = rng.integers(2, size=300), rng.integers(10, size=300)
    past = Clue.from_columns([], [rng.integers(20, size=300)])
    future = Clue.from_columns([actions], [1 * (actions == twins)])
    assert owners(twins, past) == [0, 0]
    assert owners(twins, past, future) == [0, 1]


def test_a_label_of_two_clusters_need_not_be_convex():
    decoder = Discriminant(np.array([[-1.0, 0, 1]]), np.array([-1.0, 0, -1]), np.array([0, 1, 0]))
    points = np.array([[-2.0], [0.0], [2.0]])
    assert decoder.scores(points).argmax(axis=1).tolist() == [0, 1, 0]
    assert decoder.clusters(points, np.array([0, 1, 0])).tolist() == [0, 1, 2]
