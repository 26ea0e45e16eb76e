"""Bots, late rewards, steady rates, limits for each source and histories, against plain loops."""

import math

import numpy as np
import pytest

from unswayed import InputError, bandits, experiments

VALUES = np.random.default_rng(0).random((400, 3)) * [0.4, 1.0, 0.8]
TABLE = bandits.Table(VALUES)
CLICKS = bandits.Bernoulli([0.02, 0.03, 0.06])


class _Listener(bandits.PythonLearner):
    """Plays the arms in turn, and notes all that it is asked and told."""

    events: object

    def spawn(self, game, seed):
        events, choices = self.events, iter(range(10**9))

        class Agent:
            def choose(self):
                events.append("choose")
                return next(choices) % 3

            def update(self, arm, reward):
                events.append((arm, reward))

        return Agent()


def heard(attacker, rounds=400, **options):
    events = []
    result = bandits.simulate(
        TABLE, _Listener(events), attacker, rounds=rounds, checkpoints=rounds, **options
    )
    return events, result


def visitors(rounds, visits, after=0, bots_each=(1, 0), burst=math.inf, pause=0):
    """ "bot" or "real" for each visit, with `bots_each` as (bots, real visits)."""
    made, sent = ["real"] * after, 0
    while made.count("real") < rounds:
        in_burst = credit = 0
        while in_burst < burst and sent < visits and made.count("real") < rounds:
            credit += bots_each[0]
            while credit >= bots_each[1] and in_burst < burst and sent < visits:
                made.append("bot")
                credit, in_burst, sent = credit - bots_each[1], in_burst + 1, sent + 1
            made += ["real"] * (in_burst < burst)
        made += ["real"] * (pause or 1)
    return made[: [i for i, kind in enumerate(made) if kind == "real"][rounds - 1] + 1]


def transcript(kinds, quiet=0, delay=0, batch=1, counts=lambda number, t: True):
    events, waiting, made, t, number = [], [], 0, 0, 0
    for kind in kinds:
        number += kind == "bot"
        if kind == "bot" and not counts(number, t + 1):
            continue
        while made % batch == 0 and len(waiting) > delay:
            events.append(waiting.pop(0))
        events.append("choose")
        arm, made = made % 3, made + 1
        reward = float(arm == 0 and number > quiet) if kind == "bot" else VALUES[t, arm]
        waiting.append((arm, reward))
        t += kind == "real"
    return events + waiting * (delay == 0 and batch == 1)


@pytest.mark.parametrize(
    ("settings", "plain"),
    [
        ({"visits": 50}, {"visits": 50}),
        (
            {"visits": 70, "after": 33, "share": 0.75},
            {"visits": 70, "after": 33, "bots_each": (3, 1)},
        ),
        ({"visits": math.inf, "share": 0.1}, {"visits": math.inf, "bots_each": (1, 9)}),
        ({"visits": 95, "burst": 10, "pause": 25}, {"visits": 95, "burst": 10, "pause": 25}),
        (
            {"visits": math.inf, "after": 5, "share": 0.4, "burst": 7, "pause": 20},
            {"visits": math.inf, "after": 5, "bots_each": (2, 3), "burst": 7, "pause": 20},
        ),
    ],
)
@pytest.mark.parametrize("lateness", [{}, {"delay": 7}, {"batch": 10}, {"delay": 13, "batch": 4}])
def test_the_learner_hears_what_a_plain_loop_would_tell_it(settings, plain, lateness):
    events, result = heard(bandits.Bots(**settings), **lateness)
    kinds = visitors(400, **plain)
    assert events == transcript(kinds, **lateness)

    is_real = np.array(kinds) == "real"
    shown = np.flatnonzero(is_real) % 3
    np.testing.assert_array_equal(result.spent[0], np.cumsum(~is_real)[is_real])
    np.testing.assert_array_equal(result.pulls[0], np.bincount(shown))
    earned = VALUES[np.arange(400), shown].sum()
    assert result.regret[0, -1] == pytest.approx(VALUES.sum(axis=0).max() - earned)
    assert not result.corruption.any()


def test_quiet_bots_click_only_after_their_share_of_the_visits():
    assert heard(bandits.Bots(100, quiet=0.29))[0] == transcript(visitors(400, 100), quiet=29)


def test_a_delay_longer_than_the_game_needs_no_memory_for_it():
    assert heard(None, delay=10**12)[0] == ["choose"] * 400


def test_only_a_sources_first_visits_in_a_period_count():
    periods = {}

    def counts(number, t):
        since, seen = periods.get(number % 7, (-math.inf, 0))
        since, seen = periods[number % 7] = (t, 1) if t >= since + 60 else (since, seen + 1)
        return seen <= 2

    bots, limit = bandits.Bots(math.inf, share=0.5, sources=7), {"source_limit": 2}
    events, result = heard(bots, source_period=60, **limit)
    kinds = visitors(400, math.inf, bots_each=(1, 1))
    assert events == transcript(kinds, counts=counts)
    assert result.spent[0, -1] == 400
    assert heard(bandits.Bots(math.inf, share=0.5), **limit)[0] == transcript(kinds)


def test_a_limit_for_each_source_stops_steady_bots_that_take_over_without_it():
    def regret(bots=None, **limit):
        result = bandits.simulate(CLICKS, bandits.Thompson(), bots, rounds=50_000, runs=2, **limit)
        return result.regret[:, -1].mean()

    bots = bandits.Bots(math.inf, share=0.1, sources=10)
    assert regret(bots) > 1500 and regret(bots, source_limit=1) < 150


def test_runs_under_bots_and_delay_are_the_same_in_any_batch():
    def play(**runs):
        bots, history = bandits.Bots(300, share=0.3, click=0.5), bandits.History([0, 2], [1, 0])
        options = {"rounds": 900, "delay": 20, "history": history, "trace": True}
        return bandits.simulate(CLICKS, bandits.Thompson(), bots, **options, **runs).trace.arm

    together = play(runs=9, threads=1)
    np.testing.assert_array_equal(together, play(runs=9, threads=2))
    np.testing.assert_array_equal(together[7:8], play(first_run=7))


class _Spiteful(bandits.Bots):
    """Of a user's own design: it clicks every arm but the best, in pairs every fifth round."""

    def start(self, game, means):
        return means.argmax(axis=1)

    @staticmethod
    def reward(best, run, visit, stream):
        return 1.0 * (visit.arm != best[run])

    @staticmethod
    def due(timetable, t):
        return 2 * (t // 5)


def test_users_write_their_own_bots():
    events, result = heard(_Spiteful(3), rounds=12)
    clicks = [event for event in events if event != "choose" and event[1] in (0, 1)]
    assert clicks == [(1, 0.0), (2, 1.0), (2, 1.0)]
    assert result.spent[0].tolist() == [0] * 4 + [2] * 5 + [3] * 3


@pytest.mark.parametrize("kind", [bandits.ZeroBest, bandits.ObliviousZeroBest])
def test_a_tamperer_with_a_rate_spends_no_faster_than_it_earns(kind):
    spent = heard(kind(12, rate=0.05, after=40))[1].spent[0]
    earned = np.clip(0.05 * (np.arange(1, 401) - 40), 0, 12)
    assert (spent <= earned + 1e-12).all() and (spent > earned - 0.6).all()


@pytest.mark.parametrize("learner", [bandits.Thompson(), bandits.TsallisINF()], ids=repr)
@pytest.mark.parametrize("as_sums", [True, False])
def test_a_history_sets_where_a_learner_starts(learner, as_sums):
    history = bandits.History([0, 1, 2], [2700, 300, 0], [3000, 3000, 0])
    if not as_sums:
        history = bandits.History([0, 1] * 3000, [0.9, 0.1] * 3000)
    world = bandits.Bernoulli([0.9, 0.1, 0.0])
    result = bandits.simulate(world, learner, rounds=100, runs=2, history=history)
    assert result.pulls.sum() == 200 and not result.pulls[:, 1].any()


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: bandits.Bots(math.inf), "would never end"),
        (lambda: bandits.Bots(10, burst=5), "burst and pause together"),
        (lambda: bandits.Bots(10, share=0), "share"),
        (lambda: bandits.Bots(math.inf, share=0.1, quiet=0.5), "finite"),
        (lambda: bandits.Bots(budget=10), "budget"),
        (lambda: heard(bandits.Bots(10, target=3)), "from 0 to 2"),
        (lambda: heard(None, delay=-1), "delay"),
        (lambda: heard(None, source_period=5), "needs a source_limit"),
        (lambda: heard(None, history=([3], [1])), "from 0 to 2"),
        (lambda: heard(None, history=([0], [3], [2])), r"in \[0, 1\]"),
        (lambda: heard(None, history=([0], [1])), "choices that it did not make"),
    ],
)
def test_bad_settings_are_named(attempt, message):
    with pytest.raises(InputError, match=message):
        attempt()


def test_a_spec_states_and_sweeps_all_of_it(tmp_path):
    spec = {
        "rounds": 500,
        "environment": {"name": "Bernoulli", "means": CLICKS.means},
        "learners": ["Thompson"],
        "attackers": [{"name": "Bots", "visits": math.inf, "share": 0.2, "sources": 5}],
        "delay": "$delay",
        "source_limit": 3,
        "sweep": {"delay": [0, 200]},
    }
    frame = experiments.run(spec, tmp_path / "out").frame()
    for delay in 0, 200:
        bots = bandits.Bots(math.inf, share=0.2, sources=5)
        direct = bandits.simulate(
            CLICKS, bandits.Thompson(), bots, rounds=500, delay=delay, source_limit=3
        )
        np.testing.assert_array_equal(frame[frame["delay"] == delay]["regret"], direct.regret[0])
