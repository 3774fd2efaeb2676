"""The methods of inference by name: their options, and what each can answer."""

from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from likelier.core.checks import check_choice, check_integer, check_number
from likelier.core.jit import read_only
from likelier.core.types import Index, Matrix, Vector
from likelier.graphical import loopy, mean_field, sampling
from likelier.graphical.constraints import consistent_states, feasible_state
from likelier.graphical.graph import Question
from likelier.graphical.results import Report

_OPTIONS = {
    "exact": ("memory",),
    "loopy": ("max_iter", "tol", "damping"),
    "mean-field": ("max_iter", "tol", "random_state"),
    "gibbs": ("n_samples", "n_chains", "random_state"),
    "likelihood-weighting": ("n_samples", "random_state"),
}
METHODS = tuple(_OPTIONS)


@dataclass(frozen=True)
class Options:
    memory: float | None = None
    max_iter: int = 1000
    tol: float = 1e-8
    damping: float = 0.5
    n_samples: int = 40_000
    n_chains: int = 8
    random_state: Any = 0


class Answer(NamedTuple):
    marginals: Vector
    std_errors: Vector | None
    log_sum: float
    log_sum_error: float | None
    report: Report


_DEFAULTS = Options()


def read_options(
    method: str, given: dict[str, Any], able: tuple[str, ...], is_directed: bool
) -> Options:
    """Refuse a method that is not `able` to answer, or an option that it would ignore."""
    if method == "exact" and not given:
        return _DEFAULTS
    check_choice("method", method, [name for name in able if is_directed or name != METHODS[-1]])
    for name in given:
        if name not in _OPTIONS[method]:
            is_known = name in (field.name for field in fields(Options))
            raise (ValueError if is_known else TypeError)(
                f"method={method!r} has the options {', '.join(_OPTIONS[method])}, and not {name}."
            )
    options = Options(**given)
    if options.memory is not None:
        check_number("memory", options.memory, above=0, infinite=True)
    check_integer("max_iter", options.max_iter, at_least=1)
    check_integer("n_samples", options.n_samples, at_least=2)
    check_integer("n_chains", options.n_chains, at_least=2)
    check_number("tol", options.tol, above=0)
    check_number("damping", options.damping, at_least=0, below=1)
    return options


def as_random(random_state: Any) -> np.random.RandomState:
    from sklearn.utils import check_random_state  # a second to import, which exact queries spare

    return check_random_state(random_state)


def approximate(question: Question, method: str, options: Options) -> Answer:
    allowed, random = consistent_states(question), as_random(options.random_state)
    if method in ("loopy", "mean-field"):
        if method == "loopy":
            found = loopy.propagate(
                question, allowed, False, options.max_iter, options.tol, options.damping
            )
        else:
            found = mean_field.ascend(question, allowed, options.max_iter, options.tol, random)
        bound = found.log_sum if method == "mean-field" else None
        report = Report(method, bool(found.converged), found.n_iter, lower_bound=bound)
        return Answer(found.marginals, None, found.log_sum, None, _checked(report))
    if method == "gibbs":
        drawn = sampling.gibbs(question, allowed, options.n_samples, options.n_chains, random)[0]
        report = Report(method, drawn.converged, r_hat=drawn.check)
    else:
        drawn = sampling.likelihood_weighting(question, options.n_samples, random)
        report = Report(method, bool(drawn.converged), effective_samples=drawn.check)
    return Answer(
        drawn.marginals, drawn.std_errors, drawn.log_sum, drawn.log_sum_error, _checked(report)
    )


def max_product(question: Question, options: Options) -> tuple[Index, Report]:
    """The feasible joint state that max-product's beliefs favour."""
    allowed = consistent_states(question)
    # Tied modes would each decide some of the variables. A little noise makes one of them win.
    graph = question.graph
    noise = 1 + 1e-7 * np.random.default_rng(0).random(len(graph.tables))
    noisy = question._replace(graph=graph._replace(tables=read_only(graph.tables * noise)))
    found = loopy.propagate(noisy, allowed, True, options.max_iter, options.tol, options.damping)
    report = Report("loopy", bool(found.converged), found.n_iter)
    return feasible_state(question, found.marginals)[0], _checked(report)


def chain_samples(
    question: Question, count: int, options: Options, random: np.random.RandomState
) -> Matrix:
    drawn, samples = sampling.gibbs(
        question, consistent_states(question), max(count, 2), options.n_chains, random, True
    )
    _checked(Report("gibbs", drawn.converged, r_hat=drawn.check))
    return samples[random.permutation(len(samples))[:count]]


def _checked(report: Report) -> Report:
    if not report.converged:
        from sklearn.exceptions import ConvergenceWarning

        from likelier.core.exceptions import warn

        problem = f"stopped at max_iter={report.n_iter} while still changing. Raise max_iter"
        problem += " or damping" * (report.method == "loopy")
        if report.r_hat is not None:
            problem = f"has chains that disagree, with R-hat {report.r_hat:.3g}. Raise n_samples, "
            problem += "unless zeros in the tables trap them"
        if report.effective_samples is not None:
            problem = f"rests on {report.effective_samples:.3g} effective samples. Raise n_samples"
        warn(f"method={report.method!r} {problem}.", ConvergenceWarning)
    return report
