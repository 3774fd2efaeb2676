from collections import Counter
from itertools import combinations, product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, RepeatedStratifiedKFold, cross_val_score

import likelier as lk
from likelier.kernels import RBF, Mismatch, Spectrum, Subsequence, strings

LETTERS = "a\0é😀\ud800"
texts = st.lists(st.text(st.sampled_from(LETTERS), max_size=9), min_size=1, max_size=40)
KERNELS = [Spectrum(2), Mismatch(3, 1), Subsequence(2, 0.7), Spectrum(1) + 2 * Subsequence(2)]


def substrings(s, length):
    return Counter(s[i : i + length] for i in range(len(s) - length + 1))


def near_substrings(s, length, mismatches, alphabet):
    words = np.array(list(product(map(ord, alphabet), repeat=length)))
    counts = np.zeros(len(words))
    for found, count in substrings(s, length).items():
        counts += count * ((words != list(map(ord, found))).sum(axis=1) <= mismatches)
    return Counter(dict(enumerate(counts)))


def subsequences(s, length, decay):
    features = Counter()
    for places in combinations(range(len(s)), length):
        features["".join(s[i] for i in places)] += decay ** (places[-1] - places[0] + 1)
    return features


def assert_counts(kernel, features, X, Y):
    """The kernel, plain and normalised, between two lists and within one."""
    counts = [features(s) for s in X + Y]
    names = set().union(*counts)
    table = np.array([[each[name] for name in names] for each in counts], float)
    plain = table @ table.T
    norms = np.sqrt(np.outer(plain.diagonal(), plain.diagonal()))
    equal = [[float(s == t) for t in X + Y] for s in X + Y]
    cosines = np.divide(plain, norms, out=np.array(equal), where=norms > 0)
    for normalize, expected in [(False, plain), (True, cosines)]:
        kernel.set_params(normalize=normalize)
        assert_allclose(kernel(X, Y), expected[: len(X), len(X) :], rtol=1e-12)
        assert_allclose(kernel(X + Y), expected, rtol=1e-12)
        squares = expected.diagonal() + expected.diagonal()[:, None] - 2 * expected
        assert_allclose(kernel.distance(X + Y) ** 2, squares, atol=1e-12 * expected.max())


@given(texts, texts, st.integers(1, 4))
def test_spectrum_counts_substrings(X, Y, length):
    assert_counts(Spectrum(length), lambda s: substrings(s, length), X, Y)


@pytest.mark.parametrize("few_masks", [0, 1000], ids=["swept", "counted"])
@pytest.mark.parametrize(("length", "mismatches"), [(1, 0), (2, 1), (3, 0), (3, 2), (4, 1), (5, 2)])
def test_mismatch_counts_near_substrings(rng, monkeypatch, few_masks, length, mismatches):
    monkeypatch.setattr(strings, "_FEW_MASKS", few_masks)
    monkeypatch.setattr(strings, "_MAX_MASKED_WORDS", 0)
    X = ["".join(LETTERS[k] for k in rng.integers(4, size=n)) for n in rng.integers(12, size=50)]
    kernel = Mismatch(length, mismatches, alphabet_size=4)
    assert_counts(
        kernel, lambda s: near_substrings(s, length, mismatches, LETTERS[:4]), X[:9], X[9:]
    )


@given(texts, texts, st.integers(1, 4), st.sampled_from([0.01, 0.6, 1.0]))
def test_subsequence_counts_gapped_subsequences(X, Y, length, decay):
    assert_counts(Subsequence(length, decay), lambda s: subsequences(s, length, decay), X, Y)


def test_subsequences_reach_across_long_strings_of_uneven_length(rng):
    X = ["".join(rng.choice(list("abc"), size)) for size in rng.integers(1, 140, 37)]
    assert_counts(Subsequence(2, 0.9), lambda s: subsequences(s, 2, 0.9), X[:3], X[3:])
    X = [s[:size] for s, size in zip(sorted(X, key=len)[::-1], [70, 33, 65, 32], strict=False)]
    assert_counts(Subsequence(3, 0.9), lambda s: subsequences(s, 3, 0.9), X[:1], X[1:])


def test_long_words_and_large_alphabets_are_told_apart(rng):
    base = "".join(map(chr, rng.integers(0x110000, size=3000)))
    X = [base, base[:1500] + "x" + base[1501:], base[::-1]]
    assert_counts(Spectrum(200), lambda s: substrings(s, 200), X[:2], X[1:])


def test_a_tiny_decay_gives_the_spectrum_and_does_not_underflow(rng):
    X = ["".join(rng.choice(list("ab"), 400)) for _ in range(5)]
    assert_allclose(Subsequence(9, 1e-30)(X), Spectrum(9)(X), rtol=1e-12)


def test_the_alphabet_is_that_of_the_training_strings():
    model = lk.SVC(kernel=Mismatch(2, 1)).fit(["AACG", "TTTG"], [0, 1])
    assert model.kernel_.alphabet_size == 4
    assert model.predict(["AANC", "TTNT"]).tolist() == [0, 1]


def sample(rng, n=60):
    X = ["".join(rng.choice(list("abcé"), size)) for size in rng.integers(0, 20, n)]
    return X, np.array([s.count("ab") > s.count("ba") for s in X]) * 1.0


def output(model, X):
    for name in ("decision_function", "predict_interval", "predict", "transform"):
        if hasattr(model, name):
            return getattr(model, name)(X)
    return model.kneighbors(X)[0]


def models(kernel):
    return [
        lk.SVC(kernel=kernel),
        lk.SVR(kernel=kernel),
        lk.KernelRidge(kernel=kernel),
        lk.KernelPCA(3, kernel=kernel),
        lk.Nystroem(kernel, n_components=20, random_state=0),
        lk.KNeighborsRegressor(metric=kernel),
        lk.NearestNeighbors(metric=kernel),
    ]


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: type(kernel).__name__)
def test_a_fit_on_strings_is_the_fit_on_their_gram_matrix_and_saves(rng, kernel, tmp_path):
    (X, y), (new, _) = sample(rng), sample(rng, 9)
    for model in models(kernel):
        name, measure = (
            ("metric", kernel.distance) if "metric" in vars(model) else ("kernel", kernel)
        )
        twin = clone(model).set_params(**{name: "precomputed"}).fit(measure(X), y)
        found = output(model.fit(X, y), new)
        centre = found.mean(axis=1) if isinstance(model, lk.KernelRidge) else found
        assert_allclose(centre, output(twin, measure(new, X)), atol=1e-6)
        lk.save(model, tmp_path / "model.lk")
        assert_array_equal(output(lk.load(tmp_path / "model.lk"), new), found)


def test_every_spelling_of_a_column_of_text_gives_the_same_fit(rng):
    X, y = sample(rng)
    spellings = [
        tuple(X),
        np.array(X),
        np.array(X, np.dtypes.StringDType())[:, None],
        pd.Series(X, index=np.arange(len(X))[::-1]),
        pd.Series(X, dtype="category"),
        pd.DataFrame({"text": X}),
        pl.Series(X),
        pl.DataFrame({"text": X}).cast(pl.Categorical),
    ]
    for model in models(Spectrum(2)):
        expected = output(model.fit(X, y), X)
        for spelling in spellings:
            assert_array_equal(output(model.fit(spelling, y), spelling), expected)
        assert (model.n_features_in_, *model.feature_names_in_) == (1, "text")
        assert_array_equal(output(model, X), expected)


@pytest.mark.parametrize("kernel", KERNELS[:3], ids=lambda kernel: type(kernel).__name__)
def test_a_cache_too_small_for_the_gram_matrix_gives_the_same_machine(rng, kernel):
    X, y = sample(rng, 300)
    small, roomy = (lk.SVC(kernel=kernel, tol=1e-6, cache_size=c).fit(X, y) for c in (0.2, 200))
    assert_allclose(small.decision_function(X), roomy.decision_function(X), atol=1e-4)


def test_a_search_finds_the_length_that_matters(rng):
    X, y = sample(rng, 150)
    for model, name in [
        (lk.SVC(kernel=Spectrum()), "kernel"),
        (lk.KNeighborsClassifier(metric=Spectrum()), "metric"),
    ]:
        search = GridSearchCV(model, {f"{name}__length": [1, 2, 8]}).fit(X, y)
        assert search.best_params_ == {f"{name}__length": 2}


@pytest.mark.parametrize(("name", "least"), [("promoters", 0.95), ("reuters", 0.9)])
def test_a_spectrum_machine_classifies_real_strings(data_folder, name, least):
    X, y = pd.read_csv(data_folder / f"tables/{name}.csv.gz").to_numpy().T
    folds = RepeatedStratifiedKFold(n_splits=10, n_repeats=5, random_state=0)
    assert cross_val_score(lk.SVC(kernel=Spectrum(5)), list(X), y, cv=folds).mean() >= least


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Spectrum()("abc"), "not one string"),
        (lambda: Spectrum()([]), "one or more strings"),
        (lambda: Spectrum()(["a", None]), "row 1 of X is None"),
        (lambda: Spectrum()(pd.Series(["a", None])), "row 1 of X is"),
        (lambda: Spectrum()(["a"], [b"a"]), "row 0 of Y is b'a'"),
        (lambda: Spectrum()(pd.DataFrame({"a": ["x"], "b": ["y"]})), r"one column.*\(1, 2\)"),
        (lambda: Spectrum(0)(["a"]), "length"),
        (lambda: Mismatch(2, 2)(["a"]), "mismatches"),
        (lambda: Mismatch(alphabet_size=2)(["abc"]), "3 characters, alphabet_size"),
        (lambda: Subsequence(decay=0)(["a"]), "decay"),
        (lambda: Subsequence(150, 1.0)(["a" * 600]), "overflow"),
        (lambda: (Spectrum() + RBF())(["a"]), "strings and a kernel of numbers"),
        (lambda: RBF()(["a"]), "string kernel"),
        (lambda: lk.SVC().fit(["a", "b"], [0, 1]), "kernel=likelier.kernels.Spectrum"),
        (lambda: lk.NearestNeighbors().fit(pd.Series(["a"])), "metric=likelier.kernels.Spectrum"),
        (lambda: lk.SVC(kernel=Spectrum()).fit([[0.0], [1.0]], [0, 1]), "row 0 of X is 0.0"),
    ],
)
def test_bad_input_is_refused_with_its_cause(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
