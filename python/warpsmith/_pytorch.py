"""PyTorch's tensors as the arrays of a call."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch.autograd import forward_ad

from warpsmith import _native, _pytorch_private
from warpsmith._arrays import (
    DLPACK_CPU,
    DLPACK_CUDA,
    DLPACK_ROCM,
    Array,
    Device,
    Framework,
    framework_type_name,
    type_name,
)
from warpsmith._errors import BadInputError
from warpsmith._native import TensorDesc, View


def torch_type(name: str) -> Any:
    return getattr(torch, framework_type_name(name))


def dlpack_device(device: Any) -> Device:
    if device.type not in ("cpu", "cuda"):
        raise BadInputError(f"a tensor is on {device}; it must be on the CPU or on CUDA")
    if device.type == "cpu":
        return DLPACK_CPU, 0
    # PyTorch for ROCm calls its devices "cuda" too.
    return DLPACK_ROCM if torch.version.hip else DLPACK_CUDA, device.index


class PyTorch(Framework):
    def reader(self) -> _native.Reader:
        reader = super().reader()
        exchange = getattr(torch.Tensor, "__dlpack_c_exchange_api__", None)  # From 2.10 on.
        levels = _pytorch_private.forward_ad_levels()
        if exchange is not None and levels is not None:
            types = torch.Tensor, torch.nn.Parameter
            reader.take_tensors_directly(types, exchange, torch.is_grad_enabled, levels)
        return reader

    def view(self, array: Array) -> View:
        if not isinstance(array, torch.Tensor):
            raise self._refusal(array)
        if array.requires_grad and torch.is_grad_enabled():
            raise BadInputError(
                "a tensor requires grad, and this call records none; "
                "pass tensor.detach() or use torch.no_grad()"
            )
        if array.is_neg():
            raise BadInputError("a tensor is lazily negated; pass tensor.resolve_neg()")
        if array.layout is not torch.strided:
            raise BadInputError(f"a tensor's layout is {array.layout}; it must be torch.strided")
        if forward_ad.unpack_dual(array).tangent is not None:
            raise BadInputError(
                "a tensor has a tangent, and this call would drop it; pass tensor.detach()"
            )
        device = dlpack_device(array.device)
        return View(array.data_ptr(), type_name(array.dtype), array.shape, array.stride(), device)

    def claim(self, array: Array) -> None:
        torch.autograd.graph.increment_version(array)

    def allocator(self, desc: TensorDesc, device: Device) -> Callable[[], Array]:
        place = torch.device("cpu") if device[0] == DLPACK_CPU else torch.device("cuda", device[1])
        allocate = _pytorch_private.allocator(place)
        return functools.partial(allocate, desc.shape, desc.strides, torch_type(desc.dtype))

    def stream(self, device: Device) -> Callable[[], int] | None:
        return None if device[0] == DLPACK_CPU else _pytorch_private.stream_getter(device[1])

    def wrapper(self, like: Array) -> None:
        return None
