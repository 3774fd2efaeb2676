"""The parts of a learning algorithm: a model, a cost (loss plus penalty) and an optimiser.

The linear model is a `design.Design`; with a loss and a penalty it makes an `objective.Objective`.
`newton` minimises smooth objectives, `proximal` those with an L1 term or signs to keep, and
`least_squares` solves the squared loss directly. Parameters are a matrix `theta` with a row for
each output: the intercept first, if there is one, then a weight for each column.
"""
