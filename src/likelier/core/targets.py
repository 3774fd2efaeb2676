"""From the targets and weights that users pass to validated arrays."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from likelier.core.checks import check_choice, check_number
from likelier.core.placement.devices import to_host
from likelier.core.placement.partitioned import Partitioned, per_row
from likelier.core.types import Array, Index, Vector


class Classes(NamedTuple):
    """The sorted classes with their weight factors, and each row's class and whole weight."""

    names: Array
    factors: Vector
    labels: Index
    weights: Vector


def read_labels(user: str, y: Any, n_rows: int) -> tuple[Array, Index]:
    """The sorted classes of `y`, and each row's position among them."""
    import pandas as pd

    if isinstance(y, Partitioned):
        found = np.concatenate(y.each(lambda part: read_labels(user, part, len(part))[0]))
        names = read_labels(user, found, len(found))[0]

        def place(part: Array) -> Index:
            own, labels = read_labels(user, part, len(part))
            return np.searchsorted(names, own)[labels]

        return names, per_row(place, y)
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
    if isinstance(y, Partitioned):
        return per_row(lambda part: read_numbers(user, part, len(part), several), y)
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
    if isinstance(sample_weight, Partitioned):
        weights = per_row(lambda part: _read_weights(part, len(part)), sample_weight)
    else:
        weights = _read_weights(to_host(sample_weight), n_rows)
    if not weights.any():
        raise ValueError("Every sample_weight is zero. At least one weight must be positive.")
    return weights


def _read_weights(sample_weight: Any, n_rows: int) -> Vector:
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
    weights = weights if class_weight is None else weights * per_row(factors.take, labels)
    is_kept = np.bincount(labels, weights, len(classes)) > 0
    if is_kept.sum() < 2:
        raise ValueError(
            f"{user} needs two or more classes, and the rows with any weight have "
            f"{is_kept.sum()} class: {classes[is_kept].tolist()}."
        )
    if not is_kept.all():
        labels = per_row(((np.cumsum(is_kept) - 1) * is_kept).take, labels)
    return Classes(classes[is_kept], factors[is_kept], labels, weights)


def _read_target(user: str, y: Any, n_rows: int, several: bool = False) -> Array:
    if y is None:
        raise ValueError(f"{user} requires y to be passed, but the target y is None.")
    y = to_host(y)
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
