"""Naive Bayes in which each column may also depend on one other."""

from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from likelier.core.base import Classifier, fitting
from likelier.core.checks import check_choice, check_number
from likelier.core.exceptions import warn
from likelier.core.targets import read_classes, read_weights
from likelier.core.threads import using
from likelier.core.types import Array, Matrix, Table
from likelier.graphical.graph import UNKNOWN
from likelier.graphical.learning import trees
from likelier.graphical.learning.base import Learner
from likelier.graphical.learning.knowledge import read_knowledge
from likelier.graphical.learning.parameters import read_prior
from likelier.graphical.learning.scores import CRITERIA, Criterion
from likelier.graphical.learning.structural import Learning
from likelier.graphical.learning.table import DEFAULT_BINS, read_table
from likelier.graphical.models import BayesianNetwork
from likelier.graphical.names import Names

_TOL, _MAX_ITER = 1e-4, 1000


class TreeAugmentedClassifier(Learner, Classifier):
    """A Bayesian network in which a column's parents are the class and at most one other column.

    Columns are read as `BayesianNetworkLearner` reads them. A blank is summed over, and so is a
    level that fitting never saw.

    Parameters
    ----------
    criterion : "bic", "aic", "bdeu", "k2" or None, default="aic"
        What an edge between columns must raise. None joins all the columns in one tree, by their
        mutual information given the class.
    prior : float, default=1.0
        What the Dirichlet prior adds to each cell of a table.
    bins : int or dict, default=5
    random_state : int or RandomState, default=None
        For drawing blanks while the tree is chosen. None is the seed 0.
    n_jobs : int, default=None

    Attributes
    ----------
    classes_ : ndarray
    network_ : BayesianNetwork
        Its last variable is the class.

    Examples
    --------
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]] * 5, ["same", "unlike", "unlike", "same"] * 5
    >>> TreeAugmentedClassifier().fit(X, y).predict([[1, 0], [1, 1]]).tolist()
    ['unlike', 'same']
    """

    def __init__(
        self,
        *,
        criterion: str | None = "aic",
        prior: float = 1.0,
        bins: Any = DEFAULT_BINS,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.criterion = criterion
        self.prior = prior
        self.bins = bins
        self.random_state = random_state
        self.n_jobs = n_jobs

    @fitting
    def fit(self, X: Table, y: Any, sample_weight: Any = None) -> Self:
        """Choose the tree, and learn the tables."""
        check_choice("criterion", self.criterion, (*CRITERIA, None))
        check_number("prior", self.prior, above=0)
        frame = self._frame(X, reset=True)
        weights = read_weights(sample_weight, len(frame))
        self.classes_, _, labels, _ = read_classes(type(self).__name__, y, weights, None)
        table, name = read_table(frame, weights, self.bins), "class"
        while table.variables.get(name) is not None:
            name += "_"
        classes = Names(self.classes_, "The classes")
        table = table.with_variable(name, classes, labels[weights > 0])

        n, known = len(table.states), read_knowledge(table.variables, None, None, None, None)
        naive = np.zeros((n, n), bool)
        naive[:-1, -1] = True
        criterion = Criterion.named(self.criterion or "", weights.sum(), 1.0)
        priors = read_prior(self.prior, table.variables, table.states)
        learning = Learning(table, priors, "bayes", criterion, _TOL, _MAX_ITER, self._random())
        fitted = learning.fit(
            naive, lambda scorer, _: trees.search(scorer, known, self.criterion is None, n - 1)
        )[1]
        if not fitted.converged:
            warn(f"EM was still gaining after {_MAX_ITER} steps.", ConvergenceWarning)
        self.network_ = BayesianNetwork._of(table.variables, table.states, fitted.graph)
        return self

    def predict_proba(self, X: Table) -> Matrix:
        """Each class's probability."""
        codes = np.maximum(self._codes(X)[1], UNKNOWN)
        with using(self.n_jobs):
            return self.network_._given_rows(codes, [self.n_features_in_])[1]

    def predict(self, X: Table) -> Array:
        """The most probable class."""
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]
