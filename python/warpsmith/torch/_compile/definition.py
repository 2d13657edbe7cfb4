"""How one of the library's operations becomes an operator of PyTorch's graphs.

An operator takes named tensors, a shape and its settings as one text, which is cheap to pass and
part of every cache key. It returns the results that those call for, as a list.
"""

import ast
import contextlib
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from warpsmith import _plans
from warpsmith._arrays import Sketch, type_name
from warpsmith._call import Described, call, describe_through
from warpsmith._errors import BadInputError
from warpsmith._native import Operation, TensorDesc
from warpsmith._pytorch import PyTorch, dlpack_device
from warpsmith._pytorch_private import conv_precision, cudnn_enabled
from warpsmith.torch import _target
from warpsmith.torch._compile import lowering
from warpsmith.torch._compile.strides import Tensor, hint
from warpsmith.torch._report import tally

Settings = Mapping[str, Any]
# Each takes the settings, the shape, and the tensors in the order of their names.
Results = Callable[..., dict[str, Tensor]]
Run = Callable[..., object]

LIBRARY = torch.library.Library("warpsmith", "DEF")
OPERATORS: dict[Any, "Operator"] = {}
_MOST_RESULTS = 16


def encode(settings: Settings) -> str:
    return repr(dict(sorted(settings.items())))


@functools.lru_cache(_plans.CACHE_SIZE)
def decode(text: str) -> Settings:
    settings: Settings = ast.literal_eval(text)
    return settings


class Operator:
    """`results` makes empty results by name, for tracing. `run` calls one function of ours;
    it is given sketches, and only once for each set of shapes. Without `run`, the operator only
    marks a place in the graph for the later passes. The `strided` inputs may have gaps."""

    def __init__(
        self, name: str, inputs: str, results: Results, run: Run | None = None, strided: str = ""
    ) -> None:
        self._strided = strided.split()
        self.name, self.inputs, self._results = name, inputs.split(), results
        self._names = [*self.inputs, *(f"result_{place}" for place in range(_MOST_RESULTS))]
        self._result_names: dict[tuple[Any, ...], list[str]] = {}
        self.target = self._define(name, "", "Tensor[]", self._fake, self._kernel)
        # The same, with the results given. The first of them may have any strides.
        self.into = self._define(
            f"{name}_into", "Tensor(a!)[] results, ", "()", lambda *_: None, self._kernel_into
        )
        if run is not None:
            self._run = run
        OPERATORS[self.target] = self

    def _define(
        self,
        name: str,
        given: str,
        returns: str,
        fake: Callable[..., Any],
        kernel: Callable[..., Any],
    ) -> Any:
        tensors = ", ".join(f"Tensor? {each}" for each in self.inputs)
        LIBRARY.define(
            f"{name}({given}str settings, SymInt[] shape, {tensors}) -> {returns}",
            tags=(torch.Tag.needs_fixed_stride_order,),
        )
        torch.library.register_fake(f"warpsmith::{name}", fake, lib=LIBRARY)
        target = getattr(torch.ops.warpsmith, name).default
        LIBRARY.impl(name, kernel, "CompositeExplicitAutograd")
        lowering.register(target, kernel, self._dense_inputs)
        return target

    def arguments(
        self, settings: Settings, shape: Sequence[Any], tensors: Mapping[str, Any]
    ) -> tuple[Any, ...]:
        return encode(settings), list(shape), *map(tensors.get, self.inputs)

    def __call__(
        self, settings: Settings, shape: Sequence[Any] = (), /, **tensors: Tensor
    ) -> dict[str, Tensor]:
        arguments = self.arguments(settings, shape, tensors)
        results = self.target(*arguments)
        return dict(zip(self.result_names(*arguments), results, strict=True))

    def strided_inputs(self, settings: Settings) -> Sequence[str]:
        return () if "prologue" in settings or "pool" in settings["options"] else self._strided

    def _dense_inputs(self, call: Any) -> list[Any]:
        text, _shape, *nodes = call.args[-len(self.inputs) - 2 :]
        strided = self.strided_inputs(decode(text))
        return [node for name, node in zip(self.inputs, nodes, strict=True) if name not in strided]

    def result_names(self, text: str, _shape: Sequence[Any], *tensors: Any) -> list[str]:
        """Of a call that has been traced."""
        return self._result_names[(text, *(each is None for each in tensors))]

    def plan_ahead(self, text: str, shape: Sequence[Any], *tensors: Tensor) -> None:
        """Starts to compile on another thread what the traced sizes will need."""
        with contextlib.suppress(BadInputError):  # The call will raise it, with its own sizes.
            _plans.start(*self._operation(text, shape, tensors))

    def _fake(self, text: str, shape: Sequence[Any], *tensors: Tensor) -> list[Tensor]:
        results = self._results(decode(text), shape, *tensors)
        self._result_names[(text, *(each is None for each in tensors))] = list(results)
        return list(results.values())

    def _kernel(self, text: str, shape: list[int], *tensors: Tensor) -> tuple[Tensor, ...]:
        # The switch for TF32 is read at each call, since no guard of the graph covers it.
        options = self.name, text, shape, _simulator(tensors[0]), _allows_tf32(tensors[0])
        return call(_describe, options, **dict(zip(self._names, tensors, strict=False)))

    def _kernel_into(
        self, results: list[Tensor], text: str, shape: list[int], *tensors: Tensor
    ) -> None:
        self._kernel(text, shape, *tensors, *results)

    def describe(
        self, text: str, shape: Sequence[int], tf32: bool, sketches: Sequence[Sketch | None]
    ) -> Described:
        """The sketches are of its inputs, and then of its results if those are given."""
        results = sketches[len(self.inputs) :]
        settings = {**decode(text), "tf32": tf32} | ({"out": results[0]} if results else {})
        run = functools.partial(self._run, settings, shape)
        described = describe_through(run, dict(zip(self.inputs, sketches, strict=False)))
        if results:
            given = zip(self._names[len(self.inputs) :], described.results, strict=False)
            described.roles = {**(described.roles or {}), **dict(given)}
        return described

    def _operation(
        self, text: str, shape: Sequence[Any], tensors: Sequence[Tensor]
    ) -> tuple[Operation, str]:
        sketches = [None if each is None else _sketch(each) for each in tensors]
        described = self.describe(text, [*map(hint, shape)], _allows_tf32(tensors[0]), sketches)
        device = _simulator(tensors[0]) or PyTorch().device_name(dlpack_device(tensors[0].device))
        return described.operation, device


def _simulator(x: Tensor) -> str | None:
    return None if x.is_cuda else _target.simulator


def _allows_tf32(x: Tensor) -> bool:
    return x.dtype is torch.float32 and cudnn_enabled() and conv_precision() == "tf32"


def _describe(
    name: str,
    text: str,
    shape: Sequence[int],
    simulator: str | None,
    tf32: bool,
    **descs: TensorDesc | None,
) -> Described:
    sketches = [
        None if d is None else Sketch(d.dtype, tuple(d.shape), tuple(d.strides))
        for d in descs.values()
    ]
    operator = OPERATORS[getattr(torch.ops.warpsmith, name).default]
    described = operator.describe(text, shape, tf32, sketches)
    described.simulator = simulator
    described.counter = functools.partial(_counter, name, decode(text), described.operation.text)
    return described


def _counter(name: str, settings: Settings, problem: str, solver: str) -> Callable[[], None]:
    form = " + ".join([settings.get("label", name), *settings.get("fused", ())])
    detail = f"{solver}; {settings['unfused']}" if "unfused" in settings else solver
    return tally(form, problem, "warpsmith", detail).add


def _sketch(tensor: Tensor) -> Sketch:
    shape, strides = (tuple(map(hint, sizes)) for sizes in (tensor.shape, tensor.stride()))
    return Sketch(type_name(tensor.dtype), shape, strides)
