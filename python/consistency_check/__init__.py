"""Holds a Python function to an operator's definition, from inside a test."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from ._program import find_program

__all__ = ["CouldNotTest", "assert_consistent", "assert_spec_consistent"]

Framework = Literal["torch", "jax", "numpy"]

_LOADER = """\
import pickle
from pathlib import Path

kernel, backward = pickle.loads(Path(__file__).with_suffix(".pickle").read_bytes())
"""


class CouldNotTest(RuntimeError):  # noqa: N818
    """Nothing was compared, so there is no verdict."""


def assert_consistent(
    fn: Callable[..., object],
    *,
    op: str,
    shapes: Mapping[str, Sequence[int] | Mapping[str, Any]] | Sequence[Sequence[int]],
    attrs: Mapping[str, Any] | None = None,
    dtype: object = "f32",
    seeds: int | range = range(4),
    framework: Framework | None = None,
    device: Literal["cpu", "cuda"] = "cpu",
    backward: Callable[..., object] | None = None,
    edges: bool = False,
    strict: bool = False,
    sample: int | None = None,
    context: Mapping[str, Any] | None = None,
    spec: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Checks `fn`, and its gradients, against the derived bounds of the operator `op`.

    `fn` gets the inputs by position and `attrs` by keyword. It runs in another process, so a crash
    is a failure like any other. `shapes` gives the inputs by name or in the operator's order, and
    `seeds` is one seed or a range. `framework` is that of the arrays, by default the one that `fn`
    comes from or uses. `context` and `spec` add any other keys of a context and of a spec.
    `strict` and `sample` are the command's `--strict` and `--sample`.

    Returns the JSON report. Raises AssertionError with the text report on a failure, ValueError
    for bad arguments, and CouldNotTest where nothing could be compared.
    """
    # Not at the top, because the worker is in this package and may run where it is not installed.
    import cloudpickle  # type: ignore[import-untyped]

    __tracebackhide__ = True
    program = find_program()
    own = {
        "backend": "python",
        "dtype": getattr(dtype, "__name__", None) or str(dtype),
        "framework": framework or _framework_of(fn),
        "device": device,
        "python": sys.executable,
        "forward": "checked.py:kernel",
        "backward": "checked.py:backward" if backward else None,
    }
    whole = {
        "name": getattr(fn, "__name__", op),
        "op": op,
        "attrs": dict(attrs or {}),
        "inputs": dict(shapes) if isinstance(shapes, Mapping) else _by_name(program, op, shapes),
        "contexts": [own | dict(context or {})],
        "edges": edges,
    }

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "checked.py").write_text(_LOADER)
        (folder / "checked.pickle").write_bytes(cloudpickle.dumps((fn, backward)))
        (folder / "spec.json").write_text(json.dumps(whole | dict(spec or {})))
        report = _run(folder / "spec.json", seeds, strict=strict, sample=sample, is_temporary=True)

    expects_gradients = own["framework"] != "numpy" or backward or "grad_req" in (spec or {})
    missing = report["cases"][0]["contexts"][0].get("missing", [])
    if expects_gradients and (gradients := [name for name in missing if name.endswith(".grad")]):
        raise CouldNotTest(
            f"the function gave no {', '.join(gradients)}. Keep its autograd graph, pass backward=,"
            ' or check the forward pass alone with spec={"grad_req": "null"}.'
        )
    return report


def assert_spec_consistent(
    path: str | os.PathLike[str],
    *,
    seeds: int | range | None = None,
    strict: bool = False,
    sample: int | None = None,
) -> dict[str, Any]:
    """Runs a spec file, such as that of a CUDA kernel. Returns and raises as `assert_consistent`.

    Without `seeds` it takes the spec's, or a fresh one.
    """
    __tracebackhide__ = True
    return _run(Path(path).absolute(), seeds, strict=strict, sample=sample, is_temporary=False)


def _seed_options(seeds: object) -> list[str]:
    if seeds is None:
        return []
    if isinstance(seeds, int):
        return [f"--seed={seeds}"]
    if isinstance(seeds, range) and seeds.step == 1:
        return [f"--seeds={seeds.start}..{seeds.stop}"]
    raise ValueError("seeds must be one seed, or a range of consecutive ones")


def _run(
    spec: Path, seeds: int | range | None, *, strict: bool, sample: int | None, is_temporary: bool
) -> dict[str, Any]:
    __tracebackhide__ = True
    options = [*_seed_options(seeds), "--jobs=1", *(["--strict"] if strict else [])]
    if sample is not None:
        options.append(f"--sample={sample}")
    # A function that is pickled by name must be found where this process found it.
    search_path = os.pathsep.join(map(os.path.abspath, sys.path))
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.json"
        done = subprocess.run(
            [find_program(), spec, *options, "--report", report],
            env={"CONSISTENCY_PYTHON": sys.executable, **os.environ, "PYTHONPATH": search_path},
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
        if done.returncode == 0:
            print(done.stdout, done.stderr, sep="", end="")
            return dict(json.loads(report.read_text(encoding="utf-8")))

    lines = (done.stdout + done.stderr).splitlines()
    if is_temporary:
        lines = [line for line in lines if not line.startswith(("Reproduce: ", "Next: "))]
    raise {1: AssertionError, 2: ValueError}.get(done.returncode, CouldNotTest)("\n".join(lines))


def _framework_of(fn: Callable[..., object]) -> Framework:
    """By where the function is from, else by what its module has at hand."""
    inner = getattr(fn, "func", fn)
    nearby = getattr(inner, "__globals__", {})
    code = getattr(inner, "__code__", None)
    used = [nearby[name] for name in getattr(code, "co_names", ()) if name in nearby]
    for objects in ([inner, *type(inner).__mro__], used, list(nearby.values())):
        names = [getattr(x, "__module__", None) or getattr(x, "__name__", "") for x in objects]
        packages = {str(name).split(".")[0] for name in names}
        for framework in ("torch", "jax", "numpy"):
            if framework in packages:
                return framework
    return "numpy"


def _by_name(program: Path, op: str, shapes: Sequence[Sequence[int]]) -> dict[str, Sequence[int]]:
    listing = subprocess.run(
        [program, "ops", "--format=json", "--", op], capture_output=True, text=True, check=False
    )
    if listing.returncode != 0:
        raise ValueError(listing.stderr.strip())
    names = json.loads(listing.stdout)[op]["inputs"]
    if len(shapes) > len(names):
        raise ValueError(f"{op} takes {', '.join(names)}, and there are {len(shapes)} shapes")
    return dict(zip(names, shapes, strict=False))
