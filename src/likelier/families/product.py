"""Columns that follow different families, independently."""

from dataclasses import dataclass

import numpy as np

from likelier.core.types import Array, Index, Matrix, Vector
from likelier.families.base import Family, Fit, Parts, Problem


@dataclass(frozen=True)
class ProductFamily(Family):
    """Each of `members` is some columns and their family. Every `Parts` has an entry for each."""

    members: tuple[tuple[Index, Family], ...] = ()

    def split(self, fit: Fit) -> list[tuple[Index, Family, Fit]]:
        return [(*member, Fit(*parts)) for member, *parts in zip(self.members, *fit, strict=True)]

    def allows(self, X: Matrix) -> Array | None:
        out = None
        for columns, family in self.members:
            if family.support != Family.support:
                out = np.ones(X.shape, bool) if out is None else out
                out[:, columns] = family.allows(X[:, columns])
        return out

    def members_or_self(self) -> list[Family]:
        return [family for _, family in self.members]

    def count_parameters(self, width: int) -> int:
        return sum(family.count_parameters(len(columns)) for columns, family in self.members)

    def family_of(self, column: int) -> Family:
        return next(family for columns, family in self.members if column in columns)

    def statistics(self, X: Matrix, weights: Matrix) -> Parts:
        return tuple(family.statistics(_take(X, some), weights) for some, family in self.members)

    def merge(self, a: Parts, b: Parts) -> Parts:
        return tuple(
            family.merge(*two) for (_, family), *two in zip(self.members, a, b, strict=True)
        )

    def solve(self, statistics: Parts) -> Fit:
        pairs = zip(self.members, statistics, strict=True)
        return Fit(*zip(*(family.solve(parts) for (_, family), parts in pairs), strict=True))

    def problem(self, fit: Fit) -> Problem | None:
        found = [
            problem._replace(column=int(columns[problem.column]))
            for columns, family, own in self.split(fit)
            if (problem := family.problem(own))
        ]
        return min(found, key=lambda problem: problem.has_estimate, default=None)

    def log_density(self, X: Matrix, fit: Fit) -> Matrix:
        lines = (family.log_density(_take(X, some), own) for some, family, own in self.split(fit))
        return sum(lines, np.zeros(1))

    def log_evidence(self, fit: Fit) -> Vector:
        return np.sum([family.log_evidence(own) for _, family, own in self.split(fit)], axis=0)

    def log_prior(self, fit: Fit) -> float:
        return sum(family.log_prior(own) for _, family, own in self.split(fit) if family.prior)

    def draw(self, fit: Fit, count: int, random: np.random.RandomState) -> Matrix:
        out = np.empty((count, sum(len(columns) for columns, _ in self.members)))
        for columns, family, own in self.split(fit):
            out[:, columns] = family.draw(own, count, random)
        return out

    def entropy(self, fit: Fit) -> float | None:
        found = [family.entropy(own) for _, family, own in self.split(fit)]
        return None if None in found else sum(filter(None, found), 0.0)


def _take(X: Matrix, columns: Index) -> Matrix:
    is_all = np.array_equal(columns, np.arange(X.shape[1]))
    return X if is_all else X.take(columns, axis=1)
