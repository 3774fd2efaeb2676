"""Settings for the tests, and for the examples in the README and the docs."""

import os

import pytest

# Before SciPy is imported. Without it, scikit-learn skips its checks of the array API.
os.environ["SCIPY_ARRAY_API"] = "1"


@pytest.fixture(autouse=True)
def _examples_leave_no_files(request):
    if request.node.path.suffix == ".md":
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
