"""Decisions' costs: `python benchmarks/online.py [calls|learners|durable|contention|memory]`."""

import contextlib
import copy
import dataclasses
import itertools
import math
import multiprocessing
import random
import sqlite3
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import psutil
from river import bandit
from timing import cpu_seconds, print_table

from unswayed import Policy, bandits
from unswayed.online.river import RiverPolicy

BATCH = 1000
LEARNER = bandits.ExpRb(budget=100)
uniform, rng = random.Random(0).random, np.random.default_rng(0)
visitors = itertools.count()


def means_of(arms):
    return [0.5] * (arms - 1) + [0.9]


def one_by_one(policy, means, rounds, available=None):
    for _ in range(rounds):
        decision = policy.choose(available)
        policy.update(decision, uniform() < means[decision.arm])


def with_sources(policy, means, rounds):
    for visitor in map(str, itertools.islice(visitors, rounds)):
        decision = policy.choose(source=visitor)
        policy.update(decision, uniform() < means[decision.arm])


def as_in_river(policy, means, rounds):
    arms = list(range(len(means)))
    for _ in range(rounds):
        arm = policy.pull(arms)
        policy.update(arm, uniform() < means[arm])


def in_batches(policy, means, rounds, by_id=False):
    means = np.array(means)
    for _ in range(rounds // BATCH):
        batch = policy.choose_many(BATCH)
        policy.update_many(batch.ids if by_id else batch, rng.random(BATCH) < means[batch.arms])


def nanoseconds(*jobs, turns=9):
    """The median CPU time of a round of each (loop, rounds). They take turns to share the noise."""
    times = [
        [cpu_seconds(partial(loop, rounds), repeats=1) / rounds for loop, rounds in jobs]
        for _ in range(turns)
    ]
    return 1e9 * np.median(times, axis=0)


def calls():
    def row(arms):
        means, gamma = means_of(arms), math.sqrt(arms * math.log(arms) / (math.e - 1) / 10**5)
        river, *ours = nanoseconds(
            (partial(as_in_river, bandit.Exp3(gamma, seed=0), means), 100_000 // arms),
            (partial(one_by_one, Policy(bandits.Exp3(), range(arms)), means), 30_000),
            (partial(one_by_one, Policy(LEARNER, range(arms)), means), 30_000),
            (partial(as_in_river, RiverPolicy(LEARNER), means), 5000),
        )
        return f"{arms:,}", f"{river:,.0f}", *(f"{ns:,.0f} ({river / ns:.1f}x)" for ns in ours)

    header = "Arms", "River's Exp3", "Exp3", "ExpRb", "ExpRb as a `RiverPolicy`"
    print_table(header, map(row, (10, 1000)))

    def option(name, loop, rounds, added=False, **settings):
        jobs = []
        for arms in 10, 1000:
            policy = Policy(LEARNER, range(arms - added), **settings)
            one_by_one(policy, means_of(arms), 1)
            policy.change_arms(add=[arms - 1] * added)
            jobs.append((partial(loop, policy, means_of(arms)), rounds))
        return name, *(f"{ns:,.0f}" for ns in nanoseconds(*jobs, turns=5))

    options = [
        partial(option, "No option", one_by_one, 20_000),
        partial(option, "A new source each time", with_sources, 20_000),
        partial(option, "With a window", one_by_one, 20_000, window=0.1),
        partial(option, "After adding an arm", one_by_one, 3000, added=True),
        partial(option, "5 arms available", partial(one_by_one, available=range(5)), 3000),
        partial(option, "Batches, answered by text id", partial(in_batches, by_id=True), 20_000),
    ]
    print_table(["ExpRb", "10 arms", "1,000 arms"], (measure() for measure in options))


def learners():
    def row(kind):
        budget = {"budget": 100} if "budget" in [f.name for f in dataclasses.fields(kind)] else {}
        jobs = []
        for loop, rounds in (one_by_one, 10_000), (in_batches, 50_000):
            for arms in 10, 1000:
                policy = Policy(kind(**budget), range(arms))
                jobs.append((partial(loop, policy, means_of(arms)), rounds))
        return kind.__name__, *(f"{ns:,.0f}" for ns in nanoseconds(*jobs, turns=5))

    header = "Learner", "One by one, 10 arms", "1,000 arms", "In batches, 10 arms", "1,000 arms"
    print_table(header, map(row, bandits.Learner.registered().values()))


def per_second(*jobs, turns=30):
    """As `nanoseconds`, but a rate by the wall clock, since the disk's time counts."""

    def rate(loop, rounds):
        began = time.perf_counter()
        loop(rounds)
        return rounds / (time.perf_counter() - began)

    return np.median([list(itertools.starmap(rate, jobs)) for _ in range(turns)], axis=0)


@contextlib.contextmanager
def stores(synchronous):
    """A policy, and a loop of one-row commits to a bare database with the same settings."""
    with (
        tempfile.TemporaryDirectory() as folder,
        Policy.open(Path(folder, "policy"), LEARNER, range(10), synchronous=synchronous) as policy,
        contextlib.closing(sqlite3.connect(Path(folder, "bare"), isolation_level=None)) as db,
    ):
        db.execute("PRAGMA journal_mode = WAL")
        db.execute(f"PRAGMA synchronous = {'FULL' if synchronous else 'NORMAL'}")
        db.execute("CREATE TABLE log (id INTEGER PRIMARY KEY, arm INTEGER, reward REAL)")

        def commit(rounds):
            for _ in range(2 * rounds):
                db.execute("BEGIN IMMEDIATE")
                db.execute("INSERT INTO log (arm, reward) VALUES (?, ?)", (3, uniform()))
                db.execute("COMMIT")

        yield policy, commit


def durable():
    means = means_of(10)

    def rows(synchronous):
        with stores(synchronous) as (short, commit), stores(synchronous) as (long, _):
            in_batches(long, means, 5_000_000)
            policies, rounds = (short, long), 20 if synchronous else 400
            jobs = [(partial(one_by_one, policy, means), rounds) for policy in policies]
            bare, *singly = per_second((commit, rounds), *jobs, turns=100)
            jobs = [(partial(in_batches, policy, means), 10_000) for policy in policies]
            for policy, single, batched in zip(policies, singly, per_second(*jobs), strict=True):
                reopening = cpu_seconds(partial(Policy.open, policy.path))
                yield (
                    *(synchronous, f"{policy.counts.decisions:,}", f"{2 * bare:,.0f}"),
                    f"{2 * single:,.0f} ({single / bare:.2f})",
                    *(f"{batched:,.0f}", f"{1000 * reopening:.0f}"),
                )

    header = "`synchronous`", "Decisions logged by the end", "Bare commits/s", "Policy's commits/s"
    print_table([*header, "Decisions/s in batches", "Reopening, ms"], [*rows(True), *rows(False)])


def saturate(path, synchronous, size, seconds):
    """The time that each call took."""
    policy, waits, clock = Policy.open(path, synchronous=synchronous), [], time.perf_counter
    end = clock() + seconds
    while (began := clock()) < end:
        batch = policy.choose_many(size)
        between = clock()
        policy.update_many(batch, rng.random(size) < 0.5)
        waits += [between - began, clock() - between]
    return waits


def contention(seconds=4):
    def row(synchronous, size):
        with (
            stores(synchronous) as (policy, _),
            multiprocessing.get_context("fork").Pool(4) as pool,
        ):
            waits = pool.starmap(saturate, [(policy.path, synchronous, size, seconds)] * 4)
        calls, every = sorted(map(len, waits)), 1000 * np.concatenate(waits)
        shown = (f"{ms:,.1f}" for ms in np.quantile(every, [0.5, 0.99, 1]))
        return synchronous, f"{size:,}", f"{calls[0]:,} to {calls[-1]:,}", *shown

    (warm := Policy(LEARNER, range(10))).choose()
    copy.copy(warm)  # compiles what loading a snapshot needs
    header = "`synchronous`", "Batch", "Calls by each process", "Median, ms", "p99", "Worst"
    print_table(header, itertools.starmap(row, [(True, 1), (False, 1), (True, BATCH)]))


def memory():
    def row(name, policy, answered):
        sizes, done = [], 0
        for total in 10**5, 10**6, 10**7:
            for _ in range((total - done) // BATCH):
                policy.update_many(policy.choose_many(BATCH)[:answered], np.ones(answered))
            sizes.append(psutil.Process().memory_info().rss / 2**20)
            done = total
        return name, f"{sizes[0]:.1f}", *(f"{size - sizes[0]:+.1f}" for size in sizes[1:])

    with stores(synchronous=False) as (on_disk, _):
        cases = [
            ("Every decision answered", Policy(LEARNER, range(10)), BATCH),
            ("1% answered", Policy(LEARNER, range(10)), BATCH // 100),
            ("Durable, every decision answered", on_disk, BATCH),
        ]
        print_table(["Resident MiB after", "10⁵", "10⁶", "10⁷"], itertools.starmap(row, cases))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (calls, learners, durable, contention, memory)}
    for name in sys.argv[1:] or parts:
        parts[name]()
