"""Kernels: inner products in a feature space that is never built.

Sums, products and positive multiples of kernels are kernels:

>>> kernel = 2 * RBF(gamma=0.5) + Linear()
>>> kernel([[0.0], [2.0]]).round(3)
array([[2.   , 0.271],
       [0.271, 6.   ]])
"""

from likelier.kernels.base import Kernel, Product, Scaled, Sum
from likelier.kernels.vector import RBF, Linear, Polynomial, Sigmoid

__all__ = ["RBF", "Kernel", "Linear", "Polynomial", "Product", "Scaled", "Sigmoid", "Sum"]
