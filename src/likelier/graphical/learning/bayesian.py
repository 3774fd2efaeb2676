"""The estimator of Bayesian networks."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from likelier.core.base import fitting, updating
from likelier.core.checks import check_choice, check_integer, check_number
from likelier.core.exceptions import warn
from likelier.core.placement.partitioned import NeedsAllRows, Partitioned
from likelier.core.summary import Summary
from likelier.core.targets import read_weights
from likelier.core.threads import using
from likelier.core.types import Matrix, Table, Vector
from likelier.families.priors import in_words
from likelier.graphical.evidence import NO_STATE, Evidence
from likelier.graphical.learning import (
    confidence,
    exhaustive,
    parameters,
    pc,
    posterior,
    tabu,
    trees,
)
from likelier.graphical.learning.base import NetworkDensity
from likelier.graphical.learning.knowledge import (
    Knowledge,
    check_arrows,
    read_arrows,
    read_knowledge,
)
from likelier.graphical.learning.parameters import Fitted, Tables, read_prior
from likelier.graphical.learning.scores import CRITERIA, Criterion
from likelier.graphical.learning.structural import Learning, Search
from likelier.graphical.learning.table import DEFAULT_BINS, Coded
from likelier.graphical.models import BayesianNetwork, given_that
from likelier.graphical.names import states_of

SEARCHES = ("tabu", "hill-climbing", "chow-liu", "pc", "exact")


class BayesianNetworkLearner(NetworkDensity):
    """A Bayesian network from a table. Blanks are summed over, and no row is dropped.

    Parameters
    ----------
    structure : str or list of (parent, child), default="tabu"
        The arrows, or a search: "tabu", "hill-climbing", "chow-liu", "pc" or "exact".
    criterion : "bic", "aic", "bdeu" or "k2", default="bic"
    estimate : "ml", "map" or "bayes", default="bayes"
    prior : float, frozen `scipy.stats.dirichlet`, or a dict of them by variable, default=None
        The Dirichlet prior of each line of a table. By default it is flat: 1 for each state.
    required, forbidden : list of (parent, child), default=None
    tiers : list of lists of variables, default=None
        No arrow points to an earlier tier.
    max_parents : int, default=None
    hidden : dict, default=None
        From each variable that no column has to the number of its states, or their list.
    bins : int or dict, default=5
        The quantile bins of a column of numbers or dates, for all columns or by name.
    n_restarts : int, default=None
        Of the tabu search. By default, three for each variable.
    significance : float, default=0.01
        Of the tests of "pc".
    equivalent_sample_size : float, default=1.0
        Of "bdeu".
    max_iter : int, default=1000
    tol : float, default=1e-6
        EM stops when a step gains less than this in log probability, for each row.
    random_state : int or RandomState, default=None
        None is the seed 0.
    n_jobs : int, default=None

    Attributes
    ----------
    network_ : BayesianNetwork
    criterion_ : float
        The criterion's value for the rows of `fit`, as a log probability: higher is better.
    counts_, seen_counts_ : ndarray
        Through the cells of all tables, the expected weight of rows, and that without blanks.
    centres_ : dict
        From each variable with bins to their means.
    n_iter_ : int
        The steps of EM.

    Examples
    --------
    >>> import pandas as pd
    >>> rows = pd.DataFrame({"rain": [True, True, False, None], "wet": [True, True, False, True]})
    >>> learner = BayesianNetworkLearner([("rain", "wet")], estimate="ml").fit(rows)
    >>> round(learner.network_.query("rain")[True], 3)
    0.75
    """

    _streams = True

    def __init__(
        self,
        structure: Any = "tabu",
        *,
        criterion: str = "bic",
        estimate: str = "bayes",
        prior: Any = None,
        required: Any = None,
        forbidden: Any = None,
        tiers: Any = None,
        max_parents: int | None = None,
        hidden: Any = None,
        bins: Any = DEFAULT_BINS,
        n_restarts: int | None = None,
        significance: float = 0.01,
        equivalent_sample_size: float = 1.0,
        max_iter: int = 1000,
        tol: float = 1e-6,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.structure = structure
        self.criterion = criterion
        self.estimate = estimate
        self.prior = prior
        self.required = required
        self.forbidden = forbidden
        self.tiers = tiers
        self.max_parents = max_parents
        self.hidden = hidden
        self.bins = bins
        self.n_restarts = n_restarts
        self.significance = significance
        self.equivalent_sample_size = equivalent_sample_size
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs

    @fitting
    def fit(self, X: Table, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn the structure, unless it is given, and the tables."""
        return self._fit(X, sample_weight)

    def _fit(self, X: Table, sample_weight: Any) -> Self:
        self._check_parameters()
        if isinstance(X, Partitioned) and (isinstance(self.structure, str) or self.hidden):
            raise NeedsAllRows("Learn the structure from a sample, and give its edges here.")
        table = self._with_hidden(self._fit_table(X, sample_weight))
        learning, tables, fitted = self._learn(table, self._random())
        self.criterion_, self.centres_ = tables.score(fitted, learning.criterion), table.centres
        self.network_ = BayesianNetwork._of(table.variables, table.states, fitted.graph)
        return self._adopt(tables, fitted)

    @updating
    def partial_fit(self, X: Table, y: Any = None, sample_weight: Any = None) -> Self:
        """Add rows to the tables. The first batch fixes the structure, the states and the bins."""
        if not hasattr(self, "network_"):
            return self._fit(X, sample_weight)
        self._check_parameters()
        if isinstance(X, Partitioned):
            raise NeedsAllRows("Give partial_fit one partition at a time, or use fit.")
        frame, codes = self._codes(X)
        weights = read_weights(sample_weight, len(codes))
        for row, v in np.argwhere((codes == NO_STATE) & (weights > 0)[:, None])[:1].tolist():
            raise ValueError(
                f"Column {frame.columns[v]!r} has the new level '{frame.item(row, v)}' in row "
                f"{row}. Declare all its levels, with a category dtype, in the first batch."
            )
        tables = self._tables()
        rows = parameters.Evidence(tables.graph, codes[weights > 0].T, weights[weights > 0])
        start = parameters.smoothed(tables, self.counts_ + rows.seen)
        new = parameters.maximise(tables, rows, start, self.tol, self.max_iter, self.counts_)
        self.network_ = self.network_._with_tables(new.graph.tables)
        counts, seen = self.counts_ + new.counts, self.seen_counts_ + new.seen
        return self._adopt(tables, new._replace(counts=counts, seen=seen))

    def query(
        self,
        variables: Any,
        evidence: Evidence = None,
        *,
        do: Evidence = None,
        level: float = 0.95,
        n_draws: int = 1000,
    ) -> Summary:
        """`network_.query` with a credible interval for each state, from `n_draws` of the tables.

        It takes the structure as known.
        """
        question = {"variables": variables, "evidence": evidence, "do": do}
        return self._with_prior(
            posterior.of_query(*self._posterior(), question, level, n_draws, self._random())
        )

    def summary(self, level: float = 0.95) -> Summary:
        """Every probability in the tables, with its credible interval."""
        return self._with_prior(posterior.of_tables(*self._posterior(), level))

    def edge_confidence(
        self, X: Table, n_resamples: int = 100, sample_weight: Any = None, verbose: bool = False
    ) -> Any:
        """How often each edge is learned from bootstrap resamples of the rows, as a DataFrame.

        `present` is the share of resamples that join the pair. Of those, `directed` is the share
        in which the data point the arrow this way, and `undirected` in which they leave it open.
        """
        check_integer("n_resamples", n_resamples, at_least=1)
        self._check_parameters()
        table = self._with_hidden(clone(self)._fit_table(X, sample_weight))
        with using(self.n_jobs):
            return confidence.by_bootstrap(
                table,
                lambda resample, random: self._learn(resample, random)[2].graph,
                self._random().spawn(n_resamples),
                verbose,
            )

    def _check_parameters(self) -> None:
        if isinstance(self.structure, str) or self.structure is None:
            check_choice("structure, unless it is a list of edges,", self.structure, SEARCHES)
        check_choice("criterion", self.criterion, CRITERIA)
        check_choice("estimate", self.estimate, ("ml", "map", "bayes"))
        if self.estimate == "ml" and self.prior is not None:
            raise ValueError("estimate='ml' would ignore the prior. Use 'map' or 'bayes'.")
        if self.n_restarts is not None:
            check_integer("n_restarts", self.n_restarts, at_least=0)
        check_number("significance", self.significance, above=0, below=1)
        check_number("equivalent_sample_size", self.equivalent_sample_size, above=0)
        check_integer("max_iter", self.max_iter, at_least=1)
        check_number("tol", self.tol, at_least=0)

    def _with_hidden(self, table: Coded) -> Coded:
        if not isinstance(self.hidden, Mapping | None):
            raise ValueError(f"hidden must be a dict from names to states, not {self.hidden!r}.")
        for name, states in (self.hidden or {}).items():
            if table.variables.get(name) is not None:
                raise ValueError(f"hidden names {name!r}, which is a column. Drop the column.")
            if isinstance(states, int | np.integer):
                check_integer(f"hidden[{name!r}]", states, at_least=2)
                states = range(states)
            table = table.with_variable(name, states_of(name, states), -1)
        return table

    def _learn(self, table: Coded, random: np.random.Generator) -> tuple[Learning, Tables, Fitted]:
        names = table.variables
        known = read_knowledge(names, self.required, self.forbidden, self.tiers, self.max_parents)
        criterion = Criterion.named(
            self.criterion, table.weights.sum(), self.equivalent_sample_size
        )
        priors = read_prior(self.prior, names, table.states)
        settings = self.estimate, criterion, self.tol, self.max_iter, random
        learning = Learning(table, priors, *settings)
        if isinstance(self.structure, str):
            start = _start(known, len(self.hidden or ()))
            return learning, *learning.fit(start, self._search(known, names, random))
        arrows = read_arrows(names, self.structure, "structure")
        check_arrows(names, arrows, known, "structure", "forbidden or tiers")
        for v, u in np.argwhere(known.required & ~arrows)[:1]:
            raise ValueError(f"structure lacks {names[u]!r} -> {names[v]!r}, which is required.")
        return learning, *learning.fit(arrows, None)

    def _search(self, known: Knowledge, names: Any, random: np.random.Generator) -> Search:
        if self.structure == "exact":
            return lambda scorer, _: exhaustive.search(scorer, known)
        if self.structure == "pc":
            depth = pc.DEPTH if self.max_parents is None else known.max_parents
            return lambda scorer, _: pc.search(scorer, known, self.significance, depth)
        if self.structure == "chow-liu":
            for v in np.flatnonzero(known.required.sum(axis=1) > 1)[:1]:
                raise ValueError(f"required gives {names[v]!r} two parents, and a tree allows one.")
            return lambda scorer, _: trees.search(
                scorer._replace(criterion=Criterion()), known, True
            )
        count = 3 * len(names) if self.n_restarts is None else self.n_restarts
        count *= self.structure == "tabu"
        return lambda scorer, start: tabu.search(scorer, known, start, count, random)

    def _adopt(self, tables: Tables, fitted: Fitted) -> Self:
        self.counts_, self.seen_counts_, self.n_iter_ = fitted.counts, fitted.seen, fitted.n_iter
        if not fitted.converged:
            warn(f"EM stopped at max_iter={self.max_iter} while still gaining.", ConvergenceWarning)
        if self.estimate != "bayes":
            _warn_of_open_lines(self.network_, tables, fitted.counts)
        return self

    def _tables(self) -> Tables:
        network = self.network_
        priors = read_prior(self.prior, network._variables, network._states)
        return Tables(network._graph, priors, self.estimate)

    def _posterior(self) -> tuple[BayesianNetwork, Tables, Vector]:
        check_is_fitted(self)
        if self.estimate == "ml":
            raise ValueError("estimate='ml' has no posterior. Use 'bayes' for intervals.")
        if self.hidden:
            raise ValueError("The tables of hidden variables have no Dirichlet posterior.")
        tables = self._tables()
        alpha = posterior.concentrations(tables, self.counts_, self.seen_counts_)
        return self.network_, tables, alpha

    def _with_prior(self, table: Summary) -> Summary:
        is_number = isinstance(self.prior, int | float | None)
        each = f"Dirichlet, {self.prior or 1} for each state" if is_number else None
        table.attrs["prior"] = each or in_words(self.prior)
        return table


def _start(known: Knowledge, n_hidden: int) -> Matrix:
    """The required arrows. A hidden variable without any starts as a parent of all that it may."""
    arrows, n = known.required.copy(), len(known.required)
    for h in range(n - n_hidden, n):
        if not (arrows[h].any() or arrows[:, h].any()):
            is_open = known.allowed[:, h] & (arrows.sum(axis=1) < known.max_parents)
            arrows[: n - n_hidden, h] = is_open[: n - n_hidden]
    return arrows


def _warn_of_open_lines(network: BayesianNetwork, tables: Tables, counts: Vector) -> None:
    graph, cells = tables.graph, np.flatnonzero(np.isnan(tables.point(counts)))
    if len(cells):
        v = int(np.searchsorted(graph.table_starts, cells[0], "right") - 1)
        table, name = network.factors[v], network.variables[v]
        place = np.unravel_index(cells[0] - graph.table_starts[v], table.values.shape)[:-1]
        count = int(np.isin(cells, tables.family.starts).sum())
        where = given_that(table.variables, table._states, place)
        warn(
            f"No row decides the table of {name!r}{where}"
            f"{f', nor {count - 1:,} other lines' * (count > 1)}. Such a line gets the variable's "
            "distribution over all the rows. Use estimate='bayes' to avoid that.",
            UserWarning,
        )
