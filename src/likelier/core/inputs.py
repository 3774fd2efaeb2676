"""From what users pass to validated arrays."""

from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from likelier.core.checks import check_choice, check_number
from likelier.core.schema import UNSEEN, Coding, Schema, as_frame, plain_numbers
from likelier.core.threads import parallel_map, tasks
from likelier.core.types import Array, Data, Index, Table, Vector


class Classes(NamedTuple):
    """The sorted classes with their weight factors, and each row's class and whole weight."""

    names: Array
    factors: Vector
    labels: Index
    weights: Vector


def as_data(X: Table, estimator: Any = None, name: str = "X", order: str | None = "C") -> Data:
    """A float64 array in that order, or a canonical CSR matrix. `X` itself is never changed."""
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(np.float64), np.nan)
    elif isinstance(X, np.ndarray) and X.dtype.kind in "Mm":
        X = np.where(np.isnat(X), np.nan, X.astype(np.int64))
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


def as_table(X: Table) -> tuple[Table, bool]:
    """`X` with two axes, as a data frame if it holds text; and whether it was flat."""
    import pandas as pd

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
    if X.flags.owndata and X is not given and type(given) is np.ndarray:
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
    for column, codes in zip(schema.columns, X.T, strict=True) if is_batch else ():
        if column.kind == "category" and UNSEEN in codes:
            raise ValueError(
                f"Column {column.name!r} has a new level in row {codes.argmin()}. Declare all its "
                "levels, with a category dtype, in the first batch."
            )
    return as_data(schema.code(X, coding), estimator)


def check_features(estimator: Any, X: Data) -> None:
    check_finite(X, type(estimator).__name__, _names(estimator))


def check_finite(X: Data, user: str, names: Any = None, *, allow_blanks: bool = False) -> None:
    """Refuse the first blank or infinite cell, by column and row."""
    values = X.data if sparse.issparse(X) else X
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


def read_labels(user: str, y: Any, n_rows: int) -> tuple[Array, Index]:
    """The sorted classes of `y`, and each row's position among them."""
    import pandas as pd

    y = _read_target(user, y, n_rows)
    if y.dtype.kind in "bi" and len(y) and 0 <= y.min() <= y.max() < len(y):  # counting is quicker
        is_present = np.bincount(y) > 0
        return np.flatnonzero(is_present).astype(y.dtype), (np.cumsum(is_present) - 1).take(y)
    codes, classes = pd.factorize(y)
    if (codes < 0).any():
        raise ValueError(f"y has a blank (NaN) in row {codes.argmin()}. Drop rows with no target.")
    if y.dtype.kind == "f" and np.isinf(classes).any():
        raise ValueError("y contains infinity, which cannot be a class.")
    classes = classes.astype(y.dtype)
    if y.dtype == object:  # scikit-learn's metrics know numbers and booleans only by their dtype
        typed = pd.Series(classes, dtype=object).infer_objects()
        classes = typed.to_numpy() if typed.dtype.kind in "biuf" else classes
    if classes.dtype.kind == "f":
        check_classification_targets(classes.repeat(2))  # all different, they would draw a warning
    try:
        order = np.argsort(classes)
    except TypeError as error:
        raise ValueError(f"The classes in y are of mixed types: {error}.") from None
    return classes[order], np.argsort(order)[codes]


def read_label_columns(user: str, y: Any, n_rows: int) -> tuple[list[Array], Index]:
    """`read_labels` for each of one or more targets. The positions have a column for each."""
    if sparse.issparse(y):
        raise TypeError(f"{user} does not take a sparse y. Pass y.toarray().")
    table = np.asarray(y)
    columns = table.T if table.ndim == 2 and table.shape[1] else [y]
    classes, labels = zip(*(read_labels(user, column, n_rows) for column in columns), strict=True)
    return list(classes), np.column_stack(labels)


def read_numbers(user: str, y: Any, n_rows: int, several: bool = False) -> Array:
    """`y` as finite float64. With `several`, it may have a column for each of several targets."""
    y = _read_target(user, y, n_rows, several)
    try:
        y = np.ascontiguousarray(y, np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{user} needs numbers as the target here: {error}") from None
    if not np.isfinite(y).all():
        row = np.argwhere(~np.isfinite(y))[0, 0]
        problem = "a blank (NaN)" if np.isnan(y[row]).any() else "infinity"
        raise ValueError(f"y has {problem} in row {row}. Drop rows with no target.")
    return y


def read_weights(sample_weight: Any, n_rows: int) -> Vector:
    """One non-negative weight for each row; all 1 by default."""
    if sample_weight is None:
        return np.ones(n_rows)
    weights = np.array(np.asarray(sample_weight), dtype=np.float64)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, and X has {n_rows} rows.")
    valid = np.isfinite(weights) & (weights >= 0)
    if not valid.all():
        row = valid.argmin()
        raise ValueError(
            f"sample_weight must be finite and not negative; row {row} has {weights[row]}."
        )
    if not weights.any():
        raise ValueError("Every sample_weight is zero. At least one weight must be positive.")
    return weights


def read_class_weights(class_weight: Any, classes: Array, labels: Index, weights: Vector) -> Vector:
    """A factor for each class. "balanced" gives the classes that have any weight equal totals."""
    if class_weight is None:
        return np.ones(len(classes))
    if not isinstance(class_weight, dict):
        check_choice("class_weight, unless it is a dict,", class_weight, ("balanced", None))
        totals = np.bincount(labels, weights, len(classes))
        return totals[totals > 0].mean() / np.where(totals > 0, totals, np.inf)

    names = classes.tolist()
    # A fold may lack a rare class, so a spare key is a mistake only if some class has no key.
    unknown = [key for key in class_weight if key not in names]
    if unknown and any(name not in class_weight for name in names):
        raise ValueError(f"class_weight names {unknown}, and the classes are {names}.")
    for name, factor in class_weight.items():
        check_number(f"class_weight[{name!r}]", factor, at_least=0)
    return np.array([class_weight.get(name, 1.0) for name in names], np.float64)


def read_classes(user: str, y: Any, weights: Vector, class_weight: Any) -> Classes:
    """The classes that have any weight. Rows of the others get label 0 and no weight."""
    classes, labels = read_labels(user, y, len(weights))
    factors = read_class_weights(class_weight, classes, labels, weights)
    weights = weights if class_weight is None else weights * factors[labels]
    is_kept = np.bincount(labels, weights, len(classes)) > 0
    if is_kept.sum() < 2:
        raise ValueError(
            f"{user} needs two or more classes, and the rows with any weight have "
            f"{is_kept.sum()} class: {classes[is_kept].tolist()}."
        )
    if not is_kept.all():
        labels = ((np.cumsum(is_kept) - 1) * is_kept)[labels]
    return Classes(classes[is_kept], factors[is_kept], labels, weights)


def _names(estimator: Any) -> Any:
    return getattr(estimator, "feature_names_in_", None)


def _read_target(user: str, y: Any, n_rows: int, several: bool = False) -> Array:
    if y is None:
        raise ValueError(f"{user} requires y to be passed, but the target y is None.")
    if not (type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind != "c"):
        is_table = several and not sparse.issparse(y) and np.asarray(y).ndim == 2
        y = (
            check_array(y, ensure_all_finite=False, input_name="y")
            if is_table
            else column_or_1d(y, warn=True)
        )
    if len(y) != n_rows:
        raise ValueError(f"X and y have inconsistent numbers of samples: {n_rows} and {len(y)}.")
    return y
