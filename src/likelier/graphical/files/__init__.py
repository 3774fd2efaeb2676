"""Reading and writing networks, by the extension of the file."""

import gzip
import os
import re
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from likelier.core.files import replacing
from likelier.graphical.files import uai
from likelier.graphical.models import BayesianNetwork
from likelier.graphical.network import Network

# Each module has `parse` and `render`. The XML ones take bytes, which declare their encoding.
_MODULES = {
    ".bif": "bif",
    ".bifxml": "xmlbif",
    ".net": "hugin",
    ".uai": "uai",
    ".xdsl": "xdsl",
    ".xml": "xmlbif",
    ".xmlbif": "xmlbif",
}
_XML = ("xdsl", "xmlbif")


def read(path: str | os.PathLike[str], encoding: str) -> Network:
    name, module = format_of(Path(path))
    with _about(path):
        content = _bytes(Path(path))
        return module.parse(content if name in _XML else _text(content, encoding))


def write(network: Network, path: str | os.PathLike[str]) -> None:
    name, module = format_of(Path(path))
    if name != "uai" and not isinstance(network, BayesianNetwork):
        raise ValueError(f"{path} cannot hold a Markov random field. Write a .uai file.")
    with _about(path):
        _write(Path(path), module.render(network))


def read_evidence(network: Network, path: str | os.PathLike[str]) -> dict[Any, Any]:
    with _about(path):
        return uai.parse_evidence(network, _text(_bytes(Path(path)), "utf-8"))


def write_evidence(
    network: Network, path: str | os.PathLike[str], evidence: Mapping[Any, Any]
) -> None:
    _write(Path(path), uai.render_evidence(network, evidence))


def _is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def format_of(path: Path) -> tuple[str, Any]:
    suffix = (path.with_suffix("") if _is_gzip(path) else path).suffix.lower()
    if suffix not in _MODULES:
        raise ValueError(
            f"{path} must end in one of {', '.join(_MODULES)}, and then .gz if compressed."
        )
    return _MODULES[suffix], import_module(f"{__name__}.{_MODULES[suffix]}")


def _bytes(path: Path) -> bytes:
    content = path.read_bytes()
    try:
        return gzip.decompress(content) if _is_gzip(path) else content
    except (OSError, EOFError, zlib.error) as error:
        raise ValueError(f"It is not a whole gzip file: {error}.") from None


def _text(content: bytes, encoding: str) -> str:
    try:
        return content.decode(encoding).removeprefix("\ufeff")
    except LookupError:
        raise ValueError(f"There is no encoding called {encoding!r}.") from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ValueError(f"Line {line} is not {encoding}. Give the file's encoding.") from None


def _write(path: Path, text: str) -> None:
    with replacing(path) as stream:
        stream.write(gzip.compress(text.encode(), mtime=0) if _is_gzip(path) else text.encode())


@contextmanager
def _about(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except (ValueError, MemoryError) as error:
        message = re.sub(r"(\S{80})\S+", r"\1…", str(error))  # a damaged word may be of any length
        raise (ValueError if isinstance(error, ValueError) else MemoryError)(
            f"{path}: {message}"
        ) from None
