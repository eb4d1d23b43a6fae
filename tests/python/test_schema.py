import json
import re
import subprocess
from pathlib import Path

import jsonschema
import pytest

ROOT = Path(__file__).parents[2]
SPECS = [*sorted((ROOT / "configs").rglob("*.json")), ROOT / "docs/tutorial/softmax.json"]
RELU = {"op": "relu", "inputs": {"data": [2, 3]}, "contexts": ["cpu:f32"]}


@pytest.fixture(scope="module")
def validator():
    printed = subprocess.check_output([ROOT / "build/consistency-check", "schema"])
    return jsonschema.Draft7Validator(json.loads(printed))


def test_the_schema_is_one(validator):
    jsonschema.Draft7Validator.check_schema(validator.schema)


@pytest.mark.parametrize("path", SPECS, ids=lambda path: str(path.relative_to(ROOT)))
def test_every_ready_spec_is_valid(validator, path):
    validator.validate(json.loads(re.sub(r"(?m)(^|\s)//.*", "", path.read_text())))


def test_the_specs_of_the_test_kernels_are_valid(validator):
    for file, kernels in json.loads((ROOT / "tests/kernels/kernels.json").read_text()).items():
        for kernel in kernels:
            context = {"backend": "source", "dtype": "f32", "file": file} | kernel["context"]
            validator.validate(kernel["spec"] | {"contexts": [context]})


@pytest.mark.parametrize(
    "keys",
    [
        {"$schema": "schema.json", "version": 1, "seed": None},
        {"gradients": {"output.grad": {"values": [1, "nan"]}, "data.grad.initial": [2, 3]}},
        {"expected_failure": "known"},
        {"expected_failure": ["known", {"reason": "too", "context": 0, "strict": True}]},
        {"op": "Convolution", "attrs": {"kernel": "(3, 3)"}},
    ],
)
def test_it_accepts(validator, keys):
    validator.validate(RELU | keys)
    validator.validate([RELU, RELU | keys])


@pytest.mark.parametrize(
    "keys",
    [
        {"tolerence": "mxnet"},
        {"version": 2},
        {"op": "rellu"},
        {"attrs": {"stride": 2}},
        {"op": "conv2d", "attrs": {"stride": 0}},
        {"op": "gelu", "attrs": {"approximate": "erf"}},
        {"inputs": {"x": [2]}},
        {"inputs": {"data": [2.7]}},
        {"op": None, "graph": [{"op": "relu", "attrs": {"dim": 0}}]},
        {"contexts": ["cpu:f33"]},
        {"tolerance": {"rtol": -1, "atol": 0}},
        {"expected_failure": {"tensor": "output"}},
    ],
)
def test_it_refuses(validator, keys):
    assert not validator.is_valid(RELU | keys)
    assert not validator.is_valid([RELU | keys])


def test_it_describes_each_attribute_with_its_default(validator):
    rules = validator.schema["definitions"]["by_operator"]["allOf"]
    by_op = {rule["if"]["properties"]["op"]["const"]: rule["then"]["properties"] for rule in rules}
    assert by_op["adam"]["attrs"]["properties"]["betas"]["default"] == [0.9, 0.999]
    for keys in by_op.values():
        assert all(value["description"] for value in keys["attrs"]["properties"].values())
