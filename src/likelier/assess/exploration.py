"""What a table without a target shows: its main directions, clusters, odd rows and dependencies."""

import warnings
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from likelier.core.encoder import TableEncoder
from likelier.core.progress import progress
from likelier.core.types import Index, Matrix, Vector
from likelier.density.gaussian_mixture import GaussianMixture
from likelier.density.mixture import Mixture
from likelier.graphical.learning.bayesian import BayesianNetworkLearner
from likelier.graphical.models import BayesianNetwork
from likelier.representation.dimension import intrinsic_dimension
from likelier.representation.pca import PCA

#: Models are fitted to a sample of this many rows, and the network to this many columns.
MAX_ROWS, MAX_VARIABLES = 20_000, 200
MAX_CLUSTERS = 8
_MOST_DIRECTIONS, _MOST_LEVELS, _N_UNLIKELY = 10, 100, 10
_LEAST_ROWS = 10


class Components(NamedTuple):
    """Of the standardised numbers. `scores` are those of the sampled rows."""

    shares: Vector
    loadings: pd.DataFrame
    scores: Matrix


class Clusters(NamedTuple):
    """`bic` is by the number of clusters. `labels` are the sampled rows', from the largest."""

    bic: pd.Series
    shares: Vector
    labels: Index
    columns: list[str]


@dataclass(frozen=True)
class Exploration:
    """`unlikely` has the least likely rows' log probabilities, less the median row's."""

    sample: pd.DataFrame
    components: Components | None
    dimension: tuple[float, float] | None
    clusters: Clusters
    unlikely: pd.Series
    network: BayesianNetwork

    def findings(self) -> list[str]:
        lines, count = [], len(self.clusters.shares)
        if self.components:
            needed = int(np.searchsorted(np.cumsum(self.components.shares), 0.9)) + 1
            width = len(self.components.loadings)
            lines.append(
                f"{needed} of {width} principal components hold 90% of the numbers' variance."
            )
        if self.dimension:
            lines.append(
                "Close up, the numbers fill about {:.1f} ± {:.1f} dimensions.".format(
                    *self.dimension
                )
            )
        shares = ", ".join(f"{share:.0%}" for share in self.clusters.shares)
        found = f"{count} clusters, of {shares} of the rows" if count > 1 else "no clusters"
        limit = " No more were tried, so they may be pieces of one shape." * (count == MAX_CLUSTERS)
        lines.append(f"BIC finds {found}.{limit}")
        rows = ", ".join(str(row + 1) for row in self.unlikely.index[:5])
        n_edges = len(self.network.edges)
        edges = f"{n_edges} direct dependenc{'y' if n_edges == 1 else 'ies'}"
        return [*lines, f"The least likely data rows are {rows}.", f"The columns have {edges}."]


def explore(frame: pd.DataFrame, seed: int = 0, verbose: bool = False) -> Exploration:
    """Blanks among numbers get their column's median, except in the network."""
    if len(frame) < _LEAST_ROWS:
        raise ValueError(
            f"Exploring needs at least {_LEAST_ROWS} rows, and there are {len(frame)}."
        )
    frame = frame.reset_index(drop=True).infer_objects()
    frame = frame.astype({name: "category" for name in frame if frame[name].dtype.kind == "O"})
    rows = np.sort(np.random.default_rng(seed).permutation(len(frame))[:MAX_ROWS])
    sample, n_values = frame.iloc[rows], frame.iloc[rows].nunique()
    numbers = [name for name in frame if frame[name].dtype.kind in "iufM" and n_values[name] > 1]
    # A normal density would fasten on a value that many rows share.
    smooth = [
        name for name in numbers if sample[name].value_counts().iloc[0] < max(0.15 * len(rows), 3)
    ]
    few = (n_values > 0) & (n_values <= min(_MOST_LEVELS, max(len(rows) // 3, 25)))
    variables = [name for name in frame if name in numbers or few[name]][:MAX_VARIABLES]
    if not variables:
        raise ValueError(f"No column is numbers, or has at most {_MOST_LEVELS} levels.")

    with progress("Exploring", 3, verbose) as advance:
        components = dimension = None
        if len(numbers) > 1:
            standard = TableEncoder().fit_transform(sample[numbers])
            pca = PCA().fit(standard)
            loadings = pd.DataFrame(pca.components_[:3].T, numbers)
            components = Components(
                pca.explained_variance_ratio_, loadings, pca.transform(standard)[:, :2]
            )
        if len(smooth) > 1 and len(complete := sample[smooth].dropna().drop_duplicates()) > 50:
            found = intrinsic_dimension(TableEncoder().fit_transform(complete[:5000]))
            dimension = float(found.estimate), float(found.std_error)
        advance(1)
        bins = {name: 5 for name in variables if name in smooth}
        learner = BayesianNetworkLearner(bins=bins, random_state=seed).fit(sample[variables])
        advance(1)
        logs = learner.score_samples(frame[variables])
        if smooth:
            points = _directions(frame[smooth], rows)
            mixture, clusters = _clusters(
                GaussianMixture(reg_covar=1e-4), points[rows], smooth, seed
            )
            # The mixture's density of the numbers, times the network's of the rest given those.
            others = dict.fromkeys(name for name in variables if name not in smooth)
            binned = learner.score_samples(frame[variables].assign(**others))
            logs = mixture.score_samples(points) + logs - binned
        else:
            table = sample[variables].astype("category")
            clusters = _clusters(Mixture(n_init=1, tol=1e-4), table, variables, seed)[1]
        advance(1)
    unlikely = pd.Series(logs - np.median(logs)).nsmallest(_N_UNLIKELY)
    return Exploration(sample, components, dimension, clusters, unlikely, learner.network_)


def _directions(numbers: pd.DataFrame, rows: Index) -> Matrix:
    standard = TableEncoder().fit(numbers.iloc[rows]).transform(numbers)
    count = max(min(_MOST_DIRECTIONS, len(rows) // 10), 1)
    return (
        PCA(count).fit(standard[rows]).transform(standard)
        if standard.shape[1] > count
        else standard
    )


def _clusters(model: Any, X: Any, columns: list[str], seed: int) -> tuple[Any, Clusters]:
    """The mixture of least BIC. One with a cluster of a few stray rows does not count."""
    fits, scores = {}, {}
    least = max(0.01, (X.shape[1] + 3 if isinstance(model, GaussianMixture) else 3) / len(X))
    for count in range(1, min(MAX_CLUSTERS, max(len(X) // 10, 1)) + 1):
        settings = {"n_components": count, "random_state": seed, "n_init": 3, "max_iter": 500}
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fit = type(model)(**model.get_params(deep=False) | settings).fit(X)
        if count == 1 or (fit.weights_.min() >= least and fit.converged_):
            fits[count], scores[count] = fit, fit.bic(X)
        if count >= min(scores, key=scores.__getitem__) + 3:
            break
    best = fits[min(scores, key=scores.__getitem__)]
    order = np.argsort(-best.weights_, kind="stable")
    labels = np.argsort(order)[best.predict(X)]
    return best, Clusters(pd.Series(scores), best.weights_[order], labels, columns)
