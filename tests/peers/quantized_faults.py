"""Bugs of quantised kernels, planted in the libraries' results. None uses the tool's own faults."""

from collections.abc import Callable
from functools import partial

import gguf
import torch
from problem import Tensors
from quantized_cases import GGML, K_QUANTS, Case, ggml_type, packed, unpacked
from torch import Tensor

Fault = Callable[[Case, Tensors], Tensors | None]
"""From a case and its right results to wrong ones, or to None where it does not apply."""


def format_of(case: Case) -> str:
    return str(case.attrs.get("format") or case.attrs["b_format"])


def is_ggml(case: Case) -> bool:
    return format_of(case) in (*GGML, *K_QUANTS)


def bits(x: Tensor) -> Tensor:
    return x.view({1: torch.uint8, 2: torch.int16, 4: torch.int32}[x.itemsize])


def in_blocks(case: Case, data: Tensor) -> Tensor:
    return data.clone().reshape(-1, gguf.GGML_QUANT_SIZES[ggml_type(format_of(case))][1])


def on_codes(change: Callable[[Case, Tensors], Tensors | None]) -> Fault:
    """A writer stores what `change` gives, and a reader takes that for its input."""

    def fault(case: Case, right: Tensors) -> Tensors | None:
        if case.op == "quantize":
            changed = change(case, right)
            return changed and right | changed
        prefix, codes = ("b_", "b") if case.op == "scaled_matmul" else ("", "data")
        names = {"output": codes} | {name: prefix + name for name in ("scale", "zero_point")}
        changed = change(case, {k: case.inputs[n] for k, n in names.items() if n in case.inputs})
        return changed and case.compute(**case.inputs | {names[k]: x for k, x in changed.items()})

    return fault


def swap_nibbles(case: Case, right: Tensors) -> Tensors | None:
    name, data = format_of(case), right["output"]
    if name in ("q4_0", "q4_1", "q5_0", "q5_1", "q4_K"):
        blocks = in_blocks(case, data)
        codes = blocks[:, -128:] if name == "q4_K" else blocks[:, -16:]
        codes.copy_(codes >> 4 | codes << 4)
        return {"output": blocks.reshape(data.shape)}
    return {"output": data >> 4 | data << 4} if name.endswith("4") else None


def take_next_scale(case: Case, right: Tensors, count: int | None = None) -> Tensors | None:
    """In the first `count` blocks, or in all."""
    if is_ggml(case):
        blocks, place = in_blocks(case, right["output"]), K_QUANTS.get(format_of(case), (0,))[0]
        scales = blocks[:, place : place + 2]
        scales[:count] = scales.roll(-1, 0)[:count]
        return {"output": blocks.reshape(right["output"].shape)}
    if "scale" not in right:
        return None
    scales = bits(right["scale"]).flatten().clone()
    scales[:count] = scales.roll(-1)[:count]
    return {"scale": scales.view(right["scale"].dtype).reshape(right["scale"].shape)}


def shift_zero_point(_: Case, right: Tensors) -> Tensors | None:
    return {"zero_point": (right["zero_point"] - 1).abs()} if "zero_point" in right else None


def lose_last_code(case: Case, right: Tensors) -> Tensors | None:
    data = right["output"].clone()
    bits(data)[:, -3 if format_of(case) == "q6_K" else -1] = 0
    return {"output": data}


def narrow_scales(case: Case, right: Tensors) -> Tensors | None:
    """To bf16, where the kernel has no 16-bit tensor."""
    if "scale" not in right or right["scale"].dtype != torch.float32 or case.dtype != "f32":
        return None
    return {"scale": right["scale"].bfloat16().float()}


def truncate(case: Case, right: Tensors) -> Tensors | None:
    if case.op != "quantize" or is_ggml(case):
        return None
    data = case.inputs["data"].float() / case.inputs.get(
        "global_scale", case.inputs.get("scale", 1)
    )
    rounded_up = case.meaning(**right).abs() > data.abs() * (1 + 1e-6)
    name, stored = format_of(case), right["output"]
    codes = unpacked(stored, signed=name == "int4") if name.endswith("4") else bits(stored)
    if "int" in name:
        codes = codes.to(torch.int16) - rounded_up * data.sign().to(torch.int16)
    else:
        codes = codes - rounded_up.to(codes.dtype)
    return right | {
        "output": packed(codes) if name.endswith("4") else codes.to(torch.uint8).view(stored.dtype)
    }


def with_maximum_of(seen: Callable[[Tensor], Tensor]) -> Fault:
    """The scales are those of `seen(data)`."""

    def fault(case: Case, right: Tensors) -> Tensors | None:
        if case.op != "quantize" or "scale" in case.inputs:
            return None
        return case.compute(**case.inputs | {"data": seen(case.inputs["data"])})

    return fault


def without_last_lane(data: Tensor) -> Tensor:
    """Each last value of 16 is cut to the size of the others, as saturation would leave it."""
    groups = data.clone().reshape(-1, 16)
    largest = groups[:, :-1].abs().amax(1)
    groups[:, -1].clamp_(-largest, largest)
    return groups.reshape(data.shape)


def without_abs(data: Tensor) -> Tensor:
    groups = data.reshape(-1, 16)
    return torch.maximum(groups, -groups.amax(1, keepdim=True).abs()).reshape(data.shape)


def overflow(case: Case, right: Tensors) -> Tensors | None:
    if case.op != "quantize" or "scale" not in case.inputs:
        return None
    scaled, dtype = case.inputs["data"] / case.inputs["scale"], right["output"].dtype
    is_over = scaled.abs() > 1.07 * torch.finfo(dtype).max
    return {"output": torch.where(is_over, 0x7F, bits(right["output"])).view(dtype)}


def divide_zero_by_zero(case: Case, right: Tensors) -> Tensors | None:
    if case.op != "quantize" or "fp8" not in format_of(case) or "scale" not in right:
        return None
    is_empty = (case.inputs["data"] == 0).all(1, keepdim=True)
    return right | {
        "output": torch.where(is_empty, 0x7F, bits(right["output"])).view(right["output"].dtype)
    }


def drop_last_term(case: Case, _: Tensors) -> Tensors | None:
    if case.op != "scaled_matmul":
        return None
    a = case.inputs["a"].clone()
    bits(a)[:, -1] = 0
    return case.compute(**case.inputs | {"a": a})


def repeat_a_row(case: Case, right: Tensors) -> Tensors | None:
    output = right["output"].clone()
    output[-1] = output[-2]
    return right | {"output": output} if case.op != "quantize" else None


FAULTS: dict[str, Fault] = {
    "truncation": truncate,
    "a maximum without abs": with_maximum_of(without_abs),
    "a maximum that misses a lane": with_maximum_of(without_last_lane),
    "no saturation": overflow,
    "0 / 0": divide_zero_by_zero,
    "swapped nibbles": on_codes(swap_nibbles),
    "each scale from the next block": on_codes(take_next_scale),
    "four scales from the next block": on_codes(partial(take_next_scale, count=4)),
    "scales kept in bf16": on_codes(narrow_scales),
    "zero points off by one": on_codes(shift_zero_point),
    "each row's last byte lost": on_codes(lose_last_code),
    "the last term dropped": drop_last_term,
    "the last row repeats another": repeat_a_row,
}
