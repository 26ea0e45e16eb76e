import math
from collections import defaultdict
from ipaddress import ip_address

import numpy as np
import pytest

from unswayed import InputError
from unswayed._jit.routine import Routine
from unswayed.bandits import sources
from unswayed.bandits.sources import NO_ARM, NO_SOURCE, admit, latest_arm, would_count


def admitting(run, table, keys, times, arms, answers):
    for i in range(len(keys)):
        answers[0, i] = would_count(table, run, keys[i], times[i])
        answers[1, i] = latest_arm(table, run, keys[i], times[i])
        answers[2, i] = admit(table, run, keys[i], times[i], arms[i])


def feed(table, keys, times, run=0):
    """What was foretold, the arm kept and the verdict, with decision i showing arm i."""
    keys, times = np.array(keys, np.int64), np.array(times, float)
    answers = np.zeros((3, len(keys)), np.int64)
    Routine(admitting, table, keys, times, np.arange(len(keys)), answers).run(run)
    return answers


def visits(seed, count, population, duration):
    random = np.random.default_rng(seed)
    keys = random.integers(-(2**63), 2**63, population)
    return random.choice(keys, count), np.sort(random.uniform(0, duration, count))


@pytest.mark.parametrize(("limit", "period"), [(1, 10.0), (3, 25.0), (2, math.inf)])
def test_it_agrees_with_a_dictionary(limit, period):
    keys, times = visits(limit, 5_000, 400, 100)
    table = sources.source_table(2, limit, period, room=400)
    seen, counts, kept = {}, [], []
    for i, (key, now) in enumerate(zip(keys, times, strict=True)):
        if key not in seen or now >= seen[key][0] + period:
            seen[key] = now, 0, NO_ARM
        since, made, arm = seen[key]
        counts.append(made < limit)
        kept.append(arm)
        seen[key] = since, made + 1, i
    assert feed(table, keys, times, run=1).tolist() == [counts, kept, counts]
    assert table.over_limit.tolist() == [0, counts.count(False)]


def test_decisions_without_a_source_all_count():
    table = sources.source_table(1, 1, 10.0)
    assert feed(table, [NO_SOURCE] * 2, [0, 0]).tolist() == [[1, 1], [NO_ARM] * 2, [1, 1]]


def test_a_flood_lets_no_source_count_again_and_learning_goes_on():
    random = np.random.default_rng(0)
    times = np.arange(200_000) / 20_000
    regulars = random.integers(1, 200, len(times))
    flooding = (times > 1.5) & (times < 4.5) & (random.random(len(times)) < 0.8)
    keys = np.where(flooding, 1_000 + np.arange(len(times)), regulars)
    table = sources.source_table(1, 1, 1.0, most=1_024, room=1_024)
    counted = feed(table, keys, times)[2] == 1

    when = defaultdict(list)
    for key, now in zip(keys[counted], times[counted], strict=True):
        when[key].append(now)
    assert min(np.diff(each).min(initial=9) for each in when.values()) > 1.0 - 1e-9
    assert np.histogram(times[counted], np.arange(1.5, 4.6, 0.25))[0].min() > 60
    assert table.unsampled[0] + table.over_limit[0] == (~counted).sum()
    assert table.unsampled[0] > 40_000
    assert table.halvings[0] == 0
    assert len(set(keys[counted & (times > 8.5)])) == 199


def test_growing_and_restoring_change_nothing():
    keys, times = visits(1, 6_000, 3_000, 30)
    whole = sources.source_table(1, 1, 10.0, most=1_000, room=1_000)
    expected = feed(whole, keys, times)[2]
    table, found = sources.source_table(1, 1, 10.0, most=1_000), []
    for piece in np.split(np.arange(6_000), 120):
        table = sources.with_room(table, len(piece))
        found += feed(table, keys[piece], times[piece])[2].tolist()
        if piece[0] % 700 == 0:
            table = sources.restored(sources.saved(table), 1, 10.0, most=1_000)
    assert found == expected.tolist()
    assert whole.unsampled[0] > 0
    for name, array in sources.saved(whole).items():
        assert name == "arm" or np.array_equal(array, sources.saved(table)[name])


def test_a_table_without_room_says_so():
    with pytest.raises(ValueError, match="no room"):
        feed(sources.source_table(1, 1, 10.0), range(1, 100), [0] * 99)


def test_the_heaviest_sources_are_those_in_their_periods():
    table = sources.source_table(1, 1, 10.0)
    feed(table, [5] * 9 + [6, 7, 7, 7, 8, 8, 9], [0] * 9 + [4] * 7)
    assert sources.heaviest(table, 5.0, 2) == [(5, 9, 0.0), (7, 3, 4.0)]
    assert [source.key for source in sources.heaviest(table, 12.0)] == [7, 8, 6, 9]


def test_keys_depend_on_the_secret_and_the_text_alone():
    key_of, other = sources.keyed_hash(b"one"), sources.keyed_hash(b"two")
    assert key_of("203.0.113.7") == key_of(ip_address("203.0.113.7")) != other("203.0.113.7")
    assert key_of(7) == key_of("7") == key_of(np.int32(7)) != key_of("\ud800")
    for bad in "", None, 1.5, True, math.nan, ["a"]:
        with pytest.raises(InputError, match="a source is"):
            key_of(bad)
