"""Top-k, sort, k-th value and median.

x has any strides, and is of a floating type, uint8 or a signed integer type. NaN ranks above every
number, the two zeros are equal, and values keep their bits. Of equal elements the one with the
lowest index comes first.
"""

from typing import Any, NamedTuple

from warpsmith import _native
from warpsmith._arrays import Array, type_name
from warpsmith._call import Described, call
from warpsmith._errors import BadInputError
from warpsmith._layouts import dense
from warpsmith._native import TensorDesc
from warpsmith._options import integer

Pair = tuple[Array, Array]


class Selection(NamedTuple):
    values: Array
    indices: Array


def topk(
    x: Array,
    k: int,
    dim: int = -1,
    largest: bool = True,
    sorted: bool = True,
    *,
    lengths: Array | None = None,
    index_dtype: Any = None,
    return_values: bool = True,
    out: Pair | None = None,
) -> Selection:
    """The k largest, or smallest, elements along `dim` and their indices, as torch.topk.

    NaN ranks above every number. Of equal elements the one with the lowest index is taken first
    and, if `sorted`, comes first.

    `lengths` is an int32 or int64 array of x's shape without `dim`, which is read on the device.
    Only so many of each row's first elements take part, and the places that a short row leaves over
    get index -1 and the worst value. `index_dtype` is int64 or int32. Without `return_values` the
    values are not written, and are None.
    """
    values, indices = _pair(out)
    options = k, dim, largest, sorted, _name(index_dtype), return_values
    results = call(_describe_topk, options, x=x, values=values, indices=indices, lengths=lengths)
    return Selection(*results) if return_values else Selection(None, *results)


def sort(
    x: Array, dim: int = -1, descending: bool = False, *, out: Pair | None = None
) -> Selection:
    """The elements in order along `dim` and their int64 indices, as torch.sort(stable=True)."""
    values, indices = _pair(out)
    options = dim, descending, None, True
    return Selection(*call(_describe_sort, options, x=x, values=values, indices=indices))


def argsort(
    x: Array,
    dim: int = -1,
    descending: bool = False,
    *,
    index_dtype: Any = None,
    out: Array | None = None,
) -> Array:
    """The indices that sort() gives, as int64 or int32."""
    options = dim, descending, _name(index_dtype), False
    return call(_describe_sort, options, x=x, values=None, indices=out)[0]


def kthvalue(
    x: Array, k: int, dim: int = -1, keepdim: bool = False, *, out: Pair | None = None
) -> Selection:
    """The k-th smallest element along `dim`, counted from 1, and its index, as torch.kthvalue.

    It is the element that sort() puts at place k - 1.
    """
    values, indices = _pair(out)
    return Selection(*call(_describe_kth, (k, dim, keepdim), x=x, values=values, indices=indices))


def median(x: Array, dim: int = -1, keepdim: bool = False, *, out: Pair | None = None) -> Selection:
    """The middle element along `dim` and its index, as torch.median with a dimension.

    Of an even number it is the lower of the middle two. A row that has a NaN gives its first.
    """
    values, indices = _pair(out)
    return Selection(*call(_describe_median, (dim, keepdim), x=x, values=values, indices=indices))


def _name(dtype: Any) -> str | None:
    return None if dtype is None else type_name(dtype)


def _pair(out: Pair | None) -> Pair:
    if out is not None and not (isinstance(out, tuple | list) and len(out) == 2):
        raise BadInputError(f"out is {type(out).__name__}; it must be a pair (values, indices)")
    return out or (None, None)


def _outputs(
    x: TensorDesc,
    shape: list[int],
    values: TensorDesc | None,
    indices: TensorDesc | None,
    index_dtype: str | None = None,
    has_values: bool = True,
) -> dict[str, TensorDesc]:
    if index_dtype not in (None, "int32", "int64"):
        raise BadInputError(f"index_dtype is {index_dtype}; it must be int32 or int64")
    index_dtype = index_dtype or "int64"
    if indices is not None and indices.dtype != index_dtype:
        raise BadInputError(f"indices is {indices.dtype}; it must be {index_dtype}")
    outputs = {"indices": indices or dense(index_dtype, shape)}
    if has_values:
        return {"values": values or dense(x.dtype, shape), **outputs}
    if values is not None:
        raise BadInputError(
            "out has an array for the values; without return_values it must be None"
        )
    return outputs


def _describe_topk(
    k: Any,
    dim: Any,
    largest: Any,
    sorted: Any,
    index_dtype: str | None,
    return_values: Any,
    x: TensorDesc,
    values: TensorDesc | None,
    indices: TensorDesc | None,
    lengths: TensorDesc | None,
) -> Described:
    settings = _native.TopK(integer("k", k), integer("dim", dim), bool(largest), bool(sorted))
    shape = _native.top_k_output_shape(settings, x)
    out = _outputs(x, shape, values, indices, index_dtype, return_values)
    return Described(_native.top_k(settings, x, out.get("values"), out["indices"], lengths), **out)


def _describe_sort(
    dim: Any,
    descending: Any,
    index_dtype: str | None,
    has_values: bool,
    x: TensorDesc,
    values: TensorDesc | None,
    indices: TensorDesc | None,
) -> Described:
    settings = _native.Sort(integer("dim", dim), bool(descending))
    out = _outputs(x, list(x.shape), values, indices, index_dtype, has_values)
    return Described(_native.sort(settings, x, out.get("values"), out["indices"]), **out)


def reduced_shape(shape: tuple[int, ...], dim: int, keepdim: bool) -> list[int]:
    """Of a k-th value or a median. The operation itself refuses a `dim` that is out of range."""
    sizes = list(shape)
    if -len(sizes) <= dim < len(sizes):
        place = dim % len(sizes)
        sizes[place : place + 1] = [1] if keepdim else []
    return sizes


def _describe_kth(
    k: Any,
    dim: Any,
    keepdim: Any,
    x: TensorDesc,
    values: TensorDesc | None,
    indices: TensorDesc | None,
) -> Described:
    out = _outputs(x, reduced_shape(x.shape, integer("dim", dim), keepdim), values, indices)
    return Described(_native.kth_value(integer("k", k), dim, x, *out.values()), **out)


def _describe_median(
    dim: Any, keepdim: Any, x: TensorDesc, values: TensorDesc | None, indices: TensorDesc | None
) -> Described:
    out = _outputs(x, reduced_shape(x.shape, integer("dim", dim), keepdim), values, indices)
    return Described(_native.median(dim, x, *out.values()), **out)
