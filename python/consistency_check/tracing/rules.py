"""How an ATen operator becomes nodes of the graph. Those without a rule are decomposed
by PyTorch."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from .graph import HALVES, Graph, Shape, Value

Result = Value | Callable[[], Value] | None
Results = Value | Sequence[Result]
Lowering = Callable[..., Results]


@dataclass
class Call:
    """One use of an operator. A rule gets this, and then its arguments by name, with the first
    tensor as `x`. It gives a value for each result, or a function that makes it if it is
    ever read, or None for one that nothing should read."""

    graph: Graph
    name: str
    arguments: dict[str, Any]
    results: list[Tensor]
    """PyTorch's own, for their shapes and dtypes."""
    stores_in: torch.dtype | None
    """In the decomposition of a 16-bit operator, that type."""
    part_of: list[str]
    """The operators that are being decomposed."""
    updates: dict[str, Value] = field(default_factory=dict)
    """The rule adds the arguments that the operator changes as well."""
    differentiated: Value | None = None
    """What the gradients come from, if not the first result."""
    is_whole: bool = True
    """The rule clears it to have autograd's own operators traced after all."""

    @property
    def shape(self) -> Shape:
        return tuple(self.results[0].shape)

    @property
    def dtype(self) -> torch.dtype:
        return self.results[0].dtype

    @property
    def is_half_on_cpu(self) -> bool:
        """Many of PyTorch's kernels then round their steps, and a reference must pass
        against itself."""
        return self.dtype in HALVES and self.results[0].is_cpu

    def rounds_each_step(self) -> None:
        """Says so of the last node."""
        self.graph.nodes[-1].keys["rounds_each_step"] = True

    def gradients_round_each_step(self, *ports: int) -> None:
        self.graph.nodes[-1].rough_gradients |= dict.fromkeys(ports, "rounds_each_step")


@dataclass(frozen=True)
class Rule:
    lower: Lowering
    gradients: tuple[str, ...]
    parameters: frozenset[str]
    ignores_others: bool


RULES: dict[str, Rule] = {}


def rule(names: str, gradients: str = "") -> Callable[[Lowering], Lowering]:
    """Registers a rule for the operators of these names.

    Usually the operators that autograd runs are traced like any others. With `gradients`, the
    operator is kept whole: its gradients come from the backward passes of the rule's own nodes,
    whose bounds are tighter and know of ties. It names the arguments that autograd
    differentiates, in order.
    """

    def register(lower: Lowering) -> Lowering:
        parameters = inspect.signature(lower).parameters
        ignores_others = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
        RULES.update(
            dict.fromkeys(
                names.split(),
                Rule(lower, tuple(gradients.split()), frozenset(parameters), ignores_others),
            )
        )
        return lower

    return register
