"""Containers, encodings and spellings."""

import bz2
import datetime
import gzip
import io
import json
import sys
import zipfile
from compression import zstd
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from tests.logs.helpers import EVENTS, ROWS, TOTALS, lines, means, read, tally
from unswayed import InputError, Policy, bandits
from unswayed.logs import raw, scanning
from unswayed.logs.features import read_labelled
from unswayed.logs.options import ReadOptions
from unswayed.logs.reading import read_rows

CSV = lines("variant,clicked", lambda i, arm, y: f"{arm},{y}")
FRAME = pd.DataFrame(ROWS, columns=["variant", "clicked"])
REPORT = "Ad,Impressions,Clicks\n{},30000,1200\nB,5000,500\n"


@pytest.fixture
def short_batches(monkeypatch):
    """So that a small file shows what depends on the first rows, or on where a batch ends."""
    monkeypatch.setattr(raw, "_HEAD_ROWS", 50)
    for module in raw, scanning:
        monkeypatch.setattr(module, "BATCH_ROWS", 128)


@pytest.mark.parametrize(
    ("arm", "encoding"),
    [
        ("Café", "cp1252"),
        ("año nuevo", "cp1252"),
        ("“10€ off”", "cp1252"),
        ("красный баннер", "cp1251"),
        ("赤いバナー", "cp932"),
        ("Café", "utf-16"),
        ("plain", "utf-16-le"),
    ],
)
def test_encodings(saved, arm, encoding):
    path = saved(REPORT.format(arm).replace("\n", "\r\n").encode(encoding))
    assert tally(read(path)) == {arm: TOTALS["A"], "B": TOTALS["B"]}


def test_an_accent_far_down_is_decoded(saved):
    path = saved(("arm,click\n" + "plain,0\n" * 200_000 + "Größe,1\n").encode("cp1252"))
    assert read(path).arms == ["Größe", "plain"]


def test_containers(saved, tmp_path):
    with zipfile.ZipFile(tmp_path / "log.zip", "w") as archive:
        archive.writestr("export/log.csv", CSV)
        archive.writestr("__MACOSX/export/._log.csv", "junk")
    FRAME.to_parquet(tmp_path / "hive", partition_cols=["variant"])
    (tmp_path / "spark").mkdir()
    (tmp_path / "spark/_SUCCESS").touch()
    for part, rows in enumerate((FRAME[:100], FRAME[100:])):
        rows.to_csv(tmp_path / f"spark/part-{part}.csv", index=False)
    saved(FRAME.to_json(orient="records", indent=1), "array.json")
    saved(FRAME.to_json(orient="records", lines=True), "lines.log")
    saved(bz2.compress(CSV.encode()), "log.csv.bz2")
    saved(zstd.compress(CSV.encode()), "log.csv.zst")
    for path in tmp_path.iterdir():
        assert tally(read(path)) == EVENTS, path


def test_unrelated_files_are_not_pooled(saved, tmp_path):
    saved(CSV, "spring.csv")
    saved(CSV, "summer.csv")
    with pytest.raises(InputError, match="holds 2 files"):
        read(tmp_path)


@pytest.mark.parametrize(
    "data", [CSV.encode(), gzip.compress(CSV.encode()), FRAME.to_parquet()], ids=len
)
def test_standard_input(monkeypatch, data):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    log = read("-")
    assert (log.name, tally(log)) == ("standard input", EVENTS)


@pytest.mark.parametrize("damage", [slice(4, 60), slice(-200, -8), slice(-4, None)], ids=str)
def test_damaged_parquet(saved, damage):
    data = bytearray(FRAME.to_parquet())
    data[damage] = b"\xff" * len(data[damage])
    with pytest.raises(InputError, match=r"log\.parquet cannot be read"):
        read(saved(bytes(data), "log.parquet"))


def test_vowpal_wabbit(saved):
    arms = {"A": 1, "B": 2}
    text = "".join(
        f"{arms[arm]}:{-y}:0.5 'id{i}|user age:3 a,b\n" for i, (arm, y) in enumerate(ROWS)
    )
    log = read(saved(text, "train.dat"))
    assert tally(log) == {"1": (400, -20), "2": (200, -40)}
    assert (log.scale.lower_is_better, log.columns["propensity"]) == (True, "probability")
    with pytest.raises(InputError, match="line 601: expected one label"):
        read(saved(text + "| no label\n", "train.dat"))

    def example(arm, y):
        offers = (f"0:{-y}:0.25 " * (arm == other) + f"|Action ad={other}\n" for other in "AB")
        return "shared |User time=morning\n" + "".join(offers)

    several = saved("\n".join(example(*row) for row in ROWS), "train.txt")
    assert tally(read(several)) == {"ad=A": (400, -20), "ad=B": (200, -40)}


@pytest.mark.parametrize(
    ("yes", "no"), [("t", "f"), ("Y", "N"), ("1", ""), ("1.0", "NULL"), ("TRUE", "")]
)
@pytest.mark.parametrize("skip", [False, True])
def test_ways_to_write_a_click(saved, yes, no, skip):
    text = lines("variant,clicked", lambda i, arm, y: f"{arm},{yes if y else no}")
    assert tally(read(saved(text), skip_bad_rows=skip)) == EVENTS


def test_no_option_makes_every_arm_perfect(saved):
    text = lines("variant,clicked", lambda i, arm, y: f"{arm},{y or 'nope'}")
    for options in {}, {"skip_bad_rows": True}, {"missing": "nope"}:
        with pytest.raises(InputError) as error:
            read(saved(text), **options)
        assert "--skip-bad-rows" not in str(error.value)


def test_mostly_empty_amounts_are_asked_about(saved):
    path = saved(lines("variant,revenue", lambda i, arm, y: f"{arm},{2.5 * y or ''}"))
    with pytest.raises(InputError, match=r"--blank 0.*--missing ''"):
        read(path, skip_bad_rows=True)
    assert tally(read(path, blank=0)) == {"A": (400, 50), "B": (200, 100)}
    assert tally(read(path, missing="")) == {"A": (20, 50), "B": (40, 100)}


@pytest.mark.parametrize(
    ("early", "late", "total"),
    [("0", "12,50", 12.5), ("1.250", "0,5", 375_000.5), ("1.250", "0.5", 375.5), ("0", "3 €", 3)],
)
@pytest.mark.parametrize("separator", ";\t")
def test_the_last_row_can_settle_how_numbers_are_written(
    saved, short_batches, early, late, total, separator
):
    text = "variant;revenue\n" + f"A;{early}\n" * 300 + f"A;{late}\n"
    assert tally(read(saved(text.replace(";", separator)))) == {"A": (301, total)}


def test_late_keys_of_json_are_read(saved, short_batches):
    rows = [
        {"variant": arm} | ({"click": 1} if y and i > 300 else {})
        for i, (arm, y) in enumerate(ROWS)
    ]
    path = saved("\n".join(map(json.dumps, rows)), "log.jsonl")
    assert tally(read(path)) == {"A": (400, 4), "B": (200, 40)}


@pytest.mark.parametrize("amount", [Decimal("0.45"), 0.45, "0.45", np.float64(0.45)])
def test_a_column_of_objects_is_typed_by_all_its_cells(amount):
    revenue = pd.Series([None] * 20_000, dtype=object)
    revenue[[7, 13_001]] = amount
    frame = pd.DataFrame({"arm": ["a", "b"] * 10_000, "revenue": revenue.fillna(0)})
    assert tally(read(frame)) == {"a": (10_000, 0), "b": (10_000, 0.9)}


def test_unused_columns_may_be_of_any_type(tmp_path):
    days = pd.date_range("2025-01-01", periods=600, freq="h")
    frame = FRAME.assign(
        timestamp=days,
        month=days.to_period("M"),
        band=pd.cut(np.arange(600) % 7, 3),
        span=pd.interval_range(0, 600),
        wait=days - days[0],
    )
    frame.drop(columns="band").to_parquet(tmp_path / "log.parquet")
    odd = frame.assign(
        z=1j, tags=[[1, "a"]] * 600, raw=b"\xff", sparse=pd.arrays.SparseArray([0] * 600)
    )
    nested = pl.from_pandas(FRAME).with_columns(
        tags=[1, 2], at=datetime.time(3), raw=b"\xff", no=None
    )
    for source in odd, tmp_path / "log.parquet", pa.table(frame), nested:
        assert tally(read(source)) == EVENTS
    assert read(frame).unused == ["month", "band", "span", "wait"]
    assert read(FRAME.assign(week=days.to_period("W"))).starts[0] == "2024-12-30"


@pytest.mark.parametrize(
    ("text", "first", "second"),
    [
        ('headline\timpressions\tclicks\n"Best\t30000\t1200\n27"\t5000\t500\n', '"Best', '27"'),
        ('headline,impressions,clicks\n"Best,30000,1200\n27",5000,500\n', '"Best', '27"'),
        ('ad\tviews\tclicks\n"Best" ever\t30000\t1200\nB\t5000\t500\n', '"Best" ever', "B"),
        ('ad\tviews\tclicks\n"two\nlines"\t30000\t1200\n"B"\t5000\t500\n', "two\nlines", "B"),
        (
            "ad;views;clicks\nred, big, bold;30000;1200\nx, y, z;5000;500\n",
            "red, big, bold",
            "x, y, z",
        ),
        ("ad,views,clicks\n'=1+1,30000,1200\n'-50% off,5000,500\n", "=1+1", "-50% off"),
        ("ad,views,clicks\n'-' sign,30000,1200\n'tis,5000,500\n", "'-' sign", "'tis"),
    ],
)
def test_quotes_and_separators_in_names(saved, text, first, second):
    assert tally(read(saved(text))) == {first: TOTALS["A"], second: TOTALS["B"]}


@pytest.mark.parametrize(
    "titles",
    [
        "Weekly\nGenerated,2025-03-08\nZone,UTC\nAccount,17\nRange,March\n\nReport Fields\n",
        "# a note; with; other | marks\n" * 300,
        "".join(f"Filter {i},{i}\n" for i in range(300)),
        "Owner,Team,Region,Currency\nAda,Growth,EU,EUR\n\n",
        "Rows,2,Pages,1\n",
    ],
    ids=lambda text: text[:8],
)
def test_the_header_is_the_row_that_names_the_roles(saved, titles):
    assert tally(read(saved(titles + REPORT.format("A")))) == TOTALS


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d %I:%M %p",
        "%Y-%m-%dT%H:%M:%SZ",
        "%d/%m/%Y %H:%M",
        "%m/%d/%y %I:%M:%S %p",
        "%d.%m.%Y %H:%M:%S",
        "%b %d, %Y at %I:%M\u202f%p",
        "%d/%b/%Y:%H:%M:%S +0000",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%Y/%m/%d %H:%M:%S.%f",
    ],
)
def test_spellings_of_a_time(short_batches, spelling):
    times = pd.date_range("2025-03-01", periods=600, freq="37min", unit="s")
    rows = read_rows(FRAME.assign(timestamp=times.strftime(spelling)))
    assert rows.has_dates
    assert rows.time.tolist() == times.astype(int).tolist()


def test_zones_and_numbers_that_are_dates(short_batches):
    noon = ["2025-07-01 12:00"] * 300 + ["2025-07-01T14:00+02:00", "2025-07-01 8:00 AM EDT"] * 150
    assert set(read_rows(FRAME.assign(time=noon)).time) == {1_751_371_200}
    for date in 20250701, 45839, 1_751_328_000_000:
        assert read(FRAME.assign(date=date)).starts == ["2025-07-01"]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_policys_export_is_read_by_its_roles(tmp_path, suffix):
    arms, sums = ["=SUM(A1)", "-5% 'off'", "plain"], {}
    with Policy.open(tmp_path / "ads.sqlite", bandits.Exp3(), arms, seed=0) as policy:
        for i in range(60):
            policy.update(decision := policy.choose(), i % 2)
            n, x = sums.get(decision.arm, (0, 0))
            sums[decision.arm] = n + 1, x + i % 2
        policy.choose()
        policy.export(path := tmp_path / f"log.{suffix}")
    frame = pd.read_csv(path) if suffix == "csv" else pd.read_parquet(path)
    for source in path, frame[frame.columns[::-1]].assign(region="EU").drop(columns="decision"):
        log = read(source)
        assert (tally(log), log.skipped, log.columns["propensity"]) == (sums, 1, "probability")


def test_features_are_numbers_or_indicators(saved):
    path = saved("arm,click,age,os\na,1,30,ios\nb,0,41.5,android\nb,1,oops,ios\n")
    with pytest.raises(InputError, match="line 4: column 'age' holds 'oops'"):
        read_rows(path, ReadOptions(features=("age", "os")))
    rows = read_rows(path, ReadOptions(features=("age", "os"), skip_bad_rows=True))
    assert rows.feature_names == ["age", "os=android", "os=ios"]
    assert rows.features.tolist() == [[30, 0, 1], [41.5, 1, 0]]

    names, table, classes, codes = read_labelled(saved("size,os,kind\n1,x,dog\n2,y,cat\n"))
    assert (names, table.tolist()) == (["size", "os=x", "os=y"], [[1, 1, 0], [2, 0, 1]])
    assert [classes[code] for code in codes] == ["dog", "cat"]


def test_weights_match_pandas():
    generator = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "arm": generator.choice(list("abc"), 70_000),
            "revenue": generator.random(70_000),
            "propensity": generator.uniform(0.1, 0.9, 70_000),
            "time": generator.random(70_000),
        }
    )
    weighted = frame.assign(w=1 / frame.propensity, wx=frame.revenue / frame.propensity)
    sums = weighted.groupby("arm").sum()
    assert means(read(frame)) == (sums.wx / sums.w).to_dict()


def test_ids_get_one_code_across_batches(short_batches):
    users = [f"u{i % 400}" for i in range(600)]
    source = read_rows(FRAME.assign(user_id=users)).source
    assert (source.texts.take(source.codes).to_pylist(), source.distinct()) == (users, 400)


def test_a_key_that_only_the_last_line_has(saved):
    last = '{"variant":"A","clicked":1,"experiment":"second"}'
    with pytest.raises(InputError, match="--by experiment"):
        read(saved(FRAME.to_json(orient="records", lines=True) + last, "log.jsonl"))
