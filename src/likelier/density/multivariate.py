"""The multivariate normal density."""

import numpy as np

from likelier.core.checks import check_memory, check_number
from likelier.core.types import Array, Matrix, Vector
from likelier.density.columns import Levels
from likelier.density.parametric import Conjugate
from likelier.families.base import Family, Fit
from likelier.families.gaussians import diagonals
from likelier.families.multivariate import MultivariateNormalFamily
from likelier.families.priors import NormalInverseWishart, in_words, read_array, read_covariances


class MultivariateNormal(Conjugate):
    """Jointly normal columns, in any units. Under Bayes, a new row is multivariate t.

    Blanks are completed by EM, which is exact for "ml" and "map". No conjugate posterior exists
    then, so `posterior_` is the variational one, and `log_evidence_` a lower bound.

    Parameters
    ----------
    prior : NormalInverseWishart, default=None
    estimate : "ml", "map" or "bayes", default=None
        By default, maximum likelihood without a prior and Bayes with one.

    Attributes
    ----------
    mean_ : ndarray of shape (n_features_in_,)
    covariance_ : ndarray of shape (n_features_in_, n_features_in_)
    posterior_ : NormalInverseWishart
    log_evidence_ : float

    Examples
    --------
    >>> MultivariateNormal().fit([[0, 0], [2, 0], [0, 2], [2, 6]]).covariance_
    array([[1., 1.],
           [1., 6.]])
    """

    @property
    def posterior_(self) -> NormalInverseWishart:
        (mean,), (count,), (df,), (scale,) = self._posterior()
        return NormalInverseWishart(mean.copy(), float(count), float(df), scale.copy())

    def _make_family(self, levels: Levels, estimate: str) -> Family:
        prior, d = self.prior, len(levels)
        check_memory(80.0 * d * d, f"The covariance of {d:,} columns", "Use Normal instead.")
        if prior is None:
            return MultivariateNormalFamily()
        if not isinstance(prior, NormalInverseWishart):
            raise ValueError(f"prior must be a NormalInverseWishart, not {in_words(prior)}.")
        check_number("The prior's count", prior.count, above=0)
        check_number("The prior's df", prior.df, above=d - 1)
        mean = read_array("The prior's mean", prior.mean, (d,))
        scale = read_array("The prior's scale", prior.scale, (d, d))[None]
        read_covariances("The prior's scale", scale)
        counts, dfs = np.array([[prior.count], [prior.df]], np.float64)
        return MultivariateNormalFamily((mean[None], counts, dfs, scale), estimate)

    def _publish(self, fit: Fit) -> None:
        self.mean_, self.covariance_ = (each[0].copy() for each in fit.point)
        if fit.posterior:
            self.log_evidence_ = float(self._family.log_evidence(fit)[0])

    def _shown(self, values: Array) -> Vector:
        return diagonals(values)[0]

    def _describe(self, tail: float, names: Array) -> tuple[list[str], Matrix, str, str]:
        terms, values, method, prior = super()._describe(tail, names)
        if self.statistics_[4].size:
            method = "approximate: each column's own count, about the estimate by EM"
        return terms, values, method, prior
