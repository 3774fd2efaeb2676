"""From a table as it is to complete, scaled numbers."""

from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from likelier.core.base import Estimator, fitting
from likelier.core.checks import check_choice, check_integer
from likelier.core.fold import fold
from likelier.core.inputs import check_finite, read_columns
from likelier.core.moments import Moments
from likelier.core.placement.partitioned import Partitioned
from likelier.core.placement.sampling import sampled_rows
from likelier.core.schema import CODINGS, UNSEEN, Coding, Schema, is_dask
from likelier.core.types import Array, Matrix, Table

_CELLS = 2**18


class TableEncoder(TransformerMixin, Estimator):
    """Fill blanks, standardise numbers and code categories.

    Strings and categories are expanded by `coding`, booleans become 0 and 1, and dates become
    seconds. A level that was not seen in fitting sets no indicator; its code is -1.

    Parameters
    ----------
    coding : "indicators", "reference" or "codes", default="indicators"
        A column for each level; for each but the first; or one column of the levels' positions.
    impute : "median", "mean" or None, default="median"
        What fills a blank number. A blank category is a level of its own. None keeps blanks as NaN.
    scale : bool, default=True
        Whether to centre numbers and dates, and divide them by their standard deviation.
    mark_blanks : bool, default=False
        Whether to append an indicator for each number column that had blanks in fitting.
    max_levels : int, default=None
        Keep only this many of a column's most frequent levels. The rest count as not seen.

    Attributes
    ----------
    schema_ : Schema or None
        Each column's kind and levels; None if all are numbers.
    fill_, mean_, scale_ : ndarray of shape (n_features_in_,)
        A column becomes `(x - mean_) / scale_`, with `fill_` for a blank x. All three come from
        the cells that are not blank.
    marked_ : ndarray of int
        The columns whose blanks have an indicator.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"mass": [1.0, None, 5.0], "sex": ["f", "m", None]})
    >>> TableEncoder(scale=False).set_output(transform="pandas").fit_transform(table)
       mass  sex=f  sex=m  sex=(blank)
    0   1.0    1.0    0.0          0.0
    1   3.0    0.0    1.0          0.0
    2   5.0    0.0    0.0          1.0
    """

    schema_: Schema | None
    _streams = True

    def __init__(
        self,
        *,
        coding: Coding = "indicators",
        impute: str | None = "median",
        scale: bool = True,
        mark_blanks: bool = False,
        max_levels: int | None = None,
    ) -> None:
        self.coding = coding
        self.impute = impute
        self.scale = scale
        self.mark_blanks = mark_blanks
        self.max_levels = max_levels

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Table, y: Any = None) -> Self:
        """Learn the levels, the values that fill blanks, and the scales."""
        self._learn(X)
        return self

    def fit_transform(self, X: Table, y: Any = None) -> Matrix:
        """`fit`, then `transform`, reading the table once."""
        if is_dask(X) or isinstance(X, Partitioned):
            return self.fit(X).transform(X)
        return self._encode(self._learn(X))

    def transform(self, X: Table) -> Matrix:
        """The table as a float64 array."""
        check_is_fitted(self)
        return self._encode(self._read(X, reset=False))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The output's column names: `name` for a number, and `name=level` for an indicator."""
        mixin: Any = OneToOneFeatureMixin  # it checks the names, or makes them up
        names = mixin.get_feature_names_out(self, input_features)
        outputs = (self.schema_ or Schema.of_numbers(names)).outputs(names, self.coding)
        return np.array([*outputs, *(f"{name}=(blank)" for name in names[self.marked_])], object)

    def _read(self, X: Table, **options: Any) -> Matrix:
        if sparse.issparse(X):
            raise TypeError("TableEncoder centres columns, so it does not take sparse input.")
        raw = read_columns(self, X, **options)
        check_finite(
            raw, "TableEncoder", getattr(self, "feature_names_in_", None), allow_blanks=True
        )
        return raw

    @fitting
    def _learn(self, X: Table) -> Matrix:
        check_choice("coding", self.coding, CODINGS)
        check_choice("impute", self.impute, ("median", "mean", None))
        check_choice("scale", self.scale, (True, False))
        check_choice("mark_blanks", self.mark_blanks, (True, False))
        if self.max_levels is not None:
            check_integer("max_levels", self.max_levels, at_least=1)
        imputes = self.impute is not None
        raw = self._read(X, reset=True, blank_level=imputes, max_levels=self.max_levels)

        n_columns = raw.shape[1]
        kinds = np.array(
            [
                column.kind
                for column in (self.schema_ or Schema.of_numbers(range(n_columns))).columns
            ]
        )
        self.fill_ = (
            np.where(kinds == "category", UNSEEN, 0.0) if imputes else np.full(n_columns, np.nan)
        )
        self.mean_, self.scale_ = np.zeros(n_columns), np.ones(n_columns)
        numbers = np.flatnonzero(kinds != "category")
        counts, means, scatters = fold(partial(_of_known, numbers), raw, cells=_CELLS)
        self.marked_ = numbers[(counts < len(raw)) & self.mark_blanks]
        wants_sample = isinstance(raw, Partitioned) and self.impute == "median"
        sample = raw[sampled_rows(raw)] if wants_sample else raw
        for k, count, mean, scatter in zip(numbers, counts, means, scatters, strict=True):
            if count and imputes:
                known = sample[~np.isnan(sample[:, k]), k] if self.impute == "median" else ()
                self.fill_[k] = np.median(known) if len(known) else mean
            if count and self.scale and kinds[k] != "boolean":
                self.mean_[k], self.scale_[k] = mean, np.sqrt(scatter / count) or 1.0
        return raw

    def _encode(self, raw: Matrix) -> Matrix:
        blanks = np.isnan(raw)
        out = np.where(blanks, self.fill_, raw)
        out -= self.mean_
        out /= self.scale_
        if self.schema_ is not None:
            out = self.schema_.code(out, self.coding)
        return np.hstack([out, blanks[:, self.marked_]]) if len(self.marked_) else out


def _of_known(columns: Array, block: Matrix) -> Moments:
    """The moments of the cells that are not blank, with a count for each column."""
    lines = block.T[columns]
    is_blank = np.isnan(lines)
    counts = lines.shape[1] - is_blank.sum(axis=1)
    pivots = np.nan_to_num(lines[np.arange(len(lines)), is_blank.argmin(axis=1)])
    lines -= pivots[:, None]
    lines[is_blank] = 0.0
    shifts = lines.sum(axis=1) / np.maximum(counts, 1)
    lines -= shifts[:, None]
    lines[is_blank] = 0.0
    return Moments(counts, pivots + shifts, np.vecdot(lines, lines))
