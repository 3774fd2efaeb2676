"""The models of one comparison: ours by name, and the user's own."""

from collections.abc import Iterable, Mapping
from typing import Any

from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from likelier.assess.candidates import BASELINE, CANDIDATES, Candidate
from likelier.assess.tasks import Task
from likelier.core.base import Estimator
from likelier.core.checks import check_choice
from likelier.core.encoder import TableEncoder

ALL = "all"


class Lineup:
    """`candidates` are to be scored, by name. Only the `eligible` ones may win."""

    def __init__(self, task: Task, models: Any, encoder: TableEncoder, has_blanks: bool) -> None:
        ours = {
            candidate.name: candidate for candidate in CANDIDATES if candidate.task == task.name
        }
        self.candidates = {BASELINE: ours[BASELINE]}
        self.eligible: set[str] = set()
        #: Those that were asked for one by one, whatever they cost.
        self.named: set[str] = set()
        columns = encoder.schema_.columns if encoder.schema_ else ()
        has_text = any(column.kind in ("category", "time") for column in columns)
        for name, model in _entries(models):
            if isinstance(model, str):
                check_choice(f"A model for {task.name}", model, [*ours, ALL])
                chosen = ours if model == ALL else {name: ours[model]}
            else:
                _check_estimator(name, model, task)
                fill = (
                    TableEncoder(scale=False) if _needs_help(model, has_text, has_blanks) else None
                )
                chosen = {name: Candidate(name, task.name, model, encoder=fill, is_given=True)}
            for key, candidate in chosen.items():
                if self.candidates.setdefault(key, candidate) is not candidate:
                    raise ValueError(f"models has two that are called {key!r}. Rename one.")
            self.eligible.update(chosen)
            self.named.update(() if chosen is ours else chosen)


def _entries(models: Any) -> list[tuple[str, Any]]:
    if isinstance(models, Mapping):
        return [(str(name), model) for name, model in models.items()] or [(ALL, ALL)]
    is_one = isinstance(models, str | BaseEstimator) or not isinstance(models, Iterable)
    listed = [] if models is None else [models] if is_one else list(models)
    found: list[tuple[str, Any]] = []
    for model in listed or [ALL]:
        last = model[-1] if isinstance(model, Pipeline) else model
        name = last if isinstance(last, str) else type(last).__name__
        earlier = sum(other.split(" #")[0] == name for other, _ in found) * (name is not model)
        found.append((f"{name} #{earlier + 1}" if earlier else name, model))
    return found


def _check_estimator(name: str, model: Any, task: Task) -> None:
    suits = is_classifier if task.name == "classification" else is_regressor
    if not (isinstance(model, BaseEstimator) and suits(model)):
        raise ValueError(
            f"The task is {task.name}, and the model {name!r} is not an estimator for that. "
            "If the task is wrong, give it as task=."
        )


def _needs_help(model: Any, has_text: bool, has_blanks: bool) -> bool:
    """Whether the table as it is would be refused. A pipeline does its own encoding."""
    inner = model.estimator if hasattr(model, "refit") else model  # a search
    if isinstance(inner, Pipeline):
        return False
    refuses_blanks = has_blanks and not get_tags(inner).input_tags.allow_nan
    return refuses_blanks or (has_text and not isinstance(inner, Estimator))
