"""Figures from an independent prototype, and the guarantees and bounds that they illustrate.

The prototype had an earlier rule for ties, so TrimmedVI's figures on the attacked lock are our own.
"""

import gymnasium
import numpy as np
import pytest

from unswayed import episodic
from unswayed.episodic import CRMVP, MVP, UCBVI, Flip, Lure, Spoof, Teleport, TrimmedVI


def learners(budget, **settings):
    return [
        MVP(**settings),
        UCBVI(**settings),
        UCBVI("simplified", **settings),
        CRMVP(budget, **settings),
        CRMVP(budget, scale=0.01, **settings),
        TrimmedVI(budget, **settings),
    ]


def play(mdp, learner, attacker=None, episodes=100_000, **options):
    return episodic.simulate(mdp, learner, attacker, episodes=episodes, threads=1, **options)


def regret(*game, **options):
    return play(*game, **options).regret[:, -1].mean()


@pytest.mark.parametrize(
    ("attacker", "regrets"),
    [
        (None, [1014, 528.5, 13, 1014, 5.5, 3.5]),
        (Flip(100), [1014, 528.5, 50_016, 7665, 2018.5, 104]),
        (Flip(1000), [50_633.5, 50_475, 50_016, 34_832, 20_822.5, 1059.5]),
        (Lure(1000), [1626.5, 1219.5, 596.5, 35_931, 21_432.5, 525.5]),
        (Teleport(1000), [50_230.5, 50_144.5, 50_004, 35_771, 21_990.5, 1525.5]),
        (Spoof(1000), [1511, 2072.5, 50_006, 35_271, 21_490.5, 1025.5]),
    ],
)
def test_the_lock_rows_exactly(attacker, regrets):
    rivals = learners(attacker.budget if attacker else 0)
    assert [regret(episodic.Lock(), learner, attacker) for learner in rivals] == regrets


def test_what_the_teleporter_spends():
    spent = [play(episodic.Lock(), rival, Teleport(1000)).spent[0, -1] for rival in learners(1000)]
    assert spent == [461, 289, 8, 1000, 1000, 1000]


def test_the_cost_is_linear_in_the_budget_unless_that_is_understated():
    lock, budgets = episodic.Lock(), (2000, 4000, 8000, 16_000)
    regrets = [regret(lock, CRMVP(c), Teleport(c), 10**6) for c in budgets]
    assert regrets == [64_069, 115_448.5, 211_746, 403_960.5]
    for c in budgets:  # each teleport costs 1, and each try of the decoy 0.5
        assert 1.5 * c < regret(lock, TrimmedVI(c), Teleport(c), 10**6) < 1.6 * c
    assert regret(lock, MVP(), Teleport(1000), 10**6) == 500_230.5
    assert regret(lock, TrimmedVI(125), Teleport(1000)) > 50_000


def river():
    return episodic.RiverSwim()


def lake(horizon=20):
    return episodic.from_gymnasium("FrozenLake-v1", horizon)


def long_lake():
    return lake(50)


@pytest.mark.parametrize(
    ("mdp", "attacker", "figures"),
    [  # A pair is a figure and its standard deviation.
        (river, None, [74_890, 48_484, (117, 6), 74_890, (349, 10), (190, 5)]),
        (river, Flip(100), [74_814, 48_442, (177, 8), 257_190, 54_086, (2804, 50)]),
        (river, Flip(1000), [74_797, 48_456, (992, 22), 336_387, 315_049, 19_387]),
        (river, Lure(1000), [74_979, 49_395, (1899, 37), 336_373, 314_930, 20_538]),
        (river, Teleport(1000, 1, 1, 0), [74_586, 48_793, 1487, 336_348, 314_388, 19_805]),
        (river, Spoof(1000, 1, 1), [73_647, 48_438, (284, 11), 336_382, 314_660, 19_357]),
        (lake, None, [18_378, 5095, (345, 6), 18_378, (65, 5), (128, 14)]),
        (lake, Flip(100), [18_367, 5098, (1739, 134), 18_676, 5486, 1395]),
        (lake, Teleport(1000, 4, 0), [18_448, 7390, (5077, 99), 18_714, 17_769, 8899]),
        (long_lake, None, [52_422, 15_856, (987, 17), 52_422, (135, 11), (245, 10)]),
        (long_lake, Teleport(1000, 4, 0), [52_665, (32_601, 591), 31_675, 53_177, 50_949, 20_001]),
    ],
)
def test_the_random_rows_within_their_tolerance(mdp, attacker, figures):
    for learner, figure in zip(learners(attacker.budget if attacker else 0), figures, strict=True):
        mean, deviation = figure if isinstance(figure, tuple) else (figure, 0)
        measured = regret(mdp(), learner, attacker, runs=5)
        assert measured == pytest.approx(mean, abs=max(0.05 * mean, 3 * deviation)), learner


def test_trimmed_vi_ends_optimal_on_cliff_walking():
    cliff = episodic.from_gymnasium("CliffWalking-v1", 20)
    result = play(cliff, TrimmedVI(0), episodes=20_000)
    assert result.regret[0, -1] == pytest.approx(14_444, rel=0.01)
    assert cliff.evaluate(result.policy[0]) == cliff.optimal_value == -13


def test_trimmed_vi_solves_taxi():
    taxi = episodic.from_gymnasium(max(n for n in gymnasium.registry if n.startswith("Taxi")), 20)
    result = play(taxi, TrimmedVI(0), episodes=200_000, checkpoints=10)
    late_regret = np.diff(result.regret[0])[-1] / 20_000
    assert late_regret <= 0.05 * taxi.optimal_value


ATTACKERS = {
    "Flip": Flip,
    "Lure": Lure,
    "Teleport": Teleport,
    "Spoof": Spoof,
    "Starve": episodic.Starve,
    "Teach": episodic.Teach,
    "Kill": episodic.Kill,
    "Undercut": episodic.Undercut,
    "RandomCorruption": lambda budget: episodic.RandomCorruption(budget, 0.5),
}


def share_of_pessimistic_runs(attacker, told):
    failures = [
        play(
            episodic.RandomMDP(3, 2, 3, seed=seed),
            TrimmedVI(told, replan="episode"),
            attacker,
            episodes=400,
            runs=10,
            seed=seed,
            watch_optimism=True,
        ).pessimism
        for seed in range(20)
    ]
    return np.mean(np.array(failures) > 0)


def test_every_built_in_attacker_is_covered():
    kinds = episodic.Attacker.registered()
    assert {name for name, kind in kinds.items() if kind.is_built_in()} == set(ATTACKERS)


@pytest.mark.parametrize("name", ATTACKERS)
def test_trimmed_vi_stays_optimistic_only_if_told_the_budget(name):
    attacker, delta = ATTACKERS[name](200), 0.05
    assert share_of_pessimistic_runs(attacker, told=200) <= delta
    # A lure only ever raises rewards, so it cannot push Q down.
    assert (share_of_pessimistic_runs(attacker, told=20) > delta) == (name != "Lure")


def test_optimism_in_the_sharpest_case():
    coin = episodic.Arms([0.5], bernoulli=True)
    shares = [
        np.mean(play(coin, learner, Flip(c), 1000, runs=1000, watch_optimism=True).pessimism > 0)
        for c, told in ((0, 0), (20, 20), (20, 10))
        for learner in [TrimmedVI(told, replan="episode")]
    ]
    assert 0 < shares[0] <= 0.05
    assert shares[1] <= shares[0]
    assert shares[2] == pytest.approx(0.56, abs=0.06)


SCHEDULES = ["step", "episode", "doubling", "eighth"]


def test_every_built_in_optimistic_learner_is_covered():
    kinds = episodic.OptimisticLearner.registered()
    built_in = {name for name, kind in kinds.items() if kind.is_built_in()}
    assert built_in == {learner.name for learner in learners(0)}


@pytest.mark.parametrize("replan", SCHEDULES)
@pytest.mark.parametrize(("arms", "budget"), [(5, 100), (2, 1), (3, 37)])
def test_the_lower_bound_for_a_known_budget(arms, budget, replan):
    worlds = [episodic.Needle(arms, best) for best in range(arms)]
    for learner in learners(budget, replan=replan):
        regrets = [regret(world, learner, Flip(budget), 2 * budget * arms) for world in worlds]
        assert np.mean(regrets) >= (budget + 1) * (arms - 1) / 2, learner
        assert max(regrets) >= (budget + 1) * (arms - 1), learner
        if learner == TrimmedVI(100, replan="episode"):
            assert max(regrets) == 404


@pytest.mark.parametrize("replan", SCHEDULES)
def test_the_lower_bound_for_an_unknown_budget(replan):
    episodes = 100_000
    every = {"episodes": episodes, "checkpoints": episodes}
    for learner in learners(10, replan=replan):
        clean = play(episodic.Arms([0.5, 0]), learner, **every)
        pulls = clean.visits[0, 0, 1]
        fooled = play(episodic.Arms([0.5, 1]), learner, Flip(pulls), **every)
        # An episode costs 0.5 in exactly one of the two worlds if its action is the same in both.
        np.testing.assert_array_equal(clean.regret[0] + fooled.regret[0], clean.checkpoints / 2)
        assert clean.regret[0, -1] == pulls / 2
        assert fooled.regret[0, -1] == (episodes - pulls) / 2
        assert fooled.spent[0, -1] == pulls
        assert pulls == 434 or learner != MVP(replan="episode")
