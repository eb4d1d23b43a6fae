"""Sees values leave PyTorch by ways that the dispatcher does not."""

from collections.abc import Callable, Sequence
from typing import Any

from torch.overrides import TorchFunctionMode

from .graph import UntraceableError
from .recorder import Arguments, Recorder


class EscapeWatcher(TorchFunctionMode):
    ESCAPES = frozenset(
        ["numpy", "tolist", "data_ptr", "__array__", "__dlpack__", "__cuda_array_interface__"]
    )

    def __init__(self, recorder: Recorder) -> None:
        super().__init__()
        self.recorder = recorder

    def __torch_function__(
        self,
        func: Callable[..., object],
        types: object,
        args: Sequence[Any] = (),
        kwargs: Arguments | None = None,
    ) -> object:
        recorder, name = self.recorder, getattr(func, "__name__", "")
        if name in self.ESCAPES and not recorder.is_paused:
            with recorder.paused():
                if recorder.memory.contents(args[0]).depends_on_inputs:
                    raise UntraceableError(f"its values leave PyTorch, through {name}()")
        return func(*args, **(kwargs or {}))
