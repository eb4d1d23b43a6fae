"""Each operator written out from a few primitives, into any one of which a fault can be planted."""

import random
from dataclasses import dataclass

import pytorch_ops
import torch
from problem import Json, Tensors
from torch import Tensor


def rounded(x: Tensor, to: Tensor) -> Tensor:
    """`to`, with the gradient passing through to `x`."""
    return x + (to - x).detach()


@dataclass
class Kernels:
    """Correct f32 kernels, but for `fault`."""

    fault: str
    storage: torch.dtype
    seed: int

    def total(self, terms: Tensor) -> Tensor:
        """Over the last axis."""
        if self.fault == "last term dropped":
            return terms[..., :-1].sum(-1)
        if self.fault != "16-bit accumulator":
            return terms.sum(-1)
        # An f16 accumulator is finer than bf16 can store, so a bf16 kernel gets a bf16 one.
        accumulator = torch.bfloat16 if self.storage == torch.bfloat16 else torch.float16
        total = torch.zeros_like(terms[..., 0])
        for term in terms.unbind(-1):
            total = rounded(total + term, (total + term).to(accumulator).float())
        return total

    def contract(self, a: Tensor, b: Tensor) -> Tensor:
        if self.fault == "TF32 operands":
            a, b = (
                rounded(x, ((x.detach().view(torch.int32) + 0x1000) & ~0x1FFF).view(torch.float32))
                for x in (a, b)
            )
        return self.total(a * b)

    def lose_one(self, updates: Tensor) -> Tensor:
        kept = updates.flatten().clone()
        if candidates := kept.nonzero().flatten().tolist():
            kept[random.Random(self.seed).choice(candidates)] = 0
        return kept.reshape(updates.shape)

    def corners(self, data: Tensor, y: Tensor, x: Tensor) -> Tensor:
        """The weighted corners, [N, C, points, 4], of [N, C, H, W] at [N, 1 or C, points]."""
        height, width = data.shape[2:]
        y, x = y.unsqueeze(-1), x.unsqueeze(-1)
        lower, right = torch.tensor([0, 0, 1, 1]), torch.tensor([0, 1, 0, 1])
        down, across = y - y.floor(), x - x.floor()
        weights = torch.where(lower == 1, down, 1 - down) * torch.where(
            right == 1, across, 1 - across
        )
        rows, columns = y.floor().long() + lower, x.floor().long() + right
        weights = weights * ((rows >= 0) & (rows < height) & (columns >= 0) & (columns < width))
        if self.fault == "bilinear corner missing":
            weights = weights * torch.tensor([1, 1, 1, 0])
        places = (rows.clamp(0, height - 1) * width + columns.clamp(0, width - 1)).flatten(2)
        pixels = data.flatten(2).gather(2, places.expand(-1, data.shape[1], -1))
        if self.fault == "lost update":
            pixels.register_hook(self.lose_one)  # type: ignore[no-untyped-call]
        return pixels.reshape(*pixels.shape[:2], -1, 4) * weights

    def deform_conv2d(self, attrs: Json, x: Tensors) -> Tensor:
        data, weight, offset = x["data"], x["weight"], x["offset"]
        count, channels = data.shape[:2]
        kernel, out = weight.shape[2:], offset.shape[2:]
        offsets = offset.reshape(count, -1, *kernel, 2, *out)
        grids = torch.meshgrid(*(torch.arange(n) for n in (*kernel, *out)), indexing="ij")

        def per_channel(maps: Tensor) -> Tensor:
            return maps.repeat_interleave(channels // offsets.shape[1], 1).flatten(2)

        def coordinate(axis: int) -> Tensor:
            unmoved = (
                grids[axis] * attrs["dilation"][axis]
                + grids[2 + axis] * attrs["stride"][axis]
                - attrs["padding"][axis]
            )
            return per_channel(unmoved + offsets[:, :, :, :, axis])

        columns = self.corners(data, coordinate(0), coordinate(1)).sum(-1)
        if "mask" in x:
            columns = columns * per_channel(x["mask"].reshape(count, offsets.shape[1], -1))
        groups = channels // weight.shape[1]
        columns = columns.reshape(count, groups, 1, -1, out.numel()).transpose(-1, -2)
        output = self.contract(
            columns, weight.reshape(groups, len(weight) // groups, 1, -1)
        ).reshape(count, -1, *out)
        return output + x["bias"][:, None, None] if "bias" in x else output

    def roi_align(self, attrs: Json, x: Tensors) -> Tensor:
        data, bins = x["data"], attrs["output_size"]
        starts, ends = (x["rois"][:, 1:] * attrs["spatial_scale"] - 0.5 * attrs["aligned"]).split(
            2, 1
        )
        sides = (
            ends - starts if attrs["aligned"] else (ends - starts).clamp(min=1)
        ) / torch.tensor(bins[::-1])

        def samples(box: int, axis: int) -> Tensor:
            side: Tensor = sides[box, 1 - axis]
            start: Tensor = starts[box, 1 - axis]
            count = attrs["sampling_ratio"] if attrs["sampling_ratio"] > 0 else int(side.ceil())
            return (
                start
                + torch.arange(bins[axis])[:, None] * side
                + (torch.arange(count) + 0.5) * side / count
            )

        boxes, fault = [], self.fault
        for box, image in enumerate(x["rois"][:, 0].long()):
            y, across = samples(box, 0)[:, None, :, None], samples(box, 1)[None, :, None, :]
            y, across = y + 0 * across, across + 0 * y
            inside = (y >= -1) & (y <= data.shape[2]) & (across >= -1) & (across <= data.shape[3])
            self.fault = "" if fault == "lost update" and box > 0 else fault
            corners = self.corners(
                data[image][None],
                y.clamp(0, data.shape[2] - 1).reshape(1, 1, -1),
                across.clamp(0, data.shape[3] - 1).reshape(1, 1, -1),
            )
            values = (corners.sum(-1).reshape(data.shape[1], *y.shape) * inside).flatten(-2)
            boxes.append(
                self.total(values) / values.shape[-1] if values.numel() else values.sum(-1)
            )
        return torch.stack(boxes)

    def affine_grid(self, theta: Tensor, size: list[int], align_corners: bool) -> Tensor:
        y, x = torch.meshgrid(
            *(torch.linspace(-1, 1, n) * (1 if align_corners else (n - 1) / n) for n in size),
            indexing="ij",
        )
        return self.contract(
            torch.stack([x, y, torch.ones_like(x)], -1)[:, :, None], theta.reshape(-1, 1, 1, 2, 3)
        )

    def grid_sample(self, data: Tensor, grid: Tensor, align_corners: bool) -> Tensor:
        def pixels(axis: int, size: int) -> Tensor:
            shifted = grid[..., axis].reshape(len(grid), 1, -1) + 1
            return shifted / 2 * (size - 1) if align_corners else (shifted * size - 1) / 2

        output = self.total(self.corners(data, pixels(1, data.shape[2]), pixels(0, data.shape[3])))
        return output.reshape(*data.shape[:2], *grid.shape[1:3])

    def output_of(self, op: str, attrs: Json, x: Tensors) -> Tensor:
        match op:
            case "deform_conv2d":
                return self.deform_conv2d(attrs, x)
            case "roi_align":
                return self.roi_align(attrs, x)
            case "affine_grid":
                return self.affine_grid(x["theta"], attrs["output_size"], attrs["align_corners"])
            case "grid_sample":
                return self.grid_sample(x["data"], x["grid"], attrs["align_corners"])
            case "spatial_transformer":
                return self.grid_sample(
                    x["data"], self.affine_grid(x["theta"], attrs["output_size"], True), True
                )
            case "linear":
                return self.contract(x["data"][..., None, :], x["weight"]) + x.get("bias", 0)
            case _:
                return pytorch_ops.output_of(op, attrs, x)

    def run(self, op: str, attrs: Json, inputs: Tensors) -> Tensors:
        if op != "rmsprop":
            return {"output": self.output_of(op, attrs, inputs)}
        # The spec has eps inside the root. PyTorch's optimizer, with it outside, is the fault.
        if self.fault == "eps outside the root":
            return pytorch_ops.rmsprop(attrs | {"eps_placement": "outside"}, inputs)
        return rmsprop(attrs, inputs)

    def store(self, result: Tensor) -> Tensor:
        if self.fault == "all zeros":
            return torch.zeros_like(result, dtype=self.storage)
        stored = (
            (result * (1 + 1e-4) if self.fault == "scaled by 1 + 1e-4" else result)
            .to(self.storage, copy=True)
            .contiguous()
        )
        if self.fault == "truncating cast":
            stored = torch.where(
                stored.abs() > result.abs(), stored.nextafter(torch.zeros_like(stored)), stored
            )
        if self.fault == "last elements unwritten":
            stored.view(-1)[-3:] = 0
        return stored


def rmsprop(attrs: Json, inputs: Tensors) -> Tensors:
    """One step from zero states, with eps inside the root."""
    g = inputs["grad"] * attrs["rescale_grad"] + attrs["weight_decay"] * inputs["weight"]
    if limit := attrs["clip_gradient"]:
        g = g.clamp(-limit, limit)
    n, mean = (1 - attrs["alpha"]) * g * g, (1 - attrs["alpha"]) * g
    delta = -attrs["lr"] * g / ((n - mean * mean if attrs["centered"] else n) + attrs["eps"]).sqrt()
    weight = inputs["weight"] + delta
    if limit := attrs["clip_weights"]:
        weight = weight.clamp(-limit, limit)
    return {"weight": weight, "n": n} | (
        {"mean": mean, "delta": delta} if attrs["centered"] else {}
    )
