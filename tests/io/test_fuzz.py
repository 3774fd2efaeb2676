"""Damaged files either load or get our own error. `LIKELIER_FUZZ` sets the number of each kind."""

import io
import json
import os
import re
import time
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import likelier as lk
from likelier.cli.files import DataFile

ROUNDS = int(os.environ.get("LIKELIER_FUZZ", "60"))
TOKENS = [
    b"",
    b"0",
    b"-1",
    b"1e999",
    b"nan",
    b"9" * 12,
    b"9" * 400,
    b'"',
    b"(" * 3000,
    b"\0",
    b"\n",
]
VALUES = [None, -1, 10**12, "x", [], {}, {"float": "nan"}, {"array": "arrays/0.npy"}, [[1], 2]]
TABLE = pd.DataFrame(
    {
        "n": np.arange(12) * 1.5,
        "g": list("abc") * 4,
        "day": pd.date_range("2027-01-10", periods=12),
        "flag": [True, False, None] * 4,
    }
)


def mutated(data, rng):
    """With a few words replaced, or a few runs of bytes changed, dropped or repeated."""
    for _ in range(rng.integers(1, 4)):
        kind, start = rng.integers(5), rng.integers(len(data) + 1)
        stop = start + rng.geometric(0.2)
        if kind < 2 and (words := list(re.finditer(rb"[\w.]+", data))):
            start, stop = words[rng.integers(len(words))].span()
            new = TOKENS[rng.integers(len(TOKENS))] if kind else words[rng.integers(len(words))][0]
        else:
            new = (b"", data[start:stop] * 3, rng.bytes(stop - start))[kind % 3]
        data = data[:start] + new + data[stop:]
    return data


def repacked(data, rng, change):
    """A sound zip archive with one unsound member."""
    source, stream = zipfile.ZipFile(io.BytesIO(data)), io.BytesIO()
    chosen = rng.choice(source.namelist()[:1] * 3 + source.namelist())
    with zipfile.ZipFile(stream, "w") as archive:
        for name in source.namelist():
            part = source.read(name)
            archive.writestr(name, change(part, rng) if name == chosen else part)
    return stream.getvalue()


def with_another_value(data, rng):
    if not data.startswith(b"{"):
        return mutated(data, rng)
    document = json.loads(data)
    node, key = document, "model"
    while isinstance(node[key], dict | list) and node[key] and rng.random() < 0.9:
        node = node[key]
        key = rng.choice(list(node)) if isinstance(node, dict) else rng.integers(len(node))
    node[key] = VALUES[rng.integers(len(VALUES))]
    return json.dumps(document).encode()


def survives(read, path, change, rng):
    """Each damaged copy is read, or refused by name, soon and in little memory."""
    whole, refused = path.read_bytes(), 0
    read(path)
    for _ in range(ROUNDS):
        path.write_bytes(change(whole, rng))
        start = time.process_time()
        tracemalloc.start()
        try:
            read(path)
        except (ValueError, MemoryError) as error:
            message, refused = str(error), refused + 1
        else:
            message = path.name
        finally:
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        assert path.name in message or message.startswith("Column "), message
        assert len(message) < 1000
        assert peak < 2e8 or "Unable to allocate" in message  # which takes nothing
        assert time.process_time() - start < 30
    return refused


@pytest.mark.parametrize("suffix", ["bif", "xml", "net", "xdsl", "uai", "bif.gz"])
def test_network_files(suffix, tmp_path, rng):
    path = tmp_path / f"network.{suffix}"
    lk.BayesianNetworkLearner([("g", "flag")]).fit(TABLE[["g", "flag"]]).network_.write(path)
    assert survives(lk.read_network, path, mutated, rng) > ROUNDS / 4


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "xlsx", "parquet"])
def test_table_files(suffix, tmp_path, rng):
    def read(path):
        data = DataFile(path)
        return data.frame(data.others([]), {})

    path = tmp_path / f"table.{suffix}"
    write = {"xlsx": TABLE.to_excel, "parquet": TABLE.to_parquet}.get(suffix, TABLE.to_csv)
    write(path, index=False)
    change = (lambda *both: repacked(*both, mutated)) if suffix == "xlsx" else mutated
    assert survives(read, path, change, rng) > 0


@pytest.mark.parametrize(
    "name", ["Pipeline", "DecisionTreeClassifier", "BayesianNetworkLearner", "Normal", "Ridge"]
)
def test_model_files(name, tmp_path, rng):
    path = tmp_path / "model.lk"
    path.write_bytes((Path(__file__).parent / "format_1" / f"{name}-0.lk").read_bytes())
    assert survives(lk.load, path, lambda *both: repacked(*both, with_another_value), rng) > 0
