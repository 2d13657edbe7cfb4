"""How a tensor lies in memory. Results must lie as PyTorch's own would: a model may view them, and
compiled graphs assert their strides."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch._prims_common import suggest_memory_format

from warpsmith import _layouts
from warpsmith._arrays import Sizes, type_name
from warpsmith._native import TensorDesc

Tensor = Any


class Layout(NamedTuple):
    dtype: Any
    shape: Sizes
    strides: Sizes

    def desc(self) -> TensorDesc:
        return TensorDesc(type_name(self.dtype), self.shape, self.strides)

    def batched(self, rank: int) -> "Layout":
        """With leading dimensions of size 1, up to this rank."""
        missing = rank - len(self.shape)
        return Layout(self.dtype, (1,) * missing + self.shape, (0,) * missing + self.strides)

    def fits(self, tensor: Tensor) -> bool:
        steps = zip(self.shape, self.strides, tensor.stride(), strict=True)
        return tensor.dtype == self.dtype and all(a == b or size == 1 for size, a, b in steps)

    def is_channels_last(self) -> bool:
        return len(self.shape) > 2 and self.strides[1] == 1 and self.strides[-1] == self.shape[1]


def as_it_is(tensor: Tensor) -> Layout:
    return Layout(tensor.dtype, tuple(tensor.shape), tensor.stride())


def dense(dtype: Any, shape: Sequence[int], channels_last: bool = False) -> Layout:
    return Layout(dtype, tuple(shape), _layouts.dense("uint8", shape, channels_last).strides)


def preserved(tensor: Tensor) -> Layout:
    """That of torch.empty_like()."""
    return as_it_is(torch.empty_like(tensor, device="meta"))


def suggests_channels_last(tensor: Tensor) -> bool:
    return bool(suggest_memory_format(tensor) != torch.contiguous_format)
