"""Estimators on a stand-in device, whose arrays refuse to mix with NumPy's or to become them."""

import os
import pickle

import array_api_strict as xp
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.utils import estimator_checks

import likelier as lk
from likelier.core.placement import devices
from tests.contract.subjects import assert_same, outputs, sample

DEVICE = xp.Device("device1")
MODELS = [
    lk.LinearRegression(),
    lk.LinearRegression(std_errors="robust"),
    lk.Ridge(),
    lk.LogisticRegression(),
    lk.LogisticRegression(C=float("inf")),
    lk.LogisticRegression(l1_ratio=0.5),
    lk.PCA(2),
    lk.KernelRidge(kernel="rbf"),
    lk.KernelPCA(3, kernel="rbf"),
]
every = pytest.mark.parametrize("model", MODELS, ids=repr)


def put(values, device=DEVICE):
    return xp.asarray(values, device=device)


def on_host(results, device=DEVICE):
    assert all(values.device == device for values in results.values())
    return {name: devices.to_host(values) for name, values in results.items()}


@every
@pytest.mark.parametrize("shape", [(120, 4), (20, 300)])
@pytest.mark.filterwarnings("ignore::likelier.CollinearityWarning")
def test_a_fit_equals_that_on_the_host_and_saves_without_the_device(model, shape, tmp_path):
    if shape[0] < shape[1] and not hasattr(model, "transform"):
        shape = 400, 30
    X, y = sample(model, *shape)
    X = X + np.eye(shape[1])[0] * 1.7e9
    expected, found = outputs(clone(model).fit(X, y), X), clone(model).fit(put(X), put(y))
    on_device = {name: getattr(found, name)(put(X)) for name in expected}
    assert_same(on_host(on_device), expected, 1e-5)
    lk.save(found, tmp_path / "model.lk")
    for copy in (found, lk.load(tmp_path / "model.lk"), pickle.loads(pickle.dumps(found))):
        assert_same({name: getattr(copy, name)(X) for name in expected}, expected, 1e-5)


@pytest.mark.parametrize("model", MODELS[:1] + MODELS[2:4] + MODELS[6:7], ids=repr)
def test_the_rows_stay_on_the_device(model, monkeypatch):
    X, y = sample(model, 5000, 40)
    sizes, real = [], np.from_dlpack
    monkeypatch.setattr(np, "from_dlpack", lambda a, **k: sizes.append(a.size) or real(a, **k))
    clone(model).fit(put(X), y)
    assert 0 < max(sizes) < X.size / 10


@every
def test_a_device_without_float64_gets_the_right_answer_in_float32(model):
    (X, y), device = sample(model), xp.Device("no_float64")
    rows = put(X.astype(np.float32), device)
    found = outputs(clone(model).fit(rows, y), rows)
    assert_same(on_host(found, device), outputs(clone(model).fit(X, y), X), 1e-4)


def test_a_summary_batches_and_blanks():
    X, y = sample(lk.Ridge())
    model = lk.LinearRegression().partial_fit(put(X[:50]), y[:50]).partial_fit(put(X[50:]), y[50:])
    assert model.coef_.device == DEVICE
    np.testing.assert_allclose(model.summary(), lk.LinearRegression().fit(X, y).summary(), 1e-8)
    X[7, 1] = np.nan
    with pytest.raises(ValueError, match=r"Column 1 has a blank \(NaN\) in row 7"):
        model.fit(put(X), y)
    assert_same(on_host(outputs(lk.PCA(2).fit(put(X)), put(X))), outputs(lk.PCA(2).fit(X), X))


def test_other_estimators_answer_on_the_host():
    X, y = sample(lk.SVC())
    found = lk.SVC().fit(put(X), put(y)).predict(put(X))
    np.testing.assert_array_equal(found, lk.SVC().fit(X, y).predict(X))


@pytest.mark.parametrize("model", MODELS[:4] + MODELS[5:], ids=repr)
def test_scikit_learn_s_array_api_check_runs_and_passes(model):
    """Without the variable the check would skip itself, which must not pass unseen."""
    assert os.environ.get("SCIPY_ARRAY_API") == "1"
    estimator_checks.check_array_api_input(
        "", clone(model), "array_api_strict", "device1", "float64", check_sample_weight=True
    )
