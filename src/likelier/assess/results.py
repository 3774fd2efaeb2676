"""What a comparison found, and how sure that is."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from likelier.assess.candidates import BASELINE
from likelier.assess.folds import Fold
from likelier.core.types import Matrix


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `compare` found.

    Attributes
    ----------
    table : DataFrame
        Indexed by model, best first. `score` is the mean over folds. Beside it are its `std_error`;
        the paired `difference` by which it is worse than the best, with the `lower` and `upper` end
        of its 95% interval; `accuracy` or `r2`; and the `seconds` spent.
    best_ : estimator
        The first model of the table, tuned and fitted on all rows. It takes the raw table. A
        regressor has `predict_interval`.
    best_name : str
        Its name in the table.
    task : "classification" or "regression"
    metric : str
        What `score` is: "log loss", "RMSE", or the scorer's name.
    higher_is_better : bool
        True for a scikit-learn scorer, and False for the two defaults.
    skipped : dict
        From each model that failed or was too costly to the reason.
    scores : DataFrame
        Each model's score on each fold.
    folds : list of (train, test)
    held_out : DataFrame
        The best model's predictions for the rows of each fold, indexed by fold and row: a column
        of probabilities for each class, or `prediction`.
    fold_model : estimator
        The best model as it was fitted for the last fold, whose test rows it has not seen.
    """

    table: pd.DataFrame
    best_: Any
    best_name: str
    task: str
    metric: str
    higher_is_better: bool
    skipped: Mapping[str, str]
    scores: pd.DataFrame
    folds: list[Fold]
    held_out: pd.DataFrame
    fold_model: Any

    @property
    def tied(self) -> list[str]:
        """The first model of the table, and those that the folds cannot tell from it."""
        return self.table.index[self.table["lower"] <= 0].tolist()

    @property
    def beats_baseline(self) -> bool:
        """Whether some model is clearly better than ignoring the columns."""
        return BASELINE not in self.tied

    def verdict(self) -> str:
        """The result in a sentence or two."""
        first, *others = self.tied
        if not self.beats_baseline:
            return "No model is clearly better than the baseline, which ignores the columns."
        if not others:
            return f"{first} is clearly the best."
        listed = " or ".join(filter(None, [", ".join(others[:-1]), others[-1]]))
        return f"{first} scores best and beats the baseline, but cannot be told from {listed}."

    def __repr__(self) -> str:
        way = "higher" if self.higher_is_better else "lower"
        lines = [
            f"{self.task.capitalize()}, scored by {self.metric} ({way} is better)",
            self.table.to_string(float_format="{:.4g}".format),
            self.verdict(),
            *(f"Skipped {name}. {reason}" for name, reason in self.skipped.items()),
        ]
        return "\n".join(lines)


def tabulate(scores: pd.DataFrame, sign: int, held_share: float) -> pd.DataFrame:
    """From each model's scores by fold. `sign` makes them losses.

    `held_share` is the size of a test part over that of a training part.
    """
    losses: Matrix = sign * scores.to_numpy()
    n_folds = losses.shape[1]
    # Training parts overlap, so the folds' scores are correlated (Nadeau and Bengio, 2003).
    inflation = np.sqrt(1 / n_folds + held_share)
    differences = losses - losses[losses.mean(axis=1).argmin()]
    difference = differences.mean(axis=1)
    reach = stats.t.ppf(0.975, n_folds - 1) * inflation * differences.std(axis=1, ddof=1)
    columns = {
        "score": scores.mean(axis=1),
        "std_error": inflation * losses.std(axis=1, ddof=1),
        "difference": difference,
        "lower": difference - reach,
        "upper": difference + reach,
    }
    return pd.DataFrame(columns, scores.index).sort_values("difference", kind="stable")
