"""Quantised operators as gguf, torchao, ml_dtypes and PyTorch compute them."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes
import torch
from problem import DTYPES, Json, Tensors
from safetensors.torch import save_file
from torch import Tensor
from torchao.prototype.mx_formats import mx_tensor, nvfp4_tensor
from torchao.prototype.mx_formats.config import ScaleCalculationMode
from torchao.quantization import quant_primitives as affine

E4M3, E5M2, E2M1 = torch.float8_e4m3fn, torch.float8_e5m2, torch.float4_e2m1fn_x2
MX = {"mxfp8": E4M3, "mxfp8_e5m2": E5M2, "mxfp4": E2M1}
MX_ROUNDINGS = {"floor": "FLOOR", "ceil": "RCEIL", "even": "EVEN"}
INTEGERS = {"int8": (-128, 127), "uint8": (0, 255), "int4": (-8, 7), "uint4": (0, 15)}
GGML = ("q4_0", "q4_1", "q5_0", "q5_1", "q8_0")
K_QUANTS = {"q4_K": (0, 2), "q6_K": (208,)}
"""Where a block has its f16 scales. gguf reads these types and cannot make them."""


@dataclass(frozen=True)
class Case:
    op: str
    attrs: Json
    inputs: Tensors
    compute: Callable[..., Tensors]
    """From the inputs, by name, to the results."""
    dtype: str = "f32"
    meaning: Callable[..., Tensor] = lambda output: output
    """The real numbers that the results stand for."""

    def write(self, folder: Path, results: Tensors, *others: str, **keys: Any) -> Path:
        """A spec that judges these results."""
        tensors = {f"input/{name}": x for name, x in self.inputs.items()} | results
        file = "run.safetensors"
        save_file({name: x.contiguous().clone() for name, x in tensors.items()}, folder / file)
        spec = {
            "op": self.op,
            "attrs": self.attrs,
            "inputs": {name: {"file": file, "tensor": f"input/{name}"} for name in self.inputs},
            "grad_req": "null",
            "contexts": [{"backend": "recorded", "dtype": self.dtype, "file": file}, *others],
        }
        (folder / "spec.json").write_text(json.dumps(spec | keys))
        return folder / "spec.json"


def activations(rows: int, columns: int, dtype: str = "f32") -> Tensor:
    """Rows of many sizes, a few outliers, and one row of zeros."""
    x = torch.randn(rows, columns) * torch.randn(rows, 1).exp()
    x *= torch.where(torch.rand(rows, columns) < 0.002, 10, 1)
    x[rows // 2] = 0
    return x.to(DTYPES[dtype])


def packed(codes: Tensor) -> Tensor:
    return ((codes[..., ::2] & 15) | (codes[..., 1::2] << 4)).to(torch.uint8)


def unpacked(data: Tensor, *, signed: bool) -> Tensor:
    codes = torch.stack([data & 15, data >> 4], -1).flatten(-2).to(torch.int8)
    return (codes ^ 8) - 8 if signed else codes


def spread(scale: Tensor, like: Tensor) -> Tensor:
    for axis, size in enumerate(like.shape):
        scale = scale.repeat_interleave(size // scale.shape[axis], axis)
    return scale


def ggml_type(name: str) -> Any:
    return gguf.GGMLQuantizationType[name.upper()]


def from_ggml(name: str, data: Tensor) -> Tensor:
    return torch.from_numpy(gguf.quants.dequantize(data.contiguous().numpy(), ggml_type(name)))


def to_ggml(name: str, data: Tensor) -> Tensor:
    return torch.from_numpy(gguf.quants.quantize(data.numpy(), ggml_type(name)))


def ggml_quantize(name: str, rows: int, columns: int) -> Case:
    return Case(
        "quantize",
        {"format": name},
        {"data": activations(rows, columns)},
        lambda data: {"output": to_ggml(name, data)},
        meaning=lambda output: from_ggml(name, output),
    )


def ggml_blocks(name: str, rows: int, columns: int) -> Tensor:
    if name in GGML:
        return to_ggml(name, torch.randn(rows, columns))
    length, size = gguf.GGML_QUANT_SIZES[ggml_type(name)]
    blocks = torch.randint(256, (rows * columns // length, size), dtype=torch.uint8)
    for place in K_QUANTS[name]:
        blocks[:, place : place + 2] = (torch.rand(len(blocks), 1) / 500).half().view(torch.uint8)
    return blocks.reshape(rows, -1)


def ggml_dequantize(name: str, rows: int, columns: int) -> Case:
    inputs = {"data": ggml_blocks(name, rows, columns)}
    return Case(
        "dequantize", {"format": name}, inputs, lambda data: {"output": from_ggml(name, data)}
    )


def ggml_product(name: str, rows: int, columns: int) -> Case:
    """With the activations quantised on the way."""
    return Case(
        "scaled_matmul",
        {"a_format": "q8_0", "quantize_a": True, "b_format": name, "transpose_b": True},
        {"a": activations(rows, 512), "b": ggml_blocks(name, columns, 512)},
        lambda a, b: {"output": from_ggml("q8_0", to_ggml("q8_0", a)) @ from_ggml(name, b).T},
    )


def from_mx(name: str, output: Tensor, scale: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    values: Tensor = mx_tensor.to_dtype(output, scale, MX[name], 32, dtype)
    return values


def mx_quantize(name: str, rounding: str, rows: int, columns: int) -> Case:
    def compute(data: Tensor) -> Tensors:
        mode = ScaleCalculationMode[MX_ROUNDINGS[rounding]]
        scale, codes = mx_tensor.to_mx(data, MX[name], 32, mode)
        return {"output": codes, "scale": scale}

    attrs = {"format": name, "scale_rounding": rounding}
    inputs = {"data": activations(rows, columns, "bf16")}
    return Case("quantize", attrs, inputs, compute, "bf16", partial(from_mx, name))


def from_nvfp4(output: Tensor, scale: Tensor) -> Tensor:
    codes = unpacked(output, signed=False).numpy().view(ml_dtypes.float4_e2m1fn)
    values = torch.from_numpy(codes.astype("float32"))
    return values * spread(scale.float(), values)


def nvfp4_quantize(rows: int, columns: int) -> Case:
    def compute(data: Tensor, global_scale: Tensor) -> Tensors:
        scale, codes = nvfp4_tensor.nvfp4_quantize(data, 16, global_scale[0])
        return {"output": codes, "scale": scale}

    data = activations(rows, columns, "bf16")
    inputs = {"data": data, "global_scale": data.abs().max().float()[None] / (448 * 6)}
    attrs = {"format": "nvfp4", "min_scale": 2**-6}
    return Case("quantize", attrs, inputs, compute, "bf16", from_nvfp4)


def from_integers(
    name: str, output: Tensor, scale: Tensor, zero_point: Tensor | None = None
) -> Tensor:
    codes = unpacked(output, signed=name == "int4") if name.endswith("4") else output
    block = [whole // count for whole, count in zip(codes.shape, scale.shape, strict=True)]
    values: Tensor = affine.dequantize_affine(
        codes, block, scale, zero_point, codes.dtype, output_dtype=scale.dtype
    )
    return values


def integer_quantize(name: str, group: int, rows: int, columns: int) -> Case:
    low, high = INTEGERS[name]
    dtype, block, least = torch.int8 if low else torch.uint8, (1, group or columns), 2**-20
    mapping = affine.MappingType.SYMMETRIC if low else affine.MappingType.ASYMMETRIC

    def compute(data: Tensor) -> Tensors:
        scale, zero_point = affine.choose_qparams_affine(
            data, mapping, block, dtype, low, high, least
        )
        codes = affine.quantize_affine(data, block, scale, zero_point, dtype, low, high)
        results = {"output": packed(codes) if high < 16 else codes, "scale": scale.view(rows, -1)}
        return results | ({} if low else {"zero_point": zero_point.view(rows, -1)})

    attrs = {"format": name, "block": block, "min_scale": least, "limit": (high - low) / 2}
    inputs = {"data": activations(rows, columns)}
    return Case("quantize", attrs, inputs, compute, meaning=partial(from_integers, name))


def from_fp8(output: Tensor, scale: Tensor) -> Tensor:
    return output.float() * spread(scale, output)


def fp8_quantize(block: tuple[int, int], rows: int, columns: int) -> Case:
    def compute(data: Tensor) -> Tensors:
        scale = affine._choose_scale_float8(data, list(block), hp_value_lb=448 * 2**-40)
        return {"output": affine._quantize_affine_float8(data, scale), "scale": scale}

    attrs = {"format": "fp8", "block": block, "min_scale": 2**-40}
    return Case("quantize", attrs, {"data": activations(rows, columns)}, compute, meaning=from_fp8)


def static_quantize(name: str, rows: int, columns: int) -> Case:
    """By ml_dtypes, with a scale under which some values saturate."""
    kind, dtype = (
        (ml_dtypes.float8_e4m3fn, E4M3) if name == "fp8" else (ml_dtypes.float8_e5m2, E5M2)
    )
    top = torch.finfo(dtype).max

    def compute(data: Tensor, scale: Tensor) -> Tensors:
        codes = (data / scale).clamp(-top, top).numpy().astype(kind)
        return {"output": torch.from_numpy(codes.view("uint8")).view(dtype)}

    inputs = {"data": activations(rows, columns), "scale": (3 + torch.rand(1)) / top}
    return Case(
        "quantize", {"format": name}, inputs, compute, meaning=lambda output: output.float()
    )


def read_back(writer: Callable[[int, int], Case], rows: int, columns: int) -> Case:
    written = writer(rows, columns)
    inputs = written.compute(**written.inputs)
    inputs["data"] = inputs.pop("output")
    attrs = {key: x for key, x in written.attrs.items() if key in ("format", "block")}
    return Case(
        "dequantize",
        attrs,
        inputs,
        lambda data, **scales: {"output": written.meaning(data, **scales)},
    )


def factor(writer: Callable[[int, int], Case], side: str, lines: int) -> Tensors:
    written = writer(lines, 512)
    results = written.compute(**written.inputs)
    return {side: results.pop("output")} | {f"{side}_{name}": x for name, x in results.items()}


def product_of(a_format: str, b_format: str) -> Json:
    return {"a_format": a_format, "b_format": b_format, "transpose_b": True}


def scaled_mm(dtype: str, rows: int, columns: int) -> Case:
    def compute(a: Tensor, a_scale: Tensor, b: Tensor, b_scale: Tensor) -> Tensors:
        scales = a_scale, b_scale.T.contiguous()
        return {"output": torch._scaled_mm(a, b.T, *scales, out_dtype=DTYPES[dtype])}

    by_row = partial(fp8_quantize, (1, 512))
    inputs = factor(by_row, "a", rows) | factor(by_row, "b", columns)
    return Case("scaled_matmul", product_of("fp8", "fp8"), inputs, compute, dtype)


def int_mm(rows: int, columns: int) -> Case:
    a, b = (torch.randint(-128, 128, (lines, 512), dtype=torch.int8) for lines in (rows, columns))
    attrs = product_of("int8", "int8")
    return Case(
        "scaled_matmul", attrs, {"a": a, "b": b}, lambda a, b: {"output": torch._int_mm(a, b.T)}
    )


def folded_zero_point(rows: int, columns: int) -> Case:
    def compute(
        a: Tensor, a_scale: Tensor, a_zero_point: Tensor, b: Tensor, b_scale: Tensor
    ) -> Tensors:
        sums = torch._int_mm((a ^ 128).view(torch.int8), b.T).float()
        correction = ((a_zero_point - 128) * b.sum(1)).float()
        return {"output": (sums - correction) * a_scale * b_scale.T}

    inputs = factor(partial(integer_quantize, "uint8", 0), "a", rows)
    inputs |= factor(partial(integer_quantize, "int8", 0), "b", columns)
    return Case("scaled_matmul", product_of("uint8", "int8"), inputs, compute)


def four_bit_weights(dtype: str, rows: int, columns: int) -> Case:
    """Dequantised to 16 bits first."""

    def compute(a: Tensor, b: Tensor, b_scale: Tensor, b_zero_point: Tensor) -> Tensors:
        return {"output": a @ from_integers("uint4", b, b_scale.to(a.dtype), b_zero_point).T}

    inputs = {"a": activations(rows, 512, dtype)}
    inputs |= factor(partial(integer_quantize, "uint4", 128), "b", columns)
    return Case("scaled_matmul", product_of("none", "uint4"), inputs, compute, dtype)


def mx_product(name: str, rows: int, columns: int) -> Case:
    def compute(a: Tensor, a_scale: Tensor, b: Tensor, b_scale: Tensor) -> Tensors:
        left, right = (from_mx(name, *x, torch.bfloat16) for x in ((a, a_scale), (b, b_scale)))
        return {"output": left @ right.T}

    writer = partial(mx_quantize, name, "floor")
    inputs = factor(writer, "a", rows) | factor(writer, "b", columns)
    return Case("scaled_matmul", product_of(name, name), inputs, compute, "bf16")


Makers = dict[str, Callable[[int, int], Case]]
"""Each takes the result's rows and columns, which are multiples of 16 and of 256."""

WRITERS: Makers = {
    **{f"gguf {name}": partial(ggml_quantize, name) for name in GGML},
    **{f"torchao {n} {r}": partial(mx_quantize, n, r) for n in MX for r in MX_ROUNDINGS},
    **{f"torchao {name}": partial(integer_quantize, name, 64) for name in INTEGERS},
    "torchao nvfp4": nvfp4_quantize,
    "torchao fp8 groups": partial(fp8_quantize, (1, 128)),
    "torchao fp8 blocks": partial(fp8_quantize, (8, 128)),
    **{f"ml_dtypes {name}": partial(static_quantize, name) for name in ("fp8", "fp8_e5m2")},
}
READERS: Makers = {
    **{f"gguf {name}, read": partial(ggml_dequantize, name) for name in (*GGML, *K_QUANTS)},
    **{
        f"{name}, read": partial(read_back, writer)
        for name, writer in WRITERS.items()
        if name.startswith("torchao") and not name.endswith(("ceil", "even"))
    },
}
PRODUCTS: Makers = {
    **{f"_scaled_mm {dtype}": partial(scaled_mm, dtype) for dtype in ("f32", "bf16")},
    "_int_mm": int_mm,
    "_int_mm, zero point folded": folded_zero_point,
    **{f"uint4 weights, {dtype}": partial(four_bit_weights, dtype) for dtype in ("f16", "bf16")},
    **{f"{name} product": partial(mx_product, name) for name in ("mxfp8", "mxfp4")},
    **{f"{name} × q8_0": partial(ggml_product, name) for name in ("q4_0", "q5_1", "q4_K", "q6_K")},
}
FAMILIES = {"quantize": WRITERS, "dequantize": READERS, "scaled_matmul": PRODUCTS}
