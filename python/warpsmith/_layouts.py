"""How new results lie in memory, and checks of the arrays that take their place."""

import math
from collections.abc import Sequence

from warpsmith._errors import BadInputError
from warpsmith._native import TensorDesc


def dense(dtype: str, shape: Sequence[int], channels_last: bool = False) -> TensorDesc:
    """Row-major, or with dimension 1 innermost."""
    order = list(reversed(range(len(shape))))
    if channels_last and len(shape) > 2:
        order.insert(0, order.pop(-2))
    return _packed(dtype, shape, order)


def dense_like(
    model: TensorDesc, shape: Sequence[int] | None = None, dtype: str | None = None
) -> TensorDesc:
    """With its dimensions in the order that the model's have in memory."""
    # A broadcast dimension says nothing of the order, so such a model gives a row-major result.
    strides = model.strides if all(model.strides) else [0] * len(model.strides)
    order = sorted(range(len(strides)), key=lambda dim: (strides[dim], -dim))
    return _packed(dtype or model.dtype, model.shape if shape is None else shape, order)


def is_channels_last(tensor: TensorDesc) -> bool:
    """With one channel or one pixel, both orders fit; then the idle strides show the intent."""
    shape, strides = tensor.shape, tensor.strides
    if len(shape) < 3 or strides[1] != 1:
        return False
    return strides[-1] > 1 or (shape[1] == 1 and math.prod(shape[2:]) > 1)


def out_or(
    new: TensorDesc, out: TensorDesc | None, *, beta: float = 0, dtype: str | None = None
) -> TensorDesc:
    """The caller's `out`, if it has the shape of `new` and any `dtype` asked for; or else `new`."""
    if out is None:
        if beta != 0:
            raise BadInputError(f"beta is {beta}; that needs `out`, whose old values it scales")
        return new
    if out.shape != new.shape or out.dtype != (dtype or out.dtype):
        raise BadInputError(
            f"`out` is {out.dtype} of shape {out.shape}; "
            f"it must be {dtype or out.dtype} of shape {new.shape}"
        )
    return out


def lies_like(tensor: TensorDesc, other: TensorDesc) -> bool:
    """Whether they differ only in strides that reach no element."""
    if (tensor.dtype, tensor.shape) != (other.dtype, other.shape):
        return False
    steps = zip(tensor.shape, tensor.strides, other.strides, strict=True)
    return not tensor.span or all(a == b or size == 1 for size, a, b in steps)


def require_like(needed: TensorDesc, **tensors: TensorDesc | None) -> None:
    """For arrays whose layout an operation dictates, such as a bias. Absent ones pass."""
    for name, tensor in tensors.items():
        if tensor is not None and not lies_like(tensor, needed):
            raise mismatch(name, tensor, needed)


def mismatch(name: str, tensor: TensorDesc, needed: TensorDesc) -> BadInputError:
    return BadInputError(
        f"{name} is {tensor.dtype} of shape {tensor.shape} and strides {tensor.strides}; "
        f"it must be {needed.dtype} of shape {needed.shape} and strides {needed.strides}"
    )


def _packed(dtype: str, shape: Sequence[int], innermost_first: Sequence[int]) -> TensorDesc:
    strides = [0] * len(shape)
    step = 1
    for dimension in innermost_first:
        strides[dimension] = step
        # TensorDesc has the words for a size that is too large.
        step = min(step * max(shape[dimension], 1), 1 << 62)
    return TensorDesc(dtype, shape, strides)
