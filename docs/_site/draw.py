"""Draws the manual's pictures: `python docs/_site/draw.py`. The report's needs Chromium."""

import shutil
import tempfile
from importlib.resources import files
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats
from sklearn import datasets

import likelier as lk

DOCS = Path(__file__).parents[1]
PENGUINS = files("likelier.cli") / "data/penguins.csv"
BIRDS = pd.read_csv(PENGUINS).drop(columns="year")
DIABETES = datasets.load_diabetes(return_X_y=True, as_frame=True)


def axes(count=1, height=3.2):
    return plt.subplots(1, count, figsize=(3 + 2.6 * count, height), layout="constrained")[1]


def wave(n_rows):
    rng = np.random.default_rng(0)
    X = rng.uniform(-3, 3, (n_rows, 1))
    return X, np.sin(X[:, 0]) + rng.normal(0, 0.3, n_rows)


def compare():
    lk.plot_comparison(lk.compare(*DIABETES), ax=axes(height=2.6))


def assessment():
    sweep = {"param_name": "max_depth", "param_range": range(1, 13)}
    model, truth = lk.DecisionTreeRegressor(), lambda X: np.sin(X[:, 0])
    lk.plot_bias_variance(lk.bias_variance(model, *wave(600), truth=truth, **sweep), ax=axes())


def linear():
    left, right = axes(2)
    lk.plot_coefficients(lk.LinearRegression().fit(*DIABETES), ax=left)
    lk.plot_path(lk.coefficient_path(lk.Lasso(), *DIABETES), ax=right)


def svm():
    X, y = datasets.make_moons(120, noise=0.2, random_state=0)
    lk.plot_boundary(lk.SVC(C=5).fit(X, y), X, y, ax=axes(height=4))


def kernels():
    (X, y), grid, ax = wave(50), np.linspace(-5, 5, 200)[:, None], axes()
    model = lk.KernelRidge("loo", kernel="rbf", gamma=0.5).fit(X, y)
    ax.fill_between(grid[:, 0], *model.predict_interval(grid, 0.9).T, alpha=0.2)
    ax.plot(grid, model.predict(grid), X, y, ".")


def neighbors():
    lengths, grid, ax = BIRDS["flipper_length_mm"].dropna(), np.linspace(160, 245, 200), axes()
    ax.hist(lengths, np.arange(170.5, 234, 3), density=True, alpha=0.25)
    ax.plot(grid, np.exp(lk.KernelDensity().fit(lengths.to_numpy()).score_samples(grid)))
    ax.set(xlabel="a penguin's flipper, mm", ylabel="density")


def trees():
    lk.DecisionTreeClassifier(max_depth=2).fit(
        BIRDS.drop(columns="species"), BIRDS["species"]
    ).plot()


def recipe():
    left, right = axes(2)
    X, y = datasets.make_moons(400, noise=0.2, random_state=0)
    model = lk.MLPClassifier(random_state=0).fit(X, y)
    lk.plot_boundary(model, X, y, ax=left)
    right.plot(model.loss_curve_)
    right.set(xlabel="epoch", ylabel="loss")


def densities():
    lk.plot_posterior(lk.Bernoulli(stats.beta(2, 2)).fit([1, 1, 0, 1, 1, 1, 0, 1]), ax=axes())


def mixtures():
    X, ax = BIRDS[["bill_length_mm", "flipper_length_mm"]].dropna(), axes()
    model = lk.GaussianMixture(3, random_state=0).fit(X)
    grid = np.meshgrid(np.linspace(30, 62, 100), np.linspace(168, 235, 100))
    logs = model.score_samples(pd.DataFrame(np.reshape(grid, (2, -1)).T, columns=X.columns))
    ax.contour(*grid, np.exp(logs).reshape(100, 100), colors="0.6", linewidths=0.7)
    ax.scatter(*X.to_numpy().T, 10, [f"C{k}" for k in model.predict(X)])
    ax.set(xlabel="bill, mm", ylabel="flipper, mm")


def kmeans():
    X, ax = datasets.make_blobs(500, centers=4, random_state=0)[0], axes()
    model = lk.KMeans(4, random_state=0).fit(X)
    ax.scatter(*X.T, 8, [f"C{k}" for k in model.labels_])
    ax.scatter(*model.cluster_centers_.T, 80, "black", marker="x")


def representation():
    X, along = datasets.make_swiss_roll(1500, random_state=0)
    for ax, model in zip(axes(2), (lk.PCA(2), lk.Isomap(n_neighbors=10)), strict=True):
        ax.scatter(*model.fit_transform(X).T, 5, along)
        ax.set_title(type(model).__name__)


def networks():
    rain, hose = np.random.default_rng(0).random((2, 5000)) < [[0.2], [0.3]]
    days = pd.DataFrame({"rain": rain, "hose": hose, "grass": np.where(rain | hose, "wet", "dry")})
    net = lk.BayesianNetworkLearner([("rain", "grass"), ("hose", "grass")]).fit(days).network_
    net.plot(evidence={"grass": "wet"})


def network_learning():
    lk.BayesianNetworkLearner(bins=3).fit(BIRDS).network_.plot()


def benchmarks():
    """From the table at the top of that page."""
    lines = (DOCS / "benchmarks.md").read_text().split("\n## ")[0].splitlines()
    rows = [line.split("|")[1:-1] for line in lines if line.startswith("| [")]
    ax, names = axes(height=5), [row[0].split("]")[0].strip(" [") for row in rows]
    ax.figure.set_figwidth(7.5)
    mean, lowest, target = np.array([row[1:4] for row in rows], float).T
    ax.hlines(names, lowest, mean, "0.75")
    ax.plot(mean, names, "o", label="geometric mean")
    ax.plot(lowest, names, ".", color="0.4", label="lowest")
    ax.plot(target, names, "|", markersize=10, label="target")
    ax.axvline(1, color="0.2", linewidth=0.8)
    ax.set(xscale="log", xlabel="times as fast as the fastest peer")
    ax.xaxis.set_major_formatter("{x:g}")
    ax.invert_yaxis()
    ax.legend(frameon=False, loc="upper right")


def report():
    from playwright.sync_api import sync_playwright

    from likelier.cli import columns, fit
    from likelier.cli.files import DataFile

    with tempfile.TemporaryDirectory() as name, sync_playwright() as tools:
        page = Path(name) / "report.html"
        fit.run(DataFile(PENGUINS), "body_mass_g", Path(name) / "m", columns.Choice(), report=page)
        tab = tools.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        tab.set_viewport_size({"width": 900, "height": 1390})
        tab.goto(page.as_uri())
        tab.screenshot(path=DOCS / "pictures/report.png")


if __name__ == "__main__":
    tasks = compare, assessment, linear, svm, kernels, neighbors, trees, recipe, densities, mixtures
    for draw in (*tasks, kmeans, representation, networks, network_learning, benchmarks):
        draw()
        plt.savefig(DOCS / f"pictures/{draw.__name__.replace('_', '-')}.png", dpi=90)
        plt.close()
    report()
