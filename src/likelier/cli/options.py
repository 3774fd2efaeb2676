"""The arguments and options that several commands take."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

_PANEL = "Reading the table"
_DATA = "A CSV, TSV, xlsx or Parquet file, gzipped text, or a folder of Parquet files."

Ignore = Annotated[
    list[str] | None, Option(metavar="COL", help="Leave a column out. May be repeated.")
]
Categorical = Annotated[
    list[str] | None, Option(metavar="COL", help="Read a column as categories. May be repeated.")
]
Use = Annotated[
    list[str] | None,
    Option(metavar="COL", help="Use a column that looks like an identifier. May be repeated."),
]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, metavar="N", help="Seeds whatever is random.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Report = Annotated[Path | None, Option(metavar="FILE.html", help="Also write a report.")]


def _reading(name: str, kind: Any, default: Any, metavar: str, text: str, **more: Any) -> Any:
    option = Option(metavar=metavar, help=text, rich_help_panel=_PANEL, **more)
    only = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, only, default=default, annotation=Annotated[kind, option])


_READING = [
    _reading("encoding", str, "utf-8", "NAME", "The encoding of a text file."),
    _reading("sheet", str | None, None, "NAME", "The sheet, if a workbook has several."),
    _reading("skip_first", int, 0, "N", "Rows under the header that are not data.", min=0),
    _reading("skip_last", int | None, None, "N", "Rows at the end that are not data.", min=0),
    _reading(
        "decimal", str | None, None, "MARK", "A point or a comma, if the numbers leave it open."
    ),
    _reading("dates", str | None, None, "dmy|mdy", "Whether the day or the month comes first."),
    _reading("blank", list[str] | None, None, "WORD", "A cell that means blank. May be repeated."),
    _reading("case", str | None, None, "merge|keep", "For labels that differ only by case."),
]


def reads_table(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options of reading. Its argument `data` arrives as a `DataFile`."""

    @wraps(command)
    def wrapper(data: Path, **options: Any) -> None:
        from likelier.cli.files import DataFile
        from likelier.io.table_file import Reading

        stated = {parameter.name: options.pop(parameter.name) for parameter in _READING}
        blanks = tuple(stated.pop("blank") or ())
        command(data=DataFile(data, Reading(blanks=blanks, **stated)), **options)

    path = Annotated[Path, Argument(metavar="DATA", help=_DATA)]
    own = inspect.signature(command).parameters.values()
    parameters = [p.replace(annotation=path) if p.name == "data" else p for p in own] + _READING
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {p.name: p.annotation for p in parameters}
    return wrapper
