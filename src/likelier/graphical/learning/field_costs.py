"""The costs of a Markov random field's parameters, for each row: its likelihood, or Besag's."""

from collections.abc import Callable

import numpy as np

from likelier.core.fold import Sums, fold
from likelier.core.jit import jit
from likelier.core.types import Matrix, Vector
from likelier.graphical.batch import Batch
from likelier.graphical.graph import UNKNOWN, Graph
from likelier.graphical.learning.parameters import Evidence
from likelier.graphical.learning.potentials import Potentials
from likelier.recipe.groups import Cost
from likelier.recipe.losses import Softmax

_ROWS_PER_BLOCK = 2048


def whole_field(model: Potentials) -> Batch:
    """Inference without evidence."""
    return Batch.of(model.graph, np.full((1, len(model.contrasts)), UNKNOWN))


def likelihood(model: Potentials, field: Batch, codes: Matrix, weights: Vector) -> Cost:
    """Blanks are summed over. The gradient is the model's expected counts less the rows'."""
    rows = Evidence(model.graph, codes, weights)

    def cost(theta: Vector) -> tuple[float, Vector]:
        tables = model.tables(theta)
        log_sum, expected = field.expected_counts(tables, np.ones(1))
        log_rows, counts = rows.expect(tables)
        return log_sum - log_rows / rows.total, (expected - counts / rows.total) @ model.basis

    return cost


def pseudo_likelihood(model: Potentials, codes: Matrix, weights: Vector) -> Cost:
    """The softmax loss of each variable given all the others, on complete rows."""
    shares = weights / weights.sum()

    def cost(theta: Vector) -> tuple[float, Vector]:
        logs = model.basis @ theta

        def summarise(block: Matrix, shares: Vector) -> Sums:
            own, gradient = np.array(block.T, order="C"), np.zeros(len(logs))
            losses, slopes = conditionals(model.graph, logs, own)
            _exchange(
                model.graph, own, gradient, slopes * shares, np.empty((2, len(block)), int), True
            )
            return Sums((losses @ shares, gradient))

        value, gradient = by_blocks(summarise, codes, shares, len(logs))
        return float(value), gradient @ model.basis

    return cost


def by_blocks(summarise: Callable[..., Sums], codes: Matrix, shares: Vector, size: int) -> Sums:
    cells = _ROWS_PER_BLOCK * min(len(codes), 256)
    return fold(summarise, codes.T, shares, cells=cells, size=size, is_costly=True)


def conditionals(graph: Graph, logs: Vector, codes: Matrix) -> tuple[Vector, Matrix]:
    """Each row's loss, and its slope by the score of each state."""
    scores, losses = np.zeros((graph.state_starts[-1], codes.shape[1])), np.zeros(codes.shape[1])
    _exchange(graph, codes, logs, scores, np.empty((2, len(losses)), int), False)
    for line, own in zip(codes, np.split(scores, graph.state_starts[1:-1]), strict=True):
        value, own[:], _ = Softmax(len(own))(own, line)
        losses += value
    return losses, scores


@jit
def _exchange(
    graph: Graph, codes: Matrix, cells: Vector, by_state: Matrix, room: Matrix, is_back: bool
) -> None:
    """Add to each state of each row the cells that the row would be in with it; or the reverse."""
    places, firsts = room[0], room[1]
    for factor in range(len(graph.scope_starts) - 1):
        first, last, stride = graph.scope_starts[factor], graph.scope_starts[factor + 1], 1
        for row in range(len(places)):
            places[row] = 0
        for edge in range(first, last):
            v = np.uintp(graph.scopes[edge])
            size = graph.sizes[v]
            for row in range(len(places)):
                places[row] = places[row] * size + codes[v, row]
        for edge in range(last - 1, first - 1, -1):
            v = np.uintp(graph.scopes[edge])
            for row in range(len(places)):
                firsts[row] = places[row] - codes[v, row] * stride
            start, line = graph.table_starts[factor], graph.state_starts[v]
            if is_back:  # states inside, so that an addition need not wait for the one before
                for row in range(len(places)):
                    for state in range(graph.sizes[v]):
                        cell = np.uintp(start + firsts[row] + state * stride)
                        cells[cell] += by_state[np.uintp(line + state), row]
            for state in range(0 if is_back else graph.sizes[v]):
                own, table = by_state[line + state], cells[start + state * stride :]
                for row in range(len(places)):
                    own[row] += table[np.uintp(firsts[row])]
            stride *= graph.sizes[v]
