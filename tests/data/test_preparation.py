"""Scaling, features, splits and leaks."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from polytrain.data.examples import Examples
from polytrain.data.features import Features
from polytrain.data.frames import from_frame
from polytrain.data.kinds import interpret
from polytrain.data.leaks import find_leaks
from polytrain.data.split import duplicate_groups, split, split_by_time
from polytrain.data.targets import Classes, Values


def typed(**columns):
    return interpret(from_frame(pd.DataFrame(columns)))


def test_features_by_hand():
    notes, rows = [], typed(n=[1, 3, np.nan, 2], c=["a", " A", None, "b"], same=[5] * 4)
    features = Features.fit(rows, np.ones(4), notes)
    assert features.input_names == ["n", "n is a gap", "c = ", "c = a", "c = b"]
    assert notes == ["Left out as constant: 'same'."]
    new = features.read(from_frame(pd.DataFrame({"C": ["B", "new", "?"], "n": ["3", "n/a", "2"]})))
    expected = [[1.5**0.5, 0, 0, 0, 1], [0, 1, 0, 0, 0], [0, 0, 1, 0, 0]]
    np.testing.assert_allclose(features.encode(new), expected, atol=1e-6)
    assert features.unseen(new) == {"c": 1}


def test_a_date_gives_the_day_of_the_week():
    rows = typed(day=pd.date_range("2024-01-01", periods=70))
    features = Features.fit(rows, np.ones(70), [])
    inputs = dict(zip(features.input_names, features.encode(rows.table).T, strict=True))
    week = inputs["day: sin of week"].reshape(10, 7)
    assert (week == week[0]).all() and len(set(week[0])) == 7
    assert not inputs["day: sin of day"].any()


@given(arrays(float, 30, elements=st.floats(-(2.0**40), 2.0**40, width=32), unique=True))
def test_scaling_standardises_and_keeps_the_order(values):
    rows = typed(x=values)
    scaled = Features.fit(rows, np.ones(30), []).encode(rows.table)[:, 0]
    np.testing.assert_allclose([scaled.mean(), scaled.std()], [0, 1], atol=1e-4)
    assert np.all(np.diff(scaled[np.argsort(values)]) >= 0)


def test_one_wild_value_does_not_flatten_a_column():
    rows = typed(x=np.r_[np.random.default_rng(0).normal(size=999), 1e12])
    assert Features.fit(rows, np.ones(1000), []).encode(rows.table)[:-1].std() > 0.5


@given(arrays(int, (2, 40), elements=st.integers(0, 12)), st.floats(0.05, 0.95), st.integers(0, 9))
def test_a_split_divides_rows_but_no_group_and_loses_no_class(labels, share, seed):
    groups, classes = labels
    kept, aside = split(groups, share, (seed,), classes)
    assert sorted([*kept, *aside]) == list(range(40))
    assert not set(groups[kept]) & set(groups[aside])
    assert set(classes[kept]) == set(classes)


def test_a_split_is_stratified():
    classes = np.repeat([0, 1, 2], [900, 90, 10])
    assert np.bincount(classes[split(np.arange(1000), 0.2, (0,), classes)[1]]).tolist() == [
        180,
        18,
        2,
    ]


def test_duplicates_stay_together_unless_they_are_the_distribution():
    x = np.r_[np.arange(1.0, 351).repeat(2), np.zeros(300)]
    kept, aside = split(duplicate_groups(typed(x=x, z=-x).table), 0.2, (0,))
    assert set(x[kept]) & set(x[aside]) == {0}
    assert np.mean(x[aside] == 0) == pytest.approx(0.3, abs=0.08)


def test_a_split_by_time_holds_out_the_latest():
    times = np.array([5, 1, 4, 4, 2, 3, 9, 0, 4, 7.0])
    assert sorted(times[split_by_time(times, 0.3)[1]]) == [5, 7, 9]


def test_only_a_column_that_gives_the_target_away_is_a_leak():
    x = np.sort(np.random.default_rng(0).normal(size=400))
    noisy, y = x + 0.3 * np.cos(np.arange(400)), (x > 0).astype(int)
    rows = typed(copy=np.exp(x), strong=noisy, word=np.where(y, "a", "b"), other=np.arange(400) % 2)
    assert find_leaks(Examples(rows, Classes(["y"], np.arange(2)), y, y + 1)) == ["copy", "word"]
    assert find_leaks(Examples(rows, Values(["y"], True), x[:, None], y + 1)) == ["copy"]


def test_a_split_is_random_even_for_data_simulated_from_the_same_seed():
    x = np.random.default_rng(0).random(1000)
    assert x[split(np.arange(1000), 0.2, (0, 0))[1]].mean() == pytest.approx(0.5, abs=0.08)
