"""Several handles on one policy in PostgreSQL. Unless a test says so, they sync only when told."""

import contextlib
import math
import os
import pickle
import signal
import threading
import time
import traceback
import uuid
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from tests.online.helpers import ARMS, MEANS, ROOT, each, python
from unswayed import InputError, Policy, bandits, contextual, offpolicy
from unswayed.online import read_log


@pytest.fixture
def name():
    return uuid.uuid4().hex


@pytest.fixture
def host(postgres, name):
    """Opens one more host."""
    with contextlib.ExitStack() as hosts:

        def open_one(learner=None, sync_interval=math.inf, **settings):
            given = postgres.url, learner or bandits.Thompson(), ARMS
            return hosts.enter_context(
                Policy.open(*given, name=name, sync_interval=sync_interval, **settings)
            )

        yield open_one


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def assert_alike(*policies):
    for policy in policies:
        policy.sync()
    first, *others = ((p.counts, p.estimates(), p.status().heaviest_sources) for p in policies)
    assert all(other == first for other in others)


def test_a_reward_may_land_anywhere_before_its_decision_is_written(host):
    a, b, c = host(), host(), host()
    decision = a.choose()
    assert b.update(decision.id, 1.0) is True
    assert not c.update(decision.id, 0.0) and not a.update(decision, 0.0)
    assert b.counts.decisions == b.updates == 0
    b.close()
    a.sync()
    assert c.updates == 1 and c.estimates()[decision.arm] == (1, 1.0)
    assert not c.update(decision.id, 1.0)
    assert c.log()[["reward", "status"]].values.tolist() == [[1.0, "rewarded"]]
    assert_alike(a, c)


def test_a_batch_can_mix_written_early_and_repeated_rewards(host):
    a, b = host(), host()
    written = a.choose()
    a.sync()
    early = a.choose()
    assert b.update_many([early, written, early, written], [1, 1, 0, 0]).tolist() == [1, 1, 0, 0]
    a.sync()
    assert b.log()["reward"].tolist() == [1, 1]


def test_a_forged_or_bad_early_reward_is_refused(host):
    a, b = host(), host()
    decision = a.choose()
    with pytest.raises(InputError, match="unknown decision id"):
        b.update(decision.id + "0", 1.0)
    with pytest.raises(InputError, match="a reward is a number"):
        b.update(decision.id, math.nan)
    assert b.update(decision.id, 1.0)


def test_early_rewards_count_even_if_more_than_max_pending_wait(host):
    a, b = host(max_pending=10), host(max_pending=10)
    decisions = [a.choose() for _ in range(95)]
    assert b.update_many(decisions, np.ones(95)).all()
    a.sync()
    assert b.updates == 95


def test_the_clicks_of_a_dead_host_do_not_count_without_its_non_clicks(host, postgres, name):
    other = host(window=1e-3)
    script = f"""
import os, unswayed
policy = unswayed.Policy.open({postgres.url!r}, name={name!r}, sync_interval=1e6)
decisions = [policy.choose() for _ in range(100)]
assert policy.update(decisions[50], 1.0)
print(decisions[10].id, flush=True)
os._exit(0)"""
    assert other.update(python("-c", script).strip(), 1.0)
    other.settle()
    assert other.counts.decisions == other.updates == 0 and other.log().empty


def test_a_host_writes_its_decisions_at_exit(host, postgres, name):
    other = host()
    opening = f"unswayed.Policy.open({postgres.url!r}, name={name!r}, sync_interval=1e6)"
    python("-c", f"import unswayed; kept = {opening}; kept.choose_many(5); {opening}.choose()")
    assert other.counts.decisions == 6


def test_a_host_writes_and_catches_up_by_itself(host):
    a, b = host(sync_interval=0.01), host(sync_interval=0.01)
    a.change_arms(add=["d", "e"], retire=ARMS)
    eventually(lambda: b.choose().arm in "de")
    eventually(lambda: a.counts.decisions > 0)


def test_a_sources_limit_holds_across_hosts(host):
    hosts = [host(source_limit=2) for _ in range(3)]
    decisions = [one.choose(source="bot") for one in hosts for _ in range(3)]
    assert hosts[0].update_many(decisions[:3], [1, 1, 1]).tolist() == [True, True, False]
    hosts[0].update_many(decisions[3:], np.ones(6))
    assert_alike(*hosts)
    assert hosts[1].updates == 2 and hosts[1].status().over_limit == 7
    assert not hosts[2].update(hosts[2].choose(source="bot"), 1.0)
    assert not hosts[2].update(hosts[2].choose(learn=False), 1.0)


def test_a_sticky_source_keeps_its_arm_before_and_after_it_is_written(host):
    a, b = host(sticky=True), host(sticky=True)
    sources = list(range(1, 31))
    twice = a.choose_many(60, sources=sources * 2)
    arms = twice.arms[:30].tolist()
    assert len(set(arms)) > 1 and twice.arms[30:].tolist() == arms
    assert [a.choose(source=source)[1:] for source in sources] == [(arm, 1.0) for arm in arms]
    others = [arm for arm in ARMS if arm != arms[0]]
    moved = a.choose(others, source=1).arm
    assert moved in others
    assert_alike(a, b)
    assert b.choose_many(30, sources=sources).arms.tolist() == [moved, *arms[1:]]
    assert b.log()["arm"].tolist()[:90] == arms * 3 and b.counts.pending == 30


def test_a_decision_can_be_retracted_before_it_is_written(host):
    a, b = host(), host()
    first, second, third = a.choose_many(3)
    assert b.update(first, 1.0) and b.update(third, 1.0)
    assert b.retract([first, second]) == 2 and b.retract(first) == 0
    assert not b.update(second, 1.0)
    assert_alike(a, b)
    assert b.log()["status"].tolist() == ["retracted", "retracted", "rewarded"] and b.updates == 1


def test_a_replaced_learners_unwritten_decisions_are_logged_and_not_learned_from(host):
    a, b = host(), host()
    stale = a.choose_many(30)  # with no probabilities, by which ExpRb would divide
    b.reconfigure(bandits.ExpRb(budget=5))
    a.update_many(stale, np.ones(30))
    a.update(a.choose(), 1)
    assert_alike(a, b)
    assert sum(b.probabilities().values()) == pytest.approx(1)
    assert b.log()["status"].tolist() == ["unlearned"] * 30 + ["rewarded"]


def test_a_draw_of_a_retired_arm_leaves_every_host_in_one_state(host):
    a, b = host(), host()
    a.choose(["a"], source="visitor")
    b.retire_arm("a")
    a.sync()
    b.update(a.choose(source="visitor"), 1.0)
    assert_alike(a, b)
    assert a.updates == 1 and a.log()["status"].tolist() == ["unlearned", "rewarded"]


def test_decisions_drawn_before_the_arms_changed_are_still_written(host):
    a, b = host(bandits.ExpRb(budget=5)), host(bandits.ExpRb(budget=5))
    decisions = [a.choose(among) for among in (None, ["a"], ["b", "c"], ["c"]) for _ in range(9)]
    b.change_arms(add=list(range(20)), retire=["a"])
    b.update_many(decisions, np.ones(36))
    assert_alike(a, b)
    assert b.log()["arm"].tolist() == [decision.arm for decision in decisions]
    assert b.updates == sum(decision.arm != "a" for decision in decisions)
    assert a.probabilities() == b.probabilities()


@each([bandits.HealingThompson(), bandits.ExpRb(budget=5), bandits.UCB1()])
def test_hosts_end_in_one_state(host, learner):
    hosts, random = [host(learner) for _ in range(3)], np.random.default_rng(0)
    for _ in range(25):
        chooser, taker, syncer = random.choice(hosts, 3)
        batch = chooser.choose_many(40)
        taker.update_many(batch, random.random(40) < [MEANS[arm] for arm in batch.arms])
        syncer.sync()
    assert_alike(*hosts, host(learner))
    assert hosts[0].updates == 1000
    log = hosts[0].log()
    assert not log.duplicated(["writer", "decision"]).any()
    for arm, rewards in log.groupby("arm", observed=True)["reward"]:
        assert hosts[1].estimates()[arm] == (len(rewards), pytest.approx(rewards.mean()))
    if learner.capabilities.probabilities:
        assert hosts[0].probabilities() == pytest.approx(hosts[2].probabilities())


def test_hosts_learn_from_contexts_as_one_policy_does(host):
    learner = contextual.LinUCB()
    a, b, twin = (
        host(learner, features=2),
        host(learner, features=2),
        Policy(learner, ARMS, features=2),
    )
    contexts = np.random.default_rng(0).normal(size=(6, 2))
    decisions = [a.choose(["b"], context=context) for context in contexts]
    assert b.update_many(decisions, contexts[:, 0] > 0).all()
    twin.update_many(twin.choose_many(available=["b"], contexts=contexts), contexts[:, 0] > 0)
    assert_alike(a, b)
    assert b.log()[["x0", "x1"]].to_numpy() == pytest.approx(contexts)
    for context in contexts:
        assert a.probabilities(context=context) == twin.probabilities(context=context)


def test_while_the_database_is_down_a_host_chooses_and_refuses_rewards(host, postgres, caplog):
    a = host(max_unwritten=100, sync_interval=0.01)
    written = a.choose()
    a.sync()
    with postgres.down():
        decisions = [a.choose() for _ in range(150)]
        for refused in a.sync, lambda: a.update(written, 1.0), lambda: a.add_arm("d"):
            with pytest.raises(OSError, match="postgresql://app@"):
                refused()
        error, lag, unwritten, unrecorded = a.status().host
        assert error and lag > 0 and (unwritten, unrecorded) == (100, 50)
    eventually(lambda: a.status().host.error is None)
    assert a.update(written, 1.0) and a.update(decisions[99], 1.0)
    assert not a.update(decisions[100], 1.0)
    assert (a.counts.decisions, a.updates, a.arms) == (101, 2, ARMS)
    assert "rewards are refused" in caplog.text and "buffer is full" in caplog.text


def test_closing_says_if_decisions_are_lost(host, postgres):
    a = host()
    a.choose_many(7)
    with postgres.down(), pytest.raises(OSError, match="7 decisions could not be written"):
        a.close()
    with pytest.raises(InputError, match="has been closed"):
        a.choose()


def test_a_caller_that_outruns_the_database_loses_nothing(host):
    a = host(max_unwritten=50)
    for _ in range(20):
        a.choose_many(30)
    assert a.counts.decisions == 600 and a.status().host.unrecorded == 0


def test_choosing_does_not_wait_for_a_frozen_database(host, postgres, monkeypatch):
    monkeypatch.setattr("unswayed.online.durable.connection.PATIENCE", 1.0)
    postgres.cut_connections()
    a, refusals = host(), []
    decision = a.choose()
    [(backend,)] = postgres.sql(
        "SELECT pid FROM pg_stat_activity WHERE usename = 'app' ORDER BY backend_start DESC LIMIT 1"
    )

    def report():
        with pytest.raises(OSError, match="no answer") as refusal:
            a.update(decision, 1.0)
        refusals.append(refusal)

    os.kill(backend, signal.SIGSTOP)
    try:
        reporter, made = threading.Thread(target=report), 1
        reporter.start()
        while reporter.is_alive():
            made += bool(a.choose())
            time.sleep(0.001)
    finally:
        os.kill(backend, signal.SIGCONT)
    assert refusals and made > 5
    assert a.update(decision, 1.0) and a.counts.decisions == made


@pytest.mark.parametrize("is_committed", [False, True])
def test_a_commit_whose_answer_is_lost_counts_once(host, monkeypatch, is_committed):
    from unswayed.online.durable.connection import Connection

    a, b, query = host(), host(), Connection.query

    def cut_at_commit(self, statement, values=None):
        if statement != "COMMIT":
            return query(self, statement, values)
        monkeypatch.undo()
        if is_committed:
            query(self, statement)
        raise OSError("cut")

    early, late = a.choose(), a.choose()
    assert b.update(early, 1.0)
    monkeypatch.setattr(Connection, "query", cut_at_commit)
    with pytest.raises(OSError, match="cut"):
        a.sync()
    a.choose()
    a.sync()
    monkeypatch.setattr(Connection, "query", cut_at_commit)
    with pytest.raises(OSError, match="cut"):
        a.update(late, 1.0)
    assert a.update(late, 1.0) is not is_committed
    assert_alike(a, b)
    assert (b.counts.decisions, b.updates) == (3, 2)


def test_a_cut_connection_costs_no_call(host, postgres):
    a = host()
    decision = a.choose()
    postgres.cut_connections()
    assert a.update(decision, 1.0) and a.updates == 1


def test_hosts_go_by_the_databases_clock(host, monkeypatch):
    a = host(window=600)
    a.choose()
    a.sync()
    real = time.time_ns
    monkeypatch.setattr(time, "time_ns", lambda: real() + 86_400 * 10**9)
    monkeypatch.setattr(time, "time", lambda: time.time_ns() / 1e9)
    b = host(window=600)
    b.choose()
    assert b.counts.pending == 2
    assert np.ptp(b.log()["time"]) < timedelta(minutes=10)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forks_and_pickles_are_further_hosts(host):
    a = host()
    a.choose()
    if not (child := os.fork()):
        try:
            a.update(a.choose(), 1.0)
            a.close()
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    with pickle.loads(pickle.dumps(a)) as copy:
        copy.choose()
    assert (a.counts.decisions, a.updates) == (3, 1)


def test_policies_share_a_database_and_nothing_else(host, postgres, name):
    a = host()
    with Policy.open(f"{postgres.url}?policy={name}%27s", bandits.UCB1(), [1, 2]) as b:
        with pytest.raises(InputError, match="unknown decision id"):
            b.update(a.choose(), 1.0)
        assert (a.counts.decisions, b.counts.decisions, b.path.name) == (1, 0, f"{name}'s")
    with pytest.raises(InputError, match="did you mean"):
        Policy.open(postgres.url, name=name[1:])
    with pytest.raises(InputError, match=r"add \?policy=NAME"):
        read_log(postgres.url)
    with pytest.raises(InputError, match="give the policy a name"):
        Policy.open(postgres.url, bandits.UCB1(), ARMS)
    with pytest.raises(InputError, match="reconfigure=True"):
        host(bandits.UCB1())


def test_a_policy_moves_whole_in_both_directions(postgres, name, tmp_path):
    with Policy.open(tmp_path / "a.sqlite", bandits.ExpRb(budget=5), ARMS, seed=1) as first:
        first.update_many(first.choose_many(50), np.ones(50))
        first.prune(timedelta(0))
        first.add_arm("d")
        open_one = first.choose(source="visitor")
        first.copy_to(postgres.url, name=name)
        with pytest.raises(InputError, match="already a policy"):
            first.copy_to(postgres.url, name=name)
        with Policy.open(postgres.url, name=name) as second:
            assert second.probabilities() == first.probabilities()
            assert second.update(open_one, 1.0) and first.update(open_one, 1.0)
            second.copy_to(tmp_path / "b.sqlite")
        with Policy.open(tmp_path / "b.sqlite") as third:
            assert third.probabilities() == first.probabilities() and third.counts == first.counts
            pd.testing.assert_frame_equal(third.log(), first.log())
            pd.testing.assert_frame_equal(read_log(postgres.url, name=name), first.log())
            assert third.retract(source="visitor") == 1


def test_the_audit_and_the_evaluation_read_a_policy_in_postgresql(host, postgres, name, tmp_path):
    from benchmarks.scratch_postgres import PASSWORD

    hosts = [host(bandits.ExpRb(budget=5)) for _ in range(2)]
    for one in hosts:
        one.update_many(one.choose_many(10), np.arange(10) % 2)
    assert_alike(*hosts)
    assert PASSWORD not in repr(offpolicy.evaluate(f"{postgres.url}?policy={name}", "uniform"))
    told = python("-m", "unswayed", "audit", f"{postgres.url}?policy={name}", "--json")
    assert f"?policy={name}" in told and '"rows": 20' in told and PASSWORD not in told


def test_a_password_is_never_shown(host, postgres, caplog):
    from benchmarks.scratch_postgres import PASSWORD

    url, policy = postgres.url, host()
    shown = [repr(policy), repr(policy.path), str(policy.path), repr(policy.status())]
    faults = [
        *(url.replace(PASSWORD, PASSWORD + odd) for odd in ("x", "%", "/x", "?x=", "%ff")),
        *(url.replace(PASSWORD, odd + PASSWORD) for odd in ("x@", "x/", "1/", "x?")),
        url.replace(f":{PASSWORD}", "") + f"?password={PASSWORD}x",
        url.replace("postgresql", "mysql"),
        *(f"{url}x", f'"{url}"', f"jdbc:{url}"),
        f"{url}?nonsense=1",
        f"host={postgres.folder} password={PASSWORD}",
    ]
    calls = [(lambda place: Policy.open(place, name="x"), fault) for fault in faults]
    calls += [(call, url) for call in (Policy.load, policy.save, policy.export, policy.copy_to)]
    for call, place in [*calls, (read_log, faults[0])]:
        with pytest.raises((InputError, OSError)) as error:
            call(place)
        shown += traceback.format_exception(error.value)
    assert PASSWORD not in "".join(shown) + caplog.text


def test_kills_restarts_and_cuts_lose_and_double_nothing(postgres):
    assert "lost 0, doubled 0" in python(ROOT / "benchmarks" / "hosts.py", "faults", "--kills", 8)
