"""The operators that interpolate, written in the primitives that can hold a fault."""

import torch
from faulty_primitives import Primitives
from problem import Json, Tensors
from torch import Tensor


class Samplers(Primitives):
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
        pixels = self.picked(data.flatten(2).gather(2, places.expand(-1, data.shape[1], -1)))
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

    def interpolate(self, data: Tensor, size: list[int], align_corners: bool) -> Tensor:
        def pixels(old: int, new: int) -> Tensor:
            if align_corners:
                return torch.arange(new) * ((old - 1) / max(new - 1, 1))
            return ((torch.arange(new) + 0.5) * (old / new) - 0.5).clamp(0, old - 1)

        y, x = torch.meshgrid(*map(pixels, data.shape[2:], size), indexing="ij")
        y, x = (axis.reshape(1, 1, -1).expand(len(data), 1, -1) for axis in (y, x))
        return self.total(self.corners(data, y, x)).reshape(*data.shape[:2], *size)
