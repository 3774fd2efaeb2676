import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import likelier as lk
from likelier.kernels import RBF, Linear, Polynomial, Sigmoid

X = pd.DataFrame({"x": [0.0, 1.0, None, 3.0, 4.0, 5.0], "c": ["é", "é", None, "b", "b", "b"]})
Y = np.array(["no", "no", "no", "yes", "yes", "yes"], dtype=object)


@pytest.fixture
def path(tmp_path):
    lk.save(make_pipeline(lk.TableEncoder(), lk.SVC()).fit(X, Y), tmp_path / "model.lk")
    return tmp_path / "model.lk"


def rewrite(path, change):
    """Change the members of a model file, keeping its checksums valid."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, change(name, content))


@pytest.mark.parametrize(
    "model",
    [
        lk.SVC(C=float("inf"), class_weight={"no": np.float32(2)}),
        lk.SVC(kernel=2 * RBF() * Linear() + Polynomial() + Sigmoid(0.1)),
        lk.SVC(probability=True, random_state=np.random.RandomState(0)),
    ],
)
def test_a_pipeline_comes_back_with_its_parameters_and_output_setting(model, path):
    pipeline = make_pipeline(lk.TableEncoder().set_output(transform="pandas"), model).fit(X, Y)
    lk.save(pipeline, path)
    loaded = lk.load(path)
    assert_array_equal(loaded.decision_function(X), pipeline.decision_function(X))
    assert_array_equal(loaded.predict(X), pipeline.predict(X), strict=True)
    assert isinstance(loaded[0].transform(X), pd.DataFrame)
    assert (loaded[1].C, loaded[1].class_weight) == (model.C, model.class_weight)


def test_the_file_is_a_zip_of_json_and_arrays_with_a_version(path):
    with zipfile.ZipFile(path) as archive:
        assert {name.rsplit(".", 1)[1] for name in archive.namelist()} == {"json", "npy"}
        assert json.loads(archive.read("model.json"))["format_version"] == 1


def my_kernel(A, B):
    return A @ B.T


@pytest.mark.parametrize(
    ("thing", "name"),
    [
        (make_pipeline(StandardScaler(), lk.SVC()), "StandardScaler"),
        (lk.SVC(kernel=my_kernel), r"my_kernel \(in SVC.kernel\)"),
        (type("SVC", (lk.SVC,), {})(), "Cannot save SVC"),
        ({"a": 1}, "dict"),
    ],
)
def test_anything_else_is_refused_by_name_and_the_old_file_stays(thing, name, path):
    before = path.read_bytes()
    with pytest.raises(TypeError, match=name):
        lk.save(thing, path)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"format_version": 1', b'"format_version": 99', "version 99.*Upgrade"),
        (b'"format": "likelier"', b'"format": "other"', "not written by likelier"),
        (b'"class": "SVC"', b'"class": "os.system"', "class 'os.system'"),
        (b'"class": "SVC"', b'"class": "save"', "class 'save'"),
        (b'"support_"', b'"predict"', "not a fitted attribute"),
        (b'"array": "arrays/1', b'"array": "arrays/x', "damaged"),
    ],
)
def test_an_edited_document_is_refused(path, old, new, message):
    rewrite(path, lambda name, content: content.replace(old, new))
    with pytest.raises(ValueError, match=message):
        lk.load(path)


def test_a_pickled_array_is_not_unpickled(path):
    pickled = io.BytesIO()
    np.save(pickled, np.array([{}]), allow_pickle=True)
    rewrite(path, lambda name, content: pickled.getvalue() if name.endswith("npy") else content)
    with pytest.raises(ValueError, match="allow_pickle"):
        lk.load(path)


def test_a_damaged_file_is_refused_or_unharmed(path, rng):
    whole, expected = path.read_bytes(), lk.load(path).decision_function(X)
    damaged = [whole[:length] for length in (0, 10, len(whole) // 2, len(whole) - 1)]
    for place in rng.integers(len(whole), size=300):
        damaged.append(whole[:place] + bytes([whole[place] ^ 0x10]) + whole[place + 1 :])

    refusals = []
    for content in damaged:
        path.write_bytes(content)
        try:
            loaded = lk.load(path)
        except ValueError as error:
            refusals.append(str(error))
        else:
            assert_array_equal(loaded.decision_function(X), expected)
    assert len(refusals) > 100
    assert all(message.startswith(f"Cannot load {path}") for message in refusals)


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_save_that_is_cut_short_leaves_the_old_file_whole(path, fault, monkeypatch):
    def write_some(stream, *_, **__):
        stream.write(b"half")
        raise fault

    before = path.read_bytes()
    monkeypatch.setattr(np.lib.format, "write_array", write_some)
    with pytest.raises(type(fault)):
        lk.save(lk.load(path), path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]
