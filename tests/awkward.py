"""Rows on which shortcuts in distances go wrong."""

import numpy as np

KINDS = [
    "plain",
    "offset",
    "duplicates",
    "groups",
    "integers",
    "decimals",
    "units",
    "tails",
    "tiny",
]


def awkward_rows(seed, kind, n_rows, n_columns):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    return {
        "plain": lambda: X,
        "offset": lambda: X + 1.7e9 * rng.integers(-1, 2, n_columns),
        "duplicates": lambda: X[rng.integers(0, n_rows // 15 + 1, n_rows)],
        "groups": lambda: X + 10.0 ** rng.integers(2, 9) * rng.integers(-1, 2, (n_rows, 1)),
        "integers": lambda: X.round(),
        "decimals": lambda: (X / 5).round(1),
        "units": lambda: X * 10.0 ** rng.integers(-6, 7, n_columns),
        "tails": lambda: X / rng.normal(size=(n_rows, 1)) ** 4,
        "tiny": lambda: X * 1e-60,
    }[kind]()
