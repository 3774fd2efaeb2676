"""Support vector machines.

`classifier` and `regressor` each pose a `dual.Problem`. `solver` breaks it into working sets for
`smo`, checks the answer in float64, and turns to `newton` where SMO crawls.
"""
