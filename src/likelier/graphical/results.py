"""Answers, each of which says how it was found."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Self

from likelier.core.types import Index, Vector
from likelier.graphical.factor import Factor
from likelier.graphical.names import Names


class Report(NamedTuple):
    method: str = "exact"
    converged: bool = True
    n_iter: int | None = None
    r_hat: float | None = None
    effective_samples: float | None = None
    lower_bound: float | None = None


class Reported:
    """`method` and `exact`; `converged`; and whichever of the other diagnostics the method has."""

    __slots__ = ()
    _report: Report

    @property
    def exact(self) -> bool:
        return self._report.method == "exact"

    def __getattr__(self, name: str) -> Any:
        if name in Report._fields:
            return getattr(self._report, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")


class Posterior(Factor, Reported):
    """A `Factor` of probabilities. From samples, `std_error` is an array like `values`."""

    __slots__ = ("_report", "std_error")
    std_error: Any

    def __repr__(self) -> str:
        return super().__repr__() + ("" if self.exact else f"\n(approximate: {self.method})")


class Marginals(Mapping[Any, Posterior], Reported):
    """From each variable to its `Posterior`."""

    def __init__(
        self,
        variables: Names,
        states: tuple[Names, ...],
        starts: list[int],
        values: Vector,
        errors: Vector | None,
        report: Report,
    ) -> None:
        values.flags.writeable = False
        self._variables, self._states, self._starts = variables, states, starts
        self._values, self._errors, self._report = values, errors, report

    def __getitem__(self, name: Any) -> Posterior:
        v = self._variables.find(name)
        own = slice(self._starts[v], self._starts[v + 1])
        found = Posterior._of((self._variables[v],), (self._states[v],), self._values[own])
        found._report = self._report
        found.std_error = None if self._errors is None else self._errors[own]
        return found

    def __iter__(self) -> Iterator[Any]:
        return iter(self._variables)

    def __len__(self) -> int:
        return len(self._variables)

    def to_frame(self) -> Any:
        """A pandas DataFrame by variable and state: `probability`, and `std_error` from samples."""
        import pandas as pd

        pairs = [
            (name, s) for name, own in zip(self._variables, self._states, strict=True) for s in own
        ]
        errors = {} if self._errors is None else {"std_error": self._errors}
        index = pd.MultiIndex.from_tuples(pairs, names=["variable", "state"])
        return pd.DataFrame({"probability": self._values, **errors}, index)

    def __repr__(self) -> str:
        table = self.to_frame().to_string(float_format="{:.4g}".format, max_rows=120)
        return f"method: {self.method}{'' if self.converged else ', not converged'}\n{table}"


class Assignment(dict, Reported):
    """From each variable that was not given to its state."""

    @classmethod
    def of(
        cls, variables: Names, states: tuple[Names, ...], codes: Index, free: Index, report: Report
    ) -> Self:
        self = cls((variables[v], states[v][codes[v]]) for v in free)
        self._report = report
        return self


class LogPartition(float, Reported):
    """A natural logarithm. From samples, it has a `std_error`."""

    std_error: float | None

    @classmethod
    def of(cls, value: float, report: Report, std_error: float | None = None) -> Self:
        self = cls(value)
        self._report, self.std_error = report, std_error
        return self
