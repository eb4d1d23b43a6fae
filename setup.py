"""Builds the program, and puts it inside the Python package."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_py import build_py

ROOT = Path(__file__).parent


def cmake_options() -> str:
    """For a first build. Without a toolkit, the simulator takes CUDA's headers from PyPI's."""
    found = [folder for place in sys.path for folder in Path(place).glob("nvidia/cu*/include")]
    headers = [f"-DCONSISTENCY_CUDA_HEADERS='{folder}'" for folder in found]
    own = ["-DCONSISTENCY_FEW_UNITS=ON", "-DCONSISTENCY_TESTS=OFF", *headers[:1]]
    return " ".join([*own, os.environ.get("CMAKE_OPTIONS", "")])


class BuildWithProgram(build_py):
    def run(self) -> None:
        super().run()
        if self.editable_mode:
            return
        prefix = Path(self.build_lib, "consistency_check/program")
        shutil.rmtree(prefix, ignore_errors=True)
        subprocess.run(["make", "-C", ROOT, f"CMAKE_OPTIONS={cmake_options()}"], check=True)
        subprocess.run([ROOT / "packaging/stage", ROOT / "build", prefix], check=True)
        # The C++ library is for the other packages.
        shutil.rmtree(prefix / "lib/cmake")
        for archive in prefix.glob("lib/consistency-check/*.a"):
            archive.unlink()


class WheelForAnyPython(bdist_wheel):
    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", super().get_tag()[2]


class WithMachineCode(Distribution):
    def has_ext_modules(self) -> bool:
        return True


setup(
    cmdclass={"build_py": BuildWithProgram, "bdist_wheel": WheelForAnyPython},
    distclass=WithMachineCode,
)
