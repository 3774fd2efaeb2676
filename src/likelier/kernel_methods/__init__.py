"""Kernel ridge, kernel PCA and Nystroem features, beside the solvers that they share.

The solvers use only operations of the array API standard. Two leaves have a second body for NumPy
arrays: the product with a symmetric matrix, and the inverse of a small Cholesky factor. A block of
vectors is always held as rows.
"""
