"""One-against-one: a two-class problem for each pair of classes, in scikit-learn's order."""

from typing import Any

import numpy as np
from scipy import sparse

from likelier.core.types import Index, Matrix, Vector
from likelier.svm.dual import Problem, Solution


class Pairs:
    """The pairs (0, 1), (0, 2), ..., (1, 2), ... of some classes.

    A decision value is positive for the pair's first class, except when there are only two
    classes: then it is positive for class 1.
    """

    def __init__(self, n_classes: int) -> None:
        self.n_classes = n_classes
        self.positive, self.negative = np.triu_indices(n_classes, 1)[:: -1 if n_classes == 2 else 1]
        # between[a, b] is the pair of classes a and b, and signs[a, b] is +1 if a is its positive.
        self.between = np.zeros((n_classes, n_classes), np.intp)
        self.between[self.positive, self.negative] = np.arange(len(self))
        self.between += self.between.T
        self.signs = np.zeros((n_classes, n_classes))
        self.signs[self.positive, self.negative] = 1.0
        self.signs -= self.signs.T

    def __len__(self) -> int:
        return len(self.positive)

    def problem(self, pair: int, members: list[Index], costs: Vector) -> Problem:
        """The dual of one pair, given each class's rows and each row's C."""
        positive, negative = members[self.positive[pair]], members[self.negative[pair]]
        index = np.concatenate((positive, negative))
        target, lower, upper = np.ones(len(index)), -costs[index], costs[index]
        target[len(positive) :] = -1.0
        lower[: len(positive)] = upper[len(positive) :] = 0.0
        return Problem(index, target, lower, upper)

    def dual_matrix(
        self, members: list[Index], solutions: list[Solution]
    ) -> tuple[Index, Index, Matrix]:
        """`support_`, `n_support_` and `dual_coef_`, from the pairs' solutions.

        A support vector's column holds its coefficient against each of the other classes in turn.
        """
        is_support = np.zeros(max(rows[-1] for rows in members) + 1, bool)
        for solution in solutions:
            is_support[solution.support] = True
        by_class = [rows[is_support[rows]] for rows in members]
        support, column = np.concatenate(by_class), np.zeros(len(is_support), np.intp)
        column[support] = np.arange(len(support))

        dual = np.zeros((self.n_classes - 1, len(support)))
        for a, b, solution in zip(
            self.positive.tolist(), self.negative.tolist(), solutions, strict=True
        ):
            slots = np.where(solution.beta > 0, b - (b > a), a - (a > b))
            dual[slots, column[solution.support]] = solution.beta
        return support, np.array([len(rows) for rows in by_class], np.int32), dual

    def weights(self, dual: Matrix, n_support: Index) -> Any:
        """`dual_coef_` as a CSR matrix of support vectors by pairs."""
        vector, slot = np.nonzero(dual.T)
        own = np.repeat(np.arange(self.n_classes), n_support)[vector]
        pair = self.between[own, slot + (slot >= own)]
        starts = np.searchsorted(vector, np.arange(dual.shape[1] + 1))
        return sparse.csr_array((dual[slot, vector], pair, starts), (dual.shape[1], len(self)))

    def facing(self, values: Matrix) -> Matrix:
        """From a value for each pair, an array [row, a, b] of its sign as class a sees it."""
        return values[:, self.between] * self.signs

    def scores(self, values: Matrix) -> Matrix:
        """Each class's votes, plus under a third of a vote that grows with its decision values."""
        contests = self.facing(values)
        total = contests.sum(axis=2)
        votes = (np.sign(contests).sum(axis=2) + (self.n_classes - 1)) / 2
        return votes + total / (3 * (np.abs(total) + 1))
