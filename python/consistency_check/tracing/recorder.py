"""Watches PyTorch's dispatcher while a function runs, forward and backward, and builds
its graph."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from types import FrameType
from typing import Any, cast

import torch
from torch import Tensor
from torch._decomp import decomposition_table
from torch._ops import OpOverload
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from . import elementwise, images, indexing, layers, reductions  # noqa: F401  They fill RULES.
from .graph import HALVES, Graph, Node, UntraceableError, Value
from .memory import Memory
from .rules import RULES, Call, Result, Results
from .sources import current_line

Arguments = dict[str, Any]

UNSET = frozenset(
    ["empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided"]
)
FILLED = frozenset(
    ["zeros_like", "ones_like", "full_like", "new_zeros", "new_ones", "new_full", "zero"]
)
"""These and the unset ones take only a shape from their argument."""
OTHER_VIEWS = frozenset(["_unsafe_view", "lift_fresh", "unsafe_split", "unsafe_split_with_sizes"])
PLACEMENT = frozenset(["layout", "device", "pin_memory", "memory_format", "non_blocking"])
"""Arguments that change no value."""
OPAQUE_GRADIENTS = frozenset(
    ["softshrink", "hardshrink", "multi_margin_loss", "multilabel_margin_loss_forward"]
)
"""These are decomposed, and still kept whole, since PyTorch cannot decompose their
backward passes."""


def _tensors(*nested: object) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(nested) if isinstance(leaf, Tensor)]


@cache
def _is_composite(op: OpOverload) -> bool:
    return torch._C._dispatch_has_kernel_for_dispatch_key(
        op.name(), torch._C.DispatchKey.CompositeImplicitAutograd
    )


def _named(op: OpOverload, args: Sequence[Any], kwargs: Arguments) -> Arguments:
    """With the defaults, and "x" for the first tensor."""
    named = {}
    for place, argument in enumerate(op._schema.arguments):
        name = "x" if argument.name in ("self", "input") else argument.name
        named[name] = (
            args[place] if place < len(args) else kwargs.get(argument.name, argument.default_value)
        )
    return named


def _invoke(function: Callable[..., object], op: OpOverload, arguments: Arguments) -> object:
    pairs = list(zip(op._schema.arguments, arguments.values(), strict=True))
    return function(
        *(x for a, x in pairs if not a.kwarg_only),
        **{a.name: x for a, x in pairs if a.kwarg_only and x != a.default_value},
    )


@dataclass
class Whole:
    """A call whose gradients come from its own nodes, in place of what autograd runs."""

    tape: list[Node]
    result: Value
    operands: int


class Recorder(TorchDispatchMode):
    """Every operator really runs, on example values, which gives its shapes and folds constants.
    After the first that cannot be traced, it keeps the `problem` and only watches."""

    def __init__(self, outermost: FrameType) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.graph = Graph()
        self.memory = Memory(self.graph)
        self.problem = ""
        self.is_paused = False
        self._outermost = outermost
        self._decomposing: list[OpOverload] = []
        self._stores_in: torch.dtype | None = None
        self._sources: dict[int, dict[str, str]] = {}
        self._wholes: dict[int, Whole] = {}

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Or importing that would take longer than most checks.

    @contextmanager
    def paused(self) -> Iterator[None]:
        """For the recorder's own work. What cannot be traced there becomes the problem."""
        was_paused, self.is_paused = self.is_paused, True
        try:
            yield
        except UntraceableError as error:
            self.give_up(str(error))
        finally:
            self.is_paused = was_paused

    def give_up(self, reason: str) -> None:
        where = current_line(self._outermost) or self.graph.source["where"]
        self.problem = self.problem or (f"at {where}, {reason}" if where else reason)

    def __torch_dispatch__(
        self,
        func: OpOverload,
        types: object,
        args: Sequence[Any] = (),
        kwargs: Arguments | None = None,
    ) -> object:
        kwargs = kwargs or {}
        if self.is_paused or self.problem or self._is_view(func):
            return func(*args, **kwargs)
        if self._decomposing:
            return self._record(func, args, kwargs)
        self._note_source(func, args, kwargs)
        try:
            for tensor in _tensors(args, kwargs):
                self.memory.check_untouched(tensor)
            return self._record(func, args, kwargs)
        except UntraceableError as error:
            self.give_up(str(error))
            return func(*args, **kwargs)

    @staticmethod
    def _is_view(op: OpOverload) -> bool:
        return (
            op.namespace == "aten"
            and not _is_composite(op)
            and (op.is_view or torch.Tag.inplace_view in op.tags or op._opname in OTHER_VIEWS)
        )

    def _autograd_number(self, *operands: object) -> int | None:
        """Of the autograd node that the operator in hand has just been given."""
        has_node = torch.is_grad_enabled() and any(x.requires_grad for x in _tensors(operands))
        return (
            torch._C._autograd._get_sequence_nr() - 1
            if has_node and not self._decomposing
            else None
        )

    def _note_source(self, op: OpOverload, args: Sequence[Any], kwargs: Arguments) -> None:
        what = op._opname.strip("_").removeprefix("native_").removesuffix("_forward")
        line = current_line(self._outermost)
        if line is None and (node := torch._C._current_autograd_node()):
            self._note_gradient_source(node._sequence_nr())
            return
        self.graph.source = {"what": what, "where": line or "the call"}
        if (number := self._autograd_number(args, kwargs)) is not None:
            self._sources.setdefault(number, self.graph.source)

    def _note_gradient_source(self, number: int) -> None:
        # A view has no entry, and takes that of the operator before it.
        forward = self._sources.get(number) or self._sources.get(
            max((n for n in self._sources if n < number), default=-1)
        )
        if forward:
            self.graph.source = forward | {"what": f"the gradient of {forward['what']}"}

    def _depends(self, *nested: object) -> bool:
        return any(self.memory.contents(x).depends_on_inputs for x in _tensors(nested))

    def _record(self, op: OpOverload, args: Sequence[Any], kwargs: Arguments) -> object:
        name = op._opname
        if op.namespace == "prims":
            return self._expand(op, partial(cast(Any, op).prim_impl, *args, **kwargs))
        if name.startswith("_assert"):
            return op(*args, **kwargs)
        if name == "_efficientzerotensor":  # It has no memory to follow.
            return self._record_factory(name, torch.zeros(*args, **kwargs))
        if _is_composite(op):
            return self._expand(op, partial(op.decompose, *args, **kwargs))
        targets = [a.name for a in op._schema.arguments if a.alias_info and a.alias_info.is_write]
        if targets and name not in RULES or any(a.is_out for a in op._schema.arguments):
            return self._record_in_place(op, args, kwargs)
        if torch.Tag.nondeterministic_seeded in op.tags and name not in RULES:
            raise UntraceableError(f"{name} draws random numbers")

        arguments = _named(op, args, kwargs)
        operands = _tensors(args, kwargs)
        if name in UNSET or name in FILLED or not operands:
            return self._record_factory(name, op(*args, **kwargs))
        is_ruled = op.namespace == "aten" and name in RULES
        if self._depends(operands):
            if (
                not is_ruled
                and {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(op.tags)
                and not self._is_fixed_move(name, arguments)
            ):
                raise UntraceableError("its control flow, or a shape, depends on the data")
            return self._lower(op, arguments)
        return self._record_constant(op, arguments)

    def _record_factory(self, name: str, made: object) -> object:
        for tensor in _tensors(made):
            if name in UNSET:
                tensor.zero_()
                missing = (
                    "it reads a tensor that no operator has written, as after an "
                    "extension or a Triton kernel"
                )
                self.memory.set_constant(tensor, "" if self._decomposing else missing)
            else:
                self._fold(tensor)
        return made

    def _fold(self, tensor: Tensor) -> None:
        """A computed constant, such as a linspace. Another kernel may round its
        fractions otherwise."""
        finite = (
            tensor[tensor.isfinite()].double()
            if tensor.is_floating_point() and tensor.itemsize > 1
            else None
        )
        if finite is None or (finite == finite.round()).all():
            self.memory.set_constant(tensor)
            return
        error = torch.finfo(tensor.dtype).eps * finite.abs().max().item()
        is_rounded_once = bool((finite == finite[0]).all())
        self.memory.write(
            tensor,
            self.graph.constant(tensor, error / 2 if is_rounded_once else error),
            depends_on_inputs=False,
        )

    def _record_constant(self, op: OpOverload, arguments: Arguments) -> object:
        """Integers and masks are folded. Real arithmetic is traced all the same, since
        it rounds."""
        is_exact = not any(
            self.memory.contents(x).views or self.memory.contents(x).missing
            for x in _tensors(arguments)
        )
        if "running_mean" not in arguments:
            made = _invoke(op, op, arguments)
            has_floats = any(x.is_floating_point() for x in _tensors(made))
            if not has_floats or (
                is_exact and op._opname in indexing.MOVES | {"clone", "cat", "stack"}
            ):
                for tensor in _tensors(made):
                    self.memory.set_constant(tensor)
                return made
        try:
            return self._lower(op, arguments)
        except UntraceableError:
            made = _invoke(op, op, arguments)
            for tensor in _tensors(made):
                self._fold(tensor)
            return made

    def _record_in_place(self, op: OpOverload, args: Sequence[Any], kwargs: Arguments) -> object:
        """As its functional twin, and then a write."""
        outs = [a.name for a in op._schema.arguments if a.is_out]
        name = (
            op._opname
            if outs
            else op._opname.removesuffix("_").replace("__i", "__", op._opname.startswith("__i"))
        )
        own = [(a.name, str(a.type)) for a in op._schema.arguments if not a.is_out]
        packet = (
            getattr(torch.ops.aten, name + "_" * name.startswith("__"), None)
            if op.namespace == "aten"
            else None
        )
        twins = [getattr(packet, overload) for overload in packet.overloads()] if packet else []
        twins = [
            t
            for t in twins
            if not t._schema.is_mutable
            and [
                (a.name, str(a.type))
                for a in t._schema.arguments
                if a.name not in PLACEMENT | {"dtype"} - dict(own).keys()
            ]
            == [x for x in own if x[0] not in PLACEMENT]
        ]
        if not twins:
            raise UntraceableError(
                f"{op._opname} draws random numbers"
                if torch.Tag.nondeterministic_seeded in op.tags
                else f"{op.name()} is opaque"
            )
        targets = _tensors([kwargs[out] for out in outs] or args[0])
        results = _tensors(
            self._record(twins[0], args, {k: x for k, x in kwargs.items() if k not in outs})
        )
        is_constant = not any(self.memory.contents(x).views for x in (*results, *targets))
        writes = (
            []
            if is_constant
            else [
                (x, self.memory.read(r), self._depends(r), self.memory.before_write(x))
                for x, r in zip(targets, results, strict=True)
            ]
        )
        made = op(*args, **kwargs)
        for target, value, depends, rest in writes:
            if target.numel():
                self.memory.write(target, value, depends_on_inputs=depends, rest=rest)
        for target in targets if is_constant else ():
            self.memory.set_constant(target)
        return made

    def _is_fixed_move(self, name: str, arguments: Arguments) -> bool:
        return (
            name in indexing.MOVES
            and "x" in arguments
            and not self._depends([x for key, x in arguments.items() if key != "x"])
        )

    def _lower(self, op: OpOverload, arguments: Arguments) -> object:
        name = op._opname if op.namespace == "aten" else ""
        passed = {key: x for key, x in arguments.items() if key not in PLACEMENT}
        if self._is_fixed_move(name, arguments):
            move = partial(
                indexing.follow_move, run=lambda changes: _invoke(op, op, arguments | changes)
            )
            return self._apply(
                op,
                arguments,
                move,
                {"x": arguments["x"]},
                ("x",) if name in indexing.REPEATING_MOVES else (),
            )
        rule = RULES.get(name)
        if rule and (rule.ignores_others or passed.keys() <= rule.parameters):
            if name in ("copy", "fill"):
                del passed["x"]
            return self._apply(op, arguments, rule.lower, passed, rule.gradients)
        if op in decomposition_table:
            gradients = ("x",) if name in OPAQUE_GRADIENTS else ()
            return self._apply(op, arguments, partial(self._decompose, op), passed, gradients)
        raise UntraceableError(
            f"{op.name()} has no definition here" if name else f"{op.name()} is opaque"
        )

    def _apply(
        self,
        op: OpOverload,
        arguments: Arguments,
        lower: Callable[..., Results],
        passed: Arguments,
        gradients: Sequence[str],
    ) -> object:
        depends = self._depends(passed)
        values = tree_map_only(Tensor, self.memory.read, passed)
        is_tensor = dict(
            zip(arguments, ("Tensor" in str(a.type) for a in op._schema.arguments), strict=True)
        )
        differentiated = [key for key in gradients if is_tensor.get(key)]
        number = self._autograd_number([arguments[key] for key in differentiated])
        for operand, key in enumerate(differentiated, 1):
            if isinstance(values[key], Value) and number is not None:
                values[key] = replace(values[key], operand=operand)
        rests = {
            key: self.memory.before_write(x)
            for key, x in arguments.items()
            if key.startswith("running_") and x is not None
        }

        made = _invoke(op, op, arguments)
        call = Call(
            self.graph,
            op._opname,
            arguments,
            _tensors(made),
            self._stores_in,
            [outer._opname for outer in self._decomposing],
        )
        if not any(x.numel() for x in call.results):
            return made
        start = len(self.graph.nodes)
        lowered = lower(call, **values)
        results = [lowered] if isinstance(lowered, Value) else list(lowered)
        if number is not None and call.is_whole and isinstance(results[0], Value):
            self._wholes[number] = Whole(
                self.graph.nodes[start:], call.differentiated or results[0], len(differentiated)
            )
        for place, tensor in enumerate(call.results):
            self._bind(
                tensor,
                results[place] if place < len(results) else None,
                depends=depends,
                maker=op._opname,
            )
        for key, value in call.updates.items():
            self.memory.write(
                arguments[key],
                replace(value, operand=0),
                depends_on_inputs=depends,
                rest=rests[key],
            )
        return made

    def _bind(self, tensor: Tensor, value: Result, *, depends: bool, maker: str) -> None:
        if not isinstance(value, Value) or not tensor.numel():
            self.memory.set_constant(
                tensor, f"it reads a result of {maker} that has no definition here"
            )
            contents = self.memory.contents(tensor)
            contents.depends_on_inputs = depends
            if callable(make := value):
                contents.make = lambda: self.memory.write(tensor, make(), depends_on_inputs=depends)
            return
        if not self._decomposing:
            value = replace(value, operand=0)
        if (
            self._stores_in
            and depends
            and tensor.dtype == torch.float32
            and value.stored == torch.float32
        ):
            value = value.to(self._stores_in)
        self.memory.write(tensor, value, depends_on_inputs=depends)

    def _decompose(self, op: OpOverload, call: Call, **values: object) -> list[Value | None]:
        """PyTorch's kernel may store any step of the decomposition, where that computes in f32."""
        arguments = dict(call.arguments)
        for key, value in values.items():
            is_wider = (
                isinstance(value, Value)
                and value.is_float
                and call.dtype in HALVES
                and value.dtype != call.dtype
            )
            if isinstance(value, Value) and (
                value.operand or (is_wider and self._depends(arguments[key]))
            ):
                arguments[key] = torch.empty_like(
                    arguments[key], memory_format=torch.contiguous_format
                ).copy_(arguments[key])
                self.memory.write(
                    arguments[key],
                    value.to(call.dtype) if is_wider else value,
                    depends_on_inputs=True,
                )
        outer = self._stores_in
        self._stores_in = outer or next(
            (x.dtype for x in _tensors(arguments, call.results) if x.dtype in HALVES), None
        )
        try:
            made = self._expand(op, partial(_invoke, decomposition_table[op], op, arguments))
        finally:
            self._stores_in = outer
        return [self.memory.read(x) for x in _tensors(made)]

    def _expand(self, op: OpOverload, run: Callable[[], object]) -> object:
        if self._decomposing.count(op) > 1:
            raise UntraceableError(f"{self._decomposing[0].name()} has no definition here")
        self._decomposing.append(op)
        try:
            with self:
                made = run()
        except (RuntimeError, AssertionError, TypeError, ValueError, IndexError) as error:
            raise UntraceableError(f"PyTorch cannot decompose this use of {op.name()}") from error
        finally:
            self._decomposing.pop()
        if made is NotImplemented:
            raise UntraceableError(f"PyTorch cannot decompose this use of {op.name()}")
        return made

    def keep_whole_in_backward(self, results: Iterable[Tensor]) -> None:
        """Hooks the autograd nodes of the whole calls that lead to these results."""
        seen, unseen = set(), [x.grad_fn for x in results]
        while unseen:
            node = unseen.pop()
            if node is None or node in seen:
                continue
            seen.add(node)
            unseen += [earlier for earlier, _ in node.next_functions]
            if (number := node._sequence_nr()) in self._wholes:
                node.register_prehook(lambda _: setattr(self, "is_paused", True))
                node.register_hook(partial(self._give_gradients, number))

    def _give_gradients(
        self, number: int, outgoing: Sequence[Tensor | None], incoming: Sequence[Tensor | None]
    ) -> tuple[Tensor | None, ...]:
        fresh = tuple(x if x is None else x.clone() for x in outgoing)
        with self.paused():
            whole = self._wholes[number]
            self._note_gradient_source(number)
            if (
                self.problem
                or incoming[0] is None
                or any(x is not None for x in incoming[1:])
                or len(fresh) > whole.operands
            ):
                raise UntraceableError(
                    f"{self.graph.source['what']} has no definition for these results"
                )
            wanted = {
                operand: x for operand, x in enumerate(fresh, 1) if x is not None and x.numel()
            }
            found = self.graph.pull_back(
                whole.tape, whole.result, self.memory.read(incoming[0]), set(wanted)
            )
            for operand, tensor in wanted.items():
                gradient = found.get(operand) or self.graph.number(0, tensor.dtype, tensor.shape)
                self.memory.write(tensor, gradient, depends_on_inputs=True)
        self.is_paused = False
        return fresh
