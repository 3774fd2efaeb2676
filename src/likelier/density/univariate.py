"""Densities of one number. Each takes a flat list, or a table whose columns are independent."""

from typing import Any

import numpy as np
from scipy import stats

from likelier.core.checks import check_number
from likelier.core.types import Array, Vector
from likelier.density.columns import Levels
from likelier.density.parametric import Conjugate, OneFamily
from likelier.families.base import Family, Fit
from likelier.families.discrete import BernoulliFamily
from likelier.families.normal import KnownVarianceFamily, NormalFamily
from likelier.families.priors import describe, read_prior
from likelier.families.rates import ExponentialFamily, PoissonFamily
from likelier.families.shapes import BetaFamily, GammaFamily


class Bernoulli(Conjugate):
    r"""Values that are 0 or 1.

    With a Beta(a, b) prior, :math:`N_1` ones and :math:`N_0` zeros, the posterior is
    Beta(:math:`a + N_1, b + N_0`).

    Parameters
    ----------
    prior : frozen `scipy.stats.beta`, default=None
        Its parameters may have an entry for each column.
    estimate : "ml", "map" or "bayes", default=None
        By default, maximum likelihood without a prior and Bayes with one.

    Attributes
    ----------
    p_ : float, or ndarray of shape (n_features_in_,) for a table
        The probability of a 1: the most likely one, or the posterior's mode or mean.
    posterior_ : frozen `scipy.stats.beta`
    log_evidence_ : float
        The log probability of the fitted rows under the prior. These two need a prior.

    Examples
    --------
    >>> coin = Bernoulli(prior=stats.beta(2, 2), estimate="map").fit([1, 1, 0, 1])
    >>> round(coin.p_, 3), coin.posterior_.args
    (0.667, (5.0, 3.0))
    """

    @property
    def posterior_(self) -> Any:
        zeros, ones = self._posterior()[0].reshape(-1, 2).T
        return stats.beta(self._by_column(ones), self._by_column(zeros))

    def _make_family(self, levels: Levels, estimate: str) -> Family:
        prior = () if self.prior is None else read_prior(self.prior, "beta", "b a", len(levels))
        return BernoulliFamily(prior and (np.ravel(prior, "F"),), estimate, (2,) * len(levels))

    def _publish(self, fit: Fit) -> None:
        super()._publish(fit._replace(point=(fit.point[0][:, 1::2],)))

    def _shown(self, values: Array) -> Vector:
        return values[0, 1::2]


class _Rate(Conjugate):
    _kind: type[Family]

    @property
    def posterior_(self) -> Any:
        shape, rate = (self._by_column(each[0]) for each in self._posterior())
        return stats.gamma(shape, scale=1 / rate)

    def _make_family(self, levels: Levels, estimate: str) -> Family:
        if self.prior is None:
            return self._kind()
        shape, scale = read_prior(self.prior, "gamma", "a scale", len(levels))
        return self._kind((shape, 1 / scale), estimate)


class Poisson(_Rate):
    """Counts. Under Bayes, a new count is negative binomial.

    Parameters
    ----------
    prior : frozen `scipy.stats.gamma`, default=None
        On the rate.
    estimate : "ml", "map" or "bayes", default=None
        By default, maximum likelihood without a prior and Bayes with one.

    Attributes
    ----------
    rate_ : float, or ndarray of shape (n_features_in_,) for a table
    posterior_ : frozen `scipy.stats.gamma`
    log_evidence_ : float

    Examples
    --------
    >>> Poisson().fit([2, 0, 7]).rate_, Poisson(stats.gamma(1)).fit([2, 0, 7]).rate_
    (3.0, 2.5)
    """

    _kind = PoissonFamily


class Exponential(_Rate):
    """Waiting times. Under Bayes, a new time has a Lomax distribution.

    Parameters
    ----------
    prior : frozen `scipy.stats.gamma`, default=None
        On the rate.
    estimate : "ml", "map" or "bayes", default=None
        By default, maximum likelihood without a prior and Bayes with one.

    Attributes
    ----------
    rate_ : float, or ndarray of shape (n_features_in_,) for a table
    posterior_ : frozen `scipy.stats.gamma`
    log_evidence_ : float

    Examples
    --------
    >>> Exponential().fit([1.0, 3.0]).rate_
    0.5
    """

    _kind = ExponentialFamily


class Normal(Conjugate):
    r"""Normal columns. Under Bayes, a new value has Student's t distribution.

    .. math:: \hat\sigma^2_\text{ML} = \frac{1}{n} \sum_i (x_i - \bar x)^2

    Parameters
    ----------
    prior : frozen `scipy.stats.normal_inverse_gamma`, default=None
        On the mean and the variance. If `var` is given, a frozen `scipy.stats.norm` on the mean.
    estimate : "ml", "map" or "bayes", default=None
        By default, maximum likelihood without a prior and Bayes with one. "map" is the mode of the
        joint posterior.
    var : float, default=None
        The variance, if it is known.

    Attributes
    ----------
    mean_, var_ : float, or ndarray of shape (n_features_in_,) for a table
        Under maximum likelihood the variance is biased by :math:`(n-1)/n`.
    posterior_ : frozen distribution of the prior's kind
    log_evidence_ : float

    Examples
    --------
    >>> Normal().fit([[1.0], [5.0]]).var_
    array([4.])
    >>> Normal(stats.norm(0, 1), var=1).fit([1.0, 5.0]).mean_
    2.0
    """

    def __init__(
        self, prior: Any = None, *, estimate: str | None = None, var: float | None = None
    ) -> None:
        super().__init__(prior, estimate=estimate)
        self.var = var

    @property
    def posterior_(self) -> Any:
        kind = stats.normal_inverse_gamma if self.var is None else stats.norm
        return kind(*(self._by_column(each[0]) for each in self._posterior()))

    def _make_family(self, levels: Levels, estimate: str) -> Family:
        if self.var is not None:
            check_number("var", self.var, above=0)
            prior = (
                ()
                if self.prior is None
                else read_prior(self.prior, "norm", "loc scale", len(levels))
            )
            return KnownVarianceFamily(prior, estimate, float(self.var))
        if self.prior is None:
            return NormalFamily()
        if (describe(self.prior) or [""])[0] == "norm":
            raise ValueError(
                "A scipy.stats.norm prior is on the mean alone. Give the known variance as var, or "
                "a scipy.stats.normal_inverse_gamma prior on both."
            )
        prior = read_prior(self.prior, "normal_inverse_gamma", "mu lmbda a b", len(levels))
        return NormalFamily(prior, estimate)


class _WithoutPrior(OneFamily):
    def __init__(self) -> None:
        """There is nothing to set."""


class Gamma(_WithoutPrior):
    """Positive numbers, by maximum likelihood.

    Attributes
    ----------
    shape_, rate_ : float, or ndarray of shape (n_features_in_,) for a table
        SciPy's `scale` is `1 / rate_`.

    Examples
    --------
    >>> model = Gamma().fit([1.0, 2.0, 6.0])
    >>> round(model.shape_ / model.rate_, 9)
    3.0
    """

    def _make_family(self, levels: Levels, estimate: str) -> Family:
        return GammaFamily()


class Beta(_WithoutPrior):
    """Numbers between 0 and 1, by maximum likelihood.

    Attributes
    ----------
    a_, b_ : float, or ndarray of shape (n_features_in_,) for a table

    Examples
    --------
    >>> model = Beta().fit([0.25, 0.5, 0.75])
    >>> round(model.a_ / model.b_, 9)
    1.0
    """

    def _make_family(self, levels: Levels, estimate: str) -> Family:
        return BetaFamily()
