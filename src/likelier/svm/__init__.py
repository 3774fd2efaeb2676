"""Support vector machines.

`classifier` and `regressor` each pose a `dual.Problem`. `descent` breaks it into working sets for
`smo`, and `solver` checks the answer in float64 and turns to `newton` where SMO crawls.
"""
