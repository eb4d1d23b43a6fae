"""assert_consistent, as a pytest user calls it."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from consistency_check import CouldNotTest, assert_consistent, assert_spec_consistent

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.usefixtures("built_program")


def relu(x):
    return np.maximum(x, 0)


def test_a_closure_passes_with_its_gradient():
    axis = -1
    report = assert_consistent(
        lambda x, **_: torch.softmax(x, axis),
        op="softmax",
        attrs={"dim": axis},
        shapes=[(3, 40)],
        dtype=torch.float32,
    )
    assert [m["tensor"] for m in report["cases"][0]["margins"]] == ["output", "data.grad"]


def test_a_wrong_backward_fails_with_the_report():
    arguments = {"op": "relu", "shapes": {"data": [50]}, "dtype": np.float32}
    assert_consistent(relu, backward=lambda g, x: g * (x > 0), **arguments)
    with pytest.raises(AssertionError, match=r"(?s)at data.*Cause: defect in ctx 0"):
        assert_consistent(relu, backward=lambda g, x: g * (x > 0.5), **arguments)


def test_what_was_not_tested_does_not_pass():
    with pytest.raises(ValueError, match='Did you mean "relu"'):
        assert_consistent(relu, op="rellu", shapes=[[3]])
    with pytest.raises(CouldNotTest):
        assert_consistent(relu, op="relu", shapes=[[0]])
    with pytest.raises(ValueError, match="consecutive"):
        assert_consistent(relu, op="relu", shapes=[[3]], seeds=[1, 5])


def test_a_forked_child_leaves_the_parents_program_alone():
    script = """import os, sys
from consistency_check import assert_consistent
def check(): assert_consistent(lambda x: x * (x > 0), op="relu", shapes=[[3]], framework="numpy")
check()
if os.fork() == 0:
    check()
    sys.exit()
assert os.wait()[1] == 0
check()
"""
    subprocess.run([sys.executable, "-c", script], cwd=ROOT / "python", check=True)


def test_a_reference_takes_no_other_framework():
    with pytest.raises(ValueError, match="not numpy's"):
        assert_consistent(relu, reference=torch.relu, inputs=[torch.ones(3)], framework="numpy")


def test_a_lost_autograd_graph_does_not_pass():
    def detached(x):
        return torch.relu(x).detach()

    with pytest.raises(CouldNotTest, match=r"no data\.grad"):
        assert_consistent(detached, op="relu", shapes=[[3]])
    assert_consistent(detached, op="relu", shapes=[[3]], spec={"grad_req": "null"})


def test_a_spec_file_runs_on_its_own_seed():
    spec = ROOT / "configs/reports/deform_conv_1969284661.json"
    assert_spec_consistent(spec, seeds=1)
    with pytest.raises(AssertionError, match=r"(?s)Error 1540\.5.*Reproduce"):
        assert_spec_consistent(spec)
