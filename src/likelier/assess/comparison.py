"""Every suitable model on the same folds."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, stats
from sklearn.utils import check_random_state

from likelier.assess.candidates import BASELINE, CANDIDATES, Candidate
from likelier.assess.folds import shuffled_folds
from likelier.assess.tasks import Task, choose_task
from likelier.assess.tuning import tune
from likelier.core.checks import check_choice, check_integer
from likelier.core.encoder import TableEncoder
from likelier.core.inputs import as_rows, count_rows, take_rows
from likelier.core.progress import progress
from likelier.core.threads import using
from likelier.core.types import Matrix, Table


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `compare` found.

    Attributes
    ----------
    table : DataFrame
        Indexed by model, best first. `score` is the mean over folds, and lower is better. Beside
        it are its `std_error`; the paired `difference` to the best model, with the `lower` and
        `upper` end of its 95% interval; `accuracy` or `r2`; and the `seconds` spent.
    best_ : estimator
        The first model of the table, tuned and fitted on all rows. It takes the raw table. A
        classifier has `predict_proba`, and a regressor `predict_interval`.
    best_name : str
        Its name in the table.
    task : "classification" or "regression"
    metric : str
        What `score` is: "log loss" or "RMSE".
    """

    table: pd.DataFrame
    best_: Any
    best_name: str
    task: str
    metric: str

    def __repr__(self) -> str:
        table = self.table.to_string(float_format="{:.4g}".format)
        return f"{self.task.capitalize()}, scored by {self.metric} (lower is better)\n{table}"


def compare(
    X: Table,
    y: Any,
    *,
    models: Sequence[str] | None = None,
    task: str | None = None,
    cv: int = 5,
    random_state: Any = 0,
    verbose: bool = False,
    n_jobs: int | None = None,
) -> Comparison:
    """Cross-validate each suitable model and a know-nothing baseline, and fit the best on all rows.

    All models share the same shuffled folds. Each is encoded and tuned anew on the training part
    of every fold, so no score has seen its own rows.

    Parameters
    ----------
    X : data frame or array
        Strings, categories and blanks are fine.
    y : array-like of shape (n_samples,)
    models : list of str, default=None
        The models to try; None is all. If they are named, `best_` is the best of those even where
        the baseline is better.
    task : "classification" or "regression", default=None
        By default, a target is classes unless it is numbers; a few whole numbers are classes too.
    cv : int, default=5
        The number of folds.
    random_state : int, RandomState or None, default=0
    verbose : bool, default=False
        Whether to show a progress bar.
    n_jobs : int, default=None
        Threads; None is all of them.
    """
    check_integer("cv", cv, at_least=2)
    if sparse.issparse(X):
        raise ValueError("compare takes data frames and dense arrays, not sparse matrices.")
    X = as_rows(X)
    kind = choose_task(task, y)
    y = kind.read(y, count_rows(X))
    if len(y) < 2 * cv:
        raise ValueError(f"{cv} folds need at least {2 * cv} rows, and there are {len(y)}.")
    TableEncoder().fit(X)  # so that a bad cell is named by its row in X, and not in a fold
    candidates, eligible = _candidates(kind, [models] if isinstance(models, str) else models)
    seed = int(check_random_state(random_state).randint(2**31 - 1))
    folds = shuffled_folds(len(y), cv, seed, kind.strata(y))

    # For each model and fold: the score, the second metric and the time.
    results = np.empty((len(candidates), cv, 3))
    with using(n_jobs), progress("Comparing", cv + 1, verbose) as advance:
        for k, (train, test) in enumerate(folds):
            X_train, X_test = take_rows(X, train), take_rows(X, test)
            for m, candidate in enumerate(candidates.values()):
                start = time.perf_counter()
                model = tune(candidate, kind, X_train, y[train], seed).fit(X_train, y[train])
                scores = kind.scores(model, X_test, y[test], len(train))
                results[m, k] = *scores, time.perf_counter() - start
            advance(1)

        table = _tabulate(list(candidates), results, kind)
        winner = candidates[next(name for name in table.index if name in eligible)]
        best = kind.deliverable(tune(winner, kind, X, y, seed), seed).fit(X, y)
        advance(1)
    return Comparison(table, best, winner.name, kind.name, kind.metrics[0])


def _candidates(task: Task, names: Sequence[str] | None) -> tuple[dict[str, Candidate], list[str]]:
    """The models to score, and the names of those that may become `best_`."""
    known = {candidate.name: candidate for candidate in CANDIDATES if candidate.task == task.name}
    for name in names or ():
        check_choice(f"A model for {task.name}", name, known)
    eligible = list(names or known)
    return {name: known[name] for name in known if name in (BASELINE, *eligible)}, eligible


def _tabulate(names: list[str], results: Matrix, task: Task) -> pd.DataFrame:
    scores, second, seconds = results.transpose(2, 0, 1)
    n_folds = scores.shape[1]
    # Training parts overlap, so the folds' scores are correlated (Nadeau and Bengio, 2003).
    inflation = np.sqrt(1 / n_folds + 1 / (n_folds - 1))
    differences = scores - scores[scores.mean(axis=1).argmin()]
    difference = differences.mean(axis=1)
    reach = stats.t.ppf(0.975, n_folds - 1) * inflation * differences.std(axis=1, ddof=1)
    columns = {
        "score": scores.mean(axis=1),
        "std_error": inflation * scores.std(axis=1, ddof=1),
        "difference": difference,
        "lower": difference - reach,
        "upper": difference + reach,
        task.metrics[1]: second.mean(axis=1),
        "seconds": seconds.sum(axis=1),
    }
    return pd.DataFrame(columns, pd.Index(names, name="model")).sort_values("score", kind="stable")
