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
        (b"PAR1\x15 broken", "Cannot read"),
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


def written(tmp_path, lines):
    (tmp_path / "a.csv").write_text("\n".join(lines), "utf-8")
    return tmp_path / "a.csv"


@pytest.mark.parametrize("odd", ['"1,2"', "192.168.100.101"])
def test_text_in_one_column_does_not_change_the_decimal_mark_of_another(odd, tmp_path):
    notes = [odd] + (["ok"] if "," in odd else [odd]) * 9
    assert (
        cells(written(tmp_path, ["x,note"] + [f"1.013,{note}" for note in notes]))["x"][0] == 1.013
    )


def test_a_point_between_semicolons_is_not_guessed(tmp_path):
    with pytest.raises(InputError, match=r"line 3: '1\.200' could be 1\.2 or 1200"):
        cells(written(tmp_path, ["x;z", "950;1", "1.200;2"]))
    for other, value in [("0,5", 1200), ("0.5", 1.2)]:
        assert cells(written(tmp_path, ["x;z", "950;1", f"1.200;{other}"]))["x"][1] == value


def test_true_numbers_in_a_sheet_keep_their_value_beside_text_with_commas(tmp_path):
    pd.DataFrame({"x": [1.011, 1.021], "z": ["0,5", "1,5"]}).to_excel(
        tmp_path / "a.xlsx", index=False
    )
    for mark in (None, ","):
        columns = interpret(
            files.read(tmp_path / "a.xlsx", files.Hints(decimal=mark))
        ).table.columns
        assert [x.tolist() for x in columns.values()] == [[1.011, 1.021], [0.5, 1.5]]


def test_blocks_of_numbers_and_of_text_join_with_the_files_own_mark(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 100)
    monkeypatch.setattr(delimited, "_HEAD_CHARACTERS", 1)
    found = cells(written(tmp_path, ["x;z"] + ["1,125;0,5"] * 200 + ["-;0,5"]))["x"]
    np.testing.assert_array_equal(found, [1.125] * 200 + [np.nan])


def test_ditto_marks_do_not_merge_rows_but_an_address_may_span_lines(tmp_path):
    with pytest.raises(InputError, match="quotation mark on or after line 3"):
        cells(written(tmp_path, ["x,note,y", "4,a,0", '5,",1', '6,",0']))
    for lines in (
        ["x,to,y", '1,"12 Main St', 'Leeds, UK, LS1",0'],
        ["x,to", '1,"Flat 1', 'Leeds, UK"'],
    ):
        assert cells(written(tmp_path, lines))["x"].tolist() == [1]


def test_a_title_that_names_the_target_is_not_the_header(tmp_path):
    assert list(cells(written(tmp_path, ["Target,bought,", "c,d,bought", "p,q,r"]))) == [
        "c",
        "d",
        "bought",
    ]


def test_a_matrix_of_fewer_rows_than_columns_is_read_by_the_models_width(tmp_path):
    names = [f"X[{i}]" for i in range(4)]
    np.savez(tmp_path / "a.npz", X=np.arange(8).reshape(2, 4), names=np.array(names))
    scipy.io.savemat(tmp_path / "a.mat", {"X": np.arange(4)})
    assert cells(tmp_path / "a.npz", names)["x[3]"].tolist() == [3, 7]
    assert cells(tmp_path / "a.mat", names)["x[3]"].tolist() == [3]


def test_a_file_past_the_limit_is_refused_at_its_first_block(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 100_000)
    monkeypatch.setattr("polytrain.core.limits.MAX_ROWS", 200_000)
    path = written(tmp_path, ["PAR1,z"] + ["1,2"] * 500_000 + ["never,reached,here"])
    with pytest.raises(InputError, match=r"has [45]\d\d,\d+ rows. Use at most 200,000"):
        files.read(path)
