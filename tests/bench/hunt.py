"""Hunts for the bugs in tests/hunted, each from its ordinary spec and in the default time."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).resolve().parents[1] / "hunted"
TARGET = 18


def spec_of(report: dict[str, Any]) -> dict[str, Any]:
    context = report["context"]
    if "args" in context:
        own = {"backend": "source", "file": str(FOLDER / "kernels.cu")} | context
    else:
        own = {"backend": "python"} | {key: f"{FOLDER}/{call}" for key, call in context.items()}
    return dict(report["spec"]) | {"contexts": [own | {"dtype": "f32"}]}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", type=Path)
    parser.add_argument("--seed", default="0")
    options = parser.parse_args()
    os.environ.setdefault("CONSISTENCY_PYTHON", sys.executable)
    reports, found = json.loads((FOLDER / "reports.json").read_text()), 0
    print("| report | seconds | findings of its kind |\n|---|--:|---|")
    for report in reports:
        with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
            json.dump(spec_of(report), file)
            file.flush()
            arguments = [file.name, f"--seed={options.seed}", "--format=json"]
            subprocess.run([options.tool, *arguments], capture_output=True, check=True)
            start = time.monotonic()
            done = subprocess.run(
                [options.tool, "hunt", *arguments], capture_output=True, check=False
            )
        findings = [x["finding"] for x in json.loads(done.stdout)["cases"] if "finding" in x]
        rules = [
            x["rule"]
            for x in findings
            if x["kind"] == report["kind"] and not x["rule"].endswith(" is 0")
        ]
        found += bool(rules)
        print(
            f"| {report['report']} | {time.monotonic() - start:.0f} | {'; '.join(rules)} |",
            flush=True,
        )
    print(f"\nFound {found} of {len(reports)}.")
    return 0 if found >= TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
