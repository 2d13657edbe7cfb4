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

from warpsmith import _call, _plans
from warpsmith._arrays import Sketch, type_name
from warpsmith._errors import BadInputError
from warpsmith._pytorch import PyTorch, dlpack_device
from warpsmith.torch._compile.strides import Tensor, hint
from warpsmith.torch._report import Tally, tally

Settings = Mapping[str, Any]
# Each takes the settings, the shape, and the tensors in the order of their names.
Results = Callable[..., dict[str, Tensor]]
Run = Callable[..., list[Tensor]]

LIBRARY = torch.library.Library("warpsmith", "DEF")
OPERATORS: dict[Any, "Operator"] = {}


def encode(settings: Settings) -> str:
    return repr(dict(sorted(settings.items())))


@functools.lru_cache(_plans.CACHE_SIZE)
def decode(text: str) -> Settings:
    settings: Settings = ast.literal_eval(text)
    return settings


class Operator:
    """`results` makes empty results by name, for tracing. Without `run`, it only marks a place in
    the graph for the later passes."""

    def __init__(self, name: str, inputs: str, results: Results, run: Run | None = None) -> None:
        self.name, self.inputs, self._results = name, inputs.split(), results
        self._result_names: dict[tuple[Any, ...], list[str]] = {}
        tensors = ", ".join(f"Tensor? {each}" for each in self.inputs)
        LIBRARY.define(
            f"{name}(str settings, SymInt[] shape, {tensors}) -> Tensor[]",
            tags=(torch.Tag.needs_fixed_stride_order,),
        )
        torch.library.register_fake(f"warpsmith::{name}", self._fake, lib=LIBRARY)
        if run is not None:
            self._run = run
            self._tally = functools.lru_cache(_plans.CACHE_SIZE)(lambda *_: [])
            LIBRARY.impl(name, self._kernel, "CompositeExplicitAutograd")
        self.target = getattr(torch.ops.warpsmith, name).default
        OPERATORS[self.target] = self

    def arguments(
        self, settings: Settings, shape: Sequence[Any], tensors: Mapping[str, Any]
    ) -> tuple[Any, ...]:
        return encode(settings), list(shape), *map(tensors.get, self.inputs)

    def __call__(self, settings: Settings, **tensors: Tensor) -> dict[str, Tensor]:
        arguments = self.arguments(settings, (), tensors)
        results = self.target(*arguments)
        return dict(zip(self.result_names(*arguments), results, strict=True))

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

    def _kernel(self, text: str, shape: list[int], *tensors: Tensor) -> list[Tensor]:
        results = self._run(decode(text), shape, *tensors)
        slot = self._tally(text, tensors[0].shape, tensors[0].dtype, results[0].shape)
        if not slot:
            slot.append(self._new_tally(text, shape, tensors))
        slot[0].add()
        return results

    def _new_tally(self, text: str, shape: list[int], tensors: Sequence[Tensor]) -> Tally:
        operation, device = self._operation(text, shape, tensors)
        settings = decode(text)
        detail = _plans.plan_for(operation, device).solver
        if "unfused" in settings:
            detail += f"; {settings['unfused']}"
        name = " + ".join([settings.get("label", self.name), *settings.get("fused", ())])
        return tally(name, operation.text, "warpsmith", detail)

    def _operation(
        self, text: str, shape: Sequence[Any], tensors: Sequence[Tensor]
    ) -> tuple[Any, str]:
        sketches = [None if each is None else _sketch(each) for each in tensors]
        sizes = [hint(size) for size in shape]
        operation = _call.operation_of(lambda: self._run(decode(text), sizes, *sketches))
        return operation, PyTorch().device_name(dlpack_device(tensors[0].device))


def _sketch(tensor: Tensor) -> Sketch:
    shape, strides = (tuple(map(hint, sizes)) for sizes in (tensor.shape, tensor.stride()))
    return Sketch(type_name(tensor.dtype), shape, strides)


def new(like: Tensor, shape: Sequence[int], strides: Sequence[int]) -> Tensor:
    """A result for `run` to fill, which may have been given sketches."""
    if isinstance(like, Sketch):
        return Sketch(like.dtype, tuple(shape), tuple(strides))
    return like.new_empty_strided(shape, strides)
