"""Top-k."""

from typing import Any, NamedTuple

from warpsmith import _native
from warpsmith._arrays import Array
from warpsmith._call import Described, call
from warpsmith._errors import BadInputError
from warpsmith._layouts import dense
from warpsmith._native import TensorDesc
from warpsmith._options import integer


class TopK(NamedTuple):
    values: Array
    indices: Array


def topk(
    x: Array,
    k: int,
    dim: int = -1,
    largest: bool = True,
    sorted: bool = True,
    *,
    out: tuple[Array, Array] | None = None,
) -> TopK:
    """The k largest, or smallest, elements along `dim` and their int64 indices, as torch.topk.

    x has any strides, and is of a floating type, uint8 or a signed integer type. NaN ranks above
    every number, the two zeros are equal, and values keep their bits. Of equal elements the one
    with the lowest index is taken first and, if `sorted`, comes first.
    """
    if out is not None and not (isinstance(out, tuple | list) and len(out) == 2):
        raise BadInputError(f"out is {type(out).__name__}; it must be a pair (values, indices)")
    values, indices = out or (None, None)
    return TopK(*call(_describe, (k, dim, largest, sorted), x=x, values=values, indices=indices))


def _describe(
    k: Any,
    dim: Any,
    largest: Any,
    sorted: Any,
    x: TensorDesc,
    values: TensorDesc | None,
    indices: TensorDesc | None,
) -> Described:
    settings = _native.TopK(integer("k", k), integer("dim", dim), bool(largest), bool(sorted))
    shape = _native.top_k_output_shape(settings, x)
    values, indices = values or dense(x.dtype, shape), indices or dense("int64", shape)
    return Described(_native.top_k(settings, x, values, indices), values=values, indices=indices)
