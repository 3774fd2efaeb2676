"""Kernels: inner products in a feature space that is never built.

Sums, products and positive multiples of kernels are kernels:

>>> kernel = 2 * RBF(gamma=0.5) + Linear()
>>> kernel([[0.0], [2.0]]).round(3)
array([[2.   , 0.271],
       [0.271, 6.   ]])
"""

from likelier.kernels.base import Kernel, Product, Scaled, Sum
from likelier.kernels.strings import Mismatch, Spectrum, Subsequence
from likelier.kernels.vector import RBF, Cosine, Laplacian, Linear, Polynomial, Sigmoid

__all__ = [
    "RBF",
    "Cosine",
    "Kernel",
    "Laplacian",
    "Linear",
    "Mismatch",
    "Polynomial",
    "Product",
    "Scaled",
    "Sigmoid",
    "Spectrum",
    "Subsequence",
    "Sum",
]
