"""Kernel ridge, kernel PCA and Nystroem features, beside the solvers that they share.

The solvers use only operations of the array API standard. Three leaves have a second body for NumPy
arrays: the product with a symmetric matrix, a small Cholesky factor, and a few eigenvalues of a
matrix. A block of vectors is always held as rows.
"""
