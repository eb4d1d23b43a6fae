"""Pickles a test's functions for a worker."""

import io
import marshal
import sys
from types import CodeType
from typing import Any

import cloudpickle  # type: ignore[import-untyped]


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, obj: Any) -> Any:
        # cloudpickle drops the name of a function's file, which explanations point to.
        if isinstance(obj, CodeType):
            return marshal.loads, (marshal.dumps(obj),)
        if type(obj).__module__ == "torch" and type(obj).__name__ == "memory_format":
            return getattr, (sys.modules["torch"], str(obj).removeprefix("torch."))
        return super().reducer_override(obj)


def dumps(function: object) -> bytes:
    with io.BytesIO() as file:
        _Pickler(file).dump(function)
        return file.getvalue()
