"""Reports and logs whose counts, totals and weights only the data give away."""

import numpy as np
import pandas as pd
import pytest

from tests.logs.helpers import EVENTS, TOTALS, lines, means, read, tally
from unswayed import InputError


def report(header, fraction=""):
    rows = (
        f"2025-03-{day:02},{arm},{device},{reward + day}{fraction},{size + 7 * day}\n"
        for day in range(1, 13)
        for device in ("phone", "desk")
        for arm, reward, size in (("A", 120, 3000), ("B", 50, 500))
    )
    return f"date,variant,device,{header}\n" + "".join(rows)


@pytest.mark.parametrize(
    ("text", "count"),
    [
        (report("revenue,reach", ".5"), "reach"),
        (report("conversions,reach", ".5"), "reach"),
        (report("conversions,user_count"), "user_count"),
        (report("clicks,click_chances"), "click_chances"),
        (report("clicks,reach") + "2025-03-20,A,desk,3,2\n", "reach"),
    ],
    ids=["amounts", "fractions", "like a source", "like a reward", "one odd row"],
)
def test_a_segmented_report_is_not_read_as_events(saved, text, count):
    with pytest.raises(InputError, match=f"--count {count},"):
        read(saved(text))


@pytest.mark.parametrize(
    "rows",
    [
        "A,x,20000,800 B,x,2000,200 Summe,x,22000,1000 A,y,10000,400 B,y,3000,300 "
        "Summe,y,13000,700 Gesamt,,35000,1700",
        "A,x,20000,800 A,y,10000,400 A,Tous,30000,1200 B,x,2000,200 B,y,3000,300 B,Tous,5000,500",
        ",,35000,1700 A,,30000,1200 A,x,20000,800 A,y,10000,400 B,,5000,500 B,x,5000,500",
        "A,x,30000,1200 B,x,5000,500 Listed,,35000,1700 Account,,35000,1700",
    ],
)
def test_subtotals_under_any_name_are_left_out(saved, rows):
    assert tally(read(saved("ad,site,impressions,clicks\n" + rows.replace(" ", "\n")))) == TOTALS


@pytest.mark.parametrize("spelled", [lambda p: 100 * p, np.reciprocal, np.log])
def test_a_propensity_is_found_as_per_cent_a_weight_or_a_logarithm(spelled):
    cells = [("A", 0.1, 100, 70), ("B", 0.9, 900, 540), ("A", 0.9, 900, 90), ("B", 0.1, 100, 0)]
    rows = [(arm, int(i < wins), spelled(p)) for arm, p, n, wins in cells for i in range(n)]
    frame = pd.DataFrame(rows, columns=["arm", "click", "Anteil"])
    assert means(read(frame)) == {"A": 0.4, "B": 0.3}


def test_an_age_that_balances_by_chance_is_no_propensity():
    generator = np.random.default_rng(0)
    age = generator.integers(30, 78, 20_000)
    click = (generator.random(20_000) < age / 200).astype(int)
    frame = pd.DataFrame({"arm": generator.integers(2, size=20_000), "click": click, "age": age})
    assert read(frame).unused == ["age"]


def test_experiments_with_arms_of_their_own_are_asked_about():
    frame = pd.DataFrame({"arm": list("AB" * 50 + "CD" * 50), "click": [0, 0, 1, 1] * 50})
    frame["Versuch"] = np.repeat(["eins", "zwei"], 100)
    with pytest.raises(InputError, match="--by Versuch"):
        read(frame)
    assert read(frame.sample(frac=1, random_state=0)).unused == ["Versuch"]


@pytest.mark.parametrize("separator", "\x01^:")
def test_a_rare_separator_is_found(saved, separator):
    text = lines("variant,click", lambda _, arm, click: f"{arm},{click}")
    assert tally(read(saved(text.replace(",", separator)))) == EVENTS


def test_addresses_are_sources_under_any_name(saved):
    text = lines("variant,click,client", lambda i, arm, click: f"{arm},{click},10.0.0.{i % 99}")
    assert read(saved(text)).columns["source"] == "client"


def test_east_asian_dates_are_read(saved):
    text = lines(
        "variant,click,date", lambda i, arm, click: f"{arm},{click},2025年3月{1 + i % 9}日"
    )
    assert (
        read(saved(text)).days
        == read(saved(text.translate(str.maketrans("年月", "--", "日")))).days
    )


@pytest.mark.parametrize(
    "text",
    ["ad,reach,clicks\nA,30K,1200\nB,5K,500\n", report("clicks,reach").replace("\n2", "K\n2")],
    ids=["two rows", "segments"],
)
def test_totals_without_a_readable_count_are_not_read_as_events(saved, text):
    with pytest.raises(InputError, match="no column counts their trials"):
        read(saved(text.replace("reachK", "reach")))


def test_a_propensity_is_used_though_its_name_mentions_an_id():
    random = np.random.default_rng(3)
    is_late = np.arange(20_000) >= 10_000
    chance_of_a = np.where(is_late, 0.9, 0.1)
    is_a = random.random(20_000) < chance_of_a
    frame = pd.DataFrame(
        {
            "variant": np.where(is_a, "A", "B"),
            "click": random.random(20_000) < 0.05 + 0.2 * is_late + 0.05 * ~is_a,
            "p_ad_id": np.where(is_a, chance_of_a, 1 - chance_of_a),
        }
    )
    weighted = (frame.click / frame.p_ad_id).groupby(frame.variant).sum()
    expected = weighted / (1 / frame.p_ad_id).groupby(frame.variant).sum()
    assert means(read(frame)) == expected.to_dict()
