"""The OpInfo entries on which PyTorch itself is wrong. docs/benchmarks.md shows each."""

from typing import Any

FAULTS: set[str] = set()


def is_known_fault(name: str, inputs: list[Any]) -> bool:
    return name in FAULTS and bool(inputs)
