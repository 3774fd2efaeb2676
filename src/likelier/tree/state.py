"""What the compiled steps of growing a tree share.

A node owns a range of *positions*, and its rows are renumbered into its children's ranges when it
splits. So everything that a small node reads is close together in memory.
"""

from typing import NamedTuple

from likelier.core.types import Array, Index, Matrix, Vector

#: The fields of a node on a stack.
START, COUNT, DEPTH, SEED, N_RUNS = range(5)
#: The fields of `Stack.counters`. The last three describe the node on top.
TOP, N_RECORDS, N_LISTED, N_SLOTS, N_DRAWN, OFFSET = range(6)
#: The fields of `Stack.facts`: that node's weight, its total impurity, and what counts as a tie.
WEIGHT, IMPURITY, TIE = range(3)
#: The fields of `Scratch.best`. `PART` is `RISING`, `FALLING`, `BLANKS` or `LEVELS`.
GAIN, RUN, PART, CUT, HAS_BLANKS = range(5)
LEVELS = 0
#: The fields of a record after `START`, `COUNT` and `DEPTH`. A row of -1 has the common value.
FEATURE, LOW_ROW, HIGH_ROW, BLANKS_GO_LEFT, N_LEVELS = range(3, 8)


class Rules(NamedTuple):
    """Gini and squared error are quadratic. Entropy and Poisson deviance are `is_logarithmic`."""

    is_classes: bool
    is_logarithmic: bool
    n_outputs: int
    max_depth: int
    min_split: int
    min_leaf: int
    min_weight: float
    min_gain: float
    max_features: int
    n_features: int


class Rows(NamedTuple):
    """`targets` and `weights` are by row; a class's target is its slot among all outputs' classes.

    The rest is by position. `order` is the row there, and `shares` its weight. For each output, it
    adds `values` to one of its node's `slots`. `moves` is where it goes when the node splits.
    """

    entries: Vector
    targets: Vector
    weights: Vector
    order: Vector
    shares: Vector
    slots: Vector
    values: Vector
    moves: Vector


class Stack(NamedTuple):
    """Nodes that wait to be split, each with the `runs` of its columns; and the finished ones.

    `means` has lines by slot: the top node's mean, what to subtract from a sum for each unit of
    weight to centre it, the factor of the centred sum's square in the gain, and room. A finished
    node has `records`, `values` (its weight, impurity and means), and its levels `listed`, each as
    twice a row that has it, plus 1 if it goes left.
    """

    nodes: Matrix
    runs: Array
    counters: Index
    facts: Vector
    means: Matrix
    records: Matrix
    values: Matrix
    listed: Vector


class Scratch(NamedTuple):
    """One thread's best split so far, the sums on one `side` of a cut, and room to divide a run."""

    best: Vector
    side: Vector
    spare: Vector


class Levels(NamedTuple):
    """Which columns have levels, and one thread's room to search their subsets.

    `sums` has a line for each level: its slots, its weight and its count. `marks` has three lines:
    an order of the levels, the subset on trial, and the best subset.
    """

    is_level: Array
    sums: Matrix
    keys: Vector
    marks: Matrix
