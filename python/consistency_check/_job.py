"""Hands the functions of one check to a worker, which may have served earlier checks."""

import os
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

MODULE = "checked.py"
"""What a spec names in its calls."""

_LOADER = """\
from consistency_check._job import Pickled

kernel = Pickled(__file__, "kernel")
backward = Pickled(__file__, "backward")
reference = Pickled(__file__, "reference")
"""


def write_job(folder: Path, dumps: Callable[[object], bytes], **functions: object) -> None:
    (folder / MODULE).write_text(_LOADER)
    for name, function in functions.items():
        (folder / f"{name}.pickle").write_bytes(dumps(function))
    (folder / "job").write_bytes(os.urandom(16))


class Pickled:
    """Stands for whichever function of this name the current job has."""

    def __init__(self, module: str, name: str) -> None:
        self._job, self._file = (
            Path(module).with_name("job"),
            Path(module).with_name(f"{name}.pickle"),
        )
        self._loaded_for = b""
        self._function: Any = None

    def load(self) -> Callable[..., object]:
        job = self._job.read_bytes()
        if job != self._loaded_for:
            self._function = pickle.loads(self._file.read_bytes())
            self._loaded_for = job
        return self._function  # type: ignore[no-any-return]
