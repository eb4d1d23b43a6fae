"""Pickles a test's functions for a worker."""

import io
import marshal
import sys
from contextvars import Context, ContextVar
from types import CodeType
from typing import Any

import cloudpickle  # type: ignore[import-untyped]


def _variable(name: str, keywords: dict[str, object]) -> ContextVar[object]:
    return ContextVar(name, **keywords)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, obj: Any) -> Any:
        # cloudpickle drops the name of a function's file, which explanations point to.
        if isinstance(obj, CodeType):
            return marshal.loads, (marshal.dumps(obj),)
        if type(obj).__module__ == "torch" and type(obj).__name__ == "memory_format":
            return getattr, (sys.modules["torch"], str(obj).removeprefix("torch."))
        # The hooks on Hugging Face's modules hold one. The worker gets a new one, with its default.
        if isinstance(obj, ContextVar):
            try:
                return _variable, (obj.name, {"default": Context().run(obj.get)})
            except LookupError:
                return _variable, (obj.name, {})
        return super().reducer_override(obj)


def dumps(function: object) -> bytes:
    with io.BytesIO() as file:
        _Pickler(file).dump(function)
        return file.getvalue()
