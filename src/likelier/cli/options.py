"""The arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Data = Annotated[Path, Argument(metavar="DATA", help="A CSV, gzipped CSV or Parquet file.")]
Encoding = Annotated[str, Option(metavar="NAME", help="The text encoding of a CSV file.")]
Decimal = Annotated[
    str | None, Option(metavar="MARK", help="A point or a comma, if the numbers leave it open.")
]
Ignore = Annotated[
    list[str] | None, Option(metavar="COL", help="Leave a column out. May be repeated.")
]
Categorical = Annotated[
    list[str] | None, Option(metavar="COL", help="Read a column as categories. May be repeated.")
]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, metavar="N", help="Seeds whatever is random.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
