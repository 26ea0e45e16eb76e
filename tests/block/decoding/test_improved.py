import numpy as np
import pytest
from sklearn.datasets import load_digits

from unswayed import block, episodic
from unswayed.block.decoding import logbook


def play(environment, episodes=8000, runs=2, **settings):
    learner = block.DecodeThenLearn(explorer=block.ImprovedPCID(**settings))
    return block.simulate(environment, learner, episodes=episodes, runs=runs, threads=1)


def labels(result):
    return [shares.shape[1] for _, shares in result.confusions[0]]


@pytest.mark.parametrize(
    "lock",
    [block.BernoulliLock(), block.GaussianLock(noise=0.2), block.GaussianLock(distractors=True)],
    ids=repr,
)
def test_the_default_solves_a_long_lock_in_a_third_of_pcids_episodes(lock):
    result = play(lock)
    assert (result.episodes_to_solve <= 3900).all()
    assert result.failures == (None, None)
    assert labels(result) == [1] + [3] * 19


def test_it_separates_the_diabolical_locks_twins():
    result = play(block.DiabolicalLock(6), episodes=20_000)
    assert (result.episodes_to_solve <= 10_000).all()
    assert result.failures == (None, None)


def test_it_finds_the_number_of_states_up_to_its_bound():
    river = block.BlockMDP(episodic.RiverSwim(5, 8), noise=0.1)
    assert labels(play(river, runs=1))[:7] == [1, 2, 3, 4, 5, 5, 5]
    bounded = play(river, runs=1, max_states=3)
    assert max(labels(bounded)) == 3
    assert bounded.failures[0].level == 3


def test_harder_observations_get_more_episodes():
    easy, hard = (play(block.GaussianLock(5, noise), 30_000) for noise in (0.1, 0.4))
    assert hard.exploration_episodes.mean() > 1.2 * easy.exploration_episodes.mean()


def test_mixing_and_rescaling_the_features_does_not_matter():
    lock, rng = block.GaussianLock(5), np.random.default_rng(0)
    rotation = np.linalg.qr(rng.standard_normal((8, 8)))[0] * np.logspace(-4, 4, 8)
    mixed = block.BlockMDP(lock.hidden(rng), lambda *asked: lock.emit(*asked) @ rotation + 100)
    assert (play(mixed).decoding_error < 0.001).all()


def test_it_still_solves_once_the_log_is_full(monkeypatch):
    monkeypatch.setattr(logbook, "_WHOLE_BYTES", 0)
    assert (play(block.GaussianLock(12)).episodes_to_solve <= 3000).all()


def test_handwritten_digits_get_about_one_label_a_state_and_an_honest_error():
    images, digits = load_digits(return_X_y=True)
    pools = np.stack([images[digits == digit][:170] / 16 for digit in range(9)])
    grid = episodic.GridWorld("S..\n.H.\n..G", 6, slip=0.1)
    world = block.BlockMDP(grid, lambda s, level, rng: pools[s, rng.integers(170, size=len(s))])
    result = play(world, episodes=30_000)
    assert result.regret[:, -1].mean() < 7844 / 3
    assert max(labels(result)) <= 9
    assert 1 / 3 < result.estimated_error.mean() / result.decoding_error.mean() < 3
    assert result.failures == (None, None)


def test_states_cut_into_many_labels_are_reported():
    learner = block.DecodeThenLearn(explorer=block.PCID(200, states=6, smallest_cluster=0))
    chain = block.BlockMDP(episodic.RiverSwim(2, 4), noise=0.1)
    [failure] = block.simulate(chain, learner, episodes=2000).failures
    assert "2 hidden state(s) have 6 labels" in failure.reason
