"""Priors as users give them: frozen SciPy distributions, and the one that SciPy lacks."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from likelier.core.types import Array, Matrix, Vector
from likelier.families.gaussians import Singular, diagonals, squares, whitening

#: The SciPy families that are conjugate to one of ours, and so can be saved.
SCIPY_PRIORS = ("beta", "dirichlet", "gamma", "norm", "normal_inverse_gamma")


@dataclass(frozen=True, eq=False)
class NormalInverseWishart:
    r"""The conjugate prior of a multivariate normal's mean and covariance.

    .. math:: \Sigma \sim \mathrm{IW}(\text{df}, \text{scale}), \quad
              \mu \mid \Sigma \sim N(\text{mean}, \Sigma / \text{count})

    `count` is the number of rows that the belief about the mean is worth.
    """

    mean: Vector
    count: float
    df: float
    scale: Matrix

    def mean_marginal(self) -> Any:
        """The distribution of the mean, as a frozen `scipy.stats.multivariate_t`."""
        df = self.df - len(self.mean) + 1
        return stats.multivariate_t(self.mean, np.divide(self.scale, self.count * df), df)

    def covariance_marginal(self) -> Any:
        """The distribution of the covariance, as a frozen `scipy.stats.invwishart`."""
        return stats.invwishart(self.df, self.scale)


def describe(prior: Any) -> tuple[str, dict[str, Any]] | None:
    """The name and arguments of a frozen distribution of `SCIPY_PRIORS`; None for anything else."""
    if isinstance(prior, stats.distributions.rv_frozen):
        name = prior.dist.name
        if name not in SCIPY_PRIORS or type(prior.dist) is not type(getattr(stats, name)):
            return None
        names = [*(prior.dist.shapes or "").replace(",", " ").split(), "loc", "scale"]
        return name, {"loc": 0, "scale": 1} | dict(
            zip(names, prior.args, strict=False)
        ) | prior.kwds
    match type(prior).__name__:
        case "dirichlet_frozen":
            return "dirichlet", {"alpha": prior.alpha}
        case "normal_inverse_gamma_frozen":  # SciPy has no public way to read these back
            names = ["mu", "lmbda", "a", "b"]
            return "normal_inverse_gamma", dict(zip(names, prior._shapes, strict=True))
    return None


def build(name: str, arguments: dict[str, Any]) -> Any:
    """The inverse of `describe`."""
    return getattr(stats, name)(**arguments)


def in_words(prior: Any) -> str:
    found = describe(prior)
    if found is None:
        return f"scipy.stats.{prior.dist.name}" if hasattr(prior, "dist") else repr(prior)
    unit = {"loc": 0, "scale": 1} if found[0] != "norm" else {}
    shown = {name: np.asarray(value).tolist() for name, value in found[1].items()}
    return f"{found[0]}({', '.join(f'{n}={v}' for n, v in shown.items() if v != unit.get(n))})"


def read_prior(prior: Any, name: str, wanted: str, width: int) -> tuple[Array, ...]:
    """The arguments `wanted` of a frozen `scipy.stats` prior, with an entry for each column."""
    found = describe(prior)
    if found is None or found[0] != name:
        raise ValueError(
            f"prior must be the conjugate one, a frozen scipy.stats.{name}, not {in_words(prior)}."
        )
    arguments = dict(found[1])
    values = {key: np.asarray(arguments.pop(key), np.float64) for key in wanted.split()}
    if np.any(arguments.get("loc", 0)) or np.any(np.not_equal(arguments.get("scale", 1), 1)):
        raise ValueError(
            f"prior {in_words(prior)} is shifted or stretched, so it is not conjugate."
        )
    for key, value in values.items():
        if value.shape not in ((), (1,), (width,)):
            raise ValueError(f"The prior's {key} has shape {value.shape}, for {width} columns.")
        if not (np.isfinite(value) & ((value > 0) | (key in ("loc", "mu")))).all():
            raise ValueError(f"prior {in_words(prior)} has an invalid {key}.")
    return tuple(np.broadcast_to(value, width).copy() for value in values.values())


def read_array(name: str, given: Any, shape: tuple[int, ...]) -> Array:
    """A parameter as a finite float64 array of its own."""
    try:
        array = np.array(given, np.float64)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be numbers, of shape {shape}, not {given!r}.") from None
    if array.shape != shape:
        raise ValueError(f"{name} has shape {array.shape}, and must have {shape}.")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} has a value that is not finite.")
    return array


def read_covariances(name: str, arrays: Array) -> Array:
    """The `whitening` of a parameter that must be symmetric and positive definite."""
    with suppress(Singular):
        roots = whitening(arrays)
        units = squares(np.sqrt(diagonals(arrays)), True) if arrays.ndim == 3 else None
        if units is None or (np.abs(arrays - arrays.mT) < 1e-6 * units).all():
            return roots
    raise ValueError(f"{name} must be symmetric and positive definite.")
