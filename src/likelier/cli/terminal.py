"""Writing to a person. Names and cells from their files are shown, never interpreted."""

import sys
from typing import Any


def say(line: str = "") -> None:
    """One line of a command's result."""
    print(_printable(line))


def note(line: str) -> None:
    """One line beside the result, on standard error."""
    print(_printable(" ".join(line.splitlines())), file=sys.stderr)


def say_table(frame: Any) -> None:
    for line in frame.to_string(float_format=_rounded, index_names=False).splitlines():
        say(f"  {line}")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _rounded(number: float) -> str:
    return f"{number:,.0f}" if 1000 <= abs(number) < 1e15 else f"{number:.4g}"


def _printable(line: str) -> str:
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in line)
