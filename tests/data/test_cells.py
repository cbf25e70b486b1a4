"""Numbers, dates and kinds of column."""

import datetime as dt

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polytrain import InputError
from polytrain.data import dates, numbers
from polytrain.data.kinds import interpret
from polytrain.data.table import Table, Text


def read(cells, name="x", decimal=None, order=None):
    typed = interpret(Table({name: Text.of(cells)}, len(cells), decimal=decimal), order)
    return typed.table.columns.get(name), typed.notes


@given(
    st.floats(-1e12, 1e12),
    st.sampled_from([",.", ".,", " ,", "'.", "\u00a0,"]),
    st.sampled_from(["{}", "${}", "{} €"]),
)
def test_grouped_numbers_read_back(value, marks, frame):
    text = f"{value:,.2f}".translate({ord(","): marks[0], ord("."): marks[1]})
    assert numbers.parse(frame.format(text), marks[1]) == float(f"{value:.2f}")


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_any_float_reads_back(value):
    assert numbers.parse(repr(value), ".") == value


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("12.5%", 0.125),
        ("(3.5)", -3.5),
        ("−2", -2),
        ("2.5-", -2.5),
        ("TRUE", 1),
        ("1,23,456", 123456),
        ("1E3", 1000),
    ]
    + [
        (cell, None)
        for cell in ["1,5", "1.2.3", "12 kg", "<5", "inf", "1-2", "e5", ",", "$", "--1"]
    ],
)
def test_spellings(cell, value):
    assert numbers.parse(cell, ".") == value


@pytest.mark.parametrize("marker", ["", "n/a", "?", "#DIV/0!", "NULL", "-", "None"])
def test_a_marker_among_numbers_is_a_gap(marker):
    np.testing.assert_array_equal(read(["1.5", marker, "3"])[0], [1.5, np.nan, 3])


@pytest.mark.parametrize("strays", [["12 kg"], ["1,5"], ["<5"] * 30, [f"<{i}" for i in range(30)]])
def test_any_other_stray_is_named(strays):
    with pytest.raises(InputError, match=f"column 'x', row 50 .*'{strays[0]}' is not a number"):
        read([f"{i}.25" for i in range(50)] + strays)


def test_numbers_with_a_unit_are_not_taken_for_categories():
    with pytest.raises(InputError, match="'0 kg' is a number with a unit"):
        read([f"{i % 30} kg" for i in range(90)])
    assert len(read([f"{i}{seat}" for i in range(9) for seat in "ABC"] * 3)[0].levels) == 27


def test_a_mostly_numeric_set_of_codes_is_categories_with_a_note():
    column, notes = read(["0", "1", "2", "3+"] * 10)
    assert column.levels == ["0", "1", "2", "3+"]
    assert "'3+'" in notes[0]


def test_an_ambiguous_comma_is_refused_unless_something_settles_it():
    with pytest.raises(InputError, match=r"'1,234' could be 1234 or 1\.234"):
        read(["7", "1,234"])
    assert read(["7", "1,234"], decimal=".")[0][1] == 1234
    assert read(["7,5", "1,234"])[0][1] == 1.234
    assert read(["7", "1.234"], decimal=",")[0][1] == 1234


FORMATS = ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%y", "%d-%b-%Y", "%B %d, %Y", "%d %b %Y"]


@given(st.dates(dt.date(1970, 1, 1), dt.date(2060, 1, 1)), st.sampled_from(FORMATS))
def test_dates_read_back(date, form):
    assert dates.parse(date.strftime(form), "dmy") == (date - dt.date(1970, 1, 1)).days


def test_times_and_zones():
    for cell in ("1970-01-02T18:00:00Z", "1970-01-02 20:00+02:00", "1/2/1970 6:00 PM"):
        assert dates.parse(cell, "mdy") == 1.75
    assert dates.parse("1.2.10", "dmy") is None


def test_day_and_month_are_never_guessed():
    with pytest.raises(InputError, match="--dates dmy"):
        read(["01/02/1970", "03/01/1970"])
    assert read(["01/02/1970", "03/01/1970"], order="mdy")[0].tolist() == [1, 59]
    assert read(["01/02/1970", "13/01/1970"])[0].tolist() == [31, 12]
    with pytest.raises(InputError, match="'soon' is not a date"):
        read(["1970-01-02"] * 9 + ["soon"])


def test_identifiers_and_free_text_are_left_out_but_a_counter_is_not():
    counter = [str(i) for i in range(50)]
    assert "identifier" in read(counter, "customer_id")[1][0]
    assert "identifier" in read([f"C-{i}" for i in counter])[1][0]
    assert "free text" in read([f"a remark on {i}" for i in counter])[1][0]
    for name in ("day", "paid", "acid"):
        assert read(counter, name)[0].tolist() == list(range(50))


@pytest.mark.parametrize("form", ["CHF {}.50", "{},5 zł", "'{}.5", '="{}"'])
def test_other_marks_around_numbers_are_named_but_numbered_names_are_not(form):
    with pytest.raises(InputError, match="row 0"):
        read([form.format(i % 30) for i in range(90)])
    assert len(read([f"shop {i % 30}" for i in range(90)])[0].levels) == 30


def test_a_column_that_is_mostly_one_marker_is_still_numbers():
    with pytest.raises(InputError, match=r"'n\.d\.' is not a number"):
        read(["n.d."] * 200 + [f"{i}.5" for i in range(30)])


def test_a_bare_number_among_percentages_is_named():
    with pytest.raises(InputError, match="'15' is not a number like"):
        read(["12%", "0", "7%", "15", "9%"])


@pytest.mark.parametrize(
    "cell",
    [
        "1970-02-01 00:00:00 UTC",
        "01FEB1970",
        "Sun, 1st Feb 1970",
        "1. February 1970",
        "Feb 1970",
        "02/1970",
    ],
)
def test_more_ways_to_write_a_date(cell):
    assert read([cell])[0].tolist() == [31]


def test_a_known_order_is_never_overridden_and_a_short_year_first_is_noticed():
    with pytest.raises(InputError, match="'03/14/2024' is not a date"):
        read(["03/04/2024", "03/14/2024"], order="dmy")
    year_first = [f"24-01-{day:02}" for day in range(1, 29)]
    with pytest.raises(InputError, match="--dates ymd"):
        read(year_first)
    assert (
        read(year_first, order="ymd")[0][0] == read([f"{d:02}/01/24" for d in range(1, 29)])[0][0]
    )
