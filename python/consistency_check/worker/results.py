"""Names what a function returned."""

from typing import Any

Values = dict[str, Any]


def named(returned: object, names: list[str]) -> Values:
    """What a function returned: one array, several in order, or some by name."""
    if isinstance(returned, dict):
        by_name = {
            f"{key}.grad" if f"{key}.grad" in names else key: x for key, x in returned.items()
        }
        if unknown := [key for key in by_name if key not in names]:
            raise ValueError(f"it returned {unknown[0]!r}, but the results are {names}")
    else:
        in_order = returned if isinstance(returned, tuple | list) else [returned]
        by_name = dict(zip(names, in_order, strict=False))
    return {name: value for name, value in by_name.items() if value is not None}


def names_for(returned: object) -> list[str]:
    """Where the spec states no results: a dict's keys, or else output, output1, output2."""
    if isinstance(returned, dict):
        return [name for name, value in returned.items() if value is not None]
    in_order = list(returned) if isinstance(returned, tuple | list) else [returned]
    while in_order and in_order[-1] is None:
        in_order.pop()
    return [f"output{place or ''}" for place in range(len(in_order))]
