"""Ridge regression whose strength maximises the evidence."""

from typing import Any, Self

import numpy as np

from likelier.core.base import fitting
from likelier.core.checks import check_choice, check_integer, check_memory, check_number
from likelier.core.moments import moments
from likelier.core.progress import progress
from likelier.core.targets import read_numbers
from likelier.core.types import Matrix, Table
from likelier.linear.base import Predictive
from likelier.linear.evidence import Evidence, GammaPrior
from likelier.linear.inference import normal_prior, repeats
from likelier.linear.spectrum import Spectrum
from likelier.linear.uncertainty import Uncertainty
from likelier.recipe.design import Design


class BayesianRidge(Predictive):
    r"""Bayesian linear regression that learns the noise and the prior's width from the data.

    .. math:: y \sim N(\langle w, x \rangle + b, 1 / \alpha), \qquad w \sim N(0, I / \lambda)

    Both precisions maximise the evidence, by a scan and then MacKay's fixed-point iteration.

    Parameters
    ----------
    max_iter : int, default=300
    tol : float, default=1e-3
        It stops when the log evidence changes by less than a hundredth of this.
    alpha_1, alpha_2, lambda_1, lambda_2 : float, default=1e-6
        The shapes and rates of gamma priors on the precisions. Where the target's or the weights'
        natural variance is under 1, the rate is a multiple of it.
    alpha_init, lambda_init : float, default=None
        By default, the best of a scan over all ratios of the two.
    compute_score : bool, default=False
    fit_intercept : bool, default=True
    copy_X : bool, default=True
        `X` is never changed.
    verbose : bool, default=False
    n_jobs : int, default=None

    Attributes
    ----------
    coef_ : ndarray of shape (n_terms,)
    intercept_, alpha_, lambda_ : float
    sigma_ : ndarray of shape (n_terms, n_terms)
        The weights' posterior covariance, computed when it is read.
    scores_ : ndarray of shape (n_iter_ + 1,)
        With `compute_score`, the log evidence at each iteration.
    n_iter_ : int
    X_offset_, X_scale_ : ndarray of shape (n_terms,)
        The columns' means, and ones.
    """

    _streams = True

    def __init__(
        self,
        *,
        max_iter: int = 300,
        tol: float = 1e-3,
        alpha_1: float = 1e-6,
        alpha_2: float = 1e-6,
        lambda_1: float = 1e-6,
        lambda_2: float = 1e-6,
        alpha_init: float | None = None,
        lambda_init: float | None = None,
        compute_score: bool = False,
        fit_intercept: bool = True,
        copy_X: bool = True,
        verbose: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.max_iter = max_iter
        self.tol = tol
        self.alpha_1 = alpha_1
        self.alpha_2 = alpha_2
        self.lambda_1 = lambda_1
        self.lambda_2 = lambda_2
        self.alpha_init = alpha_init
        self.lambda_init = lambda_init
        self.compute_score = compute_score
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.verbose = verbose
        self.n_jobs = n_jobs

    @fitting
    def fit(self, X: Table, y: Any, sample_weight: Any = None) -> Self:
        """Fit. A row of weight 2 counts as two rows."""
        check_integer("max_iter", self.max_iter, at_least=1)
        for name in ("tol", "alpha_1", "alpha_2", "lambda_1", "lambda_2"):
            check_number(name, getattr(self, name), at_least=0)
        for name in ("alpha_init", "lambda_init"):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), above=0)
        for name in ("compute_score", "copy_X"):
            check_choice(name, getattr(self, name), (True, False))

        with self._training(X) as X, progress("BayesianRidge", 1, self.verbose) as advance:
            design = self._design(X, sample_weight)
            Y = read_numbers(type(self).__name__, y, X.shape[0])[:, None]
            spectrum = Spectrum(design, Y, 0.0)
            dof = self._maximise_evidence(design, Y, spectrum)
            advance(1)
        theta = spectrum.theta(self.lambda_ / self.alpha_)
        self._set_coefficients(design, spectrum.expand(theta), True)
        self._keep_posterior(design, spectrum, dof)
        return self

    def predict(self, X: Table, return_std: bool = False) -> Any:
        """The posterior mean, and with `return_std` scikit-learn's spread of a new target.

        That takes the intercept and both precisions as known. `predict_dist` is a little wider.
        """
        rows = self._new_features(X)
        mean = self._scores(rows)
        if not return_std:
            return mean
        known = self._known()
        of_weights = known.variance(rows)[0] - known.variance(self.X_offset_[None])[0]
        return mean, np.sqrt(np.maximum(of_weights, 0) + 1 / self.alpha_)

    @property
    def sigma_(self) -> Matrix:
        known = self._known()
        root = known.roots[0, known.intercept :]
        if known.space is None:
            return root @ root.T
        size = len(self.coef_)
        check_memory(24.0 * size**2, "sigma_", "summary() has its diagonal.")
        basis, root = known.space.expand(np.eye(len(root))), known.space.expand(root.T)
        return root.T @ root + known.outside * (np.eye(size) - basis.T @ basis)

    def _maximise_evidence(self, design: Design, Y: Matrix, spectrum: Spectrum) -> float:
        """Set both precisions, and return the degrees of freedom that are left for the noise."""
        n = max(repeats(design.weights).sum() - design.intercept, 1.0)
        noise = float(moments(Y, design.weights).scatter[0]) / n or 1.0
        weight = noise * n / spectrum.values.sum() if spectrum.values.any() else 1.0
        # A rate of zero would let a perfect fit divide by zero.
        of_noise = GammaPrior(self.alpha_1, max(self.alpha_2 * min(noise, 1), 1e-30 * noise))
        of_weights = GammaPrior(self.lambda_1, max(self.lambda_2 * min(weight, 1), 1e-30 * weight))
        evidence = Evidence(spectrum, n, of_noise, of_weights)

        alpha, lambda_ = evidence.scan()
        alpha = alpha if self.alpha_init is None else np.array([self.alpha_init])
        lambda_ = lambda_ if self.lambda_init is None else np.array([self.lambda_init])
        scores, converged = [evidence.logarithm(alpha, lambda_)[0]], False
        while len(scores) <= self.max_iter and not converged:
            alpha, lambda_ = evidence.improve(alpha, lambda_)
            scores.append(evidence.logarithm(alpha, lambda_)[0])
            converged = abs(scores[-1] - scores[-2]) <= self.tol / 100

        self._warn_unless(converged)
        self.alpha_ = float(alpha[0])
        self.lambda_ = float(lambda_[0])
        self.n_iter_ = len(scores) - 1
        self.scores_ = np.array(scores if self.compute_score else [])
        # Where the weights use up nearly all rows, the prior's width is learned from them instead.
        return max(n - float(evidence.weights_used(lambda_ / alpha)[0]), n / 2)

    def _keep_posterior(self, design: Design, spectrum: Spectrum, dof: float) -> None:
        total, n = design.weights.sum(), repeats(design.weights).sum()
        self.X_offset_ = (
            design.origin + (design.weights @ design.X / total - design.rest) * design.intercept
        )
        self.X_scale_ = np.ones(len(design.origin))
        root = spectrum.vectors / np.sqrt(self.alpha_ * spectrum.values + self.lambda_)
        of_mean = np.eye(len(root), int(design.intercept)) / np.sqrt(self.alpha_ * total)
        notes = {
            "method": "posterior (Student's t), with both precisions at their greatest evidence",
            "prior": normal_prior(f"{1 / self.lambda_:g}", design),
        }
        self.uncertainty_ = Uncertainty(
            design.origin,
            design.intercept,
            np.hstack([of_mean, root])[None],
            notes,
            dof,
            noise=np.array([n / total / self.alpha_]),
            space=spectrum.space and spectrum.space.detached(),
            outside=1 / self.lambda_,
        )
