import io
import sys
from typing import NamedTuple

import pandas as pd
import pytest

from likelier.cli import main


class Run(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def table(self):
        assert self.status == 0, self.err
        return pd.read_csv(io.StringIO(self.out))


@pytest.fixture
def likelier(tmp_path, monkeypatch, capsys):
    """Run a command line in a scratch folder."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more):
        monkeypatch.setattr(sys, "argv", ["likelier", *line.split(), *map(str, more)])
        with pytest.raises(SystemExit) as ended:
            main()
        return Run(ended.value.code, *capsys.readouterr())

    return run
