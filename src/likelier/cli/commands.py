"""The commands and their options."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import likelier
from likelier.cli import network
from likelier.cli.options import Categorical, Ignore, Json, Report, Seed, Use, reads_table

app = typer.Typer(
    help="From a table to a compared, saved model, its predictions and a report.",
    epilog="Try: likelier demo",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
app.add_typer(network.app, name="network")

_MODELS = (
    "Try only this model: logistic, ridge, lasso, naive_bayes, tree, tan, knn, mlp, svm or "
    "baseline. May be repeated."
)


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


@app.command(epilog="Example: likelier fit houses.csv --target price --report report.html")
@reads_table
def fit(
    data: Any,
    target: Annotated[str, Option(metavar="COL", help="The column to predict.")],
    model: Annotated[list[str] | None, Option(metavar="NAME", help=_MODELS)] = None,
    task: Annotated[Task | None, Option(help="By default, what the target suggests.")] = None,
    ignore: Ignore = None,
    categorical: Categorical = None,
    use: Use = None,
    group: Annotated[
        str | None,
        Option(metavar="COL", help="Whose row it is, such as a patient's: test on new ones only."),
    ] = None,
    time: Annotated[
        str | None, Option(metavar="COL", help="A date or a number: test on later rows only.")
    ] = None,
    time_budget: Annotated[
        float | None, Option(min=0.1, metavar="SECONDS", help="Skip models that would overrun.")
    ] = None,
    out: Annotated[Path, Option(metavar="FILE", help="Where to save the model.")] = Path(
        "model.lk"
    ),
    scheduler: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="Stream a folder of Parquet files on this Dask cluster."),
    ] = None,
    report: Report = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Compare models by cross-validation, then fit the best on all rows and save it."""
    from likelier.cli.columns import Choice
    from likelier.cli.fit import run

    run(
        data,
        target,
        out,
        Choice(ignore or (), categorical or (), use or ()),
        models=model,
        task=task and task.value,
        group=group,
        order=time,
        time_budget=time_budget,
        seed=seed,
        report=report,
        as_json=as_json,
        scheduler=scheduler,
    )


@app.command(epilog="Example: likelier predict model.lk new.csv --keep id --out predictions.csv")
@reads_table
def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="A saved model.")],
    data: Any,
    level: Annotated[
        float, Option(metavar="P", help="The coverage of a regression's intervals.")
    ] = 0.9,
    keep: Annotated[
        list[str] | None,
        Option(metavar="COL", help="Copy a column to the output. May be repeated."),
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="By default, CSV on standard output.")
    ] = None,
) -> None:
    """Write a prediction for each row, with class probabilities or an interval."""
    from likelier.cli.predict import run

    run(model, data, out, level=level, keep=keep or [])


@app.command(epilog="Example: likelier explore survey.xlsx --report survey.html")
@reads_table
def explore(
    data: Any,
    ignore: Ignore = None,
    categorical: Categorical = None,
    use: Use = None,
    report: Report = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Describe a table without a target: its columns, clusters, odd rows and dependencies."""
    from likelier.cli.columns import Choice
    from likelier.cli.explore import run

    columns = Choice(ignore or (), categorical or (), use or ())
    run(data, columns, seed=seed, report=report, as_json=as_json)


@app.command()
def warm() -> None:
    """Compile everything ahead of time, as for a container image. It takes a few minutes."""
    from likelier.cli.warm import run

    run()
