"""Scores and searches, against counting with dicts and trying every graph."""

import math
import tracemalloc
from collections import Counter
from itertools import combinations, permutations, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import likelier as lk
from likelier.graphical.learning import counting, scores

CRITERIA = ("bic", "aic", "bdeu", "k2")
SEARCHES = ("tabu", "hill-climbing", "chow-liu", "pc", "exact")
Learner = lk.BayesianNetworkLearner


def family_score(rows, weights, child, parents, criterion):
    sizes = [len(set(column)) for column in rows.T]
    r, q = sizes[child], math.prod(sizes[p] for p in parents)
    cells, lines = Counter(), Counter()
    for row, weight in zip(rows.tolist(), weights, strict=True):
        line = tuple(row[p] for p in parents)
        cells[line, row[child]] += weight
        lines[line] += weight
    if criterion in ("bdeu", "k2"):
        a = 1 / (q * r) if criterion == "bdeu" else 1
        return sum(math.lgamma(a + n) - math.lgamma(a) for n in cells.values()) - sum(
            math.lgamma(a * r + n) - math.lgamma(a * r) for n in lines.values()
        )
    price = {"bic": math.log(sum(weights)) / 2, "aic": 1, "likelihood": 0}[criterion]
    return sum(n * math.log(n / lines[line]) for (line, _), n in cells.items()) - price * q * (
        r - 1
    )


def all_dags(n):
    pairs = list(combinations(range(n), 2))
    return {
        frozenset((order[a], order[b]) for (a, b), has in zip(pairs, bits, strict=True) if has)
        for order in permutations(range(n))
        for bits in product((0, 1), repeat=len(pairs))
    }


def scorer_of(rows, criterion):
    known = {}

    def score(edges):
        families = [(v, tuple(sorted(a for a, b in edges if b == v))) for v in range(rows.shape[1])]
        for family in set(families) - known.keys():
            known[family] = family_score(rows, np.ones(len(rows)), *family, criterion)
        return sum(map(known.get, families))

    return score


def tangled(seed, n_rows=200, n=4):
    rng = np.random.default_rng(seed)
    latent = rng.normal(size=(n_rows, n)) @ (np.eye(n) + rng.normal(size=(n, n)) * 0.8)
    return np.column_stack([np.digitize(x, [-1, 0, 1][: rng.integers(1, 4)]) for x in latent.T])


def network_of(edges, n):
    parents = {v: [a for a, b in edges if b == v] for v in range(n)}
    tables = {v: np.full([2] * (len(own) + 1), 0.5) for v, own in parents.items()}
    return lk.BayesianNetwork(dict.fromkeys(range(n), (0, 1)), parents, tables)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from([3, 64, 65, 300]), st.sampled_from(CRITERIA))
def test_every_neighbours_score_equals_plain_counting(seed, n_rows, criterion):
    rng = np.random.default_rng(seed)
    sizes = rng.choice([1, 2, 3, 40], 6)
    rows = rng.integers(sizes, size=(n_rows, 6))
    weights = [np.ones(n_rows), 1.0 * rng.integers(1, 4, n_rows), 1 + rng.random(n_rows)][seed % 3]
    packed = counting.pack(np.ascontiguousarray(rows.T, np.int16), sizes, weights)
    scorer = scores.new_scorer(packed, scores.Criterion.named(criterion, weights.sum(), 1))
    parents = {int(p) for p in rng.choice(range(1, 6), rng.integers(4), False)}
    expected = [family_score(rows, weights, 0, parents ^ {u} - {0}, criterion) for u in range(6)]
    assert scores.neighbours(scorer, 0, list(parents)) == pytest.approx(expected, 1e-10, 1e-8)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("seed", range(4))
def test_exact_search_equals_enumeration(criterion, seed):
    rows, dags = tangled(seed), all_dags(4)
    assert len(dags) == 543
    score = scorer_of(rows, criterion)
    found = Learner("exact", criterion=criterion).fit(rows)
    assert score(found.network_.edges) == pytest.approx(max(map(score, dags)), abs=1e-7)
    assert found.criterion_ == pytest.approx(score(found.network_.edges), abs=1e-7)

    knowledge = {"required": [(3, 0)], "forbidden": [(1, 2)], "max_parents": 2}
    allowed = [
        dag
        for dag in dags
        if (3, 0) in dag and (1, 2) not in dag and max(Counter(b for _, b in dag).values()) <= 2
    ]
    edges = Learner("exact", criterion=criterion, **knowledge).fit(rows).network_.edges
    assert frozenset(edges) in allowed
    assert score(edges) == pytest.approx(max(map(score, allowed)), abs=1e-7)


@pytest.mark.parametrize("seed", range(6))
def test_no_single_move_improves_a_climb_and_restarts_only_add(seed):
    rows = tangled(seed, 400, 7)
    score, found = scorer_of(rows, "bic"), {}
    for search in ("hill-climbing", "tabu", "exact"):
        edges = set(Learner(search).fit(rows).network_.edges)
        found[search] = score(edges)
        for a, b in permutations(range(7), 2):
            moved = (edges ^ {(a, b)}) - {(b, a)}
            try:
                network_of(moved, 7)
            except ValueError:  # a cycle
                continue
            assert score(moved) <= found[search] + 1e-6
    assert found["hill-climbing"] - 1e-6 <= found["tabu"] <= found["exact"] + 1e-6


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("forbidden", [[], [(0, 1), (2, 1), (3, 0), (0, 2)]])
def test_chow_liu_is_the_most_likely_tree(seed, forbidden):
    rows = tangled(seed)
    score = scorer_of(rows, "likelihood")
    forests = [
        dag
        for dag in all_dags(4)
        if len({b for _, b in dag}) == len(dag) and not dag & {*forbidden}
    ]
    edges = Learner("chow-liu", forbidden=forbidden).fit(rows).network_.edges
    assert frozenset(edges) in forests
    assert score(edges) == pytest.approx(max(map(score, forests)), abs=1e-3)


def test_the_equivalence_class_is_what_all_equivalent_graphs_share():
    def signature(dag):
        skeleton = frozenset(map(frozenset, dag))
        triples = [(a, b, c) for a, c in dag for b, d in dag if c == d and a < b]
        return skeleton, frozenset(t for t in triples if frozenset(t[:2]) not in skeleton)

    classes = {}
    for dag in all_dags(4):
        classes.setdefault(signature(dag), []).append(dag)
    assert len(classes) == 185
    for members in classes.values():
        networks = [network_of(dag, 4) for dag in (members[0], members[-1])]
        directed, undirected = networks[0].equivalence_class()
        assert set(directed) == frozenset.intersection(*members)
        assert set(undirected) == members[0] - set(directed)
        assert networks[0].hamming_distance(networks[1]) == 0
        assert networks[0].hamming_distance(networks[1], False) == len(members[0] - members[-1])
    chain, collider = network_of([(0, 1), (1, 2)], 4), network_of([(0, 1), (2, 1), (0, 3)], 4)
    assert chain.hamming_distance(collider) == 3


def sprinkler(n_rows):
    noisy_or = [[[0.95, 0.05], [0.2, 0.8]], [[0.3, 0.7], [0.05, 0.95]]]
    copy = [[0.85, 0.15], [0.2, 0.8]]
    net = lk.BayesianNetwork(
        dict.fromkeys(["slippery", "wet", "rain", "hose", "cloud"], ("no", "yes")),
        {"rain": ["cloud"], "wet": ["rain", "hose"], "slippery": ["wet"]},
        {"cloud": [0.5, 0.5], "hose": [0.6, 0.4], "rain": copy, "wet": noisy_or, "slippery": copy},
    )
    return net, net.sample(n_rows, random_state=0)


@pytest.mark.parametrize("search", ["tabu", "pc", "exact"])
@pytest.mark.parametrize("blanks", [0, 0.2])
def test_a_search_finds_the_true_class(search, blanks):
    net, rows = sprinkler(4000)
    rows = rows.mask(np.random.default_rng(0).random(rows.shape) < blanks)
    assert Learner(search).fit(rows).network_.hamming_distance(net) == 0


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize("seed", range(3))
def test_every_search_obeys_the_expert(search, seed):
    tiers = [[5, 4], [3, 2]]
    learner = Learner(search, required=[(0, 6)], forbidden=[(1, 0)], tiers=tiers, max_parents=2)
    net = learner.fit(tangled(seed, 1500, 7)).network_
    assert (0, 6) in net.edges
    assert not {(1, 0), *product(tiers[1], tiers[0])} & set(net.edges)
    assert len(net.edges) > 3
    assert max(map(len, net.parents.values())) <= 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"required": [("rain", "wet")], "forbidden": [("rain", "wet")]}, "'wet', against forb"),
        ({"required": [("wet", "rain")], "tiers": [["rain"], ["wet"]]}, "'rain', against tiers"),
        ({"required": [("wet", "rain"), ("rain", "wet")]}, "required has a cycle: '"),
        ({"required": [("rain", "wet"), ("hose", "wet")], "max_parents": 1}, "'wet' 2 parents"),
        ({"structure": [("rain", "wet")], "forbidden": [("rain", "wet")]}, "structure has 'rain'"),
        ({"structure": [], "required": [("rain", "wet")]}, "lacks 'rain' -> 'wet'"),
        ({"required": [("rain", "snow")]}, "In required: There is no variable 'snow'"),
        ({"required": ("rain", "wet")}, r"list of \(parent, child\) pairs"),
        ({"tiers": [["rain"], ["rain"]]}, "'rain' twice"),
        ({"hidden": {"rain": 2}}, "'rain', which is a column"),
    ],
)
def test_a_contradiction_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        Learner(**options).fit(sprinkler(20)[1])


def test_the_bootstrap_is_sure_of_true_edges_and_of_which_have_a_direction():
    table = Learner().edge_confidence(sprinkler(3000)[1], 20).set_index(["parent", "child"])
    sure = table[table["present"] > 0.9]
    assert len(sure) == 4
    assert sure.loc[[("rain", "wet"), ("hose", "wet"), ("wet", "slippery")], "directed"].min() > 0.8
    assert sure["undirected"].max() > 0.8


def test_counting_memory_follows_the_configurations_seen():
    rows = np.random.default_rng(0).integers(100, size=(500, 7))
    packed = counting.pack(np.ascontiguousarray(rows.T, np.int16), np.full(7, 100), np.ones(500))
    scores.neighbours(scores.new_scorer(packed, scores.Criterion()), 0, [1])
    tracemalloc.start()
    found = scores.neighbours(scores.new_scorer(packed, scores.Criterion()), 0, [1, 2, 3, 4, 5])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200_000  # for 10**14 cells
    assert found[0] == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(
    ("name", "distance"), [("alarm", 8), ("child", 2), ("insurance", 30), ("hepar2", 60)]
)
def test_the_default_search_scores_as_well_as_the_true_graph(data_folder, name, distance):
    truth = lk.BayesianNetwork.read(data_folder / f"networks/{name}.bif.gz")
    rows = truth.sample(20_000, random_state=0)
    found = Learner().fit(rows)
    assert found.criterion_ >= Learner(truth.edges).fit(rows).criterion_ - 1e-6
    assert found.network_.hamming_distance(truth) <= distance


def test_a_fifth_of_blanks_costs_under_one_percent(data_folder):
    truth = lk.BayesianNetwork.read(data_folder / "networks/alarm.bif.gz")
    rows, held_out = (truth.sample(20_000, random_state=seed) for seed in (0, 1))
    holed = rows.mask(np.random.default_rng(0).random(rows.shape) < 0.2)
    assert Learner().fit(holed).score(held_out) >= 1.01 * Learner().fit(rows).score(held_out)


def test_the_tree_augmented_classifier_sees_what_naive_bayes_cannot():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((600, 3)) < 0.5, columns=["a", "class", "c"])
    y = np.where(X["a"] ^ X["class"], "odd", "even")
    model = lk.TreeAugmentedClassifier(criterion="bic").fit(X.mask(rng.random(X.shape) < 0.1), y)
    assert model.score(X, y) == 1
    assert len(model.network_.edges) == 4
    assert model.predict_proba(X.assign(a=None)[:5]) == pytest.approx(0.5, abs=0.15)
