"""Files that other tools wrote, and published answers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import likelier as lk

CHECKED = [
    "Promedus_24",
    "Grids_12",
    "CSP_12",
    "Segmentation_11",
    "DBN_11",
    "ObjectDetection_74",
    "Pedigree_11",
]


def instance(data_folder, name):
    path = data_folder / f"uai/{name}.uai"
    model = lk.MarkovRandomField.read(path)
    return model, model.read_evidence(f"{path}.evid")


def published(data_folder, name, kind):
    return np.array((data_folder / f"uai/{name}.uai.{kind}").read_text().split()[1:], float)


@pytest.mark.parametrize("name", [*CHECKED, "Grids_15", "linkage_16"])
def test_the_uai_marginals_and_partition_functions(data_folder, name):
    model, evidence = instance(data_folder, name)
    assert model.log_partition(evidence) / np.log(10) == pytest.approx(
        published(data_folder, name, "PR")[0], rel=5e-6
    )
    found = [[len(factor.values), *factor.values] for factor in model.marginals(evidence).values()]
    assert_allclose(np.concatenate(found), published(data_folder, name, "MAR")[1:], atol=1e-6)


@pytest.mark.parametrize("name", CHECKED)
def test_the_mean_field_bound_is_finite_and_below(data_folder, name):
    model, evidence = instance(data_folder, name)
    assert (
        -np.inf
        < model.log_partition(evidence, method="mean-field")
        <= model.log_partition(evidence)
    )


@pytest.mark.parametrize(
    ("name", "optimum"), [("Promedas_70", -4.121582), ("Segmentation_12", -22.214446)]
)
def test_the_most_probable_states(data_folder, name, optimum):
    model, evidence = instance(data_folder, f"map/{name}")
    score = model.log_partition(evidence | model.most_probable(evidence)) / np.log(10)
    assert score == pytest.approx(optimum, abs=1e-6)


def test_every_network_loads_and_finds_its_own_samples_possible(data_folder):
    paths = [path for path in (data_folder / "networks").rglob("*") if path.is_file()]
    assert len(paths) >= 23
    for path in paths:
        net = lk.BayesianNetwork.read(path)
        assert np.isfinite(net.log_probability(net.sample(5, random_state=0))).all()


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("hailfinder.bif.gz", "xdsl/Hailfinder2.5.xdsl"),
        ("asia.bif.gz", "hugin/asia.net"),
    ],
)
def test_one_network_from_two_tools_has_the_same_marginals(data_folder, first, second):
    found = (
        lk.read_network(data_folder / "networks" / name).marginals() for name in (first, second)
    )
    assert_allclose(*(np.sort(each.to_frame()["probability"]) for each in found), atol=1e-6)


def test_answers_that_the_files_themselves_state(data_folder):
    def read(name):
        return lk.read_network(data_folder / "networks" / name)

    burglary = read("xmlbif/aima-alarm.xml").query("B", {"J": "true", "M": "true"})
    assert burglary["true"] == pytest.approx(0.284, abs=5e-4)
    assert read("hugin/unnormalised.net").tables["C2"]["State 2", "State 1", "State 1"] == 7 / 12
    assert read("xdsl/Animals.xdsl").query("Animal", {"BearsYoungAs": "Live"})["Monkey"] == 1
    accident = read("xdsl/NoisyAND.xdsl").tables["Accident"].values[..., 1]
    assert_allclose(accident, 0.95 * np.outer([0.2, 1], [0.1, 1]))
