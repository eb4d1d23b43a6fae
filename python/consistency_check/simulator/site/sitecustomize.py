"""Python runs this at its start wherever the simulator is preloaded. It fits PyTorch and Triton to
the simulated device as soon as each is imported."""

import importlib
import importlib.abc
import importlib.machinery
import importlib.util
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

HERE = Path(__file__).resolve().parent
FITTINGS = {"torch": "aten", "triton": "triton_driver"}
# Under a name of its own, so that it does not decide which consistency_check a program imports.
PACKAGE = "_consistency_simulator"


class Fitter(importlib.abc.MetaPathFinder):
    def find_spec(
        self, name: str, path: Sequence[str] | None, _: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name not in FITTINGS:
            return None
        others = (finder.find_spec(name, path) for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, others), None)
        if spec is None or spec.loader is None:
            return None
        loader: Any = spec.loader
        run = loader.exec_module

        def run_and_fit(module: ModuleType) -> None:
            run(module)
            importlib.import_module(f"{PACKAGE}.{FITTINGS[name]}").install()

        loader.exec_module = run_and_fit
        return spec


def run_the_hidden_one() -> None:
    rest = [entry for entry in sys.path if Path(entry).resolve() != HERE]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", rest)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


sys.modules[PACKAGE] = ModuleType(PACKAGE)
sys.modules[PACKAGE].__path__ = [str(HERE.parent)]
sys.meta_path.insert(0, Fitter())
run_the_hidden_one()
