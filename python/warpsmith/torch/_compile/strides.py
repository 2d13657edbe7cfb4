"""The order of a tensor's dimensions in memory, read without adding a guard on its sizes."""

from collections.abc import Sequence
from typing import Any

import torch

Tensor = Any
Order = tuple[int, ...]  # Outermost first.


def hint(size: Any) -> int:
    """A size's value in the call that is being traced."""
    return size if isinstance(size, int) else int(size.node.hint)


def byte_count(tensor: Tensor) -> int:
    return int(hint(tensor.numel()) * tensor.itemsize)


def has_known_shape(tensor: Tensor) -> bool:
    """False if a size depends on data."""
    sizes = *tensor.shape, *tensor.stride()
    return all(isinstance(size, int) or size.node.has_hint() for size in sizes)


def has_fixed_shape(tensor: Tensor) -> bool:
    return all(isinstance(size, int) for size in tensor.shape)


def row_major(rank: int) -> Order:
    return tuple(range(rank))


def channels_last(rank: int) -> Order:
    return (0, *range(2, rank), 1)


def order_of(tensor: Tensor) -> Order:
    for usual in row_major(tensor.dim()), channels_last(tensor.dim()):
        if tensor.dim() < 2 or is_dense_in(tensor, usual):
            return usual
    strides = [hint(stride) for stride in tensor.stride()]
    if 0 in strides:  # A broadcast says nothing of the order.
        return row_major(tensor.dim())
    return tuple(sorted(range(tensor.dim()), key=lambda dim: -strides[dim]))


def dense_strides(shape: Sequence[int], order: Order) -> list[int]:
    strides, step = [0] * len(shape), 1
    for dim in reversed(order):
        strides[dim] = step
        step *= shape[dim]
    return strides


def is_dense_in(tensor: Tensor, order: Order) -> bool:
    return _has_strides(tensor, dense_strides([hint(size) for size in tensor.shape], order))


def lie_alike(a: Tensor, b: Tensor) -> bool:
    """For tensors of one shape."""
    return _has_strides(a, [hint(stride) for stride in b.stride()])


def have_one_shape(a: Tensor, b: Tensor) -> bool:
    """At every size that the graph may be run with."""
    from torch.fx.experimental.symbolic_shapes import statically_known_true, sym_eq

    return a.dim() == b.dim() and bool(statically_known_true(sym_eq(a.shape, b.shape)))


def empty(like: Tensor, shape: Sequence[Any], order: Order, dtype: Any = None) -> Tensor:
    return torch.empty_permuted(shape, order, dtype=dtype or like.dtype, device=like.device)


def _has_strides(tensor: Tensor, strides: Sequence[int]) -> bool:
    steps = zip(tensor.shape, tensor.stride(), strides, strict=True)
    return all(hint(size) == 1 or hint(stride) == wanted for size, stride, wanted in steps)
