"""The marginal likelihood of Bayesian ridge regression, and its maximum."""

from typing import NamedTuple

import numpy as np

from likelier.core.types import Vector
from likelier.linear.spectrum import Spectrum

_POINTS_PER_DECADE = 4


class GammaPrior(NamedTuple):
    shape: float
    rate: float

    def log_density(self, precision: Vector) -> Vector:
        """Of the precision's logarithm, up to a constant."""
        return self.shape * np.log(precision) - self.rate * precision


class Evidence(NamedTuple):
    """A function of the noise's precision `alpha` and the weights' `lambda_`, which broadcast.

    `n` counts the observations, less one for an intercept: its flat prior is integrated out.
    """

    spectrum: Spectrum
    n: float
    of_noise: GammaPrior
    of_weights: GammaPrior

    def logarithm(self, alpha: Vector, lambda_: Vector) -> Vector:
        ratio, values = lambda_ / alpha, self.spectrum.values[:, None]
        fit = self.n * np.log(alpha / (2 * np.pi)) - alpha * self._penalised_rss(ratio)
        priors = self.of_noise.log_density(alpha) + self.of_weights.log_density(lambda_)
        return priors + (fit - np.log1p(values / ratio).sum(axis=0)) / 2

    def scan(self) -> tuple[Vector, Vector]:
        """The best precisions on a grid. Columns in different units give several peaks."""
        values = self.spectrum.values
        top = values.max() or 1.0
        bottom = values[values > 1e-26 * top].min(initial=top)
        count = int(_POINTS_PER_DECADE * (np.log10(top / bottom) + 6))
        ratio = np.geomspace(1e-3 * bottom, 1e3 * top, count)
        shapes = self.of_noise.shape + self.of_weights.shape
        rates = self.of_noise.rate + ratio * self.of_weights.rate
        alpha = (self.n + 2 * shapes) / (self._penalised_rss(ratio) + 2 * rates)
        best = [self.logarithm(alpha, alpha * ratio).argmax()]
        return alpha[best], (alpha * ratio)[best]

    def improve(self, alpha: Vector, lambda_: Vector) -> tuple[Vector, Vector]:
        """One step of MacKay's fixed-point iteration."""
        ratio = lambda_ / alpha
        used, length = self.weights_used(ratio), (self.spectrum.components(ratio) ** 2).sum(axis=0)
        free = np.maximum(self.n - used, 1e-9)
        return (
            (free + 2 * self.of_noise.shape) / (self.spectrum.rss(ratio) + 2 * self.of_noise.rate),
            (used + 2 * self.of_weights.shape + 1e-30) / (length + 2 * self.of_weights.rate),
        )

    def weights_used(self, ratio: Vector) -> Vector:
        """How many of the weights the data determines."""
        values = self.spectrum.values[:, None]
        return (values / (values + ratio)).sum(axis=0)

    def _penalised_rss(self, ratio: Vector) -> Vector:
        return self.spectrum.rss(ratio) + ratio * (self.spectrum.components(ratio) ** 2).sum(axis=0)
