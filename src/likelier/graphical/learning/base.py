"""What the learners share: reading tables, and using the network that they have learned."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from likelier.core.base import Density, Estimator
from likelier.core.inputs import as_data, as_table, dense_only
from likelier.core.placement.partitioned import Partitioned, per_row
from likelier.core.placement.sampling import representative
from likelier.core.schema import Column, as_frame, level_name
from likelier.core.targets import read_weights
from likelier.core.threads import using
from likelier.core.types import Matrix, Table, Vector
from likelier.graphical.evidence import NO_STATE, read_codes
from likelier.graphical.graph import UNKNOWN
from likelier.graphical.learning.imputation import imputed
from likelier.graphical.learning.table import Coded, read_table


class Learner(Estimator):
    """An estimator with a `network_` whose first variables are the table's columns."""

    bins: Any
    n_jobs: int | None
    random_state: Any
    network_: Any

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _frame(self, X: Table, reset: bool) -> Any:
        frame = as_frame(X)
        if frame is None:
            table, is_flat = as_table(dense_only(self, X))
            if is_flat or as_frame(table) is None:
                X = as_data(X, self, order=None)
                table = pd.DataFrame(X, copy=False)
            frame, X = as_frame(table), table
        if 0 in frame.shape:
            raise ValueError(f"The table has {len(frame)} rows and {frame.shape[1]} columns.")
        validate_data(self, X, reset=reset, skip_check_array=True)
        return frame

    def _fit_table(self, X: Table, sample_weight: Any) -> Coded:
        if isinstance(X, Partitioned):
            return self._table_in_parts(X, read_weights(sample_weight, len(X)))
        frame = self._frame(X, reset=True)
        return read_table(frame, read_weights(sample_weight, len(frame)), self.bins)

    def _table_in_parts(self, X: Partitioned, weights: Vector) -> Coded:
        """A sample decides the bins. The other rows of it only bring their levels."""
        X, weights = X[weights > 0], weights[weights > 0]
        first, rows = representative(X)
        own = np.append(weights[rows], np.full(len(first) - len(rows), 1e-12))
        table = read_table(self._frame(first, reset=True), own, self.bins)
        codes = per_row(lambda part: _coded(self._frame(part, False), table.states, True), X)
        return table._replace(codes=codes.T, weights=weights)

    def _codes(self, X: Table) -> tuple[Any, Matrix]:
        """The frame, and its codes by row, with `NO_STATE` for a level that is new."""
        check_is_fitted(self)
        frame = self._frame(X, reset=False)
        return frame, _coded(frame, self.network_._states, False)

    def _columns(self) -> list[Column]:
        """What the states say of the columns that they came from."""
        found = []
        for name, states in zip(self.feature_names_in_, self.network_._states, strict=False):
            if states.bins:
                found.append(Column(name, "time" if states.bins.is_time else "number"))
            elif all(type(state) is bool for state in states):
                found.append(Column(name, "boolean"))
            else:
                found.append(Column(name, "category", tuple(map(level_name, states))))
        return found

    def _random(self) -> np.random.Generator:
        """Without a seed, a fit is still the same every time."""
        seed = 0 if self.random_state is None else self.random_state
        is_seed = isinstance(seed, int | np.integer)
        return np.random.default_rng(seed if is_seed else check_random_state(seed).randint(2**31))


def _coded(frame: Any, states: Any, is_strict: bool) -> Matrix:
    codes = np.full((len(states), len(frame)), UNKNOWN, np.int16)
    for line, series, own in zip(codes, frame.iter_columns(), states, strict=False):
        line[:] = read_codes(series, own, is_strict)
    return codes.T


class NetworkDensity(Learner, Density):
    """A network as the distribution of a table's rows."""

    centres_: dict[Any, Vector]

    def score_samples(self, X: Table) -> Vector:
        """Each row's log probability, summed over its blanks. For a number, it is its bin's.

        A level that the network does not have has probability 0.
        """
        codes = self._codes(X)[1]
        with using(self.n_jobs):
            logs = self.network_._given_rows(np.maximum(codes, UNKNOWN), [])[0]
        logs -= self.network_.log_partition()
        return np.where(codes.min(axis=1) == NO_STATE, -np.inf, logs)

    def sample(self, n_samples: int = 1, random_state: Any = None, **options: Any) -> Any:
        """Rows of the table's columns, as a pandas DataFrame of categories. Numbers come as bins.

        `options` go to `network_.sample`.
        """
        check_is_fitted(self)
        rows = self.network_.sample(n_samples, random_state=random_state, **options)
        return rows.iloc[:, : self.n_features_in_]

    def impute(self, X: Table) -> Table:
        """The table with each blank filled in from the rest of its row, and nothing else changed.

        A level is the most probable one. A number or a date is the expected mean of its bin.
        """
        frame, codes = self._codes(X)
        network, is_blank = self.network_, codes[:, : self.n_features_in_] == UNKNOWN
        rows, columns = np.flatnonzero(is_blank.any(axis=1)), np.flatnonzero(is_blank.any(axis=0))
        with using(self.n_jobs):
            logs, found = network._given_rows(np.maximum(codes[rows], UNKNOWN), columns.tolist())
        for row in rows[logs == -np.inf][:1]:
            network._refuse_row(row, np.maximum(codes[row], UNKNOWN))
        parts, filled = np.split(found, np.cumsum(network._graph.sizes[columns]), axis=1), {}
        for v, marginals in zip(columns.tolist(), parts, strict=False):
            states, centres = network._states[v], self.centres_.get(network.variables[v])
            filled[v] = imputed(
                frame[:, v], is_blank[:, v], states, marginals[is_blank[rows, v]], centres
            )
        if not frame.implementation.is_pandas():
            return frame.with_columns(*filled.values()).to_native()
        table = frame.to_native().copy()
        for v, series in filled.items():
            table.isetitem(v, series.to_native())
        return table.to_numpy() if as_frame(X) is None else table
