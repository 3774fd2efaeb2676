"""Point 4: tables as they are."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from tests.contract.subjects import (
    assert_same,
    each,
    holds_rows_out,
    makes_indicators,
    mixed_table,
    outputs,
    refit,
    sample,
    takes_categories,
    takes_random_steps,
)


@each(takes_categories)
def test_every_spelling_of_a_table_gives_the_same_fit(estimator):
    X, y = sample(estimator)
    table = mixed_table(X)
    polars = pl.DataFrame(table.to_dict("list"))
    expected = refit(estimator, table, y)
    for other in (
        table.astype({"colour": "category"}),
        table.astype(object),
        table.convert_dtypes(),
        table.set_axis(np.arange(len(table))[::-1]),
        polars,
        polars.cast({"colour": pl.Categorical}),
    ):
        assert_same(refit(estimator, other, y), expected)
        assert_same(refit(estimator, table, y, other), expected)


@each(takes_categories)
def test_raw_columns_are_counted_and_named(estimator):
    X, y = sample(estimator)
    estimator.fit(mixed_table(X), y)
    assert estimator.n_features_in_ == 4
    assert list(estimator.feature_names_in_) == ["a", "colour", "b", "flag"]


@each(lambda estimator: makes_indicators(estimator) and not hasattr(estimator, "transform"))
def test_categories_are_indicators_and_an_unseen_level_sets_none(estimator):
    X, y = sample(estimator)
    table = mixed_table(X)
    new = table.assign(colour=table["colour"].replace("red", "mauve"))

    has_reference = getattr(estimator.fit(table, y), "coding_", None) == "reference"

    def by_hand(frame):
        indicators = [
            frame["colour"] == level for level in ("blue", "green", "red")[has_reference:]
        ]
        return np.column_stack([frame["a"], *indicators, frame["b"], frame["flag"]])

    assert_same(refit(estimator, table, y, new), refit(estimator, by_hand(table), y, by_hand(new)))


@each(lambda estimator: not get_tags(estimator).input_tags.allow_nan)
@pytest.mark.parametrize("column", ["b", "colour"])
def test_a_blank_is_refused_by_column(estimator, column):
    X, y = sample(estimator)
    table = mixed_table(X)
    holed = table.assign(**{column: table[column].mask(table.index == 7)})
    message = rf"'{column}' has a blank \(NaN\) in row 7.*TableEncoder"
    with pytest.raises(ValueError, match=message):
        estimator.fit(holed, y)
    with pytest.raises(ValueError, match=message):
        outputs(estimator.fit(table, y), holed)


@each()
def test_a_word_among_numbers_is_refused_by_column(estimator):
    X, y = sample(estimator)
    table = pd.DataFrame(X, columns=list("abcd"))
    with pytest.raises(ValueError, match=r"'c'.*'many'"):
        outputs(estimator.fit(table, y), table.assign(c="many"))


@each(
    lambda e: (
        has_fit_parameter(e, "sample_weight") and not (holds_rows_out(e) or takes_random_steps(e))
    )
)
def test_integer_weights_are_repeated_rows(estimator):
    X, y = sample(estimator)
    counts = np.arange(len(X)) % 3
    repeated = refit(estimator, X.repeat(counts, 0), y.repeat(counts), X)
    assert_same(refit(estimator, X, y, sample_weight=counts), repeated, 1e-6)


@each(lambda estimator: get_tags(estimator).input_tags.sparse)
def test_sparse_and_dense_rows_mix_freely(estimator):
    X, y = sample(estimator, n_columns=8)
    X[np.abs(X) < 0.7] = 0
    expected = refit(estimator, X, y)
    for fitted_on, applied_to in [
        (sparse.csr_array(X), X),
        (X, sparse.csc_matrix(X)),
        (sparse.coo_array(X),) * 2,
    ]:
        assert_same(refit(estimator, fitted_on, y, applied_to), expected, 1e-6)


@each(lambda estimator: get_tags(estimator).input_tags.sparse)
@pytest.mark.filterwarnings("ignore::likelier.CollinearityWarning")
def test_sparse_input_is_not_made_dense(estimator):
    X, y = sample(estimator, n_rows=400)
    wide = sparse.hstack([X, sparse.random_array((400, 200_000), density=5e-5, rng=0)]).tocsr()
    use = estimator.score if hasattr(estimator, "score") else lambda X, y: outputs(estimator, X)
    estimator.fit(wide, y)
    use(wide, y)  # compiling allocates too
    tracemalloc.start()
    estimator.fit(wide, y)
    use(wide, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 400 * 200_000 / 5
