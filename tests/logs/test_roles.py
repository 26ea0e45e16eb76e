"""What the data show about rows and columns, whatever they are called."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.logs.helpers import EVENTS, ROWS, TOTALS, lines, means, read, tally
from unswayed import InputError
from unswayed.logs.options import ReadOptions
from unswayed.logs.reading import read_sums

DAILY = "".join(f"2025-03-{d:02},A,120,3000\n2025-03-{d:02},B,50,500\n" for d in range(1, 11))


def clicks(rows=20_000, seed=0, rates=(0.05, 0.1)):
    generator = np.random.default_rng(seed)
    arm = generator.integers(len(rates), size=rows)
    click = (generator.random(rows) < np.take(rates, arm)).astype(int)
    return generator, pd.DataFrame({"arm": arm, "click": click})


@pytest.mark.parametrize("count", ["Impr.", "Imps", "Impressionen", "Unique visitors"])
def test_a_count_under_a_like_name_is_used(saved, count):
    log = read(saved(f"Day,Ad name,Clicks,{count}\n{DAILY}"))
    assert (tally(log), log.columns["count"]) == (TOTALS, count)


@pytest.mark.parametrize(
    "text",
    [
        f"date,variant,conversions,reach\n{DAILY}",
        "variant,clicks,reach\nA,1200,30000\nB,500,5000\n",
        "variant,CTR,reach\nA,0.04,30000\nB,0.1,5000\n",
        "variant,clicked,reach\nA,1,1200\nA,0,28800\nB,1,500\nB,0,4500\n",
        "variant,clicks,reach\n" + "A,10,250\nA,14,350\nB,4,40\nB,6,60\n" * 50,
    ],
    ids=lambda text: text[:24],
)
def test_a_possible_count_is_asked_about(saved, text):
    with pytest.raises(InputError, match="--count reach, and if not --ignore reach"):
        read(saved(text))
    assert tally(read(saved(text), count="reach")) == TOTALS
    assert read(
        saved(text), ignore="reach", reward=text.split(",")[1 + ("date" in text)]
    ).unused == ["reach"]


def test_a_visitors_attribute_is_no_count():
    generator, frame = clicks()
    with pytest.raises(InputError, match="only ever 0 or 1"):
        read(
            frame.rename(columns={"click": "clicked"}).assign(
                visits=generator.integers(1, 9, 20_000)
            )
        )


@pytest.mark.parametrize("seed", range(4))
def test_unrelated_columns_raise_no_question(seed):
    generator, frame = clicks(5_000, seed)
    others = {
        "age": generator.integers(18, 80, 5_000),
        "plan": generator.choice(["free", "pro", "team"], 5_000),
        "loyalty": generator.random(5_000),
        "price": np.where(frame.arm, 0.99, 0.49),
        "landing": frame.arm.map({0: "old", 1: "new"}),
        "button": np.where(frame.click, frame.arm.map({0: "red", 1: "blue"}), ""),
        "request_id": np.arange(5_000),
        "page_views": generator.integers(1, 9, 5_000),
        "is_test_user": generator.random(5_000) < 0.01,
        "confidence": generator.uniform(0.35, 0.7, 5_000),
        "type": np.where(frame.click, "buyer", "visitor"),
    }
    assert read(frame.assign(**others)).unused == list(others)
    per_visitor = frame.assign(click=generator.poisson(2, 5_000), **others)
    assert read(per_visitor).layout == "events"


def segments(name, chances=(0.1, 0.9)):
    """A is better in both segments, but is mostly shown in the poor one."""
    rare, usual = chances
    cells = [
        ("A", rare, 100, 70),
        ("B", usual, 900, 540),
        ("A", usual, 900, 90),
        ("B", rare, 100, 0),
    ]
    rows = [(arm, int(i < wins), p) for arm, p, n, wins in cells for i in range(n)]
    return pd.DataFrame(rows, columns=["arm", "click", name])


@pytest.mark.parametrize("name", ["_label_probability", "logging_prob", "pi", "col7"])
def test_chances_that_fit_the_arms_are_used(name):
    log = read(segments(name))
    assert (means(log), log.columns["propensity"]) == ({"A": 0.4, "B": 0.3}, name)


@pytest.mark.parametrize(("name", "values"), [("weight", (10, 1 / 0.9)), ("traffic %", (10, 90))])
def test_chances_may_be_weights_or_per_cent(name, values):
    assert means(read(segments(name, values))) == {"A": 0.4, "B": 0.3}


def test_chances_that_do_not_fit_but_change_the_winner_are_asked_about():
    with pytest.raises(InputError, match="--propensity score2, and if not --ignore score2"):
        read(segments("score2", (0.02, 0.7)))


@pytest.mark.parametrize(
    ("rows", "reason"),
    [
        ("x,A,9000,900\nx,B,1000,120\ny,A,1000,20\ny,B,9000,270\n", "turns round"),
        ("x,A,5000,900\nx,B,5000,300\ny,A,5000,300\ny,B,5000,600\n", "several experiments"),
        ("x,A,5000,900\nx,B,5000,300\ny,A,5000,300\ny,C,5000,200\n", "several experiments"),
    ],
)
def test_a_column_that_would_change_the_answer_is_asked_about(saved, rows, reason):
    path = saved("story,variant,impressions,clicks\n" + rows)
    with pytest.raises(InputError, match=f"{reason}.*--by story"):
        read(path)
    assert list(read_sums(path, ReadOptions(), "story")) == ["x", "y"]
    assert read(path, position="story").strata == ["x", "y"]


def test_one_message_names_all_that_is_missing(saved):
    rows = "".join(f"{test},{line}\n" for test in "xy" for line in DAILY.splitlines())
    with pytest.raises(InputError) as error:
        read(saved("study,date,colour,hits,reach\n" + rows))
    for flag in "--arm", "--reward", "--count reach", "--by study":
        assert flag in str(error.value)


@pytest.mark.parametrize("options", [{}, {"lower_is_better": False}])
def test_columns_of_ids_are_never_taken_for_arms(options):
    generator = np.random.default_rng(0)
    sizes = {"ip": 3_000, "app": 30, "channel": 160, "is_attributed": 2}
    frame = pd.DataFrame({name: generator.integers(n, size=5_000) for name, n in sizes.items()})
    with pytest.raises(
        InputError, match=r"--reward is_attributed .*could be 'app', 'channel';"
    ) as error:
        read(frame, **options)
    assert "is-better" not in str(error.value)
    with pytest.raises(InputError, match="no reward column"):
        read(frame.drop(columns="is_attributed"), **options)
    log = read(frame, arm="channel", reward="is_attributed")
    assert (log.columns["source"], log.unused) == ("ip", ["app"])


HEAD = "Campaign,Ad,Impressions,Clicks\n"


@pytest.mark.parametrize(
    "rows",
    [
        "x,A,30000,1200\nx,B,5000,500\n,Total: Account,36000,1750\n",
        "x,A,30000,1200\nx,B,5000,500\nTotal, --,35000,1700\n",
        "x,A,30000,1200\nx,B,5000,500\nx,Gesamt,35000,1700\n",
        "x,A,30000,1200\nx,All ads,35000,1700\nx,B,5000,500\n",
        ",,35000,1700,Insgesamt\nx,A,30000,1200\nx,B,5000,500\n",
        "x,A,15000,600\nx,B,2500,250\nx Total,,17500,850\n" * 2 + "Grand Total,,35000,1700\n",
        "x,A,15000,600\nx,B,2500,250\nx,ALL,17500,850\n" * 2,
        "x,A,15000,600\nx,B,2500,250\n" * 2 + "Total,A,30000,1200\nTotal,B,5000,500\n",
    ],
)
def test_a_row_that_sums_others_is_no_arm(saved, rows):
    log = read(saved(HEAD + rows))
    assert tally(log) == TOTALS
    assert "sum other rows" in log.warnings[0]


@pytest.mark.parametrize(
    "rows",
    [
        "x,Total Gym,30000,1200\nx,B,5000,500\n",
        "x,A,500,20\nx,B,500,20\n",
        "x,A,1000,51\nx,B,500,20\nx,C,500,30\n",
        "x,A,1000,0\nx,B,500,0\nx,C,500,0\n",
    ],
)
def test_an_arm_that_only_resembles_a_total_stays(saved, rows):
    assert len(read(saved(HEAD + rows)).arms) == rows.count("\n")


@pytest.mark.parametrize("last", ["Total,60", "Summe,60", ",60"])
def test_a_total_below_events(saved, last):
    assert tally(read(saved(lines("arm,click", lambda i, a, y: f"{a},{y}") + last))) == EVENTS


@pytest.mark.parametrize(
    "text",
    [
        "variant,impressions,CTR\nA,30000,4.0%\nB,5000,10.0%\nTotal,35000,4.86%\n",
        "variant;sessions;Conv. rate (%)\nA;30.000;4,0\nB;5.000;10,0\n",
        "variant,visitors,conversion_rate\nA,30000,0.04\nB,5000,0.1\n",
        "variant,successes,failures\nA,1200,28800\nB,500,4500\n",
        "variant,views,clicks\nA,30000,1200\nB,5000,500\nAverage,17500,850\n\nMade by us\n#\n",
        "variant,views,clicks\nA,15000,600\nB,2500,250\n" * 2,
        "variant,converted,count\nA,true,1200\nA,false,28800\nB,true,500\nB,false,4500\n",
        "variant,event,count\nA,impression,30000\nA,click,1200\nB,click,500\nB,impression,5000\n",
    ],
    ids=lambda text: text[8:28],
)
def test_other_ways_to_write_totals(saved, text):
    log = read(saved(text))
    assert (tally(log), log.scale.binary) == (TOTALS, True)


def stream(shown="impression", clicked="click"):
    rows = [(i, arm, shown, 1.7e9 + 10 * i) for i, (arm, _) in enumerate(ROWS)]
    rows += [(i, arm, clicked, 1.7e9 + 10 * i + 45) for i, (arm, y) in enumerate(ROWS) if y]
    return pd.DataFrame(rows, columns=["request_id", "variant", "event", "timestamp"])


@pytest.mark.parametrize(
    "frame",
    [
        stream(),
        stream("page_view", "purchase").sample(frac=1, random_state=0),
        stream("paint", "tap"),
        stream()[["variant", "event"]],
        stream().drop(columns="request_id").rename(columns={"event": "action"}),
        stream("a", "b")
        .assign(click=lambda rows: rows.event == "b")
        .rename(columns={"event": "x"}),
        pd.concat([stream(), stream()[-9:], stream("scroll")[:50]]),
        stream().assign(variant=lambda rows: rows.variant.where(rows.event != "click")),
        pd.DataFrame([(a, "click" if y else "view") for a, y in ROWS], columns=["arm", "outcome"]),
    ],
)
def test_a_click_may_be_a_row_of_its_own(frame):
    assert tally(read(frame)) == EVENTS


def test_a_flag_beside_kinds_of_event_that_nothing_ties_together_is_asked_about():
    _, frame = clicks(1_000)
    frame["event"] = np.where(frame.click, "click", "impression")
    with pytest.raises(
        InputError, match="--ignore event if every row is a decision, or --ignore click"
    ):
        read(frame)
    assert read(frame, ignore="event").rows == 1_000
    assert read(frame, ignore="click").rows == 1_000 - frame.click.sum()
    assert read(frame.assign(user_id=frame.index)).rows == 1_000


def test_several_kinds_of_outcome_are_asked_about():
    frame = pd.concat([stream(), stream(clicked="purchase")[-5:]])
    with pytest.raises(InputError, match="'click', 'purchase'; choose one, as with --reward click"):
        read(frame)
    assert tally(read(frame, reward="purchase")) == {"A": (400, 0), "B": (200, 5)}


@settings(max_examples=20)
@given(st.lists(st.tuples(st.sampled_from("abc"), st.booleans()), max_size=30))
def test_without_ids_each_click_takes_one_impression_of_its_arm(rows):
    rows = [("a", False), ("a", True), *rows]
    frame = pd.DataFrame(
        [(a, "click" if y else "impression") for a, y in rows], columns=["arm", "event"]
    )
    sizes = {a: (rows.count((a, False)), rows.count((a, True))) for a in "abc"}
    assert tally(read(frame)) == {a: (n, min(n, x)) for a, (n, x) in sizes.items() if n}


def test_delay_and_traffic():
    log = read(stream())
    assert (log.delay, round(log.per_day, -2), log.delay_rounds) == (45, 8_700, 5)
    _, frame = clicks(1_000)
    shown = pd.Series(pd.date_range("2025-01-01", periods=1_000, freq="min"))
    log = read(
        frame.assign(
            click_time=shown, attributed_time=(shown + pd.Timedelta("1h")).where(frame.click == 1)
        )
    )
    assert (log.delay, log.delay_rounds, log.columns["time"]) == (3_600, 60, "click_time")


def test_positions_are_strata(saved):
    text = "slot,ad,views,clicks\n1,A,9000,900\n2,A,1000,20\n1,B,1000,120\n2,B,9000,270\n"
    log = read(saved(text))
    assert (log.strata, log.by_stratum.x[0].tolist()) == (["1", "2"], [[900, 120], [20, 270]])
    assert read(saved("rank,ad,views,clicks\n1,A,9000,900\n2,B,1000,20\n")).unused == ["rank"]


@pytest.mark.parametrize("shuffled", [False, True])
def test_slices_are_cut_where_an_arm_comes_or_goes(shuffled):
    _, frame = clicks(rates=(0.1, 0.1, 0.1))
    frame["time"] = time = np.arange(20_000)
    frame = frame[
        ((frame.arm != 1) | (time > 7_321)) & ((frame.arm != 2) | (abs(time - 15_000) > 777))
    ]
    log = read(frame.sample(frac=1, random_state=0) if shuffled else frame)
    second, third = (frame.time[frame.arm == arm] for arm in (1, 2))
    assert {second.min(), third[third > 15_000].min()} <= set(log.cuts)
    is_paused = (log.cuts > third[third < 15_000].max()) & (log.cuts < 15_778)
    assert (log.sums.trials[:, 2] == 0).tolist() == is_paused.tolist()
    assert len(log.cuts) == 23


def test_a_limited_log_counts_each_source_once_a_day():
    generator, frame = clicks(3_000)
    frame["user_id"] = generator.integers(200, size=3_000)
    frame["time"] = pd.Timestamp("2025-01-01") + pd.to_timedelta(generator.random(3_000) * 5, "D")
    days = frame.groupby(["user_id", frame.time.dt.date]).click.transform("size")
    sums = frame.assign(n=1 / days, x=frame.click / days).groupby("arm")[["n", "x"]].sum()
    assert list(tally(read(frame).limited()).values()) == pytest.approx(sums.to_numpy())
    assert "source" not in read(frame.drop(columns="user_id").assign(device=frame.arm)).columns
