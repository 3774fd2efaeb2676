import gzip

import numpy as np
import pytest
from numpy.testing import assert_allclose

import likelier as lk
from tests.graphical.oracles import random_model

DECLARED = """network unknown { property "see http://example.org"; }
variable A { type discrete [ 2 ] { lo, hi }; } // a comment
variable B { type discrete [ 2 ] { no, yes }; /* and
another */ }
probability ( A ) { table 0.3, 0.7; }
"""
QUOTED = """network "n" {}
variable "A" { type discrete[2] { "lo" "hi" }; property "position = (1, 2)" ; }
variable "B" { type discrete[2] { "no" "yes" }; }
probability ( "A" ) { table 0.3 0.7 ; }
probability ( "B" "A" ) { table 0.9 0.2 0.1 0.8 ; }
"""
HUGIN = 'net {}\nnode A { label = "50% a;b"; states = ("lo" "hi"); }\n'


@pytest.fixture
def read(tmp_path):
    def read(suffix, content, **options):
        path = tmp_path / f"net{suffix}"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return lk.read_network(path, **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        DECLARED + "probability ( B | A ) { (hi) 0.2, 0.8; (lo) 0.9, 0.1; }",
        DECLARED + "probability ( B | A ) { table 0.9, 0.2, 0.1, 0.8; }",
        DECLARED + "probability ( B | A ) { default 0.2, 0.8; (lo) 9e-1, .1; }",
        (DECLARED + "probability ( B | A ) { (hi) 0.2, 0.8; (lo) 0.9, 0.1; }").replace(
            "hi", "very hi"
        ),
        QUOTED,
        "\ufeff" + QUOTED.replace("\n", "\r\n"),
    ],
)
def test_trap_24_the_spellings_of_a_bif_table(read, text):
    assert_allclose(read(".bif", text).query("B").values, [0.41, 0.59])


def test_trap_25_the_last_variable_of_a_uai_table_is_fastest(read):
    text = "BAYES\n3\n2 2 2\n3\n1 0\n1 1\n3 0 1 2\n2\n.3 .7\n2\n.4 .6\n8\n.9 .1 .8 .2 .5 .5 .3 .7"
    assert_allclose(read(".uai", text).query(2).values, [0.518, 0.482])
    assert_allclose(read(".uai", text.replace("BAYES", "MARKOV")).query(2).values, [0.518, 0.482])


def test_noisy_max_takes_the_earliest_state_that_any_cause_draws(read):
    net = read(
        ".xdsl",
        """<smile><nodes>
        <cpt id="A"><state id="x"/><state id="y"/><state id="z"/>
        <probabilities>.2 .3 .5</probabilities></cpt>
        <noisymax id="B"><state id="high"/><state id="low"/><state id="none"/>
        <parents>A</parents><strengths>2 0 1</strengths>
        <parameters>.5 .5 0  0 .4 .6  0 0 1  .1 .2 .7</parameters></noisymax></nodes></smile>""",
    )
    expected = [[0.1, 0.48, 0.42], [0.1, 0.2, 0.7], [0.55, 0.45, 0]]
    assert_allclose(net.tables["B"].values, expected)


@pytest.mark.parametrize("suffix", [".bif", ".xml", ".net", ".xdsl", ".uai", ".BIF.gz"])
@pytest.mark.parametrize("seed", range(4))
def test_a_network_survives_a_round_trip(tmp_path, suffix, seed):
    net = random_model(seed, True, 0.2)[0]
    net.write(tmp_path / f"net{suffix}")
    found = lk.BayesianNetwork.read(tmp_path / f"net{suffix}")
    for v, name in enumerate(net.variables):
        table = found.tables[v if suffix == ".uai" else name]
        assert_allclose(table.values, net.tables[name].values, rtol=1e-15)
        assert suffix == ".uai" or table.states == net.tables[name].states


NAMES = [
    "two words",
    "<=7.5",
    "a|b, c",
    "(1.2, 3]",
    "50%",
    "x; y",
    "{é}",
    "1",
    "//",
    "property",
    "a_b",
    "a b",
    "",
    'say "a"',
    " pad",
    "a\\n\nb",
]


@pytest.mark.parametrize(
    ("suffix", "refused"), [(".bif", [-3, -1]), (".xml", [-2, -1]), (".net", []), (".xdsl", [])]
)
def test_awkward_names_survive_or_are_refused(tmp_path, suffix, refused):
    def chain(names):
        tables = {names[0]: np.eye(len(names))[0], names[1]: np.eye(len(names))[::-1]}
        tables |= dict.fromkeys(names[2:], np.eye(len(names))[1])
        return lk.BayesianNetwork(dict.fromkeys(names, names), {names[1]: [names[0]]}, tables)

    path, barred = tmp_path / f"net{suffix}", [NAMES[k] for k in refused]
    net = chain([name for name in NAMES if name not in barred])
    net.write(path)
    for name in barred:
        with pytest.raises(ValueError, match="cannot hold"):
            chain(["a", name]).write(path)
    found = lk.read_network(path)
    assert (dict(found.states), found.most_probable()) == (dict(net.states), net.most_probable())


def test_a_field_and_its_evidence_go_to_uai(tmp_path):
    field = random_model(0, False)[0]
    field.write(tmp_path / "field.uai")
    field.write_evidence(tmp_path / "field.evid", {"v3": "s0"})
    found = lk.MarkovRandomField.read(tmp_path / "field.uai")
    assert found.read_evidence(tmp_path / "field.evid") == {3: 0}
    assert found.log_partition({3: 0}) == field.log_partition({"v3": "s0"})
    with pytest.raises(ValueError, match="cannot hold a Markov random field"):
        field.write(tmp_path / "field.bif")
    with pytest.raises(ValueError, match=r"Use MarkovRandomField\.read"):
        lk.BayesianNetwork.read(tmp_path / "field.uai")


@pytest.mark.parametrize(
    ("suffix", "content", "message"),
    [
        (".bif", DECLARED + "probability ( B | A ) { (lo) 0.9 0.1 (hi)", "Line 6: unexpected"),
        (
            ".bif",
            DECLARED + "probability ( B | A ) {\n(lo) 1 0;\n(mid) 1 0; }",
            "Line 8: 'A' has no state 'mid'",
        ),
        (
            ".bif",
            DECLARED + "probability ( B | A ) {\n(lo) 1 0 0;\n(hi) 1; }",
            "Line 7:.*3 numbers",
        ),
        (".bif", DECLARED + "probability ( B | A ) { (lo) 1 0; (lo) 0 1; }", "two lines for A=lo"),
        (".bif", DECLARED + "probability ( B | A ) { (lo) 1 0; }", "no line for A=hi"),
        (".bif", DECLARED + "probability ( B | C ) { }", "Line 6: There is no variable 'C'"),
        (".bif", DECLARED + "probability (B) { table 1 0; table 0 1; }", "given twice"),
        (".net", HUGIN + "potential (A) { model_data = (B == 1); data = (1 1); }", "an expression"),
        (".net", 'node A { states = ("a" "b")\n label = "x"; }', "Line 2: unexpected"),
        (".bif", DECLARED, "'B' has no table"),
        (".bif", "variable T { type continuous; }", "'T' is continuous"),
        (".bif", "variable café { }".encode("latin-1"), "Line 1 is not utf-8"),
        (".bif", "", "variables are missing"),
        (".bif.gz", gzip.compress(QUOTED.encode())[:-9], "not a whole gzip"),
        (".net", HUGIN + "decision D { states = (); }", "Line 3: 'D' is a decision"),
        (".net", HUGIN + "continuous node T { }", "'T' is a continuous node"),
        (".net", HUGIN + "potential (A) { model_data = (Binomial (1, 0.5)); }", "an expression"),
        (".net", HUGIN + "potential (A) { data = (0 0); }", "weights of 'A' sum to 0"),
        (".net", HUGIN + "potential (A) {\n data (1 1); }", "Line 4: unexpected"),
        (".xml", '<!DOCTYPE BIF [<!ENTITY a "b">]><BIF>&a;</BIF>', "entities"),
        (".xml", "<BIF>\n<NETWORK>\n</BIF>", "line 3"),
        (
            ".xml",
            '<BIF><NETWORK><VARIABLE TYPE="utility"><NAME>U</NAME></VARIABLE></NETWORK></BIF>',
            "'U' is a utility",
        ),
        (".xdsl", '<smile><nodes><noisyadder id="N"/></nodes></smile>', "'N' is a noisyadder"),
        (".xdsl", '<smile><nodes/><dynamic><cpt id="N"/></dynamic></smile>', "over time"),
        (".uai", "MARKOV\n1\n2\n1\n1 4\n2 1 1", "Line 5 has '4', where a variable should be"),
        (".uai", "MARKOV\n1\n2\n1\n1 0\n2\n1 x", "Line 7 has 'x'"),
        (".uai", "MARKOV\n1\n2\n1\n1 0\n2\n1", "ends the file"),
        (".txt", "", "must end in one of"),
    ],
)
def test_a_bad_file_is_refused_by_its_cause(read, suffix, content, message):
    with pytest.raises(ValueError, match=message):
        read(suffix, content)


def test_hugin_states_need_no_quotes_and_its_weights_are_normalised(read):
    net = read(".net", "node A { states = (lo hi); }\npotential (A |) { data = (1 % one\n 3); }")
    assert net.query("A")["hi"] == 0.75


def test_another_encoding_can_be_named(read):
    text = QUOTED.replace("lo", "né").encode("latin-1")
    assert read(".bif", text, encoding="latin-1").states["A"] == ("né", "hi")


def test_a_namespace_and_numbered_states(read):
    inside = "<VARIABLE><NAME>A</NAME><OUTCOME>x</OUTCOME></VARIABLE>"
    inside += "<DEFINITION><FOR>A</FOR><TABLE>1</TABLE></DEFINITION>"
    assert read(".xml", f'<BIF xmlns="urn:x"><NETWORK>{inside}</NETWORK></BIF>').variables == ("A",)
    text = 'node M.W { states = ("" ""); subtype = number; state_values = (1.0 2.5); }'
    assert read(".net", text + "potential (M.W) { data = (1 3); }").query("M.W")[1.0] == 0.25
