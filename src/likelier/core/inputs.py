"""From the tables that users pass to validated arrays."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.utils.validation import check_array, validate_data

from likelier.core.placement.devices import OnDevice, to_host
from likelier.core.placement.partitioned import Partitioned, checked, per_row
from likelier.core.placement.sampling import representative
from likelier.core.schema import UNSEEN, Coding, Schema, as_frame, is_dask, plain_numbers
from likelier.core.threads import parallel_map, tasks
from likelier.core.types import Array, Data, Index, Table, Vector


def as_data(X: Table, estimator: Any = None, name: str = "X", order: str | None = "C") -> Data:
    """A float64 array in that order, or a canonical CSR matrix. `X` itself is never changed."""
    if isinstance(X, Partitioned):
        return per_row(lambda part: as_dense(as_data(part, None, name, order)), X)
    if isinstance(X, OnDevice):
        return X
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(np.float64), np.nan)
    elif isinstance(X, np.ndarray) and X.dtype.kind in "Mm":
        X = np.where(np.isnat(X), np.nan, X.astype(np.int64))
    elif type(X) is np.ndarray and X.dtype == np.float32:
        X = X.astype(np.float64, order="C" if order else "K")
    is_plain = type(X) in (np.ndarray, sparse.csr_array, sparse.csr_matrix)
    if not (is_plain and X.dtype == np.float64 and X.ndim == 2 and 0 not in X.shape):
        X = check_array(
            X,
            accept_sparse="csr",
            dtype=np.float64,
            order=order,
            ensure_all_finite=False,
            estimator=estimator,
            input_name=name,
        )
    if not sparse.issparse(X):
        return np.ascontiguousarray(X) if order else X
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def as_dense(matrix: Data) -> Array:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def collected(*values: Any) -> list[Any]:
    """Things with a number or two for each row, from a cluster or a device, in the same order."""
    if not any(map(is_dask, values)):
        return list(map(to_host, values))
    from likelier.core.placement.on_dask import computed

    return computed(values)


def as_table(X: Table) -> tuple[Table, bool]:
    """`X` with two axes, as a data frame if it holds text; and whether it was flat."""
    import pandas as pd

    if isinstance(X, Partitioned):
        return per_row(lambda part: as_table(part)[0], X), as_table(X.probe)[1]
    if as_frame(X) is not None:
        return X, False
    if nw.dependencies.is_into_series(X) or isinstance(X, pd.Categorical):
        series = (
            X
            if isinstance(X, pd.Series | pd.Categorical)
            else nw.from_native(X, series_only=True).to_pandas()
        )
        return pd.DataFrame({0: series}), True
    array = np.asanyarray(X)
    if array.ndim not in (1, 2):
        return X, False
    is_flat, kind = array.ndim == 1, array.dtype.kind
    is_text = kind == "O" and any(isinstance(value, str) or value is pd.NA for value in array.flat)
    if kind == "U" or is_text:
        return pd.DataFrame(np.array(X, object).reshape(len(array), -1)), is_flat
    return (array[:, None] if is_flat else array), is_flat


def dense_only(estimator: Any, X: Table) -> Table:
    if sparse.issparse(X):
        raise TypeError(f"{type(estimator).__name__} does not take sparse input. Pass X.toarray().")
    return X


def as_graph(values: Vector, columns: Index, starts: Index, width: int) -> Any:
    """A CSR result, of the class that scikit-learn's `sparse_interface` setting asks for."""
    is_array = get_config()["sparse_interface"] == "sparray"
    kind = sparse.csr_array if is_array else sparse.csr_matrix
    return kind((values, columns, starts), shape=(len(starts) - 1, width))


def own_copy(X: Data, given: Table) -> Data:
    """Validated rows that a model can keep: they share no memory with the table it was `given`."""
    if sparse.issparse(X):
        return sparse.csr_array(X, copy=True)
    if X.dtype == object or (X.flags.owndata and X is not given and type(given) is np.ndarray):
        return X
    copy = np.empty(X.shape)
    parallel_map(lambda part: np.copyto(copy[part], X[part]), tasks(len(X), X.shape[1]))
    return copy


def as_rows(X: Table) -> Table:
    """`X` in a form that `take_rows` accepts."""
    if sparse.issparse(X):
        return X.tocsr()
    frame = as_frame(X)
    if frame is None:
        return np.atleast_1d(np.asarray(X))
    if not frame.implementation.is_pandas() or np.dtype(object) not in set(X.dtypes):
        return X
    # What a column of objects is must not depend on which of its rows are taken.
    columns = zip(X.columns, Schema.infer(frame).columns, strict=True)
    return X.astype({key: "category" for key, column in columns if column.kind == "category"})


def count_rows(X: Table) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def take_rows(X: Table, index: Index) -> Table:
    frame = as_frame(X)
    return X[index] if frame is None else frame[index].to_native()


def read_columns(estimator: Any, X: Table, *, reset: bool, **options: Any) -> Data:
    """`X` with one numeric column for each of its own, and NaN for blanks.

    With `reset`, this records `n_features_in_`, `feature_names_in_` and `schema_` on the
    estimator; otherwise it checks `X` against them. `schema_` is None if all columns are numbers.
    `options` go to `Schema.infer`.
    """
    if isinstance(X, OnDevice):
        read_columns(estimator, np.asarray(X[:1]), reset=reset, **options)
        return (
            X if estimator.schema_ is None else read_columns(estimator, np.asarray(X), reset=False)
        )
    if isinstance(X, Partitioned):
        return _read_parts(estimator, X, reset, options)
    frame = as_frame(X)
    numbers = None if frame is None else plain_numbers(frame)
    if reset:
        mixed = frame is not None and numbers is None
        estimator.schema_ = Schema.infer(frame, **options) if mixed else None

    if frame is None and estimator.schema_ is None:
        X = as_data(X, estimator, order=None)
        if reset or X.shape[1] != estimator.n_features_in_ or _names(estimator) is not None:
            validate_data(estimator, X, reset=reset, skip_check_array=True)
        return X

    validate_data(estimator, X, reset=reset, skip_check_array=True)
    if estimator.schema_ is not None:
        numbers = estimator.schema_.read(X)
    elif numbers is None:
        numbers = Schema.of_numbers(frame.columns).read(X)
    return numbers if numbers.size else as_data(numbers, estimator)


def _read_parts(estimator: Any, X: Partitioned, reset: bool, options: Any) -> Partitioned:
    frame = as_frame(X.probe)
    is_mixed = reset and frame is not None and plain_numbers(frame) is None
    first = representative(X, options.get("max_levels") is None)[0] if is_mixed else X.probe
    read_columns(estimator, first, reset=reset, **options)
    schema = estimator.schema_
    if schema is not None:
        return per_row(schema.read, X)
    return as_data(X if frame is None else per_row(_as_numbers, X), order=None)


def _as_numbers(table: Table) -> Array:
    frame = as_frame(table)
    numbers = plain_numbers(frame)
    return Schema.of_numbers(frame.columns).read(table) if numbers is None else numbers


def read_features(
    estimator: Any,
    X: Table,
    *,
    reset: bool,
    coding: Coding,
    check: bool = True,
    is_batch: bool = False,
    order: str | None = "C",
) -> Data:
    """`X` as finite numbers, with its categories expanded, for a model that cannot use blanks.

    Without `check`, plain numbers are not searched for blanks. That saves a pass over the data for
    a caller whose own first pass would show them, and who then calls `check_features`. A batch of
    `partial_fit` may not bring a level that the first batch neither had nor declared.
    """
    X = read_columns(estimator, X, reset=reset, keep_declared=is_batch)
    schema = estimator.schema_
    if check or schema is not None:
        check_features(estimator, X)
    if schema is None:
        return as_data(X, estimator, order=order)
    if is_batch:
        checked(_refuse_new_levels, X, schema)
    return as_data(per_row(schema.code, X, coding), estimator)


def _refuse_new_levels(raw: Array, schema: Schema) -> Array:
    for column, codes in zip(schema.columns, raw.T, strict=True):
        if column.kind == "category" and UNSEEN in codes:
            raise ValueError(
                f"Column {column.name!r} has a new level in row {codes.argmin()}. Declare all its "
                "levels, with a category dtype, in the first batch."
            )
    return raw


def check_features(estimator: Any, X: Data) -> None:
    check_finite(X, type(estimator).__name__, _names(estimator))


def check_finite(X: Data, user: str, names: Any = None, *, allow_blanks: bool = False) -> None:
    """Refuse the first blank or infinite cell, by column and row."""
    if isinstance(X, Partitioned):
        X.each(lambda part: check_finite(part, user, names, allow_blanks=allow_blanks))
        return
    if isinstance(X, OnDevice) and np.isfinite(np.ones(len(X)) @ X).all():
        return
    values = X.data if sparse.issparse(X) else np.asarray(X)
    with np.errstate(all="ignore"):
        if np.isfinite(values.sum()):
            return
    bad = np.isinf(values) if allow_blanks else ~np.isfinite(values)
    if not bad.any():
        return
    first = np.unravel_index(bad.argmax(), bad.shape)
    row, column = (axis[first] for axis in X.tocoo().coords) if sparse.issparse(X) else first
    place = f"Column {int(column) if names is None else names[column]!r}"
    if np.isinf(values[first]):
        raise ValueError(f"{place} has an infinite value (inf) in row {row}. Replace or drop it.")
    raise ValueError(
        f"{place} has a blank (NaN) in row {row}, and {user} cannot use blanks. "
        "Put likelier.TableEncoder before it in a Pipeline to fill them in."
    )


def _names(estimator: Any) -> Any:
    return getattr(estimator, "feature_names_in_", None)
