"""Model files: a zip of one JSON document and `.npy` arrays."""

import json
import os
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

import likelier
from likelier.core.checks import check_memory
from likelier.core.files import replacing
from likelier.core.types import Array
from likelier.io.codec import decode, encode

FORMAT_VERSION = 1
_DOCUMENT = "model.json"


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write an estimator, or a `Pipeline` of them, to a file.

    The file holds parameters and fitted attributes, and no code. An existing file is replaced only
    when the new one is complete. Anything that `load` could not build is refused by name.
    """
    if not isinstance(model, BaseEstimator):
        hint = " Save its best_." if hasattr(model, "best_") else ""
        hint = " Use its write method." if hasattr(model, "marginals") else hint
        raise TypeError(f"Cannot save {type(model).__name__}: it is not an estimator.{hint}")
    arrays: dict[str, Array] = {}

    def keep(array: Array) -> str:
        name = f"arrays/{len(arrays)}.npy"
        arrays[name] = array
        return name

    document = {
        "format": "likelier",
        "format_version": FORMAT_VERSION,
        "written_by": likelier.__version__,
        "model": encode(model, keep),
    }
    with (
        replacing(path) as stream,
        zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        with archive.open(_DOCUMENT, "w") as member:
            member.write(json.dumps(document, indent=1, allow_nan=False).encode())
        for name, array in arrays.items():
            with archive.open(name, "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` wrote. No code from the file is run.

    Raises ValueError if the file is damaged, is not a model, or is of a newer format.
    """
    with Path(path).open("rb") as stream:
        try:
            return _read(zipfile.ZipFile(stream))
        except Exception as error:  # zipfile, zlib, json and NumPy each have their own
            reason = _reason(error)
            raise ValueError(f"Cannot load {os.fspath(path)} as a model: {reason}.") from error


def _read(archive: zipfile.ZipFile) -> Any:
    size = sum(member.file_size for member in archive.infolist())
    check_memory(size, "its contents", "Load it on a larger machine")
    match json.loads(archive.read(_DOCUMENT)) if _DOCUMENT in archive.namelist() else None:
        case {"format": "likelier", "format_version": int(version), "model": dict(node)}:
            if version != FORMAT_VERSION:
                raise ValueError(
                    f"it has format version {version}, and this likelier reads version "
                    f"{FORMAT_VERSION}. Upgrade likelier"
                )
        case _:
            raise ValueError("it was not written by likelier")

    def fetch(name: str) -> Array:
        with archive.open(name) as member:
            array = np.lib.format.read_array(member, allow_pickle=False)
            if member.read(1):  # the checksum is compared only at the end of a member
                raise ValueError(f"{name} is damaged")
        return array

    model = decode(node, fetch)
    if not isinstance(model, BaseEstimator):
        raise ValueError("it holds no estimator")
    return model


def _reason(error: Exception) -> str:
    if type(error) in (ValueError, MemoryError):
        return str(error).rstrip(".")
    return f"it is damaged or is another kind of file ({error})"
