"""Examples in the README and the docs run in a scratch folder."""

import pytest


@pytest.fixture(autouse=True)
def _examples_leave_no_files(request):
    if request.node.path.suffix == ".md":
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
