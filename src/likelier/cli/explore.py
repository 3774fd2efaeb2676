"""`likelier explore`."""

import json
import sys
from pathlib import Path
from typing import Any

from likelier.assess.exploration import Exploration, explore
from likelier.cli.columns import Choice
from likelier.cli.files import DataFile, check_output
from likelier.cli.terminal import counted, say, say_table
from likelier.report.profile import profiles

_SHOWN = 15


def run(data: DataFile, columns: Choice, *, seed: int, report: Path | None, as_json: bool) -> None:
    if report is not None:
        check_output(report, data.path, option="--report")
    frame = data.frame(data.others(columns.ignore), columns.kinds(data))
    frame, aside = columns.screened(data, frame)
    found = explore(frame, seed, sys.stderr.isatty())
    if report is not None:
        from likelier.report import unsupervised

        unsupervised.write(data.path.name, frame, aside, found, report)
    if as_json:
        print(json.dumps(_as_json(frame, found) | {"set_aside": aside}, indent=2))
        return
    _describe(frame, found)
    say(f"Wrote the report to {report}." if report else "Add --report FILE.html for the pictures.")


def _as_json(frame: Any, found: Exploration) -> dict[str, Any]:
    directed, undirected = found.network.equivalence_class()
    return {
        "rows": len(frame),
        "columns": [
            {"name": p.name, "kind": p.kind, "blanks": p.n_blank, "summary": p.summary}
            for p in profiles(frame)
        ],
        "variance_shares": found.components.shares.tolist() if found.components else [],
        "intrinsic_dimension": found.dimension
        and dict(zip(("estimate", "std_error"), found.dimension, strict=True)),
        "cluster_shares": found.clusters.shares.tolist(),
        "least_likely_rows": (found.unlikely.index + 1).tolist(),
        "directed": directed,
        "undirected": undirected,
    }


def _describe(frame: Any, found: Exploration) -> None:
    import pandas as pd

    say(f"{counted(len(frame), 'row')} and {counted(frame.shape[1], 'column')}.")
    say()
    lines = {
        p.name[:30]: (p.kind, p.n_blank, p.summary[:70]) for p in profiles(frame.iloc[:, :_SHOWN])
    }
    say_table(pd.DataFrame.from_dict(lines, "index", columns=["kind", "blanks", "values"]))
    if frame.shape[1] > _SHOWN:
        say(f"  and {frame.shape[1] - _SHOWN:,} more")
    say()
    for line in found.findings():
        say(line)
    directed, undirected = found.network.equivalence_class()
    edges = [f"{a} -> {b}" for a, b in directed] + [f"{a} -- {b}" for a, b in undirected]
    for edge in edges[:_SHOWN]:
        say(f"  {edge}")
    if len(edges) > _SHOWN:
        say(f"  and {len(edges) - _SHOWN:,} more")
