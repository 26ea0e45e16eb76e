import math

import numpy as np
import pytest

from unswayed.block.decoding.mixture import Sample
from unswayed.block.decoding.splitting import CONVINCING, Clue, evidence_of_difference, sort_states


def past(pairs):
    return Clue((1, pairs.max() + 1), np.zeros_like(pairs), pairs)


def sort(points, clues, most=32, labels=None):
    labels = np.zeros(len(points), int) if labels is None else labels
    return sort_states(Sample(points), labels, clues, most, np.random.default_rng(0))


def is_same_partition(labels, states):
    return len(set(zip(labels, states, strict=True))) == len(set(labels)) == len(set(states))


def noisy(rng, states, features=12):
    return np.eye(features)[states] + 0.1 * rng.standard_normal((len(states), features))


def test_the_evidence_is_a_ratio_of_urn_probabilities():
    def urn(ones, total, q):
        sides = [q + i for i in range(ones)] + [1 - q + i for i in range(total - ones)]
        return math.prod(sides) / math.factorial(total)

    part, whole, q = [5, 0, 2], [6, 7, 3], 7.5 / 17
    expected = math.prod(map(urn, part, whole, [q] * 3, strict=True)) / urn(7, 16, q)
    evidence = evidence_of_difference(np.array([part]), np.array([whole]))
    assert evidence == pytest.approx(math.log(expected))


@pytest.mark.parametrize(("share", "size"), [(0.5, 8), (0.5, 100), (0.02, 8), (0.1, 2)])
def test_chance_is_rarely_convincing(share, size):
    rng = np.random.default_rng(0)
    whole = rng.poisson(size, (20_000, 1, 12))
    evidence = evidence_of_difference(rng.binomial(whole, share), whole)
    assert (evidence >= CONVINCING).mean() < math.exp(-CONVINCING)


@pytest.mark.parametrize("count", [1, 2, 5, 9])
def test_the_number_of_states_comes_from_the_data(count):
    rng = np.random.default_rng(count)
    states = rng.integers(count, size=60 * count)
    pairs = 2 * states + rng.integers(2, size=len(states))
    assert is_same_partition(sort(noisy(rng, states), [past(pairs)]).mixture.assigned, states)


def test_the_bound_holds_and_leaves_a_doubt():
    rng = np.random.default_rng(0)
    states = rng.integers(6, size=400)
    mixture, doubt = sort(noisy(rng, states), [past(states)], most=4)
    assert len(mixture.means) == 4
    assert doubt > CONVINCING


def test_larger_clusters_that_mean_nothing_are_left_alone():
    rng = np.random.default_rng(1)
    states = rng.integers(3, size=300)
    points = noisy(rng, states) + 5 * np.eye(12)[rng.integers(4, 8, size=300)]
    assert is_same_partition(sort(points, [past(states)]).mixture.assigned, states)


def test_states_with_the_same_past_are_told_apart_by_their_futures():
    rng = np.random.default_rng(2)
    states, actions = rng.integers(2, size=200), rng.integers(10, size=200)
    points, same_past = noisy(rng, states), past(rng.integers(2, size=200))
    future = Clue((10, 2), actions, (actions == states).astype(int))
    assert len(sort(points, [same_past]).mixture.means) == 1
    assert is_same_partition(sort(points, [same_past, future]).mixture.assigned, states)


def test_two_labels_of_one_state_are_joined():
    rng = np.random.default_rng(3)
    states = rng.integers(2, size=300)
    pairs = 2 * states + rng.integers(2, size=300)
    sorting = sort(noisy(rng, states), [past(pairs)], labels=pairs)
    assert is_same_partition(sorting.mixture.assigned, states)
