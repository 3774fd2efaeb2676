import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import entr, xlogy
from sklearn.exceptions import ConvergenceWarning

import likelier as lk
from tests.graphical.oracles import grid, joint, marginal, random_model, random_question

models = {
    "seed": st.integers(0, 10**6),
    "directed": st.booleans(),
    "zeros": st.sampled_from([0, 0.3]),
}


@given(**models)
def test_loopy_is_exact_without_loops(seed, directed, zeros):
    model, pairs = random_model(seed, directed, zeros, is_tree=True)
    evidence, do = random_question(seed, model)
    weights = joint(model, pairs, evidence, do)
    asked = {"evidence": evidence, "do": do, "method": "loopy"}
    assume(weights.any())
    found = model.marginals(**asked)
    assert (found.method, found.exact, found.converged) == ("loopy", False, True)
    for v, name in enumerate(model.variables):
        assert_allclose(found[name].values, marginal(weights, v), atol=1e-6)
    assert model.log_partition(**asked) == pytest.approx(np.log(weights.sum()), abs=1e-6)
    best = evidence | do | model.most_probable(**asked)
    codes = tuple(model.states[name].index(best[name]) for name in model.variables)
    assert weights[codes] == pytest.approx(weights.max(), rel=1e-5)


@given(**models)
def test_mean_field_gives_the_finite_lower_bound_of_its_own_marginals(seed, directed, zeros):
    model, pairs = random_model(seed, directed, zeros)
    evidence, do = random_question(seed, model)
    weights = joint(model, pairs, evidence, do)
    if not weights.any():
        assert model.log_partition(evidence, do=do, method="mean-field") == -np.inf
        return
    found, q = model.marginals(evidence, do=do, method="mean-field"), 1.0
    for factor in found.values():
        q = np.multiply.outer(q, factor.values)
    assert found.lower_bound == pytest.approx((xlogy(q, weights) + entr(q)).sum())
    assert -np.inf < found.lower_bound <= np.log(weights.sum()) + 1e-12


def test_tied_modes_are_not_mixed():
    unlike = lk.MarkovRandomField([lk.Factor({"a": [0, 1], "b": [0, 1]}, [[1, 500], [500, 1]])])
    assert sum(unlike.most_probable(method="loopy").values()) == 1
    assert unlike.log_partition(method="mean-field") > np.log(500)


@pytest.mark.parametrize("method", ["gibbs", "likelihood-weighting"])
def test_sampled_marginals_have_honest_standard_errors(method):
    errors = []
    for seed in range(25):
        model, pairs = random_model(seed, True)
        evidence, do = random_question(seed, model)
        if (weights := joint(model, pairs, evidence, do)).sum() > 0.02:
            found = model.marginals(
                evidence, do=do, method=method, n_samples=20_000, random_state=seed
            )
            gaps = (
                (found[name][own[0]] - marginal(weights, v)[0], found[name].std_error[0])
                for v, (name, own) in enumerate(model.states.items())
            )
            errors += [gap / error for gap, error in gaps if error > 1e-7]
    assert len(errors) > 50
    assert 0.7 < np.std(errors) < 1.25


def test_gibbs_says_when_zeros_trap_it_and_likelihood_weighting_answers():
    tables = {"a": [0.3, 0.7], "b": np.eye(2), "c": [[0.9, 0.1], [0.2, 0.8]]}
    net = lk.BayesianNetwork(dict.fromkeys("abc", (0, 1)), {"b": "a", "c": "b"}, tables)
    with pytest.warns(ConvergenceWarning, match="chains that disagree"):
        assert not net.marginals(method="gibbs").converged
    found = net.query("a", {"c": 1}, method="likelihood-weighting")
    assert found[1] == pytest.approx(0.56 / 0.59, abs=4 * found.std_error[1])
    log_z = net.log_partition({"c": 1}, method="likelihood-weighting")
    assert 0 < abs(log_z - np.log(0.59)) < 4 * log_z.std_error


def test_gibbs_samples_a_field():
    model = grid(4, 0.4)
    means = model.sample(3000, {0: 1}, method="gibbs", random_state=0).astype(int).mean()
    assert_allclose(means, [factor[1] for factor in model.marginals({0: 1}).values()], atol=0.04)


@pytest.mark.parametrize("method", ["loopy", "mean-field"])
def test_a_run_that_is_cut_short_says_so(method):
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        assert not grid(5, 1).marginals(method=method, max_iter=2).converged


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda m: m.marginals(method="likelihood-weighting"), "method must be one of"),
        (lambda m: m.log_partition(method="gibbs"), "method must be one of"),
        (lambda m: m.marginals(damping=0.1), "has the options memory, and not damping"),
        (lambda m: m.query([0, 1], method="loopy"), "one variable at a time"),
        (lambda m: m.marginals(do={0: 1}), "needs a BayesianNetwork"),
    ],
)
def test_what_a_method_cannot_do_is_refused(ask, message):
    with pytest.raises(ValueError, match=message):
        ask(grid(2, 1))


@pytest.mark.parametrize("count", [1, 40])
def test_loopy_weighs_overwhelming_evidence_on_both_sides(count):
    factors = [lk.Factor({"a": [0, 1], "b": [0, 1]}, np.eye(2)), lk.Factor({"b": [0, 1]}, [1, 10])]
    factors += [lk.Factor({"a": [0, 1]}, [1, 1e-25]), lk.Factor({"b": [0, 1]}, [1e-25, 1])] * count
    field = lk.MarkovRandomField(factors)
    assert field.query("a", method="loopy")[1] == pytest.approx(10 / 11)
    assert field.log_partition(method="loopy") == pytest.approx(np.log(11) + count * np.log(1e-25))
