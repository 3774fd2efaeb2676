"""The queries that both kinds of network answer."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from types import MappingProxyType
from typing import Any, Self

import numpy as np

from likelier.core.checks import check_integer, check_memory
from likelier.core.types import Array, Matrix, Table
from likelier.graphical import exact, methods, sampling
from likelier.graphical.batch import Batch
from likelier.graphical.evidence import Evidence, ask, read_rows
from likelier.graphical.factor import Factor
from likelier.graphical.graph import UNKNOWN, Graph, ImpossibleEvidence, Question
from likelier.graphical.methods import METHODS, Options
from likelier.graphical.names import Names
from likelier.graphical.propagation import MARGINALS, SUM
from likelier.graphical.results import Assignment, LogPartition, Marginals, Posterior, Report

_EXACT = Report()


class Network:
    """A distribution over named variables, proportional to a product of factors. It never changes.

    `evidence` maps variables to their observed states. In place of a state, a dict from states to
    likelihoods is soft evidence. `do` maps variables of a Bayesian network to the states that an
    intervention sets. `method` is "exact", "loopy", "mean-field", "gibbs" or, for a Bayesian
    network, "likelihood-weighting"; `options` are the method's own.
    """

    _variables: Names
    _states: tuple[Names, ...]
    _graph: Graph

    @classmethod
    def _of(cls, variables: Names, states: tuple[Names, ...], graph: Graph) -> Self:
        self = cls.__new__(cls)
        self._adopt(variables, states, graph)
        return self

    def _adopt(self, variables: Names, states: tuple[Names, ...], graph: Graph) -> None:
        self.__dict__.update(_variables=variables, _states=states, _graph=graph)

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"A {type(self).__name__} cannot be changed. Build another.")

    def __reduce__(self) -> tuple:
        return _restore, (type(self), self._variables, self._states, self._graph)

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}({len(self._variables):,} variables, {len(self.edges):,} edges)"
        )

    @property
    def variables(self) -> tuple[Any, ...]:
        return self._variables

    @cached_property
    def states(self) -> Mapping[Any, tuple[Any, ...]]:
        """From each variable to its states."""
        return MappingProxyType(dict(zip(self._variables, self._states, strict=True)))

    @property
    def edges(self) -> tuple[tuple[Any, Any], ...]:
        raise NotImplementedError

    @cached_property
    def factors(self) -> tuple[Factor, ...]:
        def factor(k: int) -> Factor:
            scope = self._graph.scope(k)
            names, states = (
                tuple(each[v] for v in scope) for each in (self._variables, self._states)
            )
            return Factor._of(names, states, self._graph.table(k))

        return tuple(map(factor, range(self._graph.n_factors)))

    def query(
        self,
        variables: Any,
        evidence: Evidence = None,
        *,
        do: Evidence = None,
        method: str = "exact",
        **options: Any,
    ) -> Posterior:
        """The distribution of one variable, or exactly the joint one of a list of them."""
        chosen = self._variables.several(variables, "The variables to query")
        if not chosen:
            raise ValueError("Name one or more variables to query.")
        settings, question = self._options(method, options), self._ask(evidence, do, chosen)
        if len(chosen) == 1:
            return self._marginals(question, method, settings, evidence, do)[
                self._variables[chosen[0]]
            ]
        if method != "exact":
            raise ValueError(f"method={method!r} answers for one variable at a time.")
        graph, shape = question.graph, question.graph.sizes[chosen]
        check_memory(
            32 * np.prod(shape, dtype=float), "Their joint table", "Query fewer variables."
        )
        joined = graph.with_factors([chosen], [np.ones(shape)])
        question = question._replace(graph=joined, active=np.append(question.active, True))
        solution = self._exact.solve(question, MARGINALS, settings.memory, graph.n_factors)
        if solution.log_sum == -np.inf:
            raise _impossible(evidence, do)
        values = solution.joint()
        values.flags.writeable = False
        names, states = (tuple(each[v] for v in chosen) for each in (self._variables, self._states))
        found = Posterior._of(names, states, values)
        found._report, found.std_error = _EXACT, None
        return found

    def marginals(
        self,
        evidence: Evidence = None,
        *,
        do: Evidence = None,
        method: str = "exact",
        **options: Any,
    ) -> Marginals:
        """Every variable's distribution, by name."""
        settings = self._options(method, options)
        return self._marginals(self._ask(evidence, do, slice(None)), method, settings, evidence, do)

    def most_probable(
        self,
        evidence: Evidence = None,
        *,
        do: Evidence = None,
        method: str = "exact",
        **options: Any,
    ) -> Assignment:
        """The most probable joint state of the variables that are not given, as a dict."""
        settings = self._options(method, options, ("exact", "loopy"))
        question = self._ask(evidence, do, slice(None))
        with _naming(evidence, do):
            if method == "exact":
                codes, report = exact.most_probable(self._exact, question, settings.memory), _EXACT
            else:
                codes, report = methods.max_product(question, settings)
        free = np.flatnonzero(question.codes == UNKNOWN)
        return Assignment.of(self._variables, self._states, codes, free, report)

    def log_partition(
        self,
        evidence: Evidence = None,
        *,
        do: Evidence = None,
        method: str = "exact",
        **options: Any,
    ) -> LogPartition:
        """The natural logarithm of the total weight of the joint states that fit the evidence.

        For a Bayesian network, that is the evidence's log probability. It is -inf if none fits.
        "mean-field" gives a lower bound, and "loopy" Bethe's estimate.
        """
        settings = self._options(method, options, tuple(m for m in METHODS if m != "gibbs"))
        try:
            question = self._ask(evidence, do, [])
            if method == "exact":
                return LogPartition.of(
                    self._exact.solve(question, SUM, settings.memory).log_sum, _EXACT
                )
            answer = methods.approximate(question, method, settings)
        except ImpossibleEvidence:
            return LogPartition.of(-np.inf, _EXACT)
        return LogPartition.of(answer.log_sum, answer.report, answer.log_sum_error)

    def log_probability(self, frame: Table, **options: Any) -> Array:
        """Each row's exact log probability. Blanks and absent columns are summed over."""
        memory = self._options("exact", options).memory
        codes = read_rows(frame, self._variables, self._states)
        logs = self._given_rows(codes, [], memory)[0]
        return logs - self.log_partition(**options)

    def predict_proba(
        self, frame: Table, target: Any, *, method: str = "exact", **options: Any
    ) -> Any:
        """The target's distribution given each row, as a pandas DataFrame with a column a state.

        A blank is not observed. The target's own column, if the frame has it, is left out.
        """
        import pandas as pd

        settings, v = self._options(method, options), self._variables.find(target)
        codes = read_rows(frame, self._variables, self._states, v)
        question = self._ask(None, None, [v])
        own = slice(*self._graph.state_starts[v : v + 2])
        if method == "exact":
            logs, found = self._given_rows(codes, [v], settings.memory)
        else:
            logs, found = np.zeros(len(codes)), np.empty((len(codes), len(self._states[v])))
            for row, line in enumerate(codes):
                try:
                    found[row] = methods.approximate(
                        question._replace(codes=line), method, settings
                    ).marginals[own]
                except ImpossibleEvidence:
                    logs[row] = -np.inf
        for row in np.flatnonzero(logs == -np.inf)[:1]:
            self._refuse_row(row, codes[row])
        index = frame.index if isinstance(frame, pd.DataFrame) else None
        return pd.DataFrame(found, index, pd.Index(self._states[v], name=self._variables[v]))

    def sample(
        self,
        n_samples: int = 1,
        evidence: Evidence = None,
        *,
        do: Evidence = None,
        random_state: Any = None,
        method: str = "exact",
        **options: Any,
    ) -> Any:
        """Rows from the distribution, as a pandas DataFrame of categories.

        They are independent, unless `method="gibbs"`.
        """
        import pandas as pd

        check_integer("n_samples", n_samples, at_least=0)
        check_memory(
            12.0 * n_samples * len(self._variables), "The samples", "Draw them in batches."
        )
        settings = self._options(method, options, ("exact", "gibbs"))
        question, random = self._ask(evidence, do, slice(None)), methods.as_random(random_state)
        with _naming(evidence, do):
            if method == "gibbs":
                codes = methods.chain_samples(question, n_samples, settings, random)
            elif len(self._graph.upward) and not evidence:
                codes = sampling.forward(question, n_samples, random)[0]
            else:
                codes = self._exact.sample(question, n_samples, random, settings.memory)
        columns = zip(self._variables, self._states, codes.T, strict=True)
        return pd.DataFrame(
            {name: pd.Categorical.from_codes(own, list(states)) for name, states, own in columns}
        )

    def is_independent(self, first: Any, second: Any, given: Any = ()) -> bool:
        """Whether the graph separates two variables, or two lists, given others.

        For a Bayesian network this is d-separation.
        """
        from scipy.sparse.csgraph import connected_components

        a, b, known = map(self._variables.several, (first, second, given))
        is_free = np.ones(len(self._variables), bool)
        is_free[known] = False
        links = self._graph.adjacency(self._factors_about([*a, *b, *known])) * is_free
        parts = connected_components(links.multiply(links.T) > 0, directed=False)[1]
        return not {parts[v] for v in a if is_free[v]} & {parts[v] for v in b if is_free[v]}

    def markov_blanket(self, variable: Any) -> tuple[Any, ...]:
        """The variables given which this one is independent of all the rest."""
        v = self._variables.find(variable)
        return tuple(self._variables[u] for u in sorted(self._adjacency[[v]].indices) if u != v)

    def plot(self, evidence: Evidence = None, *, ax: Any = None, **options: Any) -> Any:
        """Draw the graph, with each variable's `marginals` as bars. Gives the Matplotlib axes."""
        from likelier.graphical.drawing import draw

        fixed = [*(evidence or ()), *(options.get("do") or ())]
        return draw(
            self, self.marginals(evidence, **options), set(map(self._variables.find, fixed)), ax
        )

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write a file in its extension's format, whole or not at all. Add `.gz` to compress.

        UAI has no names: it numbers the variables and their states from 0, in order.
        """
        from likelier.graphical import files

        files.write(self, path)

    def read_evidence(self, path: str | os.PathLike[str]) -> dict[Any, Any]:
        """The evidence in a UAI `.evid` file, which numbers the variables and states from 0."""
        from likelier.graphical import files

        return files.read_evidence(self, path)

    def write_evidence(self, path: str | os.PathLike[str], evidence: Mapping[Any, Any]) -> None:
        """The inverse of `read_evidence`."""
        from likelier.graphical import files

        files.write_evidence(self, path, evidence)

    def _given_rows(
        self, codes: Matrix, wanted: list[int], memory: float | None = None
    ) -> tuple[Array, Matrix]:
        return Batch(self._exact, self._ask(None, None, wanted), codes, memory).marginals()

    def _refuse_row(self, row: int, codes: Array) -> None:
        given = {
            self._variables[u]: self._states[u][s] for u, s in enumerate(codes) if s != UNKNOWN
        }
        raise ImpossibleEvidence(f"Row {row}: {_impossible(given, None)}")

    def _with_tables(self, tables: Array) -> Self:
        """The same graph, whose order of elimination therefore still serves."""
        other = self._of(self._variables, self._states, self._graph._replace(tables=tables))
        other.__dict__["_exact"] = self._exact
        return other

    def _factors_about(self, variables: list[int]) -> Array | None:
        """The factors that bear on some variables; None for all."""
        return None

    @cached_property
    def _adjacency(self) -> Any:
        return self._graph.adjacency()

    @cached_property
    def _exact(self) -> exact.Exact:
        return exact.Exact(self._graph)

    @cached_property
    def _starts(self) -> list[int]:
        return self._graph.state_starts.tolist()

    def _options(
        self, method: str, given: dict[str, Any], able: tuple[str, ...] = METHODS
    ) -> Options:
        return methods.read_options(method, given, able, bool(len(self._graph.upward)))

    def _ask(self, evidence: Evidence, do: Evidence, wanted: list[int] | slice) -> Question:
        return ask(self._graph, self._variables, self._states, evidence, do, wanted)

    def _marginals(
        self, question: Question, method: str, options: Options, evidence: Evidence, do: Evidence
    ) -> Marginals:
        if method == "exact":
            run = self._exact.solve(question, MARGINALS, options.memory).run
            if run.log_sums[0] == -np.inf:
                raise _impossible(evidence, do)
            return Marginals(
                self._variables, self._states, self._starts, run.marginals[0], None, _EXACT
            )
        with _naming(evidence, do):
            values, errors, _, _, report = methods.approximate(question, method, options)
        return Marginals(self._variables, self._states, self._starts, values, errors, report)


def _restore(
    cls: type[Network], variables: Names, states: tuple[Names, ...], graph: Graph
) -> Network:
    graph.tables.flags.writeable = False
    return cls._of(variables, states, graph)


def _impossible(evidence: Evidence, do: Evidence) -> ImpossibleEvidence:
    if not evidence:
        return ImpossibleEvidence(
            "Every joint state has the weight 0, so there is no distribution."
        )
    shown = ", ".join(f"{name}={state}" for name, state in list(evidence.items())[:12])
    setting = f" under do={dict(do)}" if do else ""
    return ImpossibleEvidence(
        f"The evidence {shown}{', …' * (len(evidence) > 12)} has probability 0{setting}."
    )


@contextmanager
def _naming(evidence: Evidence, do: Evidence) -> Iterator[None]:
    try:
        yield
    except ImpossibleEvidence:
        raise _impossible(evidence, do) from None
