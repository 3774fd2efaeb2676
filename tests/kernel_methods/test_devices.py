"""Another library's arrays give NumPy's answers, on their own device and without compiled tiles."""

import array_api_strict as xp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import likelier as lk
from likelier.core.exceptions import CollinearityWarning
from likelier.core.placement.devices import to_host
from likelier.kernel_methods import symmetric
from likelier.kernels import RBF, Cosine, Kernel, Laplacian, Linear, Polynomial, Sigmoid


@pytest.fixture(params=["strict", "torch"])
def put(request, monkeypatch):
    monkeypatch.setattr(symmetric, "_DEVICE_STRIP_ROWS", 250)
    if request.param == "strict":  # on this device, a conversion to NumPy is an error
        return lambda array: xp.asarray(array, device=xp.Device("device1"))
    torch = pytest.importorskip("torch")
    return lambda array: torch.tensor(array, device="cuda" if torch.cuda.is_available() else "cpu")


def assert_like(found, given, expected):
    assert (type(found), found.device) == (type(given), given.device)
    assert_allclose(to_host(found), expected, rtol=1e-6, atol=1e-7)


class Overlap(Kernel):
    def matrix(self, X, Y):
        return np.minimum(np.abs(X[:, None]), np.abs(Y)).sum(axis=2)


MIXED = Laplacian() * Cosine() + 2 * Polynomial(2)


@pytest.mark.parametrize(
    "kernel", [Linear(), RBF(), RBF(3.0), MIXED, Sigmoid(), Overlap()], ids=repr
)
def test_each_kernels_array_expression_is_its_matrix(rng, put, kernel):
    X = rng.normal(size=(20, 3))
    X[0], X[10:] = 0, X[10:] + 1e6
    kernel = kernel.fitted(X, np.ones(20))
    assert_like(kernel.on_device(put(X[5:15]), put(X)), put(X), kernel.matrix(X[5:15], X))


@pytest.mark.parametrize(
    ("model", "shape"),
    [
        (lk.KernelRidge(), (300, 3)),
        (lk.KernelRidge(), (40, 60)),
        (lk.KernelRidge([0.1, 2.0], kernel=MIXED), (300, 3)),
        (lk.KernelRidge("loo", kernel=RBF()), (80, 3)),
        (lk.KernelRidge(0.1, kernel=RBF()), (2100, 2)),
    ],
    ids=repr,
)
def test_kernel_ridge(rng, put, monkeypatch, tmp_path, model, shape):
    X, weights = rng.normal(size=shape).astype("f4"), rng.uniform(1, 2, shape[0])
    y, new, weights[0] = np.sin(X[:, :2]) + rng.normal(0, 0.1, (len(X), 2)), X[:9] + 0.1, 0
    expected = clone(model).fit(X, y, weights)
    mean, interval = expected.predict(new), expected.predict_interval(new)
    with monkeypatch.context() as patch:
        patch.delattr(symmetric, "_allocate")
        model = clone(model).fit(put(X), put(y), put(weights))
        assert_like(model.predict(put(new)), put(new), mean)
        assert_like(model.predict_interval(put(new)), put(new), interval)
    lk.save(model, tmp_path / "model.lk")
    assert_allclose(lk.load(tmp_path / "model.lk").predict(new), mean, atol=1e-7)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "precomputed"])
@pytest.mark.parametrize("shape", [(60, 3), (400, 40)])
def test_kernel_pca(rng, put, kernel, shape):
    X = rng.normal(size=shape) * np.linspace(1, 3, shape[1]) + 1e6
    X = RBF()(X) if kernel == "precomputed" else X
    model = lk.KernelPCA(2, kernel=kernel, fit_inverse_transform=kernel != "precomputed")
    expected = clone(model).fit(X)
    scores = expected.transform(X)
    assert_like(model.fit_transform(put(X)), put(X), scores)
    assert_like(model.transform(put(X[:5])), put(X), scores[:5])
    if model.fit_inverse_transform:
        assert_like(
            model.inverse_transform(put(scores)), put(X), expected.inverse_transform(scores)
        )


def test_nystroem_and_faults(rng, put):
    X = rng.normal(size=(30, 2))
    features = lk.Nystroem(n_components=5).fit(put(X))
    assert_like(features.transform(put(X)), put(X), features.transform(X))
    with pytest.warns(CollinearityWarning):
        model = lk.KernelRidge(0, kernel="rbf").fit(put(np.r_[X, X]), np.arange(60))
    with pytest.raises(ValueError, match="3 features"):
        model.predict(put(np.ones((2, 3))))
    with pytest.raises(ValueError, match=r"blank \(NaN\) in row 1"):
        model.predict(put(np.array([[0, 0], [np.nan, 0]])))
