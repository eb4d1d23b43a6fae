"""Gives each spec's operator and attributes to MXNet as they are written, and saves the results.

usage: run_mxnet_specs.py SPECS FOLDER
"""

import importlib
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np

mx = importlib.import_module("mxnet")


def result_of(spec: dict[str, Any], inputs: dict[str, Any]) -> Any:
    arrays = {name: mx.nd.array(values) for name, values in inputs.items()}
    op = getattr(mx.nd, spec["op"], None) or getattr(mx.nd.contrib, spec["op"])
    if spec["op"] == "Concat":
        return op(*arrays.values(), **spec["attrs"])
    if spec["op"] == "BatchNorm":
        arrays |= {"moving_mean": arrays["beta"] * 0, "moving_var": arrays["beta"] * 0 + 1}
    with mx.autograd.train_mode():
        return op(**arrays, **spec["attrs"])


def main() -> None:
    specs, folder = (Path(argument) for argument in sys.argv[1:])
    random = np.random.default_rng(0)
    for number, spec in enumerate(json.loads(specs.read_text())):
        inputs: dict[str, Any] = {
            name: np.float32(given["values"] if "values" in given else random.normal(size=given))
            for name, given in spec["inputs"].items()
        }
        result = {"weight" if "grad" in inputs else "output": result_of(spec, inputs).asnumpy()}
        np.savez(folder / f"inputs{number}.npz", **inputs)
        np.savez(folder / f"results{number}.npz", **result)


if __name__ == "__main__":
    main()
