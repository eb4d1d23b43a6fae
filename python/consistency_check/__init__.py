"""Holds a Python function to a definition, from inside a test: a PyTorch function or an
operator's."""

import json
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from ._job import MODULE, write_job
from ._program import find_program
from ._server import environment, server

__all__ = ["CouldNotTest", "assert_consistent", "assert_spec_consistent"]

Framework = Literal["torch", "jax", "numpy"]
Json = dict[str, Any]


class CouldNotTest(RuntimeError):  # noqa: N818
    """Nothing was compared, so there is no verdict."""


def assert_consistent(
    fn: Callable[..., object],
    *,
    reference: Callable[..., object] | None = None,
    inputs: Sequence[object] | Mapping[str, object] | None = None,
    gradients: bool | None = None,
    op: str | None = None,
    shapes: Mapping[str, Sequence[int] | Mapping[str, Any]] | Sequence[Sequence[int]] | None = None,
    attrs: Mapping[str, Any] | None = None,
    dtype: object = None,
    seeds: int | range = range(4),
    framework: Framework | None = None,
    device: Literal["cpu", "cuda", "cuda-sim", "gpu"] | None = None,
    backward: Callable[..., object] | None = None,
    edges: bool = False,
    hunt: bool | float = False,
    strict: bool = False,
    sample: int | None = None,
    save: str | os.PathLike[str] | None = None,
    context: Mapping[str, Any] | None = None,
    spec: Mapping[str, Any] | None = None,
) -> Json:
    """Checks `fn`, and its gradients, against the bounds that are derived from a definition.

    With `reference`, that is a PyTorch function or module, and both get `inputs`: a list, or a dict
    of keywords. Seed 0 takes those very tensors, and later seeds draw like them. The gradients are
    those of the inputs that require one, or if none does, all that `fn` gives. `gradients` switches
    them all on or off.

    With `op`, it is an operator of the catalogue. `fn` then gets the inputs by position and `attrs`
    by keyword. `shapes` gives the inputs by name or in the operator's order. `dtype` is "f32" by
    default. `framework` is that of the arrays, by default the one that `fn` comes from or uses.

    `device` is where `fn` runs: by default where the inputs are, or on the CPU. "cuda-sim" is the
    simulated device, and "gpu" a real one if there is one, and else that.

    `fn` runs in another process, so a crash is a failure like any other. `seeds` is one seed or a
    range. `context` and `spec` add any other keys of a context and of a spec. `strict`,
    `sample` and `save` are the command's `--strict`, `--sample` and `--save`.

    With `hunt`, a pass is followed by the command `hunt`, for 30 seconds or as many as are given.
    Its report is then under "hunt".

    Returns the JSON report. Raises AssertionError with the text report on a failure, ValueError
    for bad arguments, and CouldNotTest where nothing could be compared.
    """
    # Not at the top, because the worker is in this package and may run where cloudpickle is not
    # installed.
    from ._pickling import dumps

    __tracebackhide__ = True
    saving = [] if save is None else [f"--save={Path(save).absolute()}"]
    options = [*_options(seeds, strict=strict, sample=sample), *saving]
    with server() as running:
        if (
            reference is not None
            and inputs is not None
            and (op, shapes, attrs, backward, dtype) == (None,) * 5
        ):
            from ._example import describe

            if framework not in (None, "torch"):
                raise ValueError(f"with reference=, fn gets PyTorch's tensors, not {framework}'s")
            if not isinstance(inputs, Mapping | list | tuple):
                raise ValueError("inputs must be a list or a dict, such as [x]")
            whole, *calls = describe(
                fn, reference, inputs, running.folder, gradients=gradients, device=device
            )
            write_job(running.folder, dumps, kernel=calls[0], reference=calls[1])
            whole["reference"]["python"] = sys.executable
            definition = f"reference={_name_of(reference)}"
        elif op is not None and shapes is not None and reference is None and inputs is None:
            own = {
                "backend": "python",
                "dtype": getattr(dtype, "__name__", None) or str("f32" if dtype is None else dtype),
                "framework": framework or _framework_of(fn),
                "device": device or "cpu",
                "forward": f"{MODULE}:kernel",
                "backward": f"{MODULE}:backward" if backward else None,
            }
            named = (
                dict(shapes)
                if isinstance(shapes, Mapping)
                else _by_name(find_program(), op, shapes)
            )
            whole = {"op": op, "attrs": dict(attrs or {}), "inputs": named, "contexts": [own]}
            whole |= {} if gradients is None else {"grad_req": "write" if gradients else "null"}
            write_job(running.folder, dumps, kernel=fn, backward=backward)
            definition = f"op={op!r}"
        else:
            raise ValueError(
                "give reference= and inputs=, or else op= and shapes= with any attrs=, dtype= and "
                "backward="
            )

        own = whole["contexts"][0]
        dtypes = own.get("dtypes", {}) | dict((context or {}).get("dtypes") or {})
        own |= {"python": sys.executable, **(context or {}), "dtypes": dtypes}
        name = _name_of(fn) if reference else getattr(fn, "__name__", op)
        spec_file, report_file = running.folder / "spec.json", running.folder / "report.json"
        spec_file.write_text(json.dumps({"name": name, "edges": edges} | _merged(whole, spec)))
        report_file.unlink(missing_ok=True)
        code, text = running.run([str(spec_file), *options, f"--report={report_file}"])
        report = _read(report_file)
        again = f"seeds={report['seeds']['failing'][0]}" if report.get("failures") else ""
        if hunt and code == 0:
            first = report["seeds"]["first"]
            limit = [] if hunt is True else [f"--for={hunt}"]
            code, text = running.run(
                [
                    "hunt",
                    str(spec_file),
                    f"--seed={first}",
                    *limit,
                    *saving,
                    f"--report={report_file}",
                ]
            )
            report["hunt"], again = _read(report_file), f"seeds={first}, hunt={hunt}"

    lines = [line for line in text.splitlines() if not line.startswith(("Reproduce: ", "Next: "))]
    if code == 1 and again:
        lines.append(f"Repeat it: assert_consistent({_name_of(fn)}, {definition}, ..., {again})")
    _conclude(code, "\n".join(lines))

    judged = report["cases"][0]["contexts"][0]
    if reference and report["cases"][0]["tolerance"] == "estimated":
        for note in judged["notes"]:
            warnings.warn(f"{name} {note}", stacklevel=2)
    expects_gradients = not reference and (
        own["framework"] != "numpy" or backward or "grad_req" in (spec or {})
    )
    if expects_gradients and (
        lacking := [x for x in judged.get("missing", []) if x.endswith(".grad")]
    ):
        raise CouldNotTest(
            f"the function gave no {', '.join(lacking)}. Keep its autograd graph, pass backward=,"
            ' or check the forward pass alone with spec={"grad_req": "null"}.'
        )
    return report


def assert_spec_consistent(
    path: str | os.PathLike[str],
    *,
    seeds: int | range | None = None,
    strict: bool = False,
    sample: int | None = None,
) -> Json:
    """Runs a spec file, such as that of a CUDA kernel. Returns and raises as `assert_consistent`.

    Without `seeds` it takes the spec's, or a fresh one.
    """
    __tracebackhide__ = True
    options = _options(seeds, strict=strict, sample=sample)
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.json"
        # A program of its own, since the files that the spec names may have changed.
        done = subprocess.run(
            [find_program(), Path(path).absolute(), *options, "--report", report],
            env=os.environ | environment(),
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
        _conclude(done.returncode, (done.stdout + done.stderr).rstrip("\n"))
        return _read(report)


def _merged(whole: Json, more: Mapping[str, Any] | None) -> Json:
    """The user's keys replace ours, but the sizes that each requires both hold."""
    merged = whole | dict(more or {})
    if "requires" in whole:
        sizes = whole["requires"]["sizes"] | dict(merged["requires"].get("sizes", {}))
        merged["requires"] = {**merged["requires"], "sizes": sizes}
    return merged


def _options(seeds: object, *, strict: bool, sample: int | None) -> list[str]:
    options = [
        "--jobs=1",
        *(["--strict"] if strict else []),
        *([] if sample is None else [f"--sample={sample}"]),
    ]
    if seeds is None:
        return options
    if isinstance(seeds, int):
        return [*options, f"--seed={seeds}"]
    if isinstance(seeds, range) and seeds.step == 1:
        return [*options, f"--seeds={seeds.start}..{seeds.stop}"]
    raise ValueError("seeds must be one seed, or a range of consecutive ones")


def _read(report: Path) -> Json:
    """Empty where the program ended before it had one."""
    return dict(json.loads(report.read_text(encoding="utf-8"))) if report.exists() else {}


def _conclude(code: int, text: str) -> None:
    __tracebackhide__ = True
    if code != 0:
        raise {1: AssertionError, 2: ValueError}.get(code, CouldNotTest)(text)
    print(text)


def _name_of(fn: Callable[..., object]) -> str:
    return str(getattr(getattr(fn, "func", fn), "__name__", type(fn).__name__))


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
