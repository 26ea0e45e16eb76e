"""Four host processes are killed, cut off and left without their database: `hosts.py faults`.

Every host offers its own reward for each decision that it hears of, whoever made it, and notes
each one that was acknowledged as counting.
"""

import collections
import contextlib
import hashlib
import logging
import multiprocessing
import os
import random
import signal
import time

from unswayed import Policy, bandits
from unswayed.online import snapshot
from unswayed.online.durable import opening, records

HOSTS = 4
FORK = multiprocessing.get_context("fork")


def fingerprint(state):
    """Of all that has been learned, the counts, the recent decisions and the sources."""
    state.urgent = True
    state.refresh()
    groups = "arms/", "per_arm/", "shared/", "recent/", "sources/", "silence/"
    arrays = snapshot.take(state).contents.arrays.items()
    digests = {n: hashlib.sha256(a.tobytes()).digest() for n, a in arrays if n.startswith(groups)}
    for name in "bar", "lowest_win", "countdown":  # they set a draw's cost, and not its law
        del digests[f"shared/{name}"]
    return digests | {name: count.item() for name, count in state.counters._asdict().items()}


def persisting(call):
    while True:
        with contextlib.suppress(OSError):
            return call()
        time.sleep(0.02)


def serve(server, place, acknowledged, stop, finished, results):
    random.seed()
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    policy = persisting(lambda: Policy.open(server.url, name="faults", sync_interval=0.05))
    with (
        (server.folder / "made").open("ab", buffering=0) as made,
        (server.folder / "made").open("rb") as heard,
        (server.folder / "counted").open("ab", buffering=0) as counted,
    ):
        heard.seek(0, os.SEEK_END)
        while not stop.value:
            for _ in range(3):
                source = random.choice([None, None, random.randrange(500)])
                made.write(f"{policy.choose(source=source).id:<63}\n".encode())
            ids = heard.read((made.tell() - heard.tell()) // 64 * 64).decode().split()
            ids = ids if random.random() < 0.8 else ids[-1:]
            rewards = [random.random() for _ in ids]
            with contextlib.suppress(OSError):
                rows = zip(ids, rewards, policy.update_many(ids, rewards), strict=True)
                counted.write("".join(f"{i} {r!r}\n" for i, r, counts in rows if counts).encode())
                acknowledged[place] += 1
            time.sleep(0.005)
    persisting(policy.sync)
    finished.wait()
    results.put(policy._read(fingerprint))


def faults(server, kills):
    logging.getLogger("unswayed").setLevel(logging.ERROR)
    learner, arms = bandits.HealingThompson(), ["a", "b", "c"]
    Policy.open(server.url, learner, arms, name="faults", source_limit=3).close()
    store = opening.open_store(opening.locate(server.url, "faults"), True, may_create=False)
    origin = store.snapshot()
    store.disconnect()
    acknowledged, stop = FORK.RawArray("q", HOSTS), FORK.RawValue("b")
    results = FORK.SimpleQueue()
    shared = acknowledged, stop, FORK.Barrier(HOSTS), results

    def start(place):
        process = FORK.Process(target=serve, args=(server, place, *shared), daemon=True)
        process.start()
        return process

    hosts, restarts, cuts = list(map(start, range(HOSTS))), 0, 0
    for kill in range(kills):
        while not (working := [place for place in range(HOSTS) if acknowledged[place] > 1]):
            assert all(host.is_alive() for host in hosts)
            time.sleep(0.01)
        place = random.choice(working)
        time.sleep(random.random() / 20)
        hosts[place].kill()
        hosts[place].join()
        acknowledged[place] = 0
        hosts[place] = start(place)
        if kill % 25 == 5:
            with server.down():
                restarts += 1
                time.sleep(0.2)
        elif kill % 4 == 2:
            server.cut_connections()
            cuts += 1
    stop.value = 1
    ends = [results.get() for _ in hosts]
    print(f"{kills} kills, {restarts} restarts, {cuts} times every connection cut")
    replayed = fingerprint(replay(store, origin))
    print(f"{ends.count(replayed)} of {HOSTS} hosts equal a replay of the journal")
    unlike = {name for end in ends for name in replayed if end[name] != replayed[name]}
    assert not unlike, unlike
    check_rewards(server)


def replay(store, origin):
    state = snapshot.unpack(bytes(records.body_of(origin, store.name)), store.name)
    reached = origin.number
    while page := store.since(reached):
        for record in page:
            state.apply(records.decode(record, store.name)[0])
        reached = page[-1].number
    return state


def check_rewards(server):
    with Policy.open(server.url, name="faults") as policy:
        policy.reconfigure(window=1e-6)  # the log shows no reward of an open decision
        policy.settle()
        log, status = policy.log(), policy.status()
    keys = zip(log["writer"], log["decision"], strict=True)
    logged = dict(zip(keys, zip(log["status"], log["reward"], strict=True), strict=True))
    held = server.sql("SELECT to_hex(writer), sequence, reward FROM unswayed_early_rewards")
    waiting = {(writer, sequence): reward for writer, sequence, reward in held}
    told, seen = collections.Counter(), collections.Counter()
    for line in (server.folder / "counted").read_text().splitlines():
        text, reward = line.split()
        writer, _, sequence = text.split("-")
        key = writer, int(sequence)
        seen[key] += 1
        if key not in logged:
            told["whose hosts died first" if waiting.get(key) == float(reward) else "lost"] += 1
        elif logged[key][0] == "unlearned":
            told["past a source's limit"] += 1
        else:
            told["learned" if logged[key] == ("rewarded", float(reward)) else "lost"] += 1
    doubled = seen.total() - len(seen) + len(log) - len(logged)
    doubled += abs(status.counts.updates - (log["status"] == "rewarded").sum())
    lost, parts = told.pop("lost", 0), ", ".join(f"{n:,} {what}" for what, n in told.items())
    print(f"{seen.total():,} rewards acknowledged: {parts}; lost {lost}, doubled {doubled}")
    assert told["learned"] and not (lost or doubled)
