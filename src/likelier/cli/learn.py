"""`likelier network learn`."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from likelier.cli.files import DataFile, check_output
from likelier.cli.terminal import counted, note, say
from likelier.graphical import files
from likelier.graphical.learning.bayesian import BayesianNetworkLearner


def run(
    data: DataFile,
    out: Path,
    settings: Mapping[str, Any],
    arrows: Mapping[str, Sequence[str]],
    *,
    ignore: Sequence[str],
    categorical: Sequence[str],
    as_json: bool,
) -> None:
    check_output(out, data.path)
    is_numbered = files.format_of(out)[0] == "uai"
    names = data.others(ignore)
    frame = data.frame(names, dict.fromkeys(map(data.find, categorical), "category"))
    known: dict[str, Any] = {
        name: [_arrow(data, text) for text in own] for name, own in arrows.items()
    }
    learner = BayesianNetworkLearner(**settings, **known).fit(frame)
    network, blanks = learner.network_, int(frame.isna().sum().sum())
    network.write(out)
    if is_numbered:
        note("UAI has no names: variables and states are now numbered from 0, in order.")
    directed, undirected = network.equivalence_class()
    if as_json:
        fit = {"rows": len(frame), "blanks": blanks, learner.criterion: learner.criterion_}
        graph = {"states": dict(network.states), "directed": directed, "undirected": undirected}
        print(json.dumps({**fit, **graph, "out": str(out)}, indent=2))
        return
    size = f"{counted(len(frame), 'row')} with {counted(blanks, 'blank')}"
    say(f"Learned {counted(len(network.edges), 'edge')} among {len(names)} variables from {size}.")
    for edges, mark in ((directed, "->"), (undirected, "--")):
        for parent, child in edges:
            say(f"  {parent} {mark} {child}")
    if undirected:
        say("The rows cannot tell which way a -- edge points. The file has it left to right.")
    say(f"Wrote {out}.")


def _arrow(data: DataFile, text: str) -> tuple[str, str]:
    parent, mark, child = text.partition("->")
    if not mark:
        raise ValueError(f"An arrow is written 'PARENT->CHILD', in quotes, not {text!r}.")
    return data.find(parent.strip()), data.find(child.strip())
