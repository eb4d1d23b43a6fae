"""What a user would write instead: draw, run f32 and f64 forward and backward, and call allclose.

Each case mirrors the spec of its name in configs/speed.
"""

import ctypes
import time
from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision import ops  # type: ignore[import-untyped]


@dataclass(frozen=True)
class Case:
    shapes: list[tuple[int, ...]]
    forward: Callable[..., Tensor]
    without_gradient: Callable[[], list[Tensor]] = list


def boxes() -> list[Tensor]:
    centre, size = torch.rand(2, 7, 2) * 224
    return [torch.cat([torch.randint(5, (7, 1)), centre - size / 2, centre + size / 2], dim=1)]


def spatial_transformer(data: Tensor, w1: Tensor, b1: Tensor, w2: Tensor, b2: Tensor) -> Tensor:
    theta = F.linear(F.relu(F.linear(data.flatten(1), w1, b1)), w2, b2)
    grid = F.affine_grid(theta.view(1, 2, 3), [1, 5, 10, 10], align_corners=True)
    return F.grid_sample(data, grid, align_corners=True)


CASES = {
    "deform_conv2d": Case(
        [(2, 2, 7, 7), (2, 18, 3, 3), (3, 2, 3, 3), (3,)],
        lambda *inputs: ops.deform_conv2d(*inputs, stride=2),
    ),
    "roi_align": Case(
        [(5, 3, 16, 16)], lambda data, rois: ops.roi_align(data, rois, (3, 4), 1 / 14), boxes
    ),
    "spatial_transformer": Case(
        [(1, 5, 10, 10), (10, 500), (10,), (6, 10), (6,)], spatial_transformer
    ),
    "softmax": Case([(1024, 1024)], lambda data: F.softmax(data, -1)),
    "matmul": Case([(512, 512), (512, 512)], torch.matmul),
    "conv2d": Case(
        [(4, 32, 28, 28), (32, 32, 3, 3), (32,)],
        lambda data, weight, bias: F.conv2d(data, weight, bias, padding=1),
    ),
}


def passes(case: Case, seed: int) -> bool:
    # manual_seed would also seed every kind of device, which takes longer than a small case.
    torch.default_generator.manual_seed(seed)
    drawn = [torch.randn(shape) for shape in case.shapes]
    others = case.without_gradient()
    head = None
    results = []
    for dtype in (torch.float32, torch.float64):
        inputs = [tensor.detach().to(dtype).requires_grad_() for tensor in drawn]
        output = case.forward(*inputs, *(tensor.to(dtype) for tensor in others))
        head = torch.randn(output.shape) if head is None else head
        results.append([output.detach(), *torch.autograd.grad(output, inputs, head.to(dtype))])
    close = [torch.allclose(a, b.float(), 1e-3, 1e-3) for a, b in zip(*results, strict=True)]
    return all(close)


def keep_freed_memory() -> None:
    """As the tool does. Otherwise large cases are three times slower or not, by chance."""
    trim_threshold, mmap_threshold = -1, -3
    libc = ctypes.CDLL(None)
    libc.mallopt(trim_threshold, 1 << 30)
    libc.mallopt(mmap_threshold, 32 << 20)


def seeds_per_second(case: Case, seconds: float) -> float:
    keep_freed_memory()
    torch.set_num_threads(1)
    for seed in range(3):
        passes(case, seed)
    start = time.perf_counter()
    seeds = 0
    while time.perf_counter() - start < seconds:
        passes(case, seeds)
        seeds += 1
    return seeds / (time.perf_counter() - start)
