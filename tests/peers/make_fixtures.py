"""Writes tests/fixtures: PyTorch's f64 results, random streams, and tensor files of each layout."""

import json
import math
import shutil
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytorch_ops
import torch
from draw import Draw
from problem import Json, Problem, record, write_spec
from random_problems import MAKERS
from safetensors.torch import save_file

FIXTURES = Path(__file__).parents[1] / "fixtures"


def problems() -> Iterator[tuple[str, Problem]]:
    variants: dict[str, list[Json]] = {
        "roi_align": [
            {"sampling_ratio": r, "aligned": a, "output_size": [2, 3]}
            for r in (-1, 2)
            for a in (False, True)
        ],
        "affine_grid": [{"align_corners": a} for a in (False, True)],
        "rmsprop": [{"centered": c, "steps": s, "lr": 0.05} for c in (False, True) for s in (1, 3)],
        "grid_sample": [],
        "deform_conv2d": [],
    }
    for op, make in MAKERS.items():
        for seed, attrs in enumerate(variants.get(op, [{}])):
            problem = make(Draw(seed, size=1, plain=True))
            yield f"{op}_{seed}", replace(problem, attrs=problem.attrs | attrs)

    draw = Draw(0, size=1, plain=True)
    inputs = {"data": draw.normal(1, 2, 3, 4), "grid": 1.3 * draw.normal(1, 4, 5, 2)}
    for mode, padding, aligned in product(
        ["bilinear", "nearest", "bicubic"], ["zeros", "border", "reflection"], [False, True]
    ):
        attrs = {"mode": mode, "padding_mode": padding, "align_corners": aligned}
        yield (
            f"grid_sample_{mode}_{padding}" + "_aligned" * aligned,
            Problem("grid_sample", inputs, attrs),
        )

    inputs = {
        "data": draw.normal(2, 6, 5, 4),
        "offset": draw.normal(2, 24, 3, 2),
        "weight": draw.normal(4, 3, 2, 2),
    }
    grouped = Problem(
        "deform_conv2d", inputs, {"stride": [2, 1], "padding": [1, 0], "dilation": [1, 2]}
    )
    yield "deform_conv2d_groups", grouped
    yield (
        "deform_conv2d_mask",
        replace(
            grouped, inputs=inputs | {"bias": draw.normal(4), "mask": draw.uniform(2, 12, 3, 2)}
        ),
    )


def write_pytorch_results(folder: Path) -> None:
    for name, problem in problems():
        path = folder / f"{name}.json"
        spec = write_spec(
            path,
            record(problem, pytorch_ops.run, torch.float64, 0),
            [{"dtype": "f64"}, {"backend": "reference", "dtype": "f64"}],
        )
        path.write_text(json.dumps(spec | {"tolerance": {"rtol": 1e-11, "atol": 1e-12}}) + "\n")


def philox(counter: list[int], key: list[int]) -> list[int]:
    """Philox4x32-10, from its definition."""
    for _ in range(10):
        first, second = 0xD2511F53 * counter[0], 0xCD9E8D57 * counter[2]
        counter = [
            second >> 32 ^ counter[1] ^ key[0],
            second % 2**32,
            first >> 32 ^ counter[3] ^ key[1],
            first % 2**32,
        ]
        key = [(key[0] + 0x9E3779B9) % 2**32, (key[1] + 0xBB67AE85) % 2**32]
    return counter


def counter_stream(seed: int, name: str, pairs: int) -> tuple[list[float], list[float]]:
    """Uniform and normal values, as docs/spec.md defines them."""
    hashed = 0xCBF29CE484222325
    for byte in name.encode():
        hashed = (hashed ^ byte) * 0x100000001B3 % 2**64
    uniform, normal = [], []
    for pair in range(pairs):
        words = philox([pair, 0, hashed % 2**32, hashed >> 32], [seed % 2**32, seed >> 32])
        u, v = (((high << 32 | low) >> 12) / 2**52 for low, high in (words[:2], words[2:]))
        radius = math.sqrt(-2 * math.log(1 - u))
        uniform += [u, v]
        normal += [radius * math.cos(2 * math.pi * v), radius * math.sin(2 * math.pi * v)]
    return uniform, normal


def write_streams(folder: Path) -> None:
    legacy = np.random.RandomState(1234)
    draws = {
        "normal": legacy.normal(size=501),
        "uniform": legacy.uniform(size=50),
        "integer": legacy.randint(0, 1000, size=50),
        "wide_integer": legacy.randint(0, 10**12, size=10),
        "normal_again": legacy.normal(size=10),
    }
    uniform, normal = counter_stream(2**40 + 7, "data", 100)
    np.savez(
        folder / "streams.npz",
        allow_pickle=False,
        counter_uniform=uniform,
        counter_normal=normal,
        **draws,
    )


def write_layouts(folder: Path) -> None:
    """Each holds -3, -2, ..., 20 in the shape [2, 3, 4]."""
    values = np.arange(-3, 21).reshape(2, 3, 4)
    np.save(folder / "f16.npy", values.astype("<f2"))
    np.save(folder / "big_endian_f32.npy", values.astype(">f4"))
    np.save(folder / "fortran_big_endian_f64.npy", np.asfortranarray(values.astype(">f8")))
    np.save(folder / "i16.npy", values.astype(">i2"))
    np.savez(folder / "plain.npz", data=values.astype("<f4"))
    np.savez_compressed(folder / "compressed.npz", data=np.asfortranarray(values))
    save_file(
        {"data": torch.tensor(values).bfloat16()},
        folder / "bf16.safetensors",
        {"note": "metadata is skipped"},
    )


def main() -> None:
    """The other folders keep files of earlier format versions, which nothing can write again."""
    for name, write in {
        "pytorch": write_pytorch_results,
        "random": write_streams,
        "layouts": write_layouts,
    }.items():
        shutil.rmtree(FIXTURES / name, ignore_errors=True)
        (FIXTURES / name).mkdir(parents=True)
        write(FIXTURES / name)


if __name__ == "__main__":
    main()
