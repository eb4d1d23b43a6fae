"""Where PyTorch itself is wrong. docs/benchmarks.md has a spec for each."""

import math

import torch
from problem import Json, Recording


def known_fault(recording: Recording, failure: Json) -> str | None:
    problem = recording.problem
    given, at = float(failure["a"]), tuple(failure["location"])
    op = problem.op if failure["tensor"] == "output" else ""
    if op == "remainder" and math.isnan(given):
        a, b = torch.broadcast_tensors(problem.inputs["a"], problem.inputs["b"])
        wide = torch.promote_types(problem.storage, torch.float32)
        if (a[at].to(wide) / b[at].to(wide)).isinf():
            return "remainder is NaN where the quotient overflows"
    if op == "gelu" and math.isnan(given) and problem.inputs["data"][at] == math.inf:
        return "gelu of infinity is NaN"
    if op == "cast" and problem.storage == torch.float64 and is_midpoint_in_f32(recording, failure):
        return "a cast from f64 rounds twice, through f32"
    if op == "conv_transpose2d" and math.isnan(given) and leaks_between_groups(recording):
        return "conv_transpose2d in bf16 spreads an infinity or a NaN to other groups"
    if recording.compute.itemsize == 2 and sampled_far_outside(recording):
        return "grid_sample in 16 bits wraps pixel coordinates at 65,536"
    return None


def is_midpoint_in_f32(recording: Recording, failure: Json) -> bool:
    value = recording.problem.inputs["data"][tuple(failure["location"])]
    return bool(value.float().item() == (float(failure["a"]) + float(failure["b"])) / 2)


def leaks_between_groups(recording: Recording) -> bool:
    problem = recording.problem
    is_grouped = recording.compute == torch.bfloat16 and problem.attrs["groups"] > 1
    return is_grouped and not problem.inputs["data"].isfinite().all()


def sampled_far_outside(recording: Recording) -> bool:
    """Whether a sampler's grid has a coordinate that 16 bits cannot count to."""
    problem = recording.problem
    x = {name: values.double() for name, values in problem.inputs.items()}
    if problem.op == "graph":
        hidden = (x["data"].flatten(1) @ x["w1"].T).relu()
        x["theta"] = hidden @ x["w2"].T + x["b2"]
    elif problem.op not in ("grid_sample", "spatial_transformer"):
        return False
    reach = x["grid"].abs() if "grid" in x else x["theta"].reshape(-1, 3).abs().sum(1)
    return bool((reach.max() + 1) / 2 * max(x["data"].shape[2:]) > 2**16 - 2**9)
