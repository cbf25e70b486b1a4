"""One table, saved in every way that the reader takes."""

import gzip

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.io
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import people

from polytrain import InputError
from polytrain.data import files
from polytrain.data.files import delimited
from polytrain.data.kinds import interpret
from polytrain.data.table import Text

FRAME = people(60).assign(day=pd.date_range("2024-01-05", periods=60))
CLEAN = FRAME.to_csv(index=False)
LINES = CLEAN.splitlines()
SEMI = FRAME.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y")


def cells(path, expected=("bought",)):
    columns = interpret(files.read(path, files.Hints(expected))).table.columns
    return {
        name.lower(): np.array(x.levels)[x.codes] if isinstance(x, Text) else x
        for name, x in columns.items()
    }


def check(path, expected=("bought",)):
    found = cells(path, expected)
    assert list(found) == list(FRAME)
    for name in ("age", "visits", "spend"):
        np.testing.assert_array_equal(found[name], FRAME[name])
    for name in ("city", "bought"):
        assert found[name].tolist() == FRAME[name].str.casefold().tolist()
    assert found["day"].tolist() == list(range(19727, 19787))


VARIANTS = {
    "clean": CLEAN.encode(),
    "semicolons and decimal commas": SEMI.encode(),
    "tabs": FRAME.to_csv(index=False, sep="\t").encode(),
    "bars": FRAME.to_csv(index=False, sep="|").encode(),
    "all quoted": FRAME.to_csv(index=False, quoting=1).encode(),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=",").encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "windows-1252": SEMI.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "mixed line ends": "".join(
        x + ["\n", "\r\n", "\r"][i % 3] for i, x in enumerate(LINES)
    ).encode(),
    "blank rows": "\n\n".join(["", *LINES, "  "]).encode(),
    "separator-only rows": "\n".join([*LINES[:9], ",,,,,", *LINES[9:], ", ,"]).encode(),
    "title": ("Sales, by city\nExported today,,,,,\n\n" + CLEAN).encode(),
    "sep line": ("sep=;\n" + SEMI).encode(),
    "trailing separators": "\n".join(x + ",," for x in LINES).encode(),
    "trailing separators on rows": "\n".join([LINES[0]] + [x + "," for x in LINES[1:]]).encode(),
    "spaces": SEMI.replace(";", "  ;  ").encode(),
    "spaces before quotes": FRAME.to_csv(index=False, quoting=1).replace('","', '" ,  "').encode(),
    "upper case": CLEAN.upper().encode(),
    "markers": FRAME.to_csv(index=False, na_rep="#DIV/0!").encode(),
    "pandas index": FRAME.to_csv().encode(),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_every_way_of_saving_gives_the_same_table(name, tmp_path, monkeypatch):
    (path := tmp_path / "it's [1].csv").write_bytes(VARIANTS[name])
    check(path)
    check(path, expected=())
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 900)
    monkeypatch.setattr(delimited, "_HEAD_CHARACTERS", 1)
    monkeypatch.setattr(delimited, "_HEAD_LINES", 30)
    check(path)


def test_other_formats(tmp_path):
    frame = pl.read_csv(CLEAN.encode(), try_parse_dates=True)
    with (tmp_path / "a[1].parquet").open("wb") as file:
        frame.write_parquet(file)
    FRAME.to_json(tmp_path / "a.jsonl.gz", orient="records", lines=True, date_format="iso")
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"Read me": ["nothing here"]}).to_excel(book, sheet_name="cover")
        FRAME.to_excel(book, sheet_name="data", index=False, startrow=2, startcol=1)
    plain = {
        name: np.array(x.astype(str).tolist() if x.dtype.kind != "f" else x)
        for name, x in FRAME.items()
    }
    np.savez(tmp_path / "a.npz", **plain)
    scipy.io.savemat(tmp_path / "a.mat", plain | {"city": plain["city"].astype(object), "n": 60})
    for name in ("a[1].parquet", "a.jsonl.gz", "a.xlsx", "a.npz", "a.mat"):
        check(tmp_path / name)


def test_a_matlab_matrix_may_have_an_example_in_each_column(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"X": np.arange(10.0).reshape(2, 5), "t": np.arange(5.0)})
    assert cells(tmp_path / "a.mat")["x[1]"].tolist() == [5, 6, 7, 8, 9]


@given(
    st.lists(
        st.text(" ,;\"'\nab\té", max_size=6).map(lambda text: f"<{text}>"), min_size=3, max_size=8
    )
)
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=25)
def test_any_text_survives_quoting(tmp_path, texts):
    frame = pd.DataFrame({"n": range(len(texts)), "text": texts, **dict.fromkeys("abcdef", 1)})
    frame.to_csv(tmp_path / "a.csv", index=False)
    column = files.read(tmp_path / "a.csv").columns["text"]
    assert [column.levels[code] for code in column.codes] == texts


def test_a_quotation_mark_in_tab_separated_text_is_only_a_character(tmp_path):
    (path := tmp_path / "a.tsv").write_text('y\ttext\na\t"Oh" he said\nb\t"never closed\nc\tfine\n')
    assert files.read(path).columns["text"].levels == ['"Oh" he said', '"never closed', "fine"]


def with_line(number, line):
    return "\n".join(["Title", "", *LINES[: number - 3], line, *LINES[number - 3 :]]).encode()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (with_line(40, "old,1,Köln,2,no,2024-01-01"), "column 'age', line 40: 'old'"),
        (with_line(40, "inf,1,Köln,2,no,2024-01-01"), "column 'age', line 40: 'inf'"),
        (with_line(12, "1,5,1,Köln,2,no,2024-01-01"), "line 12 has 7 cells, but the header has 6"),
        (with_line(12, "Total,7"), "line 12 has 2 cells"),
        (b'a,b,bought\n1,"x,2\n' + b"1,y,2\n" * 9, "quotation mark on or after line 2"),
        (b"a,a,bought\n1,2,3\n", "'a' twice"),
        (b"", "empty"),
        (b"a,bought\n", "no rows"),
        (gzip.compress(CLEAN.encode())[:-20], "Save it again"),
        (b"PK\x03\x04 broken", "not a whole spreadsheet"),
        (b"PAR1 broken", "Cannot read"),
        (b'{"a": 1}\n{"a": \n', "Cannot read"),
        (b"," * 30_000 + b"bought\n", "columns. Use at most 20,000"),
        (np.random.default_rng(0).bytes(5000), "Cannot read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_faulty_file_is_refused_with_the_place(content, message, tmp_path):
    (path := tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        cells(path)


def test_an_npz_with_a_pickle_is_not_unpickled(tmp_path):
    np.savez(tmp_path / "a.npz", x=np.array([{}, {}]))
    with pytest.raises(InputError, match="plain arrays"):
        files.read(tmp_path / "a.npz")
