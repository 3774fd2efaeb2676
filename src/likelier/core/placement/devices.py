"""Arrays of other libraries, such as CuPy and PyTorch, through the array API."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from likelier.core.types import Array

_ELEMENTWISE = (np.add, np.subtract, np.multiply)


def is_foreign(X: Any) -> bool:
    """Whether `X` is such an array. Data frames and Dask's collections are not."""
    return (
        hasattr(X, "__dlpack__")
        and hasattr(X, "device")
        and not isinstance(X, np.ndarray | np.generic)
    )


def to_host(values: Any) -> Any:
    """A foreign array as NumPy's; anything else as it is."""
    if not is_foreign(values):
        return values
    values, xp = _detached(values), namespace(values)
    if values.dtype == getattr(xp, "bfloat16", xp.float32):  # which NumPy lacks
        values = xp.astype(values, xp.float32, copy=False)
    return np.from_dlpack(values, device="cpu").copy()


def _detached(array: Any) -> Any:
    """From PyTorch's record of gradients."""
    return array.detach() if hasattr(array, "detach") else array


def namespace(array: Any) -> Any:
    """The array API of an array's library. Sparse matrices work with NumPy's."""
    if not is_foreign(array):
        return np
    from array_api_compat import array_namespace

    return array_namespace(array)


class Device(NamedTuple):
    """An array library, and one of its devices."""

    xp: Any = np
    place: Any = "cpu"

    @classmethod
    def of(cls, array: Any) -> Self:
        return cls(namespace(array), array.device) if is_foreign(array) else cls()

    def has(self, dtype: str) -> bool:
        return dtype in self.xp.__array_namespace_info__().dtypes(device=self.place)

    def put(self, array: Any) -> Any:
        """Numbers as float64 on this device, to compute with. The host leaves them as they are."""
        if self.xp is np:
            return array
        array = array.array if isinstance(array, OnDevice) else array
        if is_foreign(array):
            return self.xp.astype(_detached(array), self.xp.float64, copy=False)
        return self.give(np.asarray(array.toarray() if hasattr(array, "toarray") else array, float))

    def give(self, result: Any) -> Any:
        """A NumPy array of numbers on this device, of its own type or the nearest that there is."""
        if not (isinstance(result, np.ndarray) and result.dtype.kind in "biuf"):
            return result
        if result.itemsize == 8 and not self.has(result.dtype.name):
            result = result.astype(f"{result.dtype.kind}4")
        return self.xp.asarray(np.array(result, order="C"), device=self.place)


HOST = Device()


class OnDevice(NDArrayOperatorsMixin):
    """A matrix of rows on a device, in code that is written for NumPy's.

    It computes in float64. A result that still has a row for each of these stays on the device.
    A product that sums over them, or whose left side is NumPy's, comes back as NumPy's.
    """

    dtype = np.dtype(np.float64)
    #: Blocks are sized for a processor's cache. A device wants them this many times larger.
    block_factor = 64

    def __init__(self, array: Any, device: Device) -> None:
        self.array, self.device = array, device
        self.shape = tuple(array.shape)
        self.ndim, self.size = len(self.shape), int(np.prod(self.shape))

    def __len__(self) -> int:
        return int(self.shape[0])

    @property
    def T(self) -> Self:
        return type(self)(self.array.mT, self.device)

    def __getitem__(self, index: Any) -> Self:
        """Rows by a slice or by their numbers."""
        if isinstance(index, slice):
            return type(self)(self.array[slice(*index.indices(len(self))), ...], self.device)
        return self.take(index, 0)

    def take(self, index: Any, axis: int) -> Self:
        taken = self.device.xp.take(self.array, self.device.give(np.asarray(index)), axis=axis)
        return type(self)(taken, self.device)

    def between(self, left: Array, right: Array) -> Self:
        """With more columns on either side."""
        parts = [self.device.put(each) for each in (left, self, right) if each.shape[1]]
        return type(self)(self.device.xp.concat(parts, axis=1), self.device)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return to_host(self.array).astype(dtype or np.float64, copy=False)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        options.pop("out", None)  # `a -= b` gives a new array
        if method != "__call__" or ufunc not in (np.matmul, *_ELEMENTWISE):
            return getattr(ufunc, method)(*map(np.asarray, inputs), **options)
        result = getattr(self.device.xp, ufunc.__name__)(*map(self.device.put, inputs))
        stays = ufunc is not np.matmul or not isinstance(inputs[1], OnDevice)
        return type(self)(result, self.device) if stays else to_host(result)
