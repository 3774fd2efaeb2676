"""How sure a learned network is: intervals for its tables and for the answers to queries.

A line of a table has a Dirichlet distribution around the posterior mean. Its weight is the prior's
and that of the rows that have the line's whole family: a blank that EM filled in adds no certainty.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from likelier.core.checks import check_integer, check_number
from likelier.core.jit import read_only
from likelier.core.summary import Summary
from likelier.core.threads import checkpoint
from likelier.core.types import Vector
from likelier.graphical.learning.parameters import Tables
from likelier.graphical.models import BayesianNetwork

_METHOD = "Dirichlet posterior of each table, from the rows that have its whole family"


def concentrations(tables: Tables, counts: Vector, seen: Vector) -> Vector:
    family = tables.family
    mean = family.mean(family.update((counts,)))[0]
    return mean * family.totals(family.update((seen,))[0])


def of_tables(network: BayesianNetwork, tables: Tables, alpha: Vector, level: float) -> Summary:
    check_number("level", level, above=0, below=1)
    terms = []
    for name, table in network.tables.items():
        for *given, state in table.to_series().index.to_frame().itertuples(False):
            named = ", ".join(map("{}={}".format, table.variables, given))
            terms.append(f"{name}={state}{' | ' * bool(given)}{named}")
    beta = stats.beta(alpha, np.maximum(tables.family.totals(alpha) - alpha, 1e-300))
    index = pd.Index(terms, name="term")
    return _summary(index, network._graph.tables, beta.std(), beta.interval(level), level)


def of_query(
    network: BayesianNetwork,
    tables: Tables,
    alpha: Vector,
    question: dict[str, Any],
    level: float,
    n_draws: int,
    random: np.random.Generator,
) -> Summary:
    """The query's answers under tables that are drawn from the posterior."""
    check_number("level", level, above=0, below=1)
    check_integer("n_draws", n_draws, at_least=2)
    estimate, answers = network.query(**question).to_series(), []
    for _ in range(n_draws):
        checkpoint()
        drawn = tables.family.mean((random.gamma(alpha) + 1e-300,))[0]
        answers.append(network._with_tables(read_only(drawn)).query(**question).values.ravel())
    ends = np.quantile(answers, [(1 - level) / 2, (1 + level) / 2], axis=0)
    return _summary(estimate.index, estimate.to_numpy(), np.std(answers, 0, ddof=1), ends, level)


def _summary(index: Any, estimate: Vector, errors: Vector, ends: Any, level: float) -> Summary:
    columns = {"estimate": estimate, "std_error": errors, "lower": ends[0], "upper": ends[1]}
    table = Summary(columns, index)
    table.attrs.update(method=_METHOD, level=level)
    return table
