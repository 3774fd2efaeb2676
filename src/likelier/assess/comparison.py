"""Every suitable model on the same folds."""

import time as clock
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from joblib.parallel import Parallel, delayed, get_active_backend
from scipy import sparse
from sklearn.metrics import get_scorer
from sklearn.utils import check_random_state

from likelier.assess.candidates import BASELINE, Candidate
from likelier.assess.folds import Dependence, Fold, read_folds
from likelier.assess.lineup import Lineup
from likelier.assess.results import Comparison, tabulate
from likelier.assess.tasks import choose_task
from likelier.assess.trials import Contest, Outcome
from likelier.core.checks import check_number
from likelier.core.encoder import TableEncoder
from likelier.core.inputs import as_rows, count_rows, read_columns
from likelier.core.progress import progress
from likelier.core.threads import parallel_map, using
from likelier.core.types import Table

#: Folds run side by side up to this many encoded cells. Beyond, memory counts for more.
_SIDE_BY_SIDE = 2**23
_PILOT_ROWS = 2000


def compare(
    X: Table,
    y: Any,
    *,
    models: Any = None,
    task: str | None = None,
    scoring: Any = None,
    cv: Any = 5,
    groups: Any = None,
    time: Any = None,
    time_budget: float | None = None,
    random_state: Any = 0,
    verbose: bool = False,
    n_jobs: int | None = None,
) -> Comparison:
    """Cross-validate each suitable model and a know-nothing baseline, and fit the best on all rows.

    All models share the same folds. Each is encoded and tuned anew on the training part of every
    fold, so no score has seen its own rows.

    Parameters
    ----------
    X : data frame or array
        Strings, categories and blanks are fine.
    y : array-like of shape (n_samples,)
    models : list or dict, default=None
        Our models' names, "all", or estimators of your own; in a dict, by the names to show. None
        is "all". If models are named, `best_` is the best of those even where the baseline is
        better.
    task : "classification" or "regression", default=None
        By default, a target is classes unless it is numbers; a few whole numbers are classes too.
    scoring : str or callable, default=None
        A scikit-learn scorer, for which higher is better. By default, log loss or RMSE.
    cv : int, splitter or list of (train, test), default=5
    groups : array-like of shape (n_samples,), default=None
        Rows of one group, such as a patient, are never on both sides of a fold.
    time : array-like of shape (n_samples,), default=None
        Each row's date or number. Every fold then predicts a period from the rows before it.
    time_budget : float, default=None
        Seconds. A model that is not expected to finish within them is skipped.
    random_state : int, RandomState or None, default=0
    verbose : bool, default=False
        Whether to show a progress bar.
    n_jobs : int, default=None
        Threads; None is all of them.
    """
    if time_budget is not None:
        check_number("time_budget", time_budget, above=0)
    deadline = clock.monotonic() + (time_budget or np.inf)
    if sparse.issparse(X):
        raise ValueError("compare takes data frames and dense arrays, not sparse matrices.")
    if not (scoring is None or isinstance(scoring, str) or callable(scoring)):
        raise ValueError(f"scoring must be one scorer or its name, not {scoring!r}.")
    X, kind = as_rows(X), choose_task(task, y)
    y, seed = kind.read(y, count_rows(X)), int(check_random_state(random_state).randint(2**31 - 1))
    dependence = Dependence.read(groups, time, cv, len(y))
    folds = read_folds(cv, X, y, groups, dependence, seed, kind.strata(y))
    # This also names a bad cell by its row in X, and not in a fold.
    encoder = TableEncoder(max_levels=100).fit(X)
    has_blanks = bool(np.isnan(read_columns(TableEncoder(), X, reset=True)).any())
    lineup, width = Lineup(kind, models, encoder, has_blanks), len(encoder.get_feature_names_out())
    classes = None if kind.strata(y) is None else np.unique(y)
    contest = Contest(kind, X, y, classes, dependence, get_scorer(scoring), seed)

    outcomes: dict[str, list[Outcome]] = {}
    skipped: dict[str, str] = {}
    n_steps = len(lineup.candidates) * len(folds) + 1
    with using(n_jobs), progress("Comparing", n_steps, verbose) as advance:
        for name, candidate in lineup.candidates.items():
            found: Any = None
            if name not in lineup.named and candidate.objection:
                found = candidate.objection(max(len(train) for train, _ in folds), width)
            if not found and time_budget and outcomes.keys() & lineup.eligible - {BASELINE}:
                found = _too_slow(contest, candidate, folds, deadline)
            found = found or _on_folds(contest, candidate, folds, width, advance)
            if isinstance(found, str):
                skipped[name] = found
                advance(len(folds))
            else:
                outcomes[name] = found
        if BASELINE in skipped or not outcomes.keys() & lineup.eligible:
            name, reason = next(iter(skipped.items()))
            raise ValueError(f"The model {name!r} could not be scored. {reason}")
        result = _conclude(contest, lineup, folds, outcomes, skipped, scoring)
        advance(n_steps)
    return result


def _on_folds(
    contest: Contest,
    candidate: Candidate,
    folds: list[Fold],
    width: int,
    advance: Callable[[float], None],
) -> list[Outcome] | str:
    if type(get_active_backend()[0]).__name__ == "DaskDistributedBackend":
        tasks = (delayed(contest.run)(candidate, fold, fold is folds[-1]) for fold in folds)
        results = Parallel(n_jobs=-1)(tasks)
        advance(len(folds))
        return next((each for each in results if isinstance(each, str)), results)
    reasons: list[str] = []

    def run(k: int) -> Any:
        found = reasons[0] if reasons else contest.run(candidate, folds[k], k == len(folds) - 1)
        if isinstance(found, str):
            reasons.append(found)
        else:
            advance(1)
        return found

    is_light = len(contest.y) * width <= _SIDE_BY_SIDE and not candidate.is_given
    outcomes = parallel_map(run, range(len(folds)), None if is_light else 1)
    return next((each for each in outcomes if isinstance(each, str)), outcomes)


def _too_slow(contest: Contest, candidate: Candidate, folds: list[Fold], deadline: float) -> str:
    """Why a model would overrun, by its times on ever larger samples of a fold; or nothing."""
    train, test = max(folds, key=lambda fold: len(fold[0]))
    random, size, before = np.random.default_rng(0), _PILOT_ROWS, np.inf
    while (left := deadline - clock.monotonic()) > 0:
        share = min(size / len(train), 1.0)
        if share > 0.3 and before == np.inf:  # a pilot would cost as much as it could save
            return ""
        sample = (np.sort(random.permutation(r)[: int(share * len(r)) + 1]) for r in (train, test))
        found = contest.run(candidate, (next(sample), next(sample)), False)
        if isinstance(found, str):  # the real folds will tell
            return ""
        power = np.clip(np.log(found.seconds / min(before, found.seconds)) / np.log(4), 1, 2)
        expected = (len(folds) + 1) * found.seconds / share**power
        if expected < left / 4 or (4 * share > 0.3 and expected < left):
            return ""
        if 4 * share > 0.3 or found.seconds > left / 40:
            reason = (
                f"It would take about {expected:,.0f} s, and the budget had {left:,.0f} s left."
            )
            return reason if expected > left else ""
        size, before = 4 * size, found.seconds
    return "The time budget had run out."


def _conclude(
    contest: Contest,
    lineup: Lineup,
    folds: list[Fold],
    outcomes: dict[str, list[Outcome]],
    skipped: dict[str, str],
    scoring: Any,
) -> Comparison:
    task, names = contest.task, pd.Index(list(outcomes), name="model")
    scores, second, seconds = (
        pd.DataFrame([[fold[k] for fold in own] for own in outcomes.values()], names)
        for k in range(3)
    )
    held_share = float(np.mean([len(test) / len(train) for train, test in folds]))
    table = tabulate(scores, 1 if scoring is None else -1, held_share)
    table = table.assign(**{task.metrics[1]: second.mean(axis=1), "seconds": seconds.sum(axis=1)})

    name = next(name for name in table.index if name in lineup.eligible)
    rows = np.concatenate([test for _, test in folds])
    numbers = np.repeat(np.arange(len(folds)), [len(test) for _, test in folds])
    predictions = np.concatenate([fold.predictions for fold in outcomes[name]])
    held_out = pd.DataFrame(
        predictions,
        pd.MultiIndex.from_arrays([numbers, rows], names=["fold", "row"]),
        ["prediction"] if contest.classes is None else contest.classes,
    )
    best = task.deliverable(contest.fit(lineup.candidates[name]), predictions, contest.y[rows])
    metric = task.metrics[0] if scoring is None else getattr(scoring, "__name__", str(scoring))
    details = skipped, scores.loc[table.index], folds, held_out, outcomes[name][-1].model
    return Comparison(table, best, name, task.name, metric, scoring is not None, *details)
