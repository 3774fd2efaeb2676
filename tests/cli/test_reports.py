"""The two reports, in a real browser."""

import os
import shutil
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from likelier.assess.explanation import coefficients

HOSTILE = "<img src=x onerror=alert(1)> & $\\frac{$ 体重"


@pytest.fixture(scope="module")
def browser():
    program = os.environ.get("LIKELIER_BROWSER") or shutil.which("chromium")
    if not program:
        pytest.skip("there is no chromium, and LIKELIER_BROWSER names no other")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.mark.parametrize(
    ("command", "sections"),
    [
        (["fit", "--target", "species", "--model", "logistic"], ["probabilities", "rules"]),
        (["fit", "--target", HOSTILE, "--model", "tree"], ["intervals hold", "linear reading"]),
        (["explore"], ["Clusters", "Intrinsic dimension", "least likely", "depends"]),
    ],
)
def test_a_report_fits_any_screen_needs_nothing_and_keeps_text_as_text(
    likelier, browser, command, sections
):
    table = pd.read_csv(files("likelier.cli") / "data/penguins.csv")
    table = table.rename(columns={"body_mass_g": HOSTILE, "year": "long_" * 30})
    table.replace({"Adelie": "</pre><script>alert(2)</script>"}).to_csv("t.csv", index=False)
    run = likelier(command[0], "t.csv", *command[1:], "--report", "report.html")
    assert run.status == 0, run.err
    assert "Warning" not in run.err

    page, events = browser.new_page(), []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    page.goto(address := Path("report.html").resolve().as_uri())
    assert events == [address]
    assert page.locator("script, [onerror]").count() == 0
    text = page.inner_text("body")
    assert HOSTILE in text
    assert " nan" not in text
    assert all(section in text for section in sections)
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)")[0]
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    for width in (360, 1400):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_coefficients_are_in_the_users_units(rng):
    metres, years, kind = (
        rng.normal(0, 1e3, 4000),
        rng.uniform(0, 3, 4000),
        rng.integers(2, size=4000),
    )
    X = pd.DataFrame({"metres": metres, "kind": np.array(["a", "b"])[kind]})
    X["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(365.25 * years, "D")
    y = 0.002 * metres + 5 * years - 3 * kind + 0.1 * rng.normal(size=4000)
    found = coefficients(X, y, "regression").set_index(["column", "step"])["estimate"].to_dict()
    expected = {("metres", "per unit"): 0.002, ("day", "per year"): 5, ("kind", "b, against a"): -3}
    assert found == pytest.approx(expected, rel=0.01)
