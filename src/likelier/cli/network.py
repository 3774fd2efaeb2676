"""The commands under `likelier network`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from likelier.cli.options import Categorical, Ignore, Json, Seed, reads_table
from likelier.cli.terminal import note, say

app = typer.Typer(
    help="Learn, query and convert Bayesian networks and Markov random fields.",
    no_args_is_help=True,
)

Encoding = Annotated[
    str, Option(metavar="NAME", help="The text encoding of a BIF, NET or UAI file.")
]
_FORMATS = "A .bif, .xml, .net, .xdsl or .uai file, perhaps gzipped."
_BAR = 20


@app.command()
@reads_table
def learn(
    data: Any,
    out: Annotated[Path, Option(metavar="NET", help=_FORMATS)],
    search: Annotated[
        str, Option(metavar="NAME", help="tabu, hill-climbing, chow-liu, pc or exact.")
    ] = "tabu",
    criterion: Annotated[str, Option(metavar="NAME", help="bic, aic, bdeu or k2.")] = "bic",
    require: Annotated[
        list[str] | None, Option(metavar="'A->B'", help="An arrow to keep. May be repeated.")
    ] = None,
    forbid: Annotated[
        list[str] | None, Option(metavar="'A->B'", help="An arrow to avoid. May be repeated.")
    ] = None,
    max_parents: Annotated[int | None, Option(min=0, metavar="N", help="Of a variable.")] = None,
    bins: Annotated[int, Option(min=2, metavar="N", help="For numbers and dates.")] = 5,
    ignore: Ignore = None,
    categorical: Categorical = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Learn a Bayesian network from a table, which may have blanks."""
    from likelier.cli.learn import run

    settings = {"structure": search, "criterion": criterion, "max_parents": max_parents}
    run(
        data,
        out,
        settings | {"bins": bins, "random_state": seed},
        {"required": require or [], "forbidden": forbid or []},
        ignore=ignore or [],
        categorical=categorical or [],
        as_json=as_json,
    )


@app.command()
def query(
    net: Annotated[Path, Argument(metavar="NET", help=_FORMATS)],
    variables: Annotated[
        list[str] | None, Argument(metavar="[VAR]...", help="By default, all.")
    ] = None,
    evidence: Annotated[
        list[str] | None, Option(metavar="A=a", help="An observed state. May be repeated.")
    ] = None,
    do: Annotated[
        list[str] | None, Option(metavar="A=a", help="An intervention. May be repeated.")
    ] = None,
    evidence_file: Annotated[Path | None, Option(metavar="FILE", help="A UAI .evid file.")] = None,
    method: Annotated[
        str, Option(metavar="NAME", help="exact, loopy, mean-field, gibbs or likelihood-weighting.")
    ] = "exact",
    memory: Annotated[
        float | None, Option(min=0, metavar="GB", help="The budget of exact inference.")
    ] = None,
    as_json: Json = False,
    encoding: Encoding = "utf-8",
) -> None:
    """Print each variable's probabilities, given the evidence."""
    from likelier.graphical.models import read_network

    network = read_network(net, encoding)
    filed = network.read_evidence(evidence_file) if evidence_file else {}
    given = _settings(network, "--evidence", evidence or [], filed)
    options: dict[str, Any] = {"do": _settings(network, "--do", do or [], {}), "method": method}
    options |= {} if memory is None else {"memory": memory * 1e9}
    names = [network.variables[network.variables.find(name)] for name in variables or ()]
    if method == "exact" and len(names) == 1:  # which needs only a part of a large network
        found = report = network.query(names[0], given, **options)
        found = {names[0]: found}
    else:
        report = network.marginals(given, **options)
        found = {name: report[name] for name in names or report}
    (_print_json if as_json else _print_table)(found, report)


@app.command()
def convert(
    source: Annotated[Path, Argument(metavar="IN", help=_FORMATS)],
    target: Annotated[Path, Argument(metavar="OUT", help="Its extension gives the format.")],
    encoding: Encoding = "utf-8",
) -> None:
    """Write a network in another format. Labels, layout and comments are not carried over."""
    from likelier.graphical.models import read_network

    if target.exists() and target.samefile(source):
        raise ValueError(
            f"{target} is the input, and would lose its labels and layout. Name another file."
        )
    network = read_network(source, encoding)
    network.write(target)
    say(f"Wrote {network} to {target}.")
    if ".uai" in target.name.lower() and network.variables != tuple(range(len(network.variables))):
        note("UAI has no names: variables and states are now numbered from 0, in order.")


def _settings(network: Any, option: str, texts: list[str], found: dict[Any, Any]) -> dict[Any, Any]:
    """A name or a state may have `=` in it too, so the split is after the longest variable."""
    for text in texts:
        splits = [at for at, letter in enumerate(text) if letter == "="]
        if not splits:
            raise ValueError(f"{option} takes VARIABLE=STATE, not {text!r}.")
        at = max(
            (at for at in splits if network.variables.get(text[:at]) is not None), default=splits[0]
        )
        name = network.variables[network.variables.find(text[:at])]
        state = network.states[name][network.states[name].find(text[at + 1 :], name)]
        if found.setdefault(name, state) != state:
            raise ValueError(f"{option} gives {name!r} two states: {found[name]!r} and {state!r}.")
    return found


def _print_json(found: dict[Any, Any], report: Any) -> None:
    def by_state(field: str) -> dict[str, dict[str, float]]:
        return {
            str(name): dict(
                zip(map(str, own.states[name]), getattr(own, field).tolist(), strict=True)
            )
            for name, own in found.items()
        }

    result = {"method": report.method, "exact": report.exact, "converged": report.converged}
    result["marginals"] = by_state("values")
    if next(iter(found.values())).std_error is not None:
        result["std_errors"] = by_state("std_error")
    print(json.dumps(result, indent=2))


def _print_table(found: dict[Any, Any], report: Any) -> None:
    if not report.exact:
        say(f"Approximate, by {report.method}{'' if report.converged else '; not converged'}.")
    width = max(len(str(state)) for name, own in found.items() for state in own.states[name])
    for name, own in found.items():
        say(str(name))
        for k, (state, p) in enumerate(zip(own.states[name], own.values, strict=True)):
            error = "" if own.std_error is None else f" +/- {own.std_error[k]:.4f}"
            shown = f"{p:.0e}" if 0 < p < 5e-5 else f"{p:.4f}"
            say(f"  {state!s:{width}}  {shown:>6}{error}  {'#' * round(_BAR * p)}".rstrip())
