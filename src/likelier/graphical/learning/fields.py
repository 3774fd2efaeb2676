"""The estimator of Markov random fields."""

import math
from typing import Any, Self

import numpy as np
from scipy import optimize
from sklearn.exceptions import ConvergenceWarning

from likelier.core.base import fitting
from likelier.core.checks import check_choice, check_integer, check_number
from likelier.core.exceptions import warn
from likelier.core.threads import checkpoint
from likelier.core.types import Table, Vector
from likelier.graphical.graph import UNKNOWN
from likelier.graphical.learning import field_costs, pairs
from likelier.graphical.learning.base import NetworkDensity
from likelier.graphical.learning.knowledge import find_all, listed
from likelier.graphical.learning.potentials import Potentials, Scope, contrasts_of
from likelier.graphical.learning.structural import complete
from likelier.graphical.learning.table import DEFAULT_BINS, Coded
from likelier.graphical.models import MarkovRandomField
from likelier.recipe.groups import Cost, with_ridge

#: The cells of a junction tree, up to which "auto" uses the likelihood.
_EXACT_CELLS = 2**23
_MOST_ROUNDS = 50


class MarkovRandomFieldLearner(NetworkDensity):
    """A Markov random field from a table, whose columns are read as for a Bayesian network.

    Parameters
    ----------
    structure : "sparse" or list of tuples of variables, default="sparse"
        The edges or larger cliques, which get a factor each. "sparse" finds edges by a group lasso
        on the pseudo-likelihood. Every variable has a factor of its own too.
    method : "auto", "likelihood" or "pseudo-likelihood", default="auto"
        What the factors maximise. "auto" is the likelihood wherever exact inference is quick.
    alpha : float, default=1.0
        The precision of a normal prior on each standardised interaction. The default is worth
        about one row, and keeps empty cells possible. 0 is plain maximum likelihood.
    significance : float, default=0.01
        For "sparse", about the chance that any edge joins independent variables.
    bins : int or dict, default=5
    max_iter : int, default=2000
    tol : float, default=1e-7
        The greatest gradient that is left, for each row.
    random_state : int or RandomState, default=None
        For drawing blanks, which the pseudo-likelihood cannot sum over. None is the seed 0.
    n_jobs : int, default=None

    Attributes
    ----------
    network_ : MarkovRandomField
    method_ : "likelihood" or "pseudo-likelihood"
    centres_ : dict
        From each variable with bins to their means.
    n_iter_ : int

    Examples
    --------
    >>> rows = [[0, 0]] * 3 + [[1, 1]] * 3 + [[0, 1], [1, 0]]
    >>> field = MarkovRandomFieldLearner([(0, 1)], alpha=0).fit(rows).network_
    >>> round(field.query(1, evidence={0: 1})[1], 4)
    0.75
    """

    def __init__(
        self,
        structure: Any = "sparse",
        *,
        method: str = "auto",
        alpha: float = 1.0,
        significance: float = 0.01,
        bins: Any = DEFAULT_BINS,
        max_iter: int = 2000,
        tol: float = 1e-7,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.structure = structure
        self.method = method
        self.alpha = alpha
        self.significance = significance
        self.bins = bins
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs

    @fitting
    def fit(self, X: Table, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn the edges, unless they are given, and the factors."""
        check_choice("method", self.method, ("auto", "likelihood", "pseudo-likelihood"))
        check_number("alpha", self.alpha, at_least=0)
        check_number("significance", self.significance, above=0, below=1)
        check_integer("max_iter", self.max_iter, at_least=1)
        check_number("tol", self.tol, above=0)
        table = self._fit_table(X, sample_weight)
        model = Potentials(contrasts_of(table), self._cliques(table))
        theta, is_search = np.zeros(len(model.groups)), isinstance(self.structure, str)
        if is_search:
            model, theta = self._by_conditionals(table, model, theta, True)

        field = None if self.method == "pseudo-likelihood" else field_costs.whole_field(model)
        if field is not None and (self.method == "likelihood" or field.cells <= _EXACT_CELLS):
            self.method_ = "likelihood"
            cost = field_costs.likelihood(model, field, table.codes, table.weights)
            theta = self._minimise(cost, theta, table)
        else:
            self.method_ = "pseudo-likelihood"
            model, theta = self._by_conditionals(table, model, theta, False)
        if self.n_iter_ >= self.max_iter:
            warn(
                f"The factors were still changing at max_iter={self.max_iter}.", ConvergenceWarning
            )
        self.network_ = MarkovRandomField._of(table.variables, table.states, model.readable(theta))
        self.centres_ = table.centres
        return self

    def _cliques(self, table: Coded) -> list[Scope]:
        if isinstance(self.structure, str) or self.structure is None:
            check_choice("structure, unless it is a list of edges,", self.structure, ("sparse",))
            return []
        found: dict[frozenset[int], Scope] = {}
        for clique in listed(self.structure, "structure", "tuples of variables"):
            scope = tuple(find_all(table.variables, clique, "structure"))
            if len(scope) < 2:
                raise ValueError(f"structure has {clique!r}, which joins no two variables.")
            found.setdefault(frozenset(scope), scope)
        return list(found.values())

    def _by_conditionals(
        self, table: Coded, model: Potentials, theta: Vector, is_search: bool
    ) -> tuple[Potentials, Vector]:
        """Blanks are drawn from the field so far, until the first draws are all but forgotten."""
        share, random = float(np.mean(table.codes == UNKNOWN)), self._random()
        rounds = 1 + math.ceil(math.log(0.02) / math.log(1 - (1 - share) ** 3)) if share else 1
        codes, weights = table.codes, table.weights
        for _ in range(min(rounds, _MOST_ROUNDS)):
            if share:
                graph = model.graph._replace(tables=model.tables(theta))
                codes, weights = complete(table, graph, random)
            if is_search:
                model, theta = pairs.select(model, theta, codes, weights, self.significance)
            else:
                cost = field_costs.pseudo_likelihood(model, codes, weights)
                theta = self._minimise(cost, theta, table)
        return model, theta

    def _minimise(self, cost: Cost, theta: Vector, table: Coded) -> Vector:
        self.n_iter_ = 1
        if not len(theta):
            return theta
        found = optimize.minimize(
            with_ridge(cost, self.alpha / table.weights.sum()),
            theta,
            jac=True,
            method="L-BFGS-B",
            callback=lambda _: checkpoint(),
            options={"maxiter": self.max_iter, "maxfun": 20 * self.max_iter, "maxcor": 30}
            | {"gtol": self.tol, "ftol": 0},
        )
        self.n_iter_ = max(found.nit, 1)
        return found.x
