"""A route: the steps by which we answer one signature of one of PyTorch's operators.

An operator's function gets a Route, and the operator's arguments with a Value for each tensor. It
records new tensors and launches, and returns the Values that are the results. It computes nothing
itself, and runs only once for a signature. See _topk.py.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from warpsmith import _native, _pytorch_private
from warpsmith._arrays import type_name
from warpsmith._call import operand_names
from warpsmith._layouts import lies_like
from warpsmith._native import Access, Operation, Plan, TensorDesc
from warpsmith._pytorch import torch_type

Tensor = Any
FULL_ALIGNMENT = 16


class Unsupported(Exception):
    """Leaves the call to PyTorch, which runs it or has its own words for what is wrong with it."""


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise Unsupported(otherwise)


def desc_of(tensor: Tensor) -> TensorDesc:
    return TensorDesc(type_name(tensor.dtype), tensor.shape, tensor.stride())


def alignment_of(tensor: Tensor) -> int:
    bits: int = tensor.data_ptr() | FULL_ALIGNMENT
    return bits & -bits


class Value:
    """A tensor of a call. `example`, for an argument, is that of the signature's first call."""

    def __init__(self, slot: int, desc: TensorDesc, example: Tensor = None) -> None:
        self.slot, self.desc, self.example = slot, desc, example
        self.dtype, self.shape = desc.dtype, desc.shape


def _slots(values: Sequence[Value | None]) -> list[int | None]:
    return [None if value is None else value.slot for value in values]


@dataclass
class Launch:
    name: str | None  # For the report, which leaves out copies.
    operation: Operation
    slots: list[int | None]  # By operand.
    plan: Plan | None = None


class Route:
    """A slot counts the operator's parameters, and then the tensors that the route makes."""

    def __init__(self, parameters: int, device: Any) -> None:
        self.on_gpu: bool = device.type != "cpu"
        self.is_benchmarked = False  # Whether the user has asked for the fastest to be measured.
        # What the signatures of one layer share, where choosing for each of its sizes is costly.
        self.layer: Hashable = None
        self.launches: list[Launch] = []
        self.written: list[int] = []  # The arguments that it changes.
        self.empty_results: list[int] = []  # Their places.
        self._device, self._parameters = device, parameters
        self._made: list[TensorDesc | Callable[[list[Any]], Tensor]] = []
        self._originals: dict[Value, Value] = {}  # Of copies.
        self._results: list[int | None] = []
        self._allocate = _pytorch_private.allocator(device)
        self._stream = _pytorch_private.stream_getter(device.index) if self.on_gpu else lambda: None

    def new(self, desc: TensorDesc) -> Value:
        self._made.append(desc)
        return Value(self._parameters + len(self._made) - 1, desc)

    def fitted(self, value: Value, desc: TensorDesc) -> Value:
        """The value if it lies so, or else a copy. What is written to a copy is copied back."""
        require(value.shape == desc.shape, "the shapes do not agree")
        if lies_like(value.desc, desc):
            return value
        copy = self.new(desc)
        self.copy(value, copy)
        self._originals[copy] = value
        return copy

    def copy(self, source: Value, target: Value) -> None:
        """Broadcasts, and changes the layout and the type."""
        operation = _native.tensor_transform(source.desc, target.desc, 1, 0)
        self.run(None, operation, x=source, y=target)

    def run(self, name: str | None, operation: Operation, /, **operands: Value | None) -> None:
        """Adds a launch. Its operands go by the operation's names; unused ones are ignored."""
        given = {key: value for key, value in operands.items() if value is not None}
        names = operand_names(operation, {key: value.desc for key, value in given.items()})
        values = [None if key is None else given[key] for key in names]
        examples = [value.example for value in values if value and value.example is not None]
        # Otherwise the plan would compile another solution when it met the pointers.
        if (alignment := min(map(alignment_of, examples), default=FULL_ALIGNMENT)) < FULL_ALIGNMENT:
            operation = operation.with_alignment(alignment)
        self.launches.append(Launch(name, operation, _slots(values)))
        for operand, value in zip(operation.operands, values, strict=True):
            if value is None or operand.access is Access.read:
                continue
            if value.slot < self._parameters:
                self.written.append(value.slot)
            elif original := self._originals.get(value):
                self.copy(value, original)

    def computed(self, desc: TensorDesc, function: Callable[..., Tensor], *inputs: Value) -> Value:
        """What `function` makes of these arguments' tensors, before any launch, on each call.

        It may raise Unsupported. The route then always runs in Python, which suits the simulator.
        """
        slots = [value.slot for value in inputs]
        self._made.append(lambda tensors: function(*(tensors[slot] for slot in slots)))
        return Value(self._parameters + len(self._made) - 1, desc)

    def finish(self, results: Value | Sequence[Value | None]) -> None:
        listed = [results] if isinstance(results, Value) else results
        self._results = _slots(listed)
        self.empty_results = [i for i, value in enumerate(listed) if value and not value.desc.span]
        self._originals.clear()  # They hold the first call's tensors.

    def tensors(self, arguments: Sequence[Any]) -> list[Any]:
        """A call's arguments and its new tensors, by slot."""
        tensors = [*arguments, *[None] * (self._parameters - len(arguments))]
        for made in self._made:
            if isinstance(made, TensorDesc):
                tensors.append(self._allocate(made.shape, made.strides, torch_type(made.dtype)))
            else:
                tensors.append(made(tensors))
        return tensors

    def launch(self, step: Launch, plan: Plan, tensors: Sequence[Tensor]) -> None:
        size = plan.workspace_bytes
        # PyTorch's allocator reuses this memory only in stream order, and knows of graphs.
        workspace = self._allocate((size,), (1,), torch.uint8) if size else None
        pointers = [0 if slot is None else tensors[slot].data_ptr() for slot in step.slots]
        plan.run(pointers, 0 if workspace is None else workspace.data_ptr(), self._stream())

    def __call__(self, arguments: Sequence[Any]) -> Any:
        tensors = self.tensors(arguments)
        for step in self.launches:
            assert step.plan is not None
            self.launch(step, step.plan, tensors)
        results = tuple(None if slot is None else tensors[slot] for slot in self._results)
        return results[0] if len(results) == 1 else results

    def replay(self) -> _native.Replay | None:
        """The same in C++, unless it needs Python or returns a tensor that is not a new one."""
        news = [made for made in self._made if isinstance(made, TensorDesc)]
        slots = [slot for slot in self._results if slot is not None]
        are_new = len({slot for slot in slots if slot >= self._parameters}) == len(slots)
        if len(news) < len(self._made) or not are_new:
            return None
        launches = [(step.plan, step.slots) for step in self.launches if step.plan]
        gpu = self._device.index if self.on_gpu else None
        return _native.Replay(gpu, news, launches, self.written, self._results)
