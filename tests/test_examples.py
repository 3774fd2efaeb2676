import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
# What each prints, and the range that its figure must be in.
CLAIMS = {
    "choose_a_model": (r"right ([\d.]+)%", 94, 100),
    "learn_a_network": (r"Chinstrap +([\d.]+)", 0.8, 1),
    "measure_effects": (r"hold (\d+)%", 83, 96),
    "repair_images": (r"mixture, a lost pixel is off by ([\d.]+)", 0, 3.2),
}


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.stem)
def test_an_example_runs_and_does_its_job(path, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(path))
    plt.close("all")
    pattern, least, most = CLAIMS[path.stem]
    assert least <= float(re.search(pattern, capsys.readouterr().out)[1]) <= most
