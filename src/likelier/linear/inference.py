"""How much the rows say: their number, robust covariances and measures of fit."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from likelier.core.checks import check_choice
from likelier.core.types import Data, Index, Matrix, Vector
from likelier.recipe.design import Design


def repeats(weights: Vector) -> Vector:
    """How many observations each row stands for.

    Whole-number weights are counts. Any others are relative precisions of single observations.
    """
    return weights if (weights == np.rint(weights)).all() else np.sign(weights)


def read_clusters(std_errors: str, clusters: Any, n_rows: int) -> Index | None:
    """Each row's cluster as a number, if clusters are given."""
    check_choice("std_errors", std_errors, ("model", "robust"))
    if clusters is None:
        return None
    labels = np.asarray(clusters)
    if labels.shape != (n_rows,):
        raise ValueError(f"clusters has shape {labels.shape}, and X has {n_rows} rows.")
    codes = pd.factorize(labels)[0]
    if codes.min() < 0:
        raise ValueError(f"clusters has a blank in row {codes.argmin()}.")
    return codes


def sandwich(
    design: Design, slopes: Matrix, root: Matrix, counts: Vector, clusters: Index | None, rank: int
) -> tuple[Matrix, str, int | None]:
    """A root of the robust covariance, its name, and the number of clusters.

    `slopes` holds the loss's derivative for each row and output, and `root @ root.T` is the inverse
    Hessian. Both forms have the usual small-sample factor, n / (n - rank) without clusters.
    """
    n, size = counts.sum(), len(root)

    def gradients(block: Data, scale: Vector, slopes: Matrix) -> Matrix:
        rows = np.asarray(design.dense(block, scale))
        return (slopes[:, :, None] * rows[:, None, :]).reshape(len(rows), size)

    def of_rows(block: Data, weights: Vector, slopes: Matrix, counts: Vector) -> tuple:
        scale = weights / np.sqrt(np.maximum(counts, 1))
        parts = (
            gradients(block[p], scale[p], slopes[p]) @ root for p in design.pieces(block, size)
        )
        return (sum(part.T @ part for part in parts),)

    if clusters is None:
        (meat,) = design.sum(of_rows, slopes, counts, size=size**2)
        factor, name, n_clusters = n / max(n - rank, 1), "robust standard errors (HC1)", None
    else:
        totals = np.zeros((clusters.max() + 1, size))
        for part in design.pieces(design.X, size):
            present, members = np.unique(clusters[part], return_inverse=True)
            grouping = sparse.csr_array((design.weights[part], (members, np.arange(len(members)))))
            totals[present] += grouping @ gradients(
                design.X[part], np.ones(len(members)), slopes[part]
            )
        n_clusters = len(np.unique(clusters[counts > 0]))
        if n_clusters < 2:
            raise ValueError("Clustered standard errors need two or more clusters.")
        totals = totals @ root
        meat, name = totals.T @ totals, f"standard errors clustered in {n_clusters:,} groups"
        factor = n_clusters / (n_clusters - 1) * (n - 1) / max(n - rank, 1)
    values, vectors = np.linalg.eigh(meat)
    return root @ (vectors * np.sqrt(factor * np.maximum(values, 0))), name, n_clusters


def normal_prior(variance: str, design: Design) -> str:
    """The prior that an L2 penalty stands for, in words."""
    return f"weights ~ Normal(0, variance {variance})" + "; flat intercept" * design.intercept


def measures(log_likelihood: Any, n_parameters: int, n: float) -> dict[str, Any]:
    """The notes on the fit of a maximum-likelihood model."""
    values = {
        "log_likelihood": log_likelihood,
        "aic": 2 * n_parameters - 2 * log_likelihood,
        "bic": np.log(n) * n_parameters - 2 * log_likelihood,
    }
    return {
        "observations": int(n),
        **{name: np.squeeze(value).tolist() for name, value in values.items()},
    }
