"""The commands and their options."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import likelier
from likelier.cli import network
from likelier.cli.options import Categorical, Data, Decimal, Encoding, Ignore, Json, Seed

app = typer.Typer(
    help="From a table to a compared, saved model and its predictions.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(network.app, name="network")


class Task(StrEnum):
    classification = "classification"
    regression = "regression"


def _show_version(is_wanted: bool) -> None:
    if is_wanted:
        print(f"likelier {likelier.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command()
def demo() -> None:
    """Fit and predict on the bundled penguins table. It leaves no files behind."""
    from likelier.cli.demo import run

    run()


@app.command()
def fit(
    data: Data,
    target: Annotated[str, Option(metavar="COL", help="The column to predict.")],
    model: Annotated[
        list[str] | None, Option(metavar="NAME", help="Try only this model. May be repeated.")
    ] = None,
    ignore: Ignore = None,
    categorical: Categorical = None,
    task: Annotated[Task | None, Option(help="By default, what the target suggests.")] = None,
    out: Annotated[Path, Option(metavar="FILE", help="Where to save the model.")] = Path(
        "model.lk"
    ),
    seed: Seed = 0,
    as_json: Json = False,
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
) -> None:
    """Compare models by cross-validation, then fit the best on all rows and save it."""
    from likelier.cli.files import DataFile
    from likelier.cli.fit import run

    run(
        DataFile(data, encoding, decimal),
        target,
        out,
        models=model,
        ignore=ignore or [],
        categorical=categorical or [],
        task=task and task.value,
        seed=seed,
        as_json=as_json,
    )


@app.command()
def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="A saved model.")],
    data: Data,
    level: Annotated[float, Option(help="The coverage of a regression's intervals.")] = 0.9,
    keep: Annotated[
        list[str] | None,
        Option(metavar="COL", help="Copy a column to the output. May be repeated."),
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="By default, CSV on standard output.")
    ] = None,
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
) -> None:
    """Write a prediction for each row, with class probabilities or an interval."""
    from likelier.cli.files import DataFile
    from likelier.cli.predict import run

    run(model, DataFile(data, encoding, decimal), out, level=level, keep=keep or [])
