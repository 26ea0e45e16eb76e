"""What a policy does, with nothing set, when it is used as services really use one."""

import os

import numpy as np
import pytest

from tests.online.helpers import ARMS, fresh, play
from unswayed import InputError, Policy, bandits
from unswayed._jit.routine import Routine
from unswayed.online import ids

RATES = np.array([0.02, 0.03, 0.035, 0.06])


def test_tokens_are_siphash():
    def signing(t, secret, words, out):
        out[0] = ids.sign(secret, words[0], words[1])

    message, out = bytearray(range(16)), np.zeros(1, np.uint64)
    Routine(signing, np.frombuffer(message, "<u8"), np.frombuffer(message, "<i8"), out).run()
    assert out[0] == 0x3F2ACC7F57C29BDB  # the reference implementation's vector for 16 bytes


def test_the_kernel_spells_ids_of_every_length():
    def spelling(sequence, text, token, length):
        length[0] = ids.spell(text, 0xF0123456789A, token[0], sequence)

    text, length = np.zeros(ids.LONGEST_ID, np.uint8), np.zeros(1, np.int64)
    routine = Routine(spelling, text, np.array([0xBCDEF], np.uint64), length)
    for sequence in 1, 2**63 - 1, *(10**power - less for power in range(1, 19) for less in (0, 1)):
        routine.run(sequence)
        assert text[: length[0]].tobytes().decode() == f"f0123456789a-00000000000bcdef-{sequence}"


def test_no_id_can_be_made_from_another():
    policy = fresh()
    writer, token, _ = policy.choose().id.split("-")
    others = [*policy.choose_many(500), policy.choose(learn=False)]
    for sequence in range(2, len(others) + 2):
        with pytest.raises(InputError, match="unknown decision id"):
            policy.update(f"{writer}-{token}-{sequence}", 1)
    assert policy.update_many(others, np.ones(501)).sum() == 500


def clicks_lost(policy, seed, delay, amounts=False, size=50):
    """Report only clicks, each after a delay in batches that `delay` draws."""
    rng, due, lost = np.random.default_rng(seed), {}, 0.0
    for turn in range(60_000 // size):
        batch = policy.choose_many(size)
        lost += (RATES.max() - RATES[batch.arms]).sum()
        for place in np.flatnonzero(rng.random(size) < RATES[batch.arms]):
            due.setdefault(turn + delay(rng), []).append(batch[place])
        for decision in due.pop(turn, []):
            policy.update(decision, rng.uniform(0.5, 1) if amounts else 1)
    return lost


@pytest.mark.parametrize(
    ("delay", "well_set", "amounts"),
    [
        (lambda rng: 0, 51, False),
        (lambda rng: 40, 2100, False),
        (lambda rng: int(rng.exponential(20)), 4000, True),
    ],
    ids=["at once", "fixed delay", "purchases with a long tail"],
)
def test_reporting_only_clicks_learns_as_a_well_set_window_does(delay, well_set, amounts):
    def lost(**settings):
        policies = (fresh(bandits.Thompson(), range(4), seed, **settings) for seed in range(3))
        return np.mean([clicks_lost(p, seed, delay, amounts) for seed, p in enumerate(policies)])

    assert lost() < 1.5 * lost(window=np.inf, max_pending=well_set)  # uniform play loses 1,425


def test_a_slow_reward_replaces_the_zero_that_was_presumed():
    policy = fresh(bandits.Thompson(), ["a", "b"])
    slow = policy.choose(["b"])
    for turn in range(200):
        decision = policy.choose(["a"])
        if turn % 2:
            policy.update(decision, 1)
    assert (policy.status().patience, policy.estimates()["b"]) == (0, (1, 0))
    assert policy.update(slow, 1)
    twin = fresh(bandits.Thompson(), ["a", "b"])
    twin.warm_start(["a", "b"], [100, 1], counts=[200, 1])
    assert policy.estimates() == twin.estimates()
    assert policy.probabilities() == pytest.approx(twin.probabilities())


def test_a_slow_click_counts_until_max_pending_however_little_is_retractable():
    policy = fresh(bandits.Thompson(), max_retractable=0)
    slow = policy.choose()
    for _ in range(400):
        policy.update(policy.choose_many(50)[-1], 1)
    assert policy.update(slow, 1)


@pytest.mark.parametrize("rewards", [(0, 1), (0.3, 0.8)])
def test_nothing_is_presumed_where_every_reward_comes_however_slowly(rewards):
    policy, rng, waiting = fresh(), np.random.default_rng(0), []
    for _ in range(3000):
        waiting.append(policy.choose())
        if rng.random() < len(waiting) / 300:
            policy.update(waiting.pop(rng.integers(len(waiting))), rng.choice(rewards))
    assert policy.counts.expired == policy.status().held == 0


@pytest.mark.parametrize("window", [None, 5])
def test_reporting_only_errors_finds_the_arm_with_the_fewest(window, clock):
    policy = fresh(bandits.Thompson(), range(3), lower_is_better=True, window=window)
    rng, rates = np.random.default_rng(0), np.array([0.2, 0.02, 0.1])
    for _ in range(200):
        clock.now += 6
        batch = policy.choose_many(50)
        failed = batch[rng.random(50) < rates[batch.arms]]
        policy.update_many(failed, np.ones(len(failed)))
    assert policy.estimates()[1].mean == pytest.approx(0.02, abs=0.005)
    assert policy.probabilities()[1] > 0.95


@pytest.mark.parametrize("turn_of_stray", [0, 100])
def test_a_stray_report_among_errors_does_not_turn_silence_into_errors(turn_of_stray):
    policy = fresh(bandits.Thompson(), range(3), lower_is_better=True)
    rng, rates = np.random.default_rng(0), np.array([0.2, 0.02, 0.1])
    for turn in range(200):
        if turn == turn_of_stray:
            policy.update(policy.choose(), 0)
        batch = policy.choose_many(50)
        failed = batch[rng.random(50) < rates[batch.arms]]
        policy.update_many(failed, np.ones(len(failed)))
    assert policy.estimates()[1].mean == pytest.approx(0.02, abs=0.005)


def test_costs_that_are_mostly_taken_for_timeouts_are_warned_of(caplog):
    policy = fresh(bandits.Thompson(), lower_is_better=True)
    for cost in np.linspace(0.1, 0.9, 100):
        policy.update(policy.choose_many(700)[-1], cost)
    assert "set default_reward" in caplog.text


def test_silence_among_delays_is_a_timeout_unless_the_default_is_given(clock):
    for given, counted in (None, 9), (1, 1):
        policy = fresh(window=5, reward_range=(1, 9), lower_is_better=True, default_reward=given)
        policy.update_many(policy.choose_many(2, ["a"]), [9, 3])
        policy.choose(["b"])
        clock.now += 5
        policy.settle()
        assert policy.estimates()["b"] == (1, counted)


def test_a_reward_outside_the_range_counts_as_its_nearer_end(caplog, tmp_path):
    policy = Policy.open(tmp_path / "db", bandits.ExpRb(budget=5), ARMS, reward_range=(0, 100))
    assert policy.update(policy.choose(["a"]), 450)
    assert policy.update_many(policy.choose_many(2, ["b"]), [-5, 40]).all()
    assert [policy.estimates()[arm] for arm in "ab"] == [(1, 100), (2, 20)]
    assert policy.log()["reward"].tolist() == [100, 0, 40]
    assert (policy.status().clipped, "outside reward_range" in caplog.text) == (2, True)


def test_a_clock_that_was_a_day_ahead_holds_up_nothing_and_loses_no_click(clock):
    policy = fresh(window=60)
    before = policy.choose()
    clock.now += 86_400
    policy.choose()
    clock.now -= 86_400
    assert policy.update(before, 1)
    policy.update(policy.choose(), 1)
    clock.now += 60
    policy.settle()
    assert (policy.updates, policy.counts.pending) == (2, 0)


def test_a_window_stays_open_however_many_decisions_come(clock, caplog):
    policy = fresh(window=3600, max_pending=100)
    first, extra = policy.choose_many(100), policy.choose_many(50)
    assert policy.update_many(first, np.ones(100)).all()
    assert not policy.update_many(extra, np.ones(50)).any()
    assert (policy.counts.expired, policy.counts.late, policy.status().no_room) == (0, 0, 50)
    assert "max_pending were open" in caplog.text
    clock.now += 3600
    assert policy.update(policy.choose(), 1)


def test_logged_probabilities_never_exceed_one():
    policy = fresh(bandits.Thompson(), costly_probabilities=True)
    policy.warm_start(ARMS, [10, 20, 900], counts=[1000] * 3)
    assert all(0 < probability <= 1 for _, probability in play(policy, 300))


@pytest.mark.skipif(os.name != "posix", reason="needs modes")
@pytest.mark.parametrize(("before", "after"), [(0o644, 0o600), (0o640, 0o640)])
def test_the_key_is_not_written_into_a_file_that_all_can_read(before, after, tmp_path):
    for name in "saved", "db":
        (tmp_path / name).touch()
        (tmp_path / name).chmod(before)
    with Policy.open(tmp_path / "db", bandits.ExpRb(budget=5), ARMS) as policy:
        policy.save(tmp_path / "saved")
        assert {file.stat().st_mode & 0o777 for file in tmp_path.iterdir()} == {after}
