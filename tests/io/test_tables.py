"""A file as people save it gives the clean file's table, or a message that names the cause."""

import gzip
import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

from likelier.cli.files import DataFile
from likelier.io.cells import Interpreter
from likelier.io.table_file import Reading, read_table
from likelier.io.table_writer import write_csv

CLEAN = 'mass,place,ok\n1234.5,Zürich,true\n,"a, b",false\n-2,,true\n'


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", kinds=None, **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        reading = Reading(**options)
        return Interpreter(reading).read(read_table(tmp_path / name, reading), kinds or {})

    return read


def test_the_clean_file(read):
    frame = read(CLEAN)
    np.testing.assert_array_equal(frame["mass"], [1234.5, np.nan, -2])
    assert frame["place"].fillna("blank").tolist() == ["Zürich", "a, b", "blank"]
    assert frame["ok"].tolist() == [True, False, True]


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        CLEAN.replace(',"', ', "'),
        "Survey of 2026\n\n" + CLEAN,
        "Survey of 2026,,\n,,\n" + CLEAN + ",,\n\n  \n",
        CLEAN.replace("\n", ",\n"),
        'mass ,place,ok\n 1234.5 , Zürich ,TRUE\nNA,"a, b",False\n-2,N/A,True\n',
        "mass;place;ok\n1234,5;Zürich;true\n;a, b;false\n-2;;true\n",
        "mass;place;ok\n1.234,5;Zürich;true\n-;a, b;false\n-2;;true\n",
        "mass\tplace\tok\n1,234.5\tZürich\ttrue\n?\ta, b\tfalse\n-2\t\ttrue\n",
        CLEAN.replace("1234.5", "1 234.5"),
    ],
)
def test_other_ways_to_save_it(read, content):
    assert_frame_equal(read(content), read(CLEAN))


def test_compression_and_a_stated_encoding(read):
    assert_frame_equal(read(gzip.compress(CLEAN.encode()), "table.csv.gz"), read(CLEAN))
    assert_frame_equal(read(CLEAN.encode("cp1252"), encoding="cp1252"), read(CLEAN))


@pytest.mark.parametrize(("decimal", "value"), [(",", 1.234), (".", 1234)])
def test_the_decimal_mark_settles_an_open_number(read, decimal, value):
    assert read("a;b\n1,234;x\n", decimal=decimal)["a"][0] == value


def test_one_column_shows_the_decimal_mark_of_the_others(read):
    assert read("a;b;c\n1,234;1.234;0,5\n").iloc[0].tolist() == [1.234, 1234, 0.5]


def test_a_category_keeps_its_spelling(read):
    assert read("zip,n\n01234,1\n", kinds={"zip": "category"})["zip"][0] == "01234"


def test_a_pandas_index_does_not_hide_the_header(read):
    assert list(read(",x\n0,0.5\n1,0.7\n")) == ["(column 1)", "x"]


def test_whole_numbers_are_the_same_levels_with_a_decimal_point(read):
    assert read("k,n\n1.0,1\n20,1\n", kinds={"k": "category"})["k"].tolist() == ["1", "20"]


@pytest.mark.parametrize(
    ("kind", "cell"),
    [("number", "true"), ("number", "2020-01-01"), ("time", "44197"), ("boolean", "7")],
)
def test_a_known_kind_admits_no_other(read, kind, cell):
    with pytest.raises(ValueError, match=f"'a' has '{cell}'"):
        read(f"a,b\n{cell},x\n", kinds={"a": kind})


def test_iso_dates_are_times(read):
    assert read("day,n\n2027-01-31,1\n")["day"][0] == pd.Timestamp(2027, 1, 31)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        ("a,a\n1,2\n", "more than one column named 'a'"),
        ("a,b,c\n1,2,3\n4,5\n", "header has 3 cells, and line 3 has 2"),
        ('a,b\n1,x\n2,"5 inch\n3,y\n', "line 3 has an unclosed"),
        ("a,b\n1,x\n2,y\nthree,z\n", "'a' has 'three' in data row 3.*--categorical"),
        ("a,b\n$5,x\n$6,y\n", r"'a' has '\$5' in data row 1"),
        ("a;b\n1,234;x\n", "'1,234' in data row 1.*--decimal"),
        ("a,b\n" + "".join(f"{k}.5 mm,x\n" for k in range(9)), "'0.5 mm' in data row 1"),
        ("a,b\nx,1\ny,2\nTotal,3\n", "'Total', looks like totals"),
        ("a,b\n01/02/2027,x\n", "'01/02/2027'.*--dates dmy"),
        ("a,b\nZürich,1\n".encode("cp1252"), "--encoding"),
    ],
)
def test_what_cannot_be_read_is_named(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_text_stays_text_in_a_spreadsheet():
    cells = ["=1+1", "@SUM(A1)", "+cmd", "-2+3", "-", "-1.5", "a=b", "<=50K"]
    stream = io.BytesIO()
    write_csv([pa.table({"=name": cells})], stream)
    expected = ["'=name", "'=1+1", "'@SUM(A1)", "'+cmd", "'-2+3", *cells[4:]]
    assert stream.getvalue().decode().split() == expected


@pytest.mark.parametrize(
    ("first", "second", "options"),
    [
        ("02/01/2027", "31/01/2027", {}),
        ("1/2/2027", "1/31/2027", {}),
        ("02.01.2027", "31.01.2027", {}),
        ("2027/01/02", "2027/1/31", {}),
        ("2 Jan 2027", "31-JAN-2027", {}),
        ('"January 2, 2027"', '"Sun, Jan 31st, 2027"', {}),
        ("02/01/2027 00:00", "2027-01-31", {"dates": "dmy"}),
        ("1/2/27 12:00 AM", "31-Jan-27", {"dates": "mdy"}),
    ],
)
def test_dates_as_people_write_them(read, first, second, options):
    found = read(f"day,n\n{first},1\n,2\n{second},3\n", **options)["day"]
    assert found.tolist() == [pd.Timestamp(2027, 1, 2), pd.NaT, pd.Timestamp(2027, 1, 31)]


@pytest.mark.parametrize(
    ("content", "message", "options", "expected"),
    [
        ("a,b\nkg,x\n1,y\n2,z\n", "'kg' in data row 1.*--skip-first 1", {"skip_first": 1}, [1, 2]),
        ("b,a\nx,1\ny,2\nTotal,3\n", "'b' is 'Total'.*--skip-last 1", {"skip_last": 1}, [1, 2]),
        ("b,a\nx,1\ny,2\nTotal,3\n", "--skip-last 0", {"skip_last": 0}, [1, 2, 3]),
        ("a,b\n1,x\ntbd,y\n2,z\n", "'tbd' in data row 2.*--blank", {"blanks": ("tbd",)}, [1, 2]),
        ("a;b\n1.234;x\n12;y\n", "'1.234' in data row 1.*--decimal", {"decimal": ","}, [1234, 12]),
        ("a,b\n31/12/70,x\n", "century.*--dates", {"dates": "dmy"}, [pd.Timestamp(1970, 12, 31)]),
    ],
)
def test_an_open_meaning_names_the_cell_and_the_option(read, content, message, options, expected):
    with pytest.raises(ValueError, match=message):
        read(content)
    assert read(content, **options)["a"].dropna().tolist() == expected


@pytest.mark.parametrize("bad", ["01/31/2027", "30/02/2027", "soon"])
def test_a_date_that_breaks_the_columns_order_is_named(read, bad):
    with pytest.raises(ValueError, match=f"'{bad}' in data row 3"):
        read(f"day,n\n31/01/2027,1\n13/01/2027,2\n{bad},3\n")


def test_a_workbook_is_read_as_its_text_would_be(read, tmp_path):
    clean = read(CLEAN).assign(day=pd.to_datetime(["2027-01-02 10:30", None, "2027-02-01 00:00"]))
    with pd.ExcelWriter(tmp_path / "made.xlsx") as book:
        pd.DataFrame([["Survey"]]).to_excel(book, sheet_name="data", header=False, index=False)
        clean.to_excel(book, sheet_name="data", startrow=2, startcol=1, index=False)
        pd.DataFrame([["Notes"]]).to_excel(book, sheet_name="about")
    content = (tmp_path / "made.xlsx").read_bytes()
    assert_frame_equal(read(content, "table.xlsx", sheet="data"), clean)
    with pytest.raises(ValueError, match=r"'data', 'about'.*--sheet"):
        read(content, "table.xlsx")
    with pytest.raises(ValueError, match="damaged"):
        read(content[:-100], "table.xlsx")


def test_a_table_past_the_limits_is_refused_from_its_start(read, monkeypatch):
    with pytest.raises(ValueError, match="20,001 columns, and the limit is 20,000"):
        read(",".join(f"c{k}" for k in range(20_001)) + "\n")
    monkeypatch.setattr("likelier.core.checks.available_memory", lambda needed: 1e7)
    with pytest.raises(MemoryError, match=r"about [34]\d\d,\d{3} cells"):
        read("a,b\n" + "1,2\n" * 200_000 + '"unread')


def test_files_of_a_folder_may_type_a_column_differently(tmp_path):
    pd.DataFrame({"s": [None, None], "n": [1, 2]}).to_parquet(tmp_path / "0.parquet")
    pd.DataFrame({"n": [0.5], "s": ["a"]}).to_parquet(tmp_path / "1.parquet")
    frame = DataFile(tmp_path).frame(["s", "n"], {})
    assert frame["n"].tolist() == [1, 2, 0.5]
    assert frame["s"].isna().tolist() == [True, True, False]
