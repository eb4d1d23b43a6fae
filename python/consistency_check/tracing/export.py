"""A graph as the JSON of a trace."""

from collections import Counter
from dataclasses import replace
from typing import Any

from .graph import Node, Value, dtype_name

Json = dict[str, Any]


def _live(nodes: list[Node], wanted: set[int]) -> list[Node]:
    kept = []
    needed = set(wanted)
    for node in reversed(nodes):
        if any(x and x.number in needed for x in node.outputs):
            kept.append(node)
            needed |= {x.number for x in node.reads()}
    return kept[::-1]


class Export:
    """Keeps the nodes that lead to `wanted`, without the copies that only rename or
    store a result."""

    def __init__(self, nodes: list[Node], wanted: set[int]) -> None:
        self.nodes: list[Node] = []
        self.renamed: dict[int, int] = {}
        live = _live(nodes, wanted)
        readers = Counter(x.number for node in live for x in node.reads())
        named = set(wanted)
        makers: dict[int, tuple[Node, int]] = {}
        for node in live:
            source, copy = node.inputs[0] if node.inputs else None, node.outputs[0]
            if (
                node.op == "reshape"
                and not node.incoming
                and source
                and copy
                and self.number(source) in makers.keys() - named
            ):
                maker, port = makers[self.number(source)]
                made = maker.outputs[port]
                assert made is not None
                is_same = dtype_name(made.stored) == dtype_name(copy.stored)
                is_narrowed = (
                    made.is_float and copy.is_float and made.stored.itemsize > copy.stored.itemsize
                )
                if is_same or (
                    is_narrowed and made.stored.itemsize >= 4 and readers[made.number] == 1
                ):
                    maker.outputs[port] = replace(made, stored=copy.stored)
                    self.renamed[copy.number] = made.number
                    readers[made.number] += readers[copy.number] - 1
                    if copy.number in named:
                        named.add(made.number)
                    continue
            self.nodes.append(node)
            makers |= {x.number: (node, port) for port, x in enumerate(node.outputs) if x}

    def number(self, value: Value) -> int:
        return self.renamed.get(value.number, value.number)

    def node(self, node: Node) -> Json:
        outputs = [
            x and {"tensor": self.number(x), "dtype": dtype_name(x.stored)} for x in node.outputs
        ]
        entry = {"op": node.op, "dtype": dtype_name(node.dtype), **node.keys}
        if node.inputs:
            entry["inputs"] = [
                x and {"tensor": self.number(x), "shape": x.shape} for x in node.inputs
            ]
        if node.indices:
            entry["indices"] = self.number(node.indices)
        if node.incoming:
            return entry | {"incoming": self.number(node.incoming), "gradients": outputs}
        return entry | {"results": outputs}
