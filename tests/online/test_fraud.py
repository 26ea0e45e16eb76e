"""Sources, retraction, rewards' own times, warm starts, reconfiguring and the status."""

import copy
import math
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from tests.online.helpers import ARMS, LEARNERS, MEANS, each, fresh, members, play
from unswayed import InputError, Policy, bandits

WARM = "BARBAR", "Elimination", "ExpRb", "HealingThompson", "RobustUCB", "TrimmedTsallis"


@pytest.fixture(params=["memory", "sqlite"])
def make(request, tmp_path):
    """Builds a policy, and with it the function that restarts one."""

    def restart(policy):
        if request.param == "sqlite":
            return Policy.open(policy.path, synchronous=False)
        policy.save(tmp_path / "saved")
        return Policy.load(tmp_path / "saved")

    def build(learner=None, **options):
        learner = learner or bandits.RobustUCB(budget=5)
        if request.param == "memory":
            return fresh(learner, **options), restart
        return Policy.open(tmp_path / "db", learner, ARMS, synchronous=False, **options), restart

    return build


def test_a_source_counts_up_to_its_limit_in_each_period(make, clock, tmp_path):
    policy, restart = make(source_limit=2, source_period=timedelta(hours=1))
    batch = policy.choose_many(5, sources=["ann@example.org", 7, "ann@example.org", None, None])
    assert policy.update_many(batch, np.ones(5)).all()
    policy = restart(policy)
    assert not policy.update(policy.choose(source="ann@example.org"), 1)
    clock.now += 3600
    assert policy.update(policy.choose(source="ann@example.org"), 1)
    assert policy.counts == (7, 6, 0, 0, 0, 0, 0)
    assert (policy.status().over_limit, policy.status().unlearned) == (1, 1)
    assert not any(b"ann@" in data for data in members(policy, tmp_path).values())


def test_a_sticky_source_keeps_its_arm_while_that_is_available(make):
    policy, restart = make(bandits.Exp3(), sticky=True, source_limit=None)
    first = policy.choose_many(100, sources=range(100))
    policy = restart(policy)
    again = policy.choose_many(100, sources=range(100))
    assert again.arms.tolist() == first.arms.tolist()
    assert not policy.update_many(again, np.ones(100)).any()
    policy.retire_arm(first[0].arm)
    assert len({policy.choose(source=0).arm for _ in range(20)}) == 1
    assert len({policy.choose(source=0, sticky=False).arm for _ in range(40)}) == 2


@each(LEARNERS)
def test_a_retracted_or_unlearned_flood_leaves_no_trace(learner):
    policy = fresh(learner)
    play(policy, 100)
    twin, rng = copy.copy(policy), np.random.default_rng(0)
    policy.update_many(policy.choose_many(50, learn=False), np.ones(50))
    assert policy.probabilities() == twin.probabilities()
    bots = policy.choose_many(300)
    policy.update_many(bots[:200], rng.random(200) * (bots.arms[:200] == "a"))
    assert (policy.retract(bots), policy.retract(bots.ids)) == (300, 0)
    assert not policy.update(bots[-1], 1)
    assert (policy.counts[1:], policy.estimates()) == (twin.counts[1:], twin.estimates())
    assert play(policy, 100, seed=1) == play(twin, 100, seed=1)


STEPS = st.tuples(
    st.sampled_from(["real", "bot", "answer", "answer", "wait", "restart", "retract", "arms"]),
    st.integers(0, 99),
)


@settings(max_examples=12)
@given(
    st.lists(STEPS, min_size=25, max_size=40),
    st.sampled_from([bandits.TsallisINF(), bandits.ExpRb(budget=1), bandits.RobustUCB(budget=1)]),
    st.sampled_from([None, 50.0]),
)
def test_retraction_gives_the_twin_that_never_saw_the_bots(steps, learner, window):
    """Real visitors are shown one arm each, so that the twin makes the very same decisions."""
    now, real, bots = 0.0, [], []
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr("time.time", lambda: now)
        options = {"window": window, "source_limit": None}
        policy = Policy.open(Path(folder, "db"), learner, ARMS, synchronous=False, **options)
        twin = fresh(learner, **options)
        for turn, (action, amount) in enumerate(steps):
            if action == "real":
                shown = [twin.arms[amount % 3]]
                real.append((policy.choose(shown, source=turn), twin.choose(shown)))
            elif action == "bot":
                bots.append(policy.choose(source=f"bot {amount % 2}"))
                policy.update(bots[amount % len(bots)], 1)
            elif action == "answer" and real:
                ours, theirs = real[amount % len(real)]
                assert policy.update(ours, amount / 99) == twin.update(theirs, amount / 99)
            elif action == "wait":
                now += amount / 4
            elif action == "restart":  # unclosed, as after a kill; or from a snapshot alone
                if amount % 2:
                    policy.prune(timedelta(0))
                policy = Policy.open(policy.path, synchronous=False)
            elif action == "retract":
                policy.retract(bots[amount % 3 :: 3])
            elif action == "arms":
                for one in policy, twin:
                    one.change_arms(add=[turn], retire=[one.arms[amount % 3]])
            policy.settle()
            twin.settle()
        policy.retract(source=["bot 0", "bot 1"])
        for handle in policy, Policy.open(policy.path):
            assert (handle.counts[:5], handle.estimates()) == (twin.counts[:5], twin.estimates())
            assert handle.probabilities() == pytest.approx(twin.probabilities(), rel=1e-6)
            handle.close()


BOTS_COME_AND_GO = """
import sys
from unswayed import Policy
policy = Policy.open(sys.argv[1], synchronous=False)
while True:
    policy.update_many(policy.choose_many(50, sources=["bot"] * 50), [1] * 50)
    policy.retract(source="bot")
    print(flush=True)
"""


def test_retraction_gives_the_twin_through_kills(tmp_path):
    learner, path = bandits.ExpRb(budget=1), tmp_path / "db"
    policy = Policy.open(path, learner, ARMS, synchronous=False, source_limit=None)
    twin, random = fresh(learner, source_limit=None), np.random.default_rng(0)
    for _ in range(3):
        for arm, reward in zip(random.choice(ARMS, 30).tolist(), random.random(30), strict=True):
            for one in policy, twin:
                one.update(one.choose([arm]), reward)
        command = [sys.executable, "-c", BOTS_COME_AND_GO, path]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as worker:
            assert worker.stdout.readline()
            time.sleep(random.uniform(0, 0.05))
            worker.kill()
    policy.retract(source="bot")
    for handle in policy, Policy.open(path):
        assert handle.estimates() == twin.estimates()
        assert handle.probabilities() == pytest.approx(twin.probabilities(), rel=1e-6)
        handle.close()


def test_retraction_reaches_back_as_far_as_is_stated(make):
    policy, restart = make(bandits.Thompson(), max_retractable=10_000)
    batches = []
    for _ in range(40):
        batches.append(policy.choose_many(1000))
        policy.update_many(batches[-1], batches[-1].arms == "a")
    policy = restart(policy)
    for old in batches[0], batches[24]:
        with pytest.raises(InputError, match="of these decisions are too old"):
            policy.retract([*old, *batches[-1]])
    assert policy.retract(batches[30]) + policy.retract(batches[-1][0].id) == 1001
    assert sum(closed for closed, _ in restart(policy).estimates().values()) == 38_999


def test_the_log_shows_no_reward_for_what_was_not_learned(tmp_path):
    policy = Policy.open(tmp_path / "db", bandits.RobustThompson(5), ARMS, synchronous=False)
    policy.update_many(policy.choose_many(4, sources=["x", "x", "y", None]), np.ones(4))
    policy.retract(source="y")
    log = policy.log()
    assert log["status"].tolist() == ["rewarded", "unlearned", "retracted", "rewarded"]
    assert log["reward"].isna().tolist() == [False, True, True, False]
    assert log["source"].value_counts().tolist() == [2, 1]
    assert log["probability"].tolist() == pytest.approx([1 / 3] * 4)


@each([bandits.RobustThompson(5), bandits.HealingThompson()])
def test_a_batch_logs_the_probabilities_that_single_calls_work_out(learner):
    policy = fresh(learner)
    play(policy, 300)
    twin, batch = copy.copy(policy), policy.choose_many(200)  # which spans an upkeep
    for decision in batch:
        twin.probabilities(ARMS[:2])  # so that the next are worked out afresh
        assert decision.probability == twin.probabilities()[decision.arm]
        assert decision.arm == twin.choose().arm


def test_a_click_inside_its_window_counts_after_an_outage(make, clock):
    (policy, restart), twin = (
        make(bandits.Exp3(), window=60, seed=0),
        fresh(bandits.Exp3(), window=60),
    )
    batch, same, clicked_at = policy.choose_many(200), twin.choose_many(200), clock.now + 59
    twin.update_many(same[:100], np.ones(100))
    clock.now += 3600
    policy.settle()
    twin.settle()
    policy = restart(policy)
    assert policy.update_many(batch[:50], np.ones(50), time=[clicked_at] * 50).all()
    for decision in batch[50:100]:
        assert policy.update(decision, 1, time=datetime.fromtimestamp(clicked_at, UTC))
    assert (policy.counts, policy.probabilities()) == (twin.counts, twin.probabilities())
    assert not policy.update(batch[100], 1, time=clicked_at + 1)
    assert restart(policy).probabilities() == twin.probabilities()


# One of each family, since each compiles a further kernel.
@each([one for one in LEARNERS if one.name in WARM])
def test_a_learner_starts_warm_and_can_take_over_from_another(learner):
    warm, heir = fresh(learner), fresh(bandits.UCB1())
    for policy in warm, heir:
        policy.warm_start(ARMS, [30_000 * mean for mean in MEANS.values()], counts=[30_000] * 3)
    heir.reconfigure(learner)
    for policy in warm, heir:
        assert policy.estimates() == {a: (30_000, pytest.approx(m)) for a, m in MEANS.items()}
        assert [arm for arm, _ in play(policy, 100)].count("c") > 60


def test_events_totals_frames_and_files_start_a_policy_alike(make, tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"banner": rng.choice(ARMS, 300), "won": rng.integers(2, size=300)})
    frame.to_csv(tmp_path / "log.csv", index=False)
    sums, names = frame.groupby("banner")["won"], {"arm": "banner", "reward": "won"}
    policy, restart = make(bandits.Thompson())
    policy.warm_start(frame["banner"], frame["won"])
    for arguments, options in [
        ((ARMS, sums.sum(), sums.count()), {}),
        ((frame,), names),
        ((tmp_path / "log.csv",), names),
    ]:
        (other := fresh(bandits.Thompson())).warm_start(*arguments, **options)
        assert other.probabilities() == pytest.approx(restart(policy).probabilities())
    assert policy.estimates()["a"] == (sums.count()["a"], pytest.approx(sums.mean()["a"]))


@each([learner for learner in LEARNERS if learner.settings().get("budget")])
def test_a_new_budget_keeps_what_was_learned_and_what_is_pending(learner):
    policy = fresh(learner)
    play(policy, 2000)
    estimates, waiting = policy.estimates(), policy.choose()
    policy.reconfigure(type(learner)(budget=6))
    assert (policy.learner.budget, policy.estimates()) == (6, estimates)
    assert [arm for arm, _ in play(policy, 200)].count("c") > 160
    assert policy.update(waiting, 1)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (bandits.Thompson(), bandits.ExpRb(budget=5)),  # which divides by what Thompson omits
        (bandits.ExpRb(budget=5), bandits.HealingThompson()),
        (bandits.ExpRb(budget=5, restart=True), bandits.Elimination(budget=5)),  # both use tags
    ],
    ids=lambda learner: learner.name,
)
def test_another_learner_takes_over_while_decisions_are_open(old, new, make):
    policy, restart = make(old)
    play(policy, 300)
    waiting = policy.choose_many(200)
    policy.reconfigure(new)
    policy = restart(policy)
    assert policy.update_many(waiting, waiting.arms == "c").all()
    assert policy.retract(waiting[:10]) == 10
    play(policy, 50)
    policy = restart(policy)
    assert sum(policy.probabilities().values()) == pytest.approx(1)
    assert sum(estimate.closed for estimate in policy.estimates().values()) == 540


def test_a_new_learner_learns_from_the_rewards_that_were_still_to_come():
    policy, twin = fresh(bandits.Thompson()), fresh(bandits.RobustThompson(5))
    waiting = policy.choose_many(60)
    policy.reconfigure(bandits.RobustThompson(1), budget=5)
    policy.update_many(waiting, waiting.arms == "c")
    twin.warm_start(waiting.arms, waiting.arms == "c")
    assert policy.learner == twin.learner
    assert policy.probabilities() == pytest.approx(twin.probabilities())


def test_a_flood_that_is_not_learned_from_leaves_nothing_behind(tmp_path):
    policy, sizes = fresh(), []
    for _ in range(2):
        for arm in "ab" * 200:
            policy.choose([arm, "c"], source="bot")
        sizes.append(sum(map(len, members(policy, tmp_path).values())))
    assert sizes[1] < sizes[0] + 20


def test_a_new_window_applies_to_open_decisions(make, clock):
    policy, restart = make(window=60)
    policy.update(policy.choose(), 1)
    policy.reconfigure(window=timedelta(hours=1))
    clock.now += 60
    (policy := restart(policy)).settle()
    assert (policy.updates, policy.status().held) == (0, 1)
    policy.reconfigure(window=None)
    assert (policy.updates, restart(policy).settings.max_pending) == (1, 100_000)


def test_one_line_reopens_a_file_with_another_configuration(tmp_path):
    first, second = (bandits.Thompson(), ARMS), (bandits.RobustThompson(5), ["b", "c", "d"])
    play(old := Policy.open(tmp_path / "db", *first, synchronous=False), 100)
    with pytest.raises(InputError, match=r"window=None, not 60.*reconfigure=True"):
        Policy.open(tmp_path / "db", *second, window=60)
    new = Policy.open(tmp_path / "db", *second, window=60, reconfigure=True)
    assert (old.learner, old.arms, old.settings.window, new.updates) == (*second, 60, 100)
    assert Policy.open(tmp_path / "db", *first).learner == second[0]
    new.change_arms(add=["e"], retire=["b"])
    assert Policy.open(tmp_path / "db", *second, window=60).arms == ["c", "d", "e"]
    with pytest.raises(InputError, match="other arms"):
        Policy.open(tmp_path / "db", second[0], ["c", "d"], window=60)


def test_the_status_shows_rates_sources_and_changes(clock):
    policy, rng = fresh(bandits.HealingThompson(), range(2)), np.random.default_rng(0)
    for turn in range(300):
        clock.now += 1
        batch, rates = policy.choose_many(100), np.array([0.1, 0.5 if turn < 150 else 0.2])
        policy.update_many(batch, rng.random(100) < rates[batch.arms])
    policy.choose_many(6, sources=[1, 2, 2, 2, 3, 3])
    status = policy.status()
    lifetime, recent, share = status.arms[1]
    assert recent.interval[0] < 0.2 < recent.interval[1] < lifetime.interval[0]
    assert share == recent.closed / 10_000
    exact = stats.binomtest(round(recent.mean * recent.closed), recent.closed)
    assert recent.interval == pytest.approx(exact.proportion_ci(method="wilson"))
    assert (status.changes[0].arm, 140 < clock.now - status.changes[0].time.timestamp() < 150) == (
        1,
        True,
    )
    assert [source.decisions for source in status.heaviest_sources] == [3, 2, 1]
    assert policy.retract(source=status.heaviest_sources[0]) == 1


def test_bad_input_names_its_cause_and_changes_nothing(make, tmp_path):
    policy, _ = make(window=60)
    decision = policy.choose(source="x")
    before = members(policy, tmp_path)
    for call, cause in [
        (lambda: policy.choose(source=""), "a source is"),
        (lambda: policy.choose(sticky=True), "needs a source"),
        (lambda: policy.choose(learn="no"), "True or False"),
        (lambda: policy.choose_many(2, sources=["x"]), "expected 2 sources"),
        (lambda: policy.choose_many(2, sources=["y", 1.5]), "a source is"),
        (lambda: policy.update(decision, 1, time="today"), "times should be numbers"),
        (lambda: policy.update(decision, 1, time=math.nan), "Unix seconds"),
        (lambda: policy.update(decision, 1, time=1.8e12), "Unix seconds"),
        (lambda: policy.update(decision, 1, time=5), "before the decision"),
        (lambda: policy.retract(), "either"),
        (lambda: policy.retract([decision, "nonsense"]), "unknown decision id"),
        (lambda: policy.warm_start(["a", "z"], [1, 1]), "unknown arm 'z'"),
        (lambda: policy.warm_start(["a"], [5], counts=[4]), "in the range"),
        (lambda: policy.warm_start(["a"], [math.nan]), "in the range"),
        (lambda: policy.warm_start(["a"], [1], counts=[1.5]), "whole numbers"),
        (lambda: policy.warm_start(["a"]), "arms and rewards"),
        (lambda: policy.reconfigure(reward_range=(0, 2)), "cannot change"),
        (lambda: policy.reconfigure(windw=1), "did you mean 'window'"),
        (lambda: policy.reconfigure(source_limit=0), "source_limit"),
    ]:
        with pytest.raises(InputError, match=cause):
            call()
    assert members(policy, tmp_path) == before
