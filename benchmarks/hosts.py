"""Several hosts on one PostgreSQL, which this starts, and the HTTP service.

python benchmarks/hosts.py faults | regret | speed | memory | ceiling | http
"""

import argparse
import contextlib
import math
import multiprocessing
import os
import re
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
from host_faults import faults
from scratch_postgres import ScratchPostgres

from unswayed import Policy, bandits

ARMS = list(range(10))


def regret(server, runs):
    """Each host syncs once in 400 decisions, at its own moment, and chooses from that copy."""
    means, period, rounds = np.linspace(0.1, 0.6, 30), 400, 8000

    def play(learner, count, run):
        random, lost = np.random.default_rng(run), 0.0
        given = {"name": f"{learner.name}-{count}-{run}", "sync_interval": math.inf}
        # Rewards go to a further host, since taking one would catch a host up.
        *hosts, taker = (
            Policy.open(server.url, learner, range(30), **given) for _ in range(count + 1)
        )
        for turn in range(rounds * count // period):
            batches = [host.choose_many(period // count**2) for host in hosts]
            arms = np.concatenate([batch.arms for batch in batches])
            ids = [text for batch in batches for text in batch.ids]
            taker.update_many(ids, random.random(len(arms)) < means[arms])
            lost += (means.max() - means[arms]).sum()
            hosts[turn % count].sync()
        for host in *hosts, taker:
            host.close()
        return lost

    for learner in bandits.Thompson(), bandits.TsallisINF():
        one, four = (np.array([play(learner, n, run) for run in range(runs)]) for n in (1, 4))
        ratio = four.mean() / one.mean()
        error = 2 * ratio * math.hypot(*(x.std(ddof=1) / x.mean() for x in (one, four))) / runs**0.5
        told = f"one host {one.mean():.0f}, four {four.mean():.0f}: {ratio:.2f} ± {error:.2f}"
        print(f"{learner.name}: {told}")


def timed_calls(call, seconds):
    """Calls in a second and in a second of this process's CPU, and each call's seconds."""
    marks, began = [time.perf_counter()], time.process_time()
    while marks[-1] < marks[0] + seconds:
        call()
        marks.append(time.perf_counter())
    count, times = len(marks) - 1, np.diff(marks)
    return count / times.sum(), count / (time.process_time() - began), times


def speed(server):
    for learner in bandits.ExpRb(budget=50), bandits.HealingThompson():
        file, url = server.folder / f"{learner.name}.sqlite", f"{server.url}?policy={learner.name}"
        for label, place in ("SQLite", file), ("host", url):
            with Policy.open(place, learner, ARMS) as policy:
                policy.update_many(policy.choose_many(1000), np.arange(1000) % 2)
                policy.sync()
                rate, cpu_rate, times = timed_calls(policy.choose, 4)
                p99, p9999, worst = 1e3 * np.quantile(times, [0.99, 0.9999, 1])
                tails = f"p99 {p99:.3f} ms, p99.99 {p9999:.1f} ms, worst {worst:.0f} ms"
                print(f"{learner.name}, {label}: {rate:,.0f}/s, {cpu_rate:,.0f}/CPU s, {tails}")


def memory(server):
    with Policy.open(server.url, bandits.ExpRb(budget=50), ARMS, name="memory") as policy:
        for millions in range(1, 11):
            for _ in range(100):
                batch = policy.choose_many(10_000)
                policy.update_many(batch[::10], np.arange(1000) % 2)
            held = psutil.Process().memory_info().rss / 2**20
            print(f"{policy.counts.decisions:,} of {millions} million: {held:.0f} MiB")
    [(size,)] = server.sql("SELECT pg_total_relation_size('unswayed_events')")
    print(f"the journal takes {size / 1e7:.0f} bytes a decision")


LOADS = {
    "decisions": lambda policy: len(policy.choose_many(2000)),
    "single rewards": lambda policy: policy.update(policy.choose(), 1.0),
    "rewards in batches of 1,000": lambda policy: policy.update_many(
        policy.choose_many(1000), np.ones(1000)
    ).sum(),
}


def saturate(url, name, load, start, results):
    with Policy.open(url, bandits.ExpRb(budget=50), ARMS, name=name) as policy:
        start.wait()
        began, done = time.perf_counter(), 0
        while time.perf_counter() < began + 2:
            done += LOADS[load](policy)
        policy.sync()
        results.put((done, time.perf_counter() - began))


def ceiling(server):
    """Each reward has its decision, and the time includes writing all of them."""
    fork = multiprocessing.get_context("fork")
    Policy(bandits.ExpRb(budget=50), ARMS).choose()
    for load in LOADS:
        for count in 1, 4:
            start, results = fork.Barrier(count), fork.SimpleQueue()
            given = server.url, f"{load}-{count}", load, start, results
            for _ in range(count):
                fork.Process(target=saturate, args=given).start()
            done, seconds = np.array([results.get() for _ in range(count)]).T
            for child in multiprocessing.active_children():
                child.join()
            print(f"{count} host(s): {done.sum() / seconds.max():,.0f} {load} a second")


@contextlib.contextmanager
def service(folder, database):
    config = folder / "service.toml"
    config.write_text(f"[policies.p]\nlearner = 'ExpRb(budget=50)'\narms = {ARMS}")
    variables = os.environ | {"UNSWAYED_DATABASE": database, "UNSWAYED_CLIENT_TOKEN": "t" * 32}
    command = [sys.executable, "-m", "unswayed", "serve", config, "--port", "0"]
    with subprocess.Popen(command, env=variables, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = re.search(r"http://[\d.:]+", process.stderr.readline())[0]
            assert "ready" in process.stderr.readline()
            yield address, psutil.Process(process.pid)
        finally:
            process.terminate()


def http(server):
    """wrk keeps 64 connections busy. /health does nothing, and needs no token."""
    script = server.folder / "post.lua"
    script.write_text(f"wrk.method = 'POST'; wrk.headers['Authorization'] = 'Bearer {'t' * 32}'")

    def rates(process, *arguments):
        began = sum(process.cpu_times()[:2])
        told = subprocess.check_output(["wrk", "-t1", "-c64", "-d1s", *arguments], text=True)
        assert "Non-2xx" not in told, told
        count = int(re.search(r"(\d+) requests in", told)[1])
        return count, count / (sum(process.cpu_times()[:2]) - began)

    for label, database in ("SQLite", str(server.folder)), ("PostgreSQL", server.url):
        with service(server.folder, database) as (address, process):
            both = [f"{address}/health"], ["-s", script, f"{address}/policies/p/decide"]
            found = [[rates(process, *one) for one in both] for _ in range(3)]
        for unit, empty, full in zip(("s", "CPU s"), *np.median(found, axis=0), strict=True):
            print(f"{label}: {full:,.0f}/{unit}, {full / empty:.2f} of the empty endpoint's rate")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trial", choices=["faults", "regret", "speed", "memory", "ceiling", "http"])
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--runs", type=int, default=12)
    options = parser.parse_args()
    sizes = {"faults": [options.kills], "regret": [options.runs]}.get(options.trial, [])
    trials = {trial.__name__: trial for trial in (faults, regret, speed, memory, ceiling, http)}
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the server is stopped
    with ScratchPostgres() as postgres:
        trials[options.trial](postgres, *sizes)
