"""Linear models: fit, against the fastest peer that comes within 1e-4 of the same objective."""

from functools import partial
from importlib import import_module

import numpy as np
from scipy import sparse, special
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.preprocessing import normalize, scale

from benchmarks import datasets
from benchmarks.harness import OURS, Workload, report

SKLEARN, INTELEX = "sklearn.linear_model", "sklearnex.linear_model"
ALPHAS = tuple(np.geomspace(1e-2, 1e4, 20))


def generated(n_rows, n_columns, classes):
    """Neighbouring columns correlate at 0.5, and twenty of them matter."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_columns))
    for k in range(1, n_columns):
        X[:, k] = 0.5 * X[:, k - 1] + np.sqrt(0.75) * X[:, k]
    scores = X[:, rng.choice(n_columns, 20, replace=False)] @ rng.normal(size=20) / 2
    return X, 1 * (scores + rng.logistic(size=n_rows) > 0) if classes else scores + rng.normal(
        size=n_rows
    )


def documents():
    """Word counts by Zipf's law, weighted by inverse document frequency."""
    rng, n_rows, n_words, length = np.random.default_rng(0), 30_000, 50_000, 100
    zipf = 1 / np.arange(10, n_words + 10)
    words = rng.choice(n_words, n_rows * length, p=zipf / zipf.sum()).astype(np.int32)
    X = sparse.csr_matrix(
        (np.ones(len(words)), words, np.arange(n_rows + 1) * length), (n_rows, n_words)
    )
    X.sum_duplicates()
    X.data *= np.log(n_rows / np.bincount(X.indices)[X.indices]) + 1
    X = normalize(X)
    return X, 1 * (X @ rng.normal(size=n_words) * 5 + rng.logistic(size=n_rows) > 0)


def real(name):
    return getattr(datasets, name)()[:2]


def bundled(load):
    X, y = load(return_X_y=True)
    return scale(X), y


def fit(module, name, parameters, data):
    model = getattr(import_module(module), name)
    return lambda: _coefficients(model(**parameters).fit(*data))


def fit_glum(family, penalty, l1_ratio, data):
    from glum import GeneralizedLinearRegressor as Model

    model = Model(family=family, alpha=penalty / len(data[1]), l1_ratio=l1_ratio)
    return lambda: _coefficients(model.fit(*data))


def _coefficients(model):
    return np.atleast_2d(model.coef_), model.intercept_, getattr(model, "alpha_", None)


def logistic_cost(C, l1_ratio, data, result):
    (X, y), (weights, intercept, _) = data, result
    scores = X @ weights.T + intercept
    scores = np.pad(scores, ((0, 0), (int(len(weights) == 1), 0)))
    loss = -special.log_softmax(scores, axis=1)[np.arange(len(y)), y].sum()
    return float(
        loss + (l1_ratio * np.abs(weights).sum() + (1 - l1_ratio) * (weights**2).sum() / 2) / C
    )


def squared_cost(l1, l2, data, result):
    (X, y), (weights, intercept, chosen) = data, result
    loss = ((X @ weights[0] + intercept - y) ** 2).sum() / 2
    return float(
        loss + l1 * np.abs(weights).sum() + (chosen if l2 is None else l2) * (weights**2).sum() / 2
    )


def _contenders(name, parameters, option, values, has_intelex=True):
    contenders = {OURS: partial(fit, "likelier", name, parameters)}
    for value in values:
        contenders[f"scikit-learn, {value}"] = partial(
            fit, SKLEARN, name, {**parameters, **option(value)}
        )
    if has_intelex:
        contenders["scikit-learn-intelex"] = partial(fit, INTELEX, name, parameters)
    return contenders


def logistic(title, data, solvers, C=1.0, l1_ratio=0.0, is_binary=True):
    parameters = {"C": C, "l1_ratio": l1_ratio, "max_iter": 1000}
    contenders = _contenders(
        "LogisticRegression", parameters, lambda solver: {"solver": solver}, solvers, not l1_ratio
    )
    if not l1_ratio:  # at its default tolerance this solver often stops short of the objective
        contenders["scikit-learn, lbfgs, tol=1e-5"] = partial(
            fit, SKLEARN, "LogisticRegression", {**parameters, "tol": 1e-5}
        )
    if (is_binary and "newton-cholesky" in solvers) or l1_ratio:
        contenders["glum"] = partial(fit_glum, "binomial", 1 / C, l1_ratio)
    return Workload(f"logistic, {title}", data, contenders, partial(logistic_cost, C, l1_ratio))


def ridge(title, data, solvers, is_narrow=True):
    contenders = _contenders("Ridge", {}, lambda solver: {"solver": solver}, solvers, is_narrow)
    if is_narrow:
        contenders["glum"] = partial(fit_glum, "normal", 1.0, 0.0)
    return Workload(f"ridge, {title}", data, contenders, partial(squared_cost, 0.0, 1.0))


def ridge_cv(title, data):
    contenders = _contenders(
        "RidgeCV", {"alphas": ALPHAS}, lambda mode: {"gcv_mode": mode}, ["eigen", "svd"], False
    )
    return Workload(f"RidgeCV, {title}", data, contenders, partial(squared_cost, 0.0, None))


def lasso(title, data, n_rows, alpha, is_narrow=True):
    ways = ["columns", "Gram"] if is_narrow else ["columns"]
    contenders = _contenders(
        "Lasso", {"alpha": alpha}, lambda way: {"precompute": way == "Gram"}, ways, False
    )
    contenders["glum"] = partial(fit_glum, "normal", alpha * n_rows, 1.0)
    return Workload(f"lasso, {title}", data, contenders, partial(squared_cost, alpha * n_rows, 0.0))


def summarise(library, classes, data):
    X, y = data
    if library == OURS:
        import likelier as lk

        model = lk.LogisticRegression(C=np.inf) if classes else lk.LinearRegression()
        return lambda: model.fit(X, y).summary()["std_error"].to_numpy()
    import statsmodels.api as sm

    def job():
        A = sm.add_constant(X)
        result = sm.Logit(y, A).fit(disp=False) if classes else sm.OLS(y, A).fit()
        result.summary()
        return result.bse

    return job


def total_error(data, errors):
    return float(errors.sum())


def with_summary(title, data, classes):
    contenders = {name: partial(summarise, name, classes) for name in (OURS, "statsmodels")}
    return Workload(f"summary, {title}", data, contenders, total_error)


def workloads():
    tall_classes, tall = (partial(generated, 500_000, 40, classes) for classes in (True, False))
    wide_classes, wide = (partial(generated, 1000, 10_000, classes) for classes in (True, False))
    cancer, diabetes = partial(bundled, load_breast_cancer), partial(bundled, load_diabetes)
    smooth = ["lbfgs", "newton-cg", "newton-cholesky", "liblinear", "sag", "saga"]
    first_order = [solver for solver in smooth if solver != "newton-cholesky"]
    fits = [
        logistic("500,000 x 40", tall_classes, smooth),
        logistic("1,000 x 10,000", wide_classes, first_order[:3], C=0.01),
        logistic(
            "letter, 26 classes", partial(real, "letter"), smooth[:3] + smooth[4:], is_binary=False
        ),
        logistic("sparse, 30,000 x 50,000", documents, first_order, C=10),
        logistic("breast cancer, 569 x 30", cancer, smooth),
        logistic(
            "L1, adult, 32,561 x 105", partial(real, "adult"), ["liblinear"], C=0.1, l1_ratio=1.0
        ),
        ridge("500,000 x 40", tall, ["cholesky", "lsqr", "sparse_cg"]),
        ridge("1,000 x 10,000", wide, ["cholesky", "lsqr", "sparse_cg"], is_narrow=False),
        ridge("diabetes, 442 x 10", diabetes, ["cholesky", "svd", "lsqr"]),
        ridge_cv("500,000 x 40", tall),
        lasso("500,000 x 40", tall, 500_000, 0.01),
        lasso("1,000 x 10,000", wide, 1000, 0.05, is_narrow=False),
    ]
    summaries = [
        with_summary("least squares, 500,000 x 40", tall, False),
        with_summary("logistic, 500,000 x 40", tall_classes, True),
        with_summary("least squares, diabetes", diabetes, False),
        with_summary("logistic, 2,000 x 20", partial(generated, 2000, 20, True), True),
    ]
    return fits, summaries


def run(only):
    fits, summaries = workloads()
    report(__doc__, fits, only, metric="objective", is_as_good=lambda a, b: a <= b * (1 + 1e-4))
    title = "Linear models: fit and summary, against statsmodels."
    report(
        title,
        summaries,
        only,
        metric="sum of errors",
        is_as_good=lambda a, b: abs(a - b) <= 1e-6 * b,
    )
