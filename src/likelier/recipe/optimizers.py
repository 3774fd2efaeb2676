"""Optimisers: how the cost is brought down."""

from typing import Any

from likelier.recipe.part import Part


class Optimizer(Part):
    max_iter: int
    tol: Any


class Stochastic(Optimizer):
    """An optimiser that steps after each row or mini-batch, and so can learn from a stream."""

    rate: Any
    batch_size: int
    schedule: str
    power: float
    patience: float
    shuffle: bool


class SGD(Stochastic):
    """Stochastic gradient descent.

    Parameters
    ----------
    rate : float or "auto", default="auto"
        "auto" adapts each weight's step to the scale of its column and of the target. For a
        `Linear` model, a number is used as it is, on the columns as they are.
    batch_size : int, default=1
        The most rows in a step.
    momentum : float, default=0.0
    nesterov : bool, default=True
        Whether momentum looks ahead.
    schedule : "adaptive", "constant", "invscaling" or "optimal", default="adaptive"
        "adaptive" divides the rate by 5 when the cost stalls, and stops at the sixth stall.
        After t rows, "invscaling" is rate / t**power, and "optimal" is rate / (1 + rate l2 t).
        With mini-batches or momentum the rate changes between epochs.
    power : float, default=0.5
    average : bool or int, default=False
        Whether the result is the mean of the weights over time. A number is the row to start at.
    max_iter : int, default=1000
        The most epochs.
    tol : float or None, default=1e-4
    patience : int, default=5
        The cost has stalled when `patience` epochs in a row gain less than `tol`, in a unit that
        follows the target's. With `tol=None` every epoch is run.
    shuffle : bool, default=True
    """

    def __init__(
        self,
        rate: Any = "auto",
        *,
        batch_size: int = 1,
        momentum: float = 0.0,
        nesterov: bool = True,
        schedule: str = "adaptive",
        power: float = 0.5,
        average: int = False,
        max_iter: int = 1000,
        tol: float | None = 1e-4,
        patience: float = 5,
        shuffle: bool = True,
    ) -> None:
        self.rate = rate
        self.batch_size = batch_size
        self.momentum = momentum
        self.nesterov = nesterov
        self.schedule = schedule
        self.power = power
        self.average = average
        self.max_iter = max_iter
        self.tol = tol
        self.patience = patience
        self.shuffle = shuffle


class Adam(Stochastic):
    """Mini-batch steps, each divided by the recent size of its gradient (Kingma and Ba, 2015).

    Parameters
    ----------
    rate : float or "auto", default="auto"
        About the length of a step, for standardised columns and target.
    beta_1, beta_2 : float, default=0.9 and 0.999
        How slowly the mean and the mean square of the gradient are forgotten.
    epsilon : float, default=1e-8
    batch_size, schedule, power, max_iter, tol, patience, shuffle
        As for `SGD`.
    """

    def __init__(
        self,
        rate: Any = "auto",
        *,
        batch_size: int = 200,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        schedule: str = "adaptive",
        power: float = 0.5,
        max_iter: int = 2000,
        tol: float | None = 1e-4,
        patience: float = 5,
        shuffle: bool = True,
    ) -> None:
        self.rate = rate
        self.batch_size = batch_size
        self.beta_1 = beta_1
        self.beta_2 = beta_2
        self.epsilon = epsilon
        self.schedule = schedule
        self.power = power
        self.max_iter = max_iter
        self.tol = tol
        self.patience = patience
        self.shuffle = shuffle


class LBFGS(Optimizer):
    """Quasi-Newton steps on all the rows, for smooth costs.

    Parameters
    ----------
    max_iter : int, default=1000
        The most steps. A `Linear` model takes them in runs of 50.
    tol : float, default=1e-4
        A `Linear` model ends within about `tol` / 100 of its least cost. `Layers` stop when no
        entry of the gradient exceeds `tol`.
    max_fun : int, default=15000
        The most passes over the rows for `Layers`.
    """

    def __init__(self, *, max_iter: int = 1000, tol: float = 1e-4, max_fun: int = 15000) -> None:
        self.max_iter = max_iter
        self.tol = tol
        self.max_fun = max_fun


class Newton(Optimizer):
    """Newton's method for a `Linear` model; with an L1 penalty, proximal Newton steps.

    Parameters
    ----------
    max_iter : int, default=100
        The most Hessians.
    tol : float, default=1e-4
        The fit ends within about `tol`² of its least cost.
    """

    def __init__(self, *, max_iter: int = 100, tol: float = 1e-4) -> None:
        self.max_iter = max_iter
        self.tol = tol
