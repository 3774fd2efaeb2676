"""Bias and variance: of a model's predictions, and of a point estimator."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.utils import check_random_state

from likelier.assess.folds import shuffled_folds
from likelier.core.checks import check_integer
from likelier.core.inputs import as_rows, count_rows, take_rows
from likelier.core.progress import progress
from likelier.core.targets import read_labels, read_numbers
from likelier.core.threads import blocks, parallel_map, using
from likelier.core.types import Array, Index, Table

_FOLDS = 5


def bias_variance(
    model: Any,
    X: Table,
    y: Any,
    *,
    truth: Any = None,
    param_name: str | None = None,
    param_range: Any = None,
    n_repeats: int = 10,
    random_state: Any = 0,
    verbose: bool = False,
    n_jobs: int | None = None,
) -> Any:
    """Split a model's held-out `error` into `variance` and `bias_plus_noise`.

    The error is the squared one, or for a classifier the share of wrong classes. Each fold's
    training rows are halved, so that two models are fitted on independent samples, of 40% of the
    rows each. The figures are for a sample of that size.

    For numbers, `variance` is half the squared gap between the two models' predictions. For
    classes it is Domingos's net variance: what the models' disagreement adds to the error of their
    majority vote. That can be negative.

    Parameters
    ----------
    model : estimator
    X, y : the table and its target
    truth : callable or array-like of shape (n_samples,), default=None
        The noiseless target, or the function of `X` that gives it. Only then can the rest be split
        into `bias` (squared, for numbers) and `noise`.
    param_name : str, default=None
        A parameter to sweep, such as "max_depth", over the values of `param_range`.
    n_repeats : int, default=10
        Of five folds, so ten fits each.
    random_state : int, RandomState or None, default=0
    verbose : bool, default=False
    n_jobs : int, default=None

    Returns
    -------
    Series, or for a sweep a DataFrame with a row for each value

    Examples
    --------
    >>> from likelier import LinearRegression
    >>> X = np.linspace(-1, 1, 1000)[:, None]
    >>> parts = bias_variance(LinearRegression(), X, X[:, 0] ** 2, truth=lambda X: X[:, 0] ** 2)
    >>> parts[["variance", "bias", "noise"]].round(2).to_dict()  # the variance of x² is 4 / 45
    {'variance': 0.0, 'bias': 0.09, 'noise': 0.0}
    """
    check_integer("n_repeats", n_repeats, at_least=1)
    if (param_name is None) != (param_range is None):
        raise ValueError("A sweep needs both param_name and param_range.")
    noiseless = truth(X) if callable(truth) else truth
    X = as_rows(X)
    n_rows, is_classes = count_rows(X), is_classifier(model)
    if n_rows < 2 * _FOLDS:
        raise ValueError(f"bias_variance needs at least {2 * _FOLDS} rows, and there are {n_rows}.")
    if noiseless is not None and np.shape(noiseless) not in ((n_rows,), (n_rows, 1)):
        raise ValueError(f"truth gives shape {np.shape(noiseless)}, and X has {n_rows} rows.")
    if is_classes:
        classes, labels = read_labels("bias_variance", y, n_rows)
        y = classes[labels]
    else:
        y = read_numbers("bias_variance", y, n_rows)
    random, halves = check_random_state(random_state), []
    for repeat in range(n_repeats):
        for train, test in shuffled_folds(n_rows, _FOLDS, random):
            parts = np.array_split(random.permutation(train), 2)
            halves += [((repeat, k, test), np.sort(part)) for k, part in enumerate(parts)]

    def decompose(estimator: Any) -> dict[str, float]:
        predictions = np.empty((n_repeats, 2, n_rows), y.dtype)

        def predict(task: tuple[tuple[int, int, Index], Index]) -> None:
            place, train = task
            fitted = clone(estimator).fit(take_rows(X, train), y[train])
            predictions[place] = np.ravel(fitted.predict(take_rows(X, place[2])))
            advance(1)

        parallel_map(predict, halves)
        return (_of_classes if is_classes else _of_numbers)(
            predictions, y, None if noiseless is None else np.ravel(noiseless)
        )

    values = [] if param_range is None else list(param_range)
    models = [clone(model).set_params(**{str(param_name): value}) for value in values] or [model]
    with using(n_jobs), progress("Fitting", len(models) * len(halves), verbose) as advance:
        table = pd.DataFrame(map(decompose, models))
    table.insert(1, "variance", table["error"] - table["bias_plus_noise"])
    if noiseless is not None:
        table["noise"] = table["bias_plus_noise"] - table["bias"]
    if not values:
        return table.iloc[0].rename(None)
    return table.set_axis(
        pd.Index(values, object if None in values else None, name=param_name, tupleize_cols=False)
    )


def _of_numbers(predictions: Array, y: Array, noiseless: Array | None) -> dict[str, float]:
    """The product of two independent models' errors has no variance in its mean."""
    targets = {"bias_plus_noise": y} | ({} if noiseless is None else {"bias": noiseless})
    products = {name: np.prod(predictions - own, axis=1).mean() for name, own in targets.items()}
    return {"error": np.mean((predictions - y) ** 2), **products}


def _of_classes(predictions: Array, y: Array, noiseless: Array | None) -> dict[str, float]:
    votes = predictions.reshape(-1, len(y))
    classes = pd.unique(votes.ravel())
    counts = np.array([(votes == name).sum(axis=0) for name in classes])
    shares = (counts == counts.max(axis=0)) / (counts == counts.max(axis=0)).sum(axis=0)  # of a tie
    targets = {"bias_plus_noise": y} | ({} if noiseless is None else {"bias": noiseless})
    wrong = {
        name: (shares * (classes[:, None] != own)).sum() / len(y) for name, own in targets.items()
    }
    return {"error": np.mean(votes != y), **wrong}


def estimator_error(
    statistic: Callable[[Any], Any],
    distribution: Any,
    n: int,
    truth: Any,
    *,
    n_simulations: int = 20_000,
    random_state: Any = 0,
) -> Any:
    """A point estimator's `bias`, `variance`, `std_error` and `mse`, by simulation.

    Parameters
    ----------
    statistic : callable
        From a sample to a number, or to a flat array of them.
    distribution : frozen `scipy.stats` distribution, or a fitted density
    n : int
        The size of a sample.
    truth : float or array-like
        What the statistic estimates.
    n_simulations : int, default=20_000
    random_state : int, RandomState or None, default=0

    Returns
    -------
    Series, or for an array a DataFrame with a row for each entry
        `std_error` is the root of the variance. `bias_error` is the standard error that the
        simulation leaves in `bias`.

    Examples
    --------
    >>> from scipy import stats
    >>> float(estimator_error(np.var, stats.norm(0, 2), n=4, truth=4)["bias"].round(1))  # -σ² / n
    -1.0
    """
    check_integer("n", n, at_least=1)
    check_integer("n_simulations", n_simulations, at_least=2)
    draw = getattr(distribution, "rvs", None) or getattr(distribution, "sample", None)
    if draw is None:
        raise ValueError(
            f"distribution must be SciPy's, frozen, or a density, not {distribution!r}."
        )
    random, estimates = check_random_state(random_state), []
    for part in blocks(n_simulations, 2**18 // n):
        count = (part.stop - part.start) * n
        drawn = (
            draw(size=count, random_state=random)
            if hasattr(distribution, "rvs")
            else _sample(draw, count, random)
        )
        estimates += [statistic(drawn[start : start + n]) for start in range(0, count, n)]
    errors = np.array(estimates, np.float64).reshape(n_simulations, -1)
    if np.size(truth) not in (1, errors.shape[1]):
        raise ValueError(
            f"truth has {np.size(truth)} entries, and the statistic {errors.shape[1]}."
        )
    if n_bad := np.count_nonzero(~np.isfinite(errors).all(axis=1)):
        raise ValueError(f"The statistic is not finite in {n_bad:,} of {n_simulations:,} samples.")
    errors -= np.ravel(truth)
    variance = errors.var(axis=0)
    table = pd.DataFrame(
        {
            "bias": errors.mean(axis=0),
            "variance": variance,
            "std_error": np.sqrt(variance),
            "mse": np.mean(errors**2, axis=0),
            "bias_error": np.sqrt(variance / (n_simulations - 1)),
        }
    )
    return table.iloc[0].rename(None) if len(table) == 1 else table


def _sample(draw: Callable[..., Any], count: int, random: np.random.RandomState) -> Any:
    """A mixture gives its rows in the order of their components, and those beside them."""
    drawn = draw(count, random_state=random)
    return take_rows(
        as_rows(drawn[0] if isinstance(drawn, tuple) else drawn), random.permutation(count)
    )
