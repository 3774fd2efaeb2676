"""Names for the arrays that pass between modules."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Vector: TypeAlias = NDArray[Any]
Matrix: TypeAlias = NDArray[Any]
Index: TypeAlias = NDArray[np.intp]

#: What a user passes as `X`: an array, nested lists, a data frame or a SciPy sparse matrix.
Table: TypeAlias = Any
#: Validated rows: a C-ordered float64 array, or a float64 CSR matrix in canonical form.
Data: TypeAlias = Any
#: `np.float32` or `np.float64`.
Precision: TypeAlias = type[np.floating[Any]]
