"""The EM loop of every mixture, and the estimator around it."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from likelier.core.base import Density
from likelier.core.checks import check_integer, check_number
from likelier.core.exceptions import warn
from likelier.core.inputs import collected
from likelier.core.progress import progress
from likelier.core.targets import read_weights
from likelier.core.threads import checkpoint, using
from likelier.core.types import Index, Matrix, Table, Vector
from likelier.density import scores


class Steps:
    """A mixture's steps on its rows. A state is parameters, or beliefs about them."""

    #: A factor on the tolerance, and how many steps without a leap must come before it is met.
    strictness, plain_steps = 1.0, 0

    def start(self, random: np.random.RandomState) -> Any:
        raise NotImplementedError

    def expect(self, state: Any) -> tuple[float, Any]:
        """The objective at a state, and the statistics that are expected under it."""
        raise NotImplementedError

    def maximise(self, statistics: Any) -> Any:
        raise NotImplementedError

    def leaps(self, state: Any, statistics: Any, n_iter: int, is_due: bool) -> Iterator[Any]:
        """Other statistics to try in place of those that led to `state`.

        `is_due` says that EM has come to rest, or that the last try succeeded.
        """
        return iter(())


class Run(NamedTuple):
    state: Any
    bounds: list[float]
    converged: bool


def climb(
    steps: Steps,
    state: Any,
    max_iter: int,
    tol: float,
    last: float,
    advance: Callable[[float], None],
) -> Run:
    """Alternate the steps until the objective changes by less than `tol`. `last` came before."""
    bounds: list[float] = []
    statistics, converged, has_leapt, n_plain = None, False, False, 0
    tol *= steps.strictness
    while not converged and len(bounds) < max_iter:
        checkpoint()
        bound, expected = steps.expect(state)
        if not np.isfinite(bound):
            raise ValueError(
                f"The mixture's objective is {bound}. Some rows are too far out for float64, or a "
                "prior's density is infinite at its mode."
            )
        is_due, has_leapt = has_leapt or abs(bound - last) < tol, False
        leaps = steps.leaps(state, statistics, len(bounds), is_due) if bounds else iter(())
        for leap in leaps:
            higher, found = steps.expect(steps.maximise(leap))
            if higher > bound + tol + 1e-12 * abs(bound):
                bound, expected, has_leapt = higher, found, True
                break
        n_plain = 0 if has_leapt else n_plain + 1
        converged = abs(bound - last) < tol and n_plain >= steps.plain_steps
        last, statistics = bound, expected
        state = steps.maximise(statistics)
        bounds.append(float(bound))
        advance(1)
    advance(max_iter - len(bounds))
    return Run(state, bounds, converged)


class BaseMixture(Density):
    """A subclass reads its rows and gives their `_log_joint`."""

    _streams = True
    n_components: int
    tol: float
    max_iter: int
    n_init: int
    random_state: Any
    verbose: int
    n_jobs: int | None
    weights_: Vector

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Table, y: Any = None, sample_weight: Any = None) -> Self:
        raise NotImplementedError

    def fit_predict(self, X: Table, y: Any = None, sample_weight: Any = None) -> Index:
        """`fit`, then `predict` on the same rows."""
        return self.fit(X, y, sample_weight).predict(X)

    def score_samples(self, X: Table) -> Vector:
        """Each row's log density, with blanks integrated out."""
        rows = self._read(X)
        with using(self.n_jobs):
            return scores.log_densities(self._log_joint(), rows, len(self.weights_))

    def predict(self, X: Table) -> Index:
        """Each row's most probable component."""
        rows, log_joint = self._for_shares(X)
        with using(self.n_jobs):
            return scores.winners(log_joint, rows, len(self.weights_), "component")

    def predict_proba(self, X: Table) -> Matrix:
        """The probability that each row comes from each component."""
        rows, log_joint = self._for_shares(X)
        with using(self.n_jobs):
            return scores.probabilities(log_joint, rows, len(self.weights_), "component")

    def sample(self, n_samples: int = 1, random_state: Any = None) -> tuple[Table, Index]:
        """New rows in the order of their components, and those components.

        Without a `random_state`, the estimator's own is used.
        """
        check_is_fitted(self)
        check_integer("n_samples", n_samples, at_least=1)
        random = check_random_state(self.random_state if random_state is None else random_state)
        counts = random.multinomial(n_samples, self.weights_)
        return self._draw(counts, random), np.repeat(np.arange(len(counts)), counts)

    def _read(self, X: Table) -> Matrix:
        raise NotImplementedError

    def _log_joint(self) -> scores.LogJoint:
        raise NotImplementedError

    def _draw(self, counts: Index, random: np.random.RandomState) -> Table:
        raise NotImplementedError

    def _for_shares(self, X: Table) -> tuple[Matrix, scores.LogJoint]:
        return self._read(X), self._log_joint()

    def _check_counts(self, weights: Vector) -> None:
        check_integer("n_components", self.n_components, at_least=1)
        check_integer("n_init", self.n_init, at_least=1)
        check_integer("max_iter", self.max_iter, at_least=0)
        check_number("tol", self.tol, at_least=0)
        if (n_rows := np.count_nonzero(weights)) < self.n_components:
            raise ValueError(
                f"n_components={self.n_components} is more than the rows with weight: "
                f"n_samples={n_rows}."
            )

    def _climb(self, steps: Steps, earlier: tuple[Any, float] | None = None) -> Any:
        """The best state of all starts, or the one that an `earlier` state and bound lead to."""
        random, n_starts = check_random_state(self.random_state), 1 if earlier else self.n_init
        name, best = type(self).__name__, None
        with progress(name, n_starts * self.max_iter, bool(self.verbose)) as advance:
            for _ in range(n_starts):
                state, last = earlier or (steps.start(random), -np.inf)
                run = climb(steps, state, self.max_iter, self.tol, last, advance)
                if best is None or (run.bounds and run.bounds[-1] > best.bounds[-1] + 1e-9):
                    best = run
        assert best is not None
        self.converged_, self.n_iter_ = best.converged, len(best.bounds)
        self.lower_bounds_, self.lower_bound_ = best.bounds, [-np.inf, *best.bounds][-1]
        if self.max_iter and not best.converged:
            warn(
                f"{name} stopped at max_iter={self.max_iter} while still improving. "
                "Raise max_iter or tol.",
                ConvergenceWarning,
            )
        return best.state


class Criteria:
    """Information criteria, for a mixture that counts its parameters. Lower is better."""

    score_samples: Callable[[Table], Vector]

    def bic(self, X: Table, sample_weight: Any = None) -> float:
        """Minus twice the log likelihood, plus log(n) for each parameter."""
        deviance, n = self._deviance(X, sample_weight)
        return deviance + self._n_parameters() * float(np.log(n))

    def aic(self, X: Table, sample_weight: Any = None) -> float:
        """Minus twice the log likelihood, plus 2 for each parameter."""
        return self._deviance(X, sample_weight)[0] + 2 * self._n_parameters()

    def _n_parameters(self) -> int:
        raise NotImplementedError

    def _deviance(self, X: Table, sample_weight: Any) -> tuple[float, float]:
        logs, sample_weight = collected(self.score_samples(X), sample_weight)
        weights = read_weights(sample_weight, len(logs))
        return -2 * float(weights[weights > 0] @ logs[weights > 0]), float(weights.sum())
