import gzip

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.logs.helpers import read, tally
from unswayed import InputError, Policy, audit, bandits
from unswayed.logs import cells, log
from unswayed.logs.options import ReadOptions
from unswayed.logs.reading import read_sums

CLEAN = {"007": (1, 1), "a": (2, 1)}


@pytest.mark.parametrize(
    "text",
    [
        "arm,reward\na,1\na,0\n007,1\n",
        "\ufeffItem ID;Clicked\r\na;TRUE\r\na;false\r\n007;True\r\n",
        "Export\n\nVariant\tposition\tis_conversion\n a \t3\t1.0\n\na\t2\t0\n007\t1\t1\n\t\t\n",
        "action,Impressions,CLICKS\na,2,1\n007,1,1\n",
        "date,arm,click\n31/01/2024,a,1\n01/02/2024,a,0\n02/02/2024,007,yes\n",
        "arm,click,propensity,time\na,1,,\na,0,,\n007,1,,\n",
    ],
)
def test_a_log_reads_the_same_however_it_was_saved(saved, text):
    assert tally(read(saved(text))) == CLEAN


def test_every_format_gives_the_same_log(tmp_path):
    columns = {"variant": ["a", "a", "007"], "click": [True, False, True]}
    frame = pl.DataFrame(columns)
    frame.write_csv(tmp_path / "log.tsv", separator="\t")
    frame.write_parquet(tmp_path / "log.parquet")
    frame.write_ndjson(tmp_path / "log.jsonl")
    pd.DataFrame(columns).to_excel(tmp_path / "log.xlsx", index=False)
    (tmp_path / "log.csv.gz").write_bytes(gzip.compress(frame.write_csv().encode()))
    categorical = pd.DataFrame(columns).astype({"variant": "category"}).set_index("variant")
    for source in *tmp_path.iterdir(), frame, pd.DataFrame(columns), categorical:
        assert tally(read(source)) == CLEAN


@settings(max_examples=15)
@given(
    st.lists(
        st.tuples(st.sampled_from(["1", "01", "1.0", "NULL", 'a,"b"']), st.integers(-999, 999)),
        min_size=1,
    )
)
def test_sums_match_pandas(tmp_path_factory, rows):
    frame = pd.DataFrame(rows, columns=["arm", "revenue"])
    frame.to_csv(path := tmp_path_factory.mktemp("saved") / "log.csv", index=False)
    expected = {arm: (len(part), part.revenue.sum()) for arm, part in frame.groupby("arm")}
    assert tally(read(path)) == expected


def test_arms_numbered_from_one_have_no_phantom_and_sort_as_numbers():
    frame = pd.DataFrame({"action": range(10, 0, -1), "reward": 1})
    assert read(frame).arms == [str(arm) for arm in range(1, 11)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("arm,click,conversion\na,1,0\n", "'click', 'conversion'; choose one with --reward"),
        ("arm,variant,click\na,b,0\n", "'arm', 'variant'; choose one with --arm"),
        ("colour,click\na,1\n", "no arm column.*its columns are 'colour', 'click'.*--arm"),
        ("colour,happy\na,1\nb,0\n", "--reward happy .*--arm colour "),
        ("test,arm,click\nx,a,1\ny,a,0\n", "several experiments.*--by test"),
        ("arm,visitors,revenue\na,10,55.5\n", "--range"),
        ("date,arm,click\n01/02/2024,a,1\n01/03/2024,b,1\n", "before or after the month"),
        ("a,b\n5,7\n6,8\n", "--lower-is-better or --higher-is-better"),
        ("arm,click\n", "no usable rows"),
    ],
)
def test_what_is_ambiguous_is_not_guessed(saved, text, message):
    with pytest.raises(InputError, match=message):
        read(saved(text))


@pytest.mark.parametrize(
    ("good", "bad", "message"),
    [
        ("arm,click\na,1\nb,0", "a,", "'click' is empty"),
        ("arm,click\na,1\nb,0", ",1", "'arm' is empty"),
        ("arm,click\na,1\nb,0", "a,NaN", "'NaN'"),
        ("arm,click\na,1\nb,0", "a,1e308", "'1e308'"),
        ("arm,click\na,1\nb,0", "a,1,1", "expected 2 cells"),
        ("arm,click,pscore\na,1,1\nb,0,0.5", "a,1,0", "not a probability"),
        ("arm,click,date\na,1,2024-01-01\nb,0,2024-01-02", "a,1,soon", "not a time"),
        ("arm,clicks,views\na,1,5\nb,0,5", "c,6,5", "not a sum of that many"),
        ("arm,clicks,views\na,1,5\nb,0,5", "Total,1,7", "not the sum of the others"),
        ("a,b\n0.5,0.1\n0.25,0.3", "0.5,oops", "'oops'"),
        ("a,b\n0.5,0.1\n0.25,0.3", "0.5", "expected 2 cells"),
    ],
)
def test_an_unusable_row_is_named_or_counted(saved, good, bad, message):
    path = saved(f"{good}\n\n{bad}\n")
    with pytest.raises(InputError, match=f"line 5: .*{message}.*--skip-bad-rows"):
        read(path)
    skipping = read(path, skip_bad_rows=True)
    assert (skipping.rows, skipping.skipped) == (2, 1)
    assert "line 5" in skipping.warnings[0]
    assert tally(skipping) == tally(read(saved(good, "good.csv")))


def test_a_broken_json_line_is_counted_when_asked(saved):
    path = saved(
        '{"arm": "a", "click": 1}\n\n{"arm": "a", "cli\n{"arm": "b", "click": 0}', "l.jsonl"
    )
    skipping = read(path, skip_bad_rows=True)
    assert (tally(skipping), skipping.skipped) == ({"a": (1, 1), "b": (1, 0)}, 1)
    assert "line 3" in skipping.warnings[0]


def test_filters_and_groups(saved):
    path = saved("test,arm,click\nx,a,1\nx,b,0\ny,a,0\ny,b,1\ny,c,1\n")
    kept = read(path, where=["Test=y", "arm!=c"])
    assert (tally(kept), kept.filtered) == ({"a": (1, 0), "b": (1, 1)}, 3)
    assert tally(read(path, ignore="test"))["a"] == (2, 1)
    groups = read_sums(path, ReadOptions(), "test")
    assert {name: len(group.arms) for name, group in groups.items()} == {"x": 2, "y": 3}
    with pytest.raises(InputError, match="no usable rows that meet --where"):
        read(path, where="test=z")


def test_amounts_and_costs_keep_their_units(saved):
    gains = read(saved('arm,revenue\na,"$1,234.50"\nb,$0\n'))
    assert (tally(gains)["a"], gains.scale[:4]) == ((1, 1234.5), (0, 1300, False, False))
    costs = read(saved("server;latency_ms\na;12,5\nb;900\n"), reward_range=(0, 100))
    assert tally(costs) == {"a": (1, 12.5), "b": (1, 100)}
    assert costs.scale.lower_is_better
    assert "1 reward(s) outside --range" in costs.warnings[0]


def test_a_latency_of_zero_is_a_failed_probe_unless_told_otherwise(saved):
    path = saved("time,oslo,rome\n1,0,3\n2,4,3\n", "rtt.csv")
    assert tally(read(path)) == {"oslo": (1, 4), "rome": (2, 6)}
    assert "1 in 'oslo'" in read(path).warnings[0]
    assert tally(read(path, missing=""))["oslo"] == (2, 4)


def test_repeated_rows_are_not_counted_as_news():
    rows = np.random.default_rng(0).random((200, 5))
    fresh, repeated = (read(np.repeat(rows, n, axis=0)) for n in (1, 10))
    assert fresh.effective_sample_size == 1_000
    assert 400 < repeated.effective_sample_size < 1_500


@pytest.mark.parametrize("learner", [bandits.ExpRb(budget=5), bandits.Thompson()])
def test_a_durable_policy_is_read_with_its_own_settings(tmp_path, learner):
    path, sums = tmp_path / "ads.sqlite", {"a": np.zeros(2), "7": np.zeros(2)}
    options = {"arms": ["a", 7], "reward_range": (0, 50), "lower_is_better": True, "seed": 0}
    with Policy.open(path, learner, **options) as policy:
        for cost in range(40):
            policy.update(decision := policy.choose(), cost)
            sums[str(decision.arm)] += 1, cost
        policy.choose()
        found = read(path)
    assert tally(found) == {arm: tuple(pair) for arm, pair in sums.items()}
    assert (found.served_by, found.scale[:3], found.skipped) == (learner, (0, 50, True), 1)


def test_limits(saved, monkeypatch):
    path = saved("arm,click\n" + "".join(f"{arm},1\n" for arm in range(300)))
    with pytest.raises(InputError, match="with 300 arms, --rounds can be at most 6,666,666"):
        audit.run(path, rounds=10**7)
    monkeypatch.setattr(log, "MAX_ARMS", 299)
    with pytest.raises(InputError, match="300 arms, and an audit takes at most 299"):
        read(path)
    monkeypatch.setattr(cells, "MAX_ROWS", 299)
    with pytest.raises(InputError, match="more than 299 rows"):
        read(path)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"policy": "Thomson"}, "Thompson"),
        ({"policy": "ExpRb"}, "budget"),
        ({"rounds": 10**8}, "rounds"),
        ({"reward_range": (1, 0)}, "low to high"),
        ({"fraud_rate": "5/fortnight"}, "fraud_rate"),
        ({"arm": "colour"}, "no columns called 'colour'"),
        ({"where": "click>0"}, "COLUMN=VALUE"),
        ({"rouns": 100}, "rouns"),
    ],
)
def test_bad_settings_name_the_cause(saved, settings, message):
    with pytest.raises(InputError, match=message):
        audit.run(saved("arm,click\na,1\nb,0\n"), **settings)


def test_a_duration_is_no_bare_number():
    frame = pd.DataFrame({"arm": ["a", "b"], "latency": pd.to_timedelta([10, 20], "ms")})
    with pytest.raises(InputError, match="not a usable number"):
        read(frame)
