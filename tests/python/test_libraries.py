"""The real libraries, on the ready suites and on the bug reports."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PYTHONS = {"mxnet": ROOT / "build/mxnet/bin/python"}


WRONG = {
    "torch": set(),
    "jax": {"layer_norm"},
    "mxnet": {"avg_pool2d", "conv_transpose2d", "interpolate", "log", "log_softmax"},
    "onednn": {"log", "log_softmax"},
}
"""docs/benchmarks.md shows each of these to be the library's own. Some depend on the processor."""
DROPS_NAN = {"onednn": {"amax", "relu"}}


def report_on(tool, library, specs, dtypes, *arguments, **keys):
    contexts = [
        json.dumps({"backend": library, "dtype": dtype, "optional": True} | keys)
        for dtype in dtypes
    ]
    options = [f"--context={context}" for context in contexts]
    python = PYTHONS.get(library, sys.executable)
    done = tool(*specs, *options, "--tolerance=derived", "--format=json", *arguments, python=python)
    return json.loads(done.stdout)


def ran(report):
    return [case for case in report["cases"] if any(context["ran"] for context in case["contexts"])]


@pytest.mark.parametrize(
    ("library", "dtypes", "keys"),
    [
        ("torch", ["f32", "bf16"], {}),
        ("jax", ["f32"], {}),
        ("mxnet", ["f64", "f32", "f16"], {}),
        ("onednn", ["f32", "bf16"], {}),
        ("onednn", ["f32"], {"isa": "sse41"}),
    ],
)
def test_a_library_passes_every_operator_that_it_claims(tool, tmp_path, library, dtypes, keys):
    listing = re.search(
        rf"^{library} .*?: ((?:\w+,?\s+)+?and\s+\w+)$", tool("contexts").stdout, re.M | re.S
    )
    claimed = set(re.findall(r"\w+", listing[1])) - {"and"}
    suites = [ROOT / "configs/operators", *[ROOT / "configs/primitives"] * (library == "torch")]
    report = report_on(tool, library, suites, dtypes, **keys)
    for case in report["cases"]:
        has_nan = "special=nan" in case.get("matrix", {}).get("cell", "").replace('"', "")
        known = WRONG[library] | (DROPS_NAN.get(library, set()) if has_nan else set())
        assert case["verdict"] != "fail" or case["op"] in known, case["command"]
    assert claimed - {case["op"] for case in ran(report)} == set()


@pytest.mark.parametrize(
    ("library", "names"),
    [
        ("torch", {"roi_align_backward", "roi_align_forward", "spatial_transformer_1234"}),
        ("mxnet", {path.stem for path in (ROOT / "configs/reports").iterdir()}),
    ],
)
def test_a_library_passes_the_bug_reports(tool, library, names):
    for seeds in ([], ["--seeds=0..5"]):
        report = report_on(tool, library, [ROOT / "configs/reports"], ["f64", "f32"], *seeds)
        assert [f["reproduce"] for f in report["failures"]] == []
        assert {Path(case["file"]).stem for case in ran(report)} == names


@pytest.mark.parametrize("options", [["--seeds=0..3"], ["--seeds=0..8", "--edges"]])
def test_the_primitives_are_what_pytorch_computes(tool, options):
    report = report_on(tool, "torch", [ROOT / "configs/primitives"], ["f64", "f32"], *options)
    assert [failure["reproduce"] for failure in report["failures"]] == []
    assert len(ran(report)) == len(report["cases"]) > 0


def test_an_operator_or_dtype_that_a_library_lacks_is_not_tested(tool):
    for context, reason in (
        ("onednn:f64", "has only f32 and bf16"),
        ("jax:f32", "has no roi_align"),
    ):
        done = tool(ROOT / "configs/operators/roi_align.json", "--context", context)
        assert done.returncode == 3
        assert reason in done.stderr


def test_mxnets_names_mean_what_mxnet_computes(tool, tmp_path):
    written = ROOT / "tests/written/mxnet.json"
    script = ROOT / "tests/peers/run_mxnet_specs.py"
    subprocess.run([PYTHONS["mxnet"], script, written, tmp_path], check=True)
    specs = json.loads(written.read_text())
    for number, spec in enumerate(specs):
        spec["inputs"] = {name: {"file": f"inputs{number}.npz"} for name in spec["inputs"]}
        spec["contexts"] = [{"backend": "recorded", "dtype": "f32", "file": f"results{number}.npz"}]
    (tmp_path / "specs.json").write_text(json.dumps(specs))
    done = tool("specs.json")
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"{len(specs)} cases" in done.stdout
