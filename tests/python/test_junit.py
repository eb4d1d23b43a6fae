"""The JUnit report, as another parser reads it."""

import json

from junitparser import Error, Failure, JUnitXml, Skipped

FAILING = {
    "op": "linear",
    "inputs": {"data": [4, 99], "weight": [3, 99]},
    "contexts": ["cpu:f64", "cpu:f32"],
    "tolerance": {"rtol": 0, "atol": 0},
}


def test_each_case_has_its_outcome_and_a_stable_name(tool, tmp_path):
    (tmp_path / "specs").mkdir()
    for name, spec in {
        "a": FAILING | {"name": '<b>&"]]>\x1b\uffff', "matrix": {"inputs.bias": [None, [3]]}},
        "b": FAILING | {"tolerance": "derived"},
        "c": FAILING | {"expected_failure": "known"},
        "d": {},
    }.items():
        (tmp_path / f"specs/{name}.json").write_text(json.dumps(spec))

    def cases(seeds):
        assert tool("specs", "--seeds", seeds, "--report", "out.xml").returncode == 2
        report = JUnitXml.fromfile(str(tmp_path / "out.xml"))
        assert (report.tests, report.failures, report.errors) == (5, 2, 1)
        return [(c.classname, c.name, [type(r) for r in c.result]) for s in report for c in s]

    assert cases("0..2") == cases("7..8")
    assert cases("0..1") == [
        ("specs.a", '<b>&"]]>\\x1b\ufffd [inputs.bias=null]', [Failure]),
        ("specs.a", '<b>&"]]>\\x1b\ufffd [inputs.bias=[3]]', [Failure]),
        ("specs.b", "linear", []),
        ("specs.c", "linear", [Skipped]),
        ("specs.d", "specs/d.json", [Error]),
    ]
