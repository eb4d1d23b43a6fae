"""The functions of cuda/runtime/control.h, in the library that this process was started with."""

import ctypes
import os
from collections.abc import Sequence
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_uint, c_uint64, c_void_p
from typing import Any

_library = ctypes.CDLL(os.environ["CONSISTENCY_RUNTIME"])


def _function(name: str, result: Any, *arguments: Any) -> Any:
    return ctypes.CFUNCTYPE(result, *arguments)((f"consistency_sim_{name}", _library))


serve = _function("serve", None, c_int)
begin_call = _function("begin_call", c_void_p, c_uint64, c_int)
lend = _function("lend", c_void_p, c_void_p, c_size_t, c_size_t)
_name = _function(
    "name", None, c_void_p, c_char_p, c_size_t, c_size_t, POINTER(c_int64), POINTER(c_int64)
)
end_call = _function("end_call", c_char_p)
enqueue = _function("enqueue", None, c_void_p, c_char_p)
touch = _function("touch", c_void_p, c_void_p, c_size_t, c_int)
load = _function("load", c_void_p, c_char_p, c_char_p)
launch = _function(
    "launch",
    c_int,
    c_void_p,
    POINTER(c_uint),
    c_size_t,
    c_void_p,
    c_int,
    POINTER(c_uint64),
    c_size_t,
)
instructions = _function("instructions", c_uint64)


def name_tensor(
    address: int, name: str, itemsize: int, shape: Sequence[int], strides: Sequence[int]
) -> None:
    axes = c_int64 * len(shape)
    _name(address, name.encode(), itemsize, len(shape), axes(*shape), axes(*strides))
