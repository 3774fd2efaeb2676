import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import likelier as lk

nan = np.nan


@pytest.fixture(params=[pd.DataFrame, pl.DataFrame])
def frame(request):
    return request.param


@pytest.mark.parametrize(
    ("coding", "names", "expected"),
    [
        ("indicators", ["c=a", "c=b", "c=(blank)"], [[0, 1, 0], [0, 0, 1], [0, 0, 0]]),
        ("reference", ["c=b", "c=(blank)"], [[1, 0], [0, 1], [0, 0]]),
        ("codes", ["c"], [[1], [2], [-1]]),
    ],
)
def test_the_three_codings_of_a_level_a_blank_and_a_stranger(frame, coding, names, expected):
    encoder = lk.TableEncoder(coding=coding).fit(frame({"c": ["b", "a", None]}))
    assert list(encoder.get_feature_names_out()) == names
    assert_array_equal(encoder.transform(frame({"c": ["b", None, "z"]})), expected)


@pytest.mark.parametrize(("impute", "fill"), [("median", 2.0), ("mean", 4.0), (None, nan)])
def test_blank_numbers_are_filled_from_the_training_rows(frame, impute, fill):
    encoder = lk.TableEncoder(impute=impute, scale=False, mark_blanks=True)
    encoder.fit(frame({"x": [1.0, 2.0, None, 9.0]}))
    assert_array_equal(encoder.transform(frame({"x": [None, 50.0]})), [[fill, 1], [50, 0]])
    assert list(encoder.get_feature_names_out()) == ["x", "x=(blank)"]


def test_without_imputing_a_blank_category_stays_blank(frame):
    out = lk.TableEncoder(impute=None).fit_transform(frame({"c": ["a", None, "b"]}))
    assert_array_equal(out, [[1, 0], [nan, nan], [0, 1]])


def test_numbers_are_standardised_and_nothing_else_is(frame):
    table = frame(
        {"x": [1.7e9, 1.7e9 + 2], "flat": [0.1, 0.1], "yes": [True, False], "void": [None, None]}
    )
    assert_array_equal(lk.TableEncoder().fit_transform(table), [[-1, 0, 1, 1], [1, 0, 0, 1]])


def test_dates_and_durations_become_seconds(frame):
    table = frame(
        {"when": [dt.datetime(1970, 1, 2), None], "long": [dt.timedelta(minutes=1), None]}
    )
    out = lk.TableEncoder(scale=False, impute=None).fit_transform(table)
    assert_array_equal(out, [[86400, 60], [nan, nan]])


def test_date_objects_are_times_and_no_other_kind_passes_for_them(frame):
    encoder = lk.TableEncoder(scale=False).fit(frame({"day": [dt.date(1970, 1, 2)], "n": [1]}))
    assert_array_equal(
        encoder.transform(frame({"day": [dt.date(1970, 1, 3)], "n": [1]})), [[172800, 1]]
    )
    for wrong in (20200101, dt.datetime(2020, 1, 1)):
        with pytest.raises(ValueError, match=r"held a (time|number) in fitting"):
            encoder.transform(frame({"day": [wrong], "n": [wrong]}))


def test_objects_are_read_for_what_they_hold():
    table = pd.DataFrame({"n": [Decimal("1.5"), None], "b": [True, None], "mixed": [1, "a"]})
    encoder = lk.TableEncoder().fit(table)
    assert [column.kind for column in encoder.schema_.columns] == ["number", "boolean", "category"]
    assert_allclose(encoder.fill_[:2], [1.5, 1.0])


def test_a_declared_order_sets_the_reference_level():
    sizes = pd.Categorical(["big", "small"], categories=["small", "unused", "big"])
    encoder = lk.TableEncoder(coding="reference").fit(pd.DataFrame({"size": sizes}))
    assert list(encoder.get_feature_names_out()) == ["size=big"]


def test_a_whole_number_is_the_same_level_as_an_integer_or_a_float():
    encoder = lk.TableEncoder(coding="codes").fit(pd.DataFrame({"k": pd.Categorical([10, 20])}))
    assert_array_equal(encoder.transform(pd.DataFrame({"k": [20.0, nan, 10.0]})), [[1], [-1], [0]])


def test_max_levels_keeps_the_most_frequent(frame):
    encoder = lk.TableEncoder(max_levels=2).fit(frame({"c": list("azzzbb")}))
    assert list(encoder.get_feature_names_out()) == ["c=b", "c=z"]


def test_a_column_of_lists_is_refused_by_name():
    with pytest.raises(ValueError, match="'tags'"):
        lk.TableEncoder().fit(pd.DataFrame({"tags": [[1], [2]]}))
