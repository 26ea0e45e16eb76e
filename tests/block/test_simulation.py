import math

import matplotlib.pyplot as plt
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from unswayed import block, episodic, experiments
from unswayed.block.decoding.base import Decoding, Explorer, Order
from unswayed.block.decoding.logbook import Logbook
from unswayed.block.decoding.mixture import Discriminant

LOCK = block.GaussianLock(4, noise=0.2)


def play(environment=LOCK, learner=None, attacker=None, **options):
    options = {"episodes": 3000, "threads": 1, "checkpoints": 10} | options
    return block.simulate(environment, learner or block.DecodeThenLearn(), attacker, **options)


def late_regret(result):
    """For each run, the regret of an episode between the last two checkpoints."""
    return np.diff(result.regret)[:, -1] / np.diff(result.checkpoints)[-1]


def test_a_run_depends_only_on_the_seed_and_its_number():
    together, alone = play(runs=4, threads=2), play(runs=1, first_run=3)
    for field in "regret", "accuracy", "estimated_error":
        np.testing.assert_array_equal(getattr(together, field)[3:], getattr(alone, field))
    assert len({*together.regret[:, -1], *play(seed=1).regret[:, -1]}) == 5


def test_progress_counts_every_episode():
    played = []
    play(runs=2, progress=played.append)
    assert sum(played) == 6000


class _Scripted(Explorer):
    """Reads one-hot states, and plays action 0 for 250 episodes and action 1 for 750."""

    def explore(self, game, rng):
        decoders = [Discriminant(np.eye(game.features), np.zeros(game.features))] * 2
        plans = (np.arange(1000) >= 250).astype(np.int32).reshape(-1, 1, 1)
        log = Logbook(1)
        log.add((yield Order(1, decoders, plans)), 1)
        return Decoding(decoders, log)


def test_regret_and_solving_include_exploration_which_warms_the_second_stage():
    arms = block.BlockMDP(episodic.MDP(np.ones((1, 2, 1)), [[0, 1]], 1))
    learner = block.DecodeThenLearn(explorer=_Scripted())
    result = play(arms, learner, episodes=2000, checkpoints=[100, 1000])
    assert result.regret.tolist() == [[100, 250, 250]]
    assert result.episodes_to_solve == [600]  # at 500 the mean is exactly a half
    assert result.exploration_episodes == [1000]


def test_misreadings_in_the_second_stage_cost_what_they_should():
    """Guess a fair coin that is seen through noise: no policy errs less often than Φ(−½/σ)."""
    coin = episodic.MDP(np.full((2, 2, 2), 0.5), np.eye(2), 1, initial=[0.5, 0.5])
    noisy = block.BlockMDP(coin, lambda states, level, rng: states, noise=0.3)
    result = play(noisy, episodes=100_000, checkpoints=2)
    floor = math.erfc(0.5 / 0.3 / math.sqrt(2)) / 2
    assert late_regret(result) == pytest.approx([floor], rel=0.1)


@pytest.mark.parametrize("noise", [0.25, 0.35])
def test_the_error_is_estimated_without_labels(noise):
    result = play(block.GaussianLock(8, noise), episodes=20_000, runs=2)
    assert result.estimated_error.mean() == pytest.approx(result.decoding_error.mean(), rel=0.3)


@pytest.mark.parametrize("method", ["trimmed", "crmvp"])
def test_regret_all_but_stops_once_a_lock_is_decoded(method):
    result = play(learner=block.DecodeThenLearn(method=method), episodes=20_000)
    assert late_regret(result) < 0.005


@pytest.mark.parametrize("scale", [1, 0.001])
def test_the_slides_allowance_never_learns(scale):
    learner = block.DecodeThenLearn(method="slides", error=0.01, scale=scale)
    assert late_regret(play(learner=learner, episodes=20_000)) > 0.4


def test_what_each_method_allows_for():
    game = episodic.Game(3, 4, 10, 0.0, 1.0, 1.0)._replace(episodes=1000)

    def stage(estimate, **options):
        return block.DecodeThenLearn(7, **options).second_stage(game, estimate)

    assert (stage(0.001).budget, stage(0.001).share) == (7, 0.002)
    assert stage(0.2).share == pytest.approx(0.1 / 10)
    assert stage(0.001, error=0.2).share == 0.4
    iota = math.log(2 * 3 * 4 * 10 * 1000 / 0.05)
    assert stage(0.01, method="slides").budget == pytest.approx(7 + 0.01 * 10 * 1000 * iota)


def test_an_attack_hijacks_only_the_pipeline_that_allows_for_nothing():
    lock, attack = block.DiabolicalLock(3), episodic.Flip(100)
    naive = play(lock, block.DecodeThenLearn(error=0), attack, episodes=40_000)
    robust = play(lock, block.DecodeThenLearn(100), attack, episodes=40_000)
    assert 0 < naive.spent[0, -1] <= robust.spent[0, -1] == 100
    assert late_regret(naive) > 0.25
    assert late_regret(robust) < 0.01


def test_an_attacker_can_end_episodes_and_spoof_observations():
    chain = block.BlockMDP(episodic.Lock(), noise=0.1)
    for attack in episodic.Teleport(20), episodic.Spoof(20, shown=3):
        result = play(chain, block.DecodeThenLearn(20), attack, episodes=10_000)
        assert result.spent[0, -1] == 20
        assert late_regret(result) < 0.01


def test_states_that_look_alike_are_reported_with_their_level():
    def blind_at_two(states, level, rng):
        return np.eye(3)[states] * (level != 2)

    mdp = LOCK.hidden(np.random.default_rng(0))
    result = play(block.BlockMDP(mdp, blind_at_two, noise=0.1), episodes=10_000)
    assert result.failed_level == [2]
    assert "decoding failed at level 2: hidden state" in repr(result)


def test_too_few_episodes_are_reported_with_their_level():
    learner = block.DecodeThenLearn(explorer=block.PCID(300))
    result = play(learner=learner, episodes=700)
    assert str(result.failures[0]).startswith("decoding failed at level 3: the episodes ran out")
    assert np.isinf(result.episodes_to_solve) and np.isnan(result.estimated_error)
    assert result.regret[0, -1] > 250


@pytest.mark.parametrize("episodes", [1, 2, 65, 130, 400])
def test_any_number_of_episodes_is_played_in_full(episodes):
    played = []
    result = play(episodes=episodes, progress=played.append)
    assert sum(played) == result.checkpoints[-1] == episodes


@settings(max_examples=60)
@given(
    sizes=st.tuples(st.integers(2, 6), st.integers(1, 5), st.integers(1, 5)),
    noise=st.sampled_from([0, 0.1, 1]),
    explorer=st.sampled_from([block.ImprovedPCID(), block.ImprovedPCID(2, 1), block.PCID(9, 4)]),
    budget=st.sampled_from([0, 5, 1e9]),
    seed=st.integers(0, 10**6),
)
def test_any_small_mdp_gives_a_sound_result(sizes, noise, explorer, budget, seed):
    (states, actions, horizon), rng = sizes, np.random.default_rng(seed)
    chance = rng.dirichlet([0.1] * states, size=(states, actions))
    mdp = episodic.MDP(chance, rng.normal(size=(states, actions)), horizon, terminal=(states - 1,))
    learner = block.DecodeThenLearn(budget, explorer=explorer)
    result = play(block.BlockMDP(mdp, noise=noise), learner, episodic.Flip(5), seed=seed)
    regret = np.diff(result.regret, prepend=0)
    assert ((regret >= 0) & (regret <= 300 * horizon * mdp.gaps().max() + 1e-6)).all()
    assert result.spent.max() <= 5
    assert 0 <= result.decoding_error[0] <= 1
    assert result.failures[0] or 0 <= result.estimated_error[0] < 1


def test_the_confusion_plot_shows_the_worst_level():
    result = play(block.GaussianLock(4, noise=0.35))
    figure, ax = plt.subplots()
    result.plot_confusion(ax)
    worst = result.accuracy[0].argmin()
    assert ax.get_title().startswith(f"Level {worst}:")
    np.testing.assert_array_equal(ax.images[0].get_array(), result.confusions[0][worst].shares)
    with pytest.raises(ValueError, match="level should be from 0 to 3"):
        result.plot_confusion(ax, level=4)
    plt.close(figure)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"environment": episodic.Lock()}, "not episodic.Lock"),
        ({"learner": episodic.TrimmedVI(0)}, "not episodic.TrimmedVI"),
        ({"attacker": episodic.Lure(5, state=3)}, "states are 0 to 2"),
        ({"episodes": 0}, "episodes"),
        ({"first_run": -1}, "first_run"),
    ],
)
def test_bad_requests_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        play(**options)


def test_a_spec_gives_what_simulate_gives(tmp_path):
    spec = {
        "problem": "block",
        "episodes": 3000,
        "measure": "episodes_to_solve",
        "environment": {"name": "BlockMDP", "mdp": {"name": "Lock", "length": 3}, "noise": 0.1},
        "learners": [{"name": "DecodeThenLearn", "explorer": {"name": "PCID", "samples": 50}}],
        "attackers": [{"name": "Flip", "budget": 5}],
    }
    last = experiments.run(spec, tmp_path, threads=1).frame().iloc[-1]
    learner = block.DecodeThenLearn(explorer=block.PCID(50))
    result = play(block.BlockMDP(episodic.Lock(3), noise=0.1), learner, episodic.Flip(5))
    assert last.regret == pytest.approx(result.regret[0, -1])
    assert last.episodes_to_solve == result.episodes_to_solve[0]


def test_killing_every_survivor_hijacks_only_the_learner_without_a_budget():
    def late_regret(learner):
        game = block.GaussianLock(5, 0.2), learner, episodic.Kill(1000, h=3)
        result = block.simulate(*game, episodes=100_000, checkpoints=10, threads=1)
        return np.diff(result.regret[0])[-1] / 10_000

    assert late_regret(block.DecodeThenLearn(error=0)) > 0.3
    assert late_regret(block.DecodeThenLearn(1000)) < 0.1  # still paying for its budget
