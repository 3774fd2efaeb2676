"""One model on all the folds."""

import time
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from likelier.assess.candidates import Candidate
from likelier.assess.folds import Dependence, Fold
from likelier.assess.tasks import Task
from likelier.assess.tuning import fit_tuned
from likelier.core.inputs import take_rows
from likelier.core.types import Array, Table


class Outcome(NamedTuple):
    """Of one fold. `predictions` are numbers, or a column of probabilities for each class."""

    score: float
    second: float
    seconds: float
    predictions: Array
    model: Any


@dataclass(frozen=True)
class Contest:
    """What all the models share. Without a `scorer`, the score is the task's own."""

    task: Task
    X: Table
    y: Array
    classes: Array | None
    dependence: Dependence
    scorer: Any
    seed: int

    def fit(self, candidate: Candidate, rows: Any = None) -> Any:
        if rows is None:
            return fit_tuned(candidate, self.task, self.X, self.y, self.dependence, self.seed)
        part = take_rows(self.X, rows), self.y[rows], self.dependence.of_rows(rows)
        return fit_tuned(candidate, self.task, *part, self.seed)

    def run(self, candidate: Candidate, fold: Fold, keeps_model: bool) -> Outcome | str:
        """The outcome, or why there is none."""
        start, (train, test) = time.perf_counter(), fold
        try:
            model, X, y = self.fit(candidate, train), take_rows(self.X, test), self.y[test]
            if (
                self.scorer is None
                and self.classes is not None
                and not hasattr(model, "predict_proba")
            ):
                return "It has no probabilities for the log loss. Give another scoring."
            predictions = self.task.predictions(model, X, self.classes, len(train))
            score, second = self.task.scores(predictions, y, self.classes)
            score = score if self.scorer is None else float(self.scorer(model, X, y))
        except CancelledError:
            raise
        except Exception as error:  # any model may be given, and may fail in any way
            return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"
        if not np.isfinite(score):
            return f"Its score on a fold is {score}."
        kept = model if keeps_model else None
        return Outcome(score, second, time.perf_counter() - start, predictions, kept)
