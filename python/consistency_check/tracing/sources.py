"""Finds the line of the user's code that an operator comes from."""

import contextlib
import sys
from pathlib import Path
from types import FrameType

import torch

_OWN = str(Path(__file__).parents[1])
_TORCH = str(Path(torch.__file__).parent)
_TORCH_MODULES = str(Path(_TORCH) / "nn" / "modules")


def current_line(outermost: FrameType) -> str | None:
    """The innermost that is neither PyTorch's nor this package's. Failing that, one of
    a torch.nn module."""
    in_module = None
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame is not outermost:
        file = frame.f_code.co_filename
        is_users = not file.startswith((_OWN, _TORCH, contextlib.__file__))
        if is_users or (in_module is None and file.startswith(_TORCH_MODULES)):
            in_module = f"{Path(file).name}:{frame.f_lineno}"
        if is_users:
            break
        frame = frame.f_back
    return in_module
