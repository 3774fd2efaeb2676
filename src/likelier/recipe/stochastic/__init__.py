"""The solvers that step after each row or mini-batch.

Both are a `descent.Descent`, which holds the rows, the clock and the columns' `scaling`. `epochs`
runs one until its cost stalls or diverges, or until the score on `held_out` rows does.

- `online` steps a linear model after each row. Its compiled loops are `row_steps` and
  `sparse_steps`.
- `batches` steps any model after each mini-batch, at the `batch_rates`. Its compiled loops are
  `batch_steps` and `backpropagation`, and its threads share them by `tickets`.
"""
