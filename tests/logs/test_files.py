import gzip

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from unswayed.core.errors import InputError
from unswayed.logs import decoding, matrix, scanning
from unswayed.logs.files import open_table
from unswayed.logs.matrix import read_matrix

NAN = np.nan


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_matrix(path, **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "a,b,c\n0.5,1,2\n0.25,1234.5,3\n",
        "\ufeffa,b,c\r\n0.5,1,2\n0.25,1234.5,3",
        "a,b,c\r0.5,1,2\r0.25,1234.5,3\r",
        "a\tb\tc\n0.5\t1\t2\n0.25\t1234.5\t3\n",
        "a b c\n0.5 1 2\n0.25 1234.5 3\n",
        "a;b;c\n0,5;1;2\n0,25;1.234,5;3\n",
        "sep=;\na;b;c\n0,5;1;2\n0,25;1\xa0234,5;3\n",
        '"a", "b", "c"\n5e-1, true, 2\n0.25,"1,234.5", 3 \n',
        "Latency by host\nRows,2\n\na,b,c\n0.5,1,2\n\n  \n0.25,1234.5,3\n\n",
        "Europe,,Asia\na,b,c\n0.5,1,2\n0.25,1234.5,3\n",
        "a,b,c,\n0.5,1,2,\n0.25,1234.5,3,\n,,,\n",
        ",a,b,c\n0,0.5,1,2\n1,0.25,1234.5,3\n",
        "Time,a,b,c\n17,0.5,1,2\n12,0.25,1234.5,3\n",
        "when,a,b,c\n2024-01-01,0.5,1,2\n2024-01-02,0.25,1234.5,3\n",
        "a,b,c,round\n0.5,1,2,1\n0.25,1234.5,3,2\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, text):
    names, values = read(text)
    assert names == ["a", "b", "c"]
    assert values.tolist() == [[0.5, 1, 2], [0.25, 1234.5, 3]]


def test_every_format_gives_the_same_table(tmp_path):
    folder = tmp_path / "it's [a=1] *"
    folder.mkdir()
    frame = pl.DataFrame({"x 007": [0.5, None], "it's": [1, 2]})
    frame.write_parquet(folder / "t.parquet")
    frame.write_ndjson(folder / "t.jsonl")
    (folder / "t.CSV.GZ").write_bytes(gzip.compress(frame.write_csv().encode()))
    book = openpyxl.Workbook()
    for row in ["A title"], [], frame.columns, *frame.rows():
        book.active.append(row)
    book.save(folder / "t.xlsx")
    for path in folder.iterdir():
        names, values = read_matrix(path)
        assert names == frame.columns
        np.testing.assert_array_equal(values, [[0.5, 1], [NAN, 2]])
    for source in frame, pd.DataFrame(frame.to_dict(as_series=False)):
        with open_table(source) as sheet:
            np.testing.assert_array_equal(matrix.as_matrix(sheet)[1], [[0.5, 1], [NAN, 2]])


@pytest.mark.parametrize(
    ("text", "names", "rounds"),
    [
        ("1,2,3\n4,5,6\n", ["0", "1", "2"], 2),
        ("0,1\n1,0\n0,1\n", ["0", "1"], 3),
        ("0,1\n0.5,0.25\n", ["0", "1"], 1),
        ("0,1,2\n0,1,1\n", ["0", "1", "2"], 1),
        (",0,1\n0,0.5,0.25\n", ["0", "1"], 1),
        ("time,101,007\n5,1,2\n", ["101", "007"], 1),
        ("s,t\n1,1\n0,0\n1,1\n", ["s", "t"], 3),
    ],
)
def test_numbers_in_the_first_row_are_names_only_when_they_cannot_be_data(
    read, text, names, rounds
):
    found, values = read(text)
    assert (found, len(values)) == (names, rounds)


@pytest.mark.parametrize(("cell", "marker"), [("NA", "NA"), ("0.0", 0), ("-1", "-1"), ("", None)])
def test_missing_cells_keep_their_place(read, cell, marker):
    _, values = read(f"a,b\n{cell},1\n,\n2,{cell}\n", missing=marker)
    np.testing.assert_array_equal(values, [[NAN, 1], [NAN, NAN], [2, NAN]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b,c\n1,2\n3,4,5\n6,7,8\n", "line 2: expected 3 cells, not '1,2'"),
        ("1,2\n3,4,5\n6,7,8\n", "line 2: expected 2 cells"),
        ("a,b\n" + "1,2\n" * 5000 + "1,2,3\n", "line 5,002: expected 2 cells"),
        ('a,b\n1,"2\n3,4\n', "line 2"),
        ("Title\n\na,b\n1,2\n\n3,oops\n", "line 6: column 'b' holds 'oops'"),
        ("a,b\nms,ms\n1,2\n", "line 2: column 'a' holds 'ms'"),
        ("a,b\n1,inf\n", "not a finite number"),
        ("a;b\n1,234;2\n", "ambiguous"),
        ("day,a,b\n1,1,2\n2,3,4\nMean,2,3\n", "line 4.*summary"),
        ("n,a,b\n1,5,2\n2,3,4\n3,1,1\n", "looks like a time"),
        ("".join(f"{1_700_000_000 + t * t},1,0\n" for t in range(9)), "looks like a time"),
        ("a,b,a\n1,2,3\n", "2 columns called 'a'"),
        ("a,b\n", "no rows"),
        ("", "empty"),
        ("é,b\n".encode() + b"1,2\n\xe9,2", "mixes UTF-8 with another encoding"),
        ("a,b\n$1,€2\n", "one currency"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_bad_tables_name_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize("name", ["t.parquet", "t.xlsx", "t.csv.gz", "t.jsonl"])
def test_damaged_and_absent_files_are_input_errors(read, tmp_path, name):
    with pytest.raises(InputError, match="No such file"):
        read_matrix(tmp_path / name)
    with pytest.raises(InputError, match=name):
        read("not what the name says", name)


def test_a_cut_off_or_swelling_gzip_file_is_refused(read, monkeypatch):
    packed = gzip.compress(b"a,b\n" + b"1,2\n" * 10_000)
    with pytest.raises(InputError, match="ended before"):
        read(packed[:-20], "t.csv.gz")
    monkeypatch.setattr(decoding, "MAX_TEXT_BYTES", 1_000)
    with pytest.raises(InputError, match="limit"):
        read(packed, "t.csv.gz")


def test_a_late_broken_json_line_is_named(read):
    with pytest.raises(InputError, match=r"line 30[12]"):
        read('{"a": 1, "b": 2}\n' * 300 + '{"a": 1, "b"\n', "t.jsonl")


def test_limits(read, monkeypatch):
    monkeypatch.setattr(matrix, "MAX_CELLS", 4)
    with pytest.raises(InputError, match="more than 2 rows"):
        read("a,b\n1,2\n1,2\n1,2\n")
    monkeypatch.setattr(decoding, "MAX_TEXT_BYTES", 4)
    with pytest.raises(InputError, match="limit"):
        read("a,b\n1,2\n")


def test_duckdb_may_not_fetch_extensions(tmp_path):
    with scanning.connect(tmp_path) as db:
        setting = db.sql("SELECT current_setting('autoinstall_known_extensions')")
        assert setting.fetchall() == [(False,)]


@pytest.mark.parametrize("last", ["Total,4,6", "Summe,4,6"])
def test_a_closing_total_is_no_round(read, last):
    assert read(f"day,a,b\n1,1,2\n2,3,4\n{last}\n")[1].tolist() == [[1, 2], [3, 4]]


@settings(derandomize=True, deadline=None, max_examples=15)
@given(
    arrays(float, st.tuples(st.integers(1, 2), st.integers(2, 5)), elements=st.floats(-1e9, 1e9)),
    st.sampled_from(",;\t "),
)
def test_what_numpy_saves_comes_back_exactly(tmp_path_factory, values, separator):
    path = tmp_path_factory.mktemp("saved") / "table.txt"
    np.savetxt(path, values, delimiter=separator)
    np.testing.assert_array_equal(read_matrix(path)[1], values)


def test_the_latency_table(shared_data):
    names, values = read_matrix(shared_data / "seattle_rtt.csv", missing=0)
    assert (names[0], values.shape, np.isnan(values).sum()) == ("node1", (688, 98), 1036)
