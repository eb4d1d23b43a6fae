"""A product in Triton, for the GPU bundle, the tests and the benchmark."""

import torch
import triton
import triton.language as tl


@triton.jit
def product_kernel(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    rows: tl.tensor,
    columns: tl.tensor,
    depth: tl.tensor,
    tile: tl.constexpr,
) -> None:
    down = tl.program_id(0) * tile + tl.arange(0, tile)[:, None]
    across = tl.program_id(1) * tile + tl.arange(0, tile)[None, :]
    sums = tl.zeros((tile, tile), tl.float32)
    for start in range(0, depth, 32):
        k = start + tl.arange(0, 32)
        left = tl.load(a + down * depth + k[None, :], (down < rows) & (k[None, :] < depth), 0.0)
        right = tl.load(
            b + k[:, None] * columns + across, (k[:, None] < depth) & (across < columns), 0.0
        )
        sums = tl.dot(left, right, sums)
    tl.store(c + down * columns + across, sums, (down < rows) & (across < columns))


def product(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    (rows, depth), columns = a.shape, b.shape[1]
    c = a.new_empty(rows, columns)
    product_kernel[triton.cdiv(rows, 64), triton.cdiv(columns, 64)](
        a, b, c, rows, columns, depth, 64
    )
    return c
