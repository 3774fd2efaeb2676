"""Arrays of other libraries, such as CuPy and PyTorch, and the devices that they are on."""

from typing import Any, NamedTuple, Self

import numpy as np


def is_foreign(array: Any) -> bool:
    return not isinstance(array, np.ndarray) and all(
        hasattr(array, name) for name in ("__dlpack__", "device")
    )


def namespace(array: Any) -> Any:
    """The array API of an array's library. Sparse matrices work with NumPy's."""
    if not is_foreign(array):
        return np
    if hasattr(array, "__array_namespace__"):
        return array.__array_namespace__()
    try:
        from array_api_compat import array_namespace
    except ImportError:
        raise ImportError(
            f"A {type(array).__name__} needs the package array-api-compat. Install it, or pass a "
            "NumPy array."
        ) from None
    return array_namespace(array)


def to_host(array: Any) -> Any:
    """Another library's array as NumPy's. Anything else is left as it is."""
    if not is_foreign(array):
        return array
    if hasattr(array, "detach"):  # PyTorch
        return array.detach().cpu().numpy()
    return array.get() if hasattr(array, "get") else np.from_dlpack(array)


class Device(NamedTuple):
    """A library, and where it keeps its arrays."""

    xp: Any = np
    place: Any = "cpu"

    @classmethod
    def of(cls, array: Any) -> Self:
        return cls(namespace(array), array.device) if is_foreign(array) else cls()

    def put(self, array: Any) -> Any:
        """Numbers as float64 on this device. On the host, anything is left as it is."""
        if self.xp is np:
            return array
        if is_foreign(array):
            array = array.detach() if hasattr(array, "detach") else array
            return self.xp.astype(array, self.xp.float64, copy=False)
        array = array.toarray() if hasattr(array, "toarray") else array
        return self.xp.asarray(np.array(array, np.float64, order="C"), device=self.place)


HOST = Device()
