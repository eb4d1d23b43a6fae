import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "python"))


@pytest.fixture
def built_program(monkeypatch):
    """For the Python package to find."""
    monkeypatch.setenv("CONSISTENCY_CHECK", str(ROOT / "build/consistency-check"))


@pytest.fixture
def tool(tmp_path):
    """Runs the tool in a scratch folder, with this Python as its interpreter."""

    def run(*arguments, python=sys.executable):
        return subprocess.run(
            [ROOT / "build/consistency-check", *arguments],
            cwd=tmp_path,
            env=os.environ | {"CONSISTENCY_PYTHON": str(python), "CONSISTENCY_SEED": "0"},
            capture_output=True,
            text=True,
            check=False,
        )

    return run


@pytest.fixture
def check(tool, tmp_path):
    """The JSON report on a spec, beside a k.py that holds `code`."""

    def run(spec, code="", *arguments):
        (tmp_path / "k.py").write_text(code)
        (tmp_path / "spec.json").write_text(json.dumps(spec))
        return json.loads(tool("spec.json", "--format", "json", *arguments).stdout)

    return run
