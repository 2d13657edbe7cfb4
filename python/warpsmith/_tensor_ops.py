"""Changes of layout and type, elementwise operations, im2col and col2im."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

from warpsmith import _native
from warpsmith._arrays import Array, type_name
from warpsmith._call import Described, call
from warpsmith._errors import BadInputError
from warpsmith._layouts import dense, dense_like, out_or
from warpsmith._native import TensorDesc
from warpsmith._options import PerAxis, integers, member, real


def transform(
    x: Array,
    *,
    alpha: float = 1,
    beta: float = 0,
    dtype: Any = None,
    channels_last: bool = False,
    out: Array | None = None,
) -> Array:
    """alpha * x + beta * out, between any layouts and types. x is broadcast to the shape of `out`.

    A new result has x's shape and, by default, its type. It is row-major, or with `channels_last`
    has dimension 1 innermost. An integer result is rounded to nearest and saturates.
    """
    options = alpha, beta, None if dtype is None else type_name(dtype), channels_last
    return call(_describe_transform, options, x=x, y=out)[0]


def tensor_op(
    a: Array,
    b: Array,
    function: str = "add",
    *,
    alpha_a: float = 1,
    alpha_b: float = 1,
    beta: float = 0,
    dtype: Any = None,
    out: Array | None = None,
) -> Array:
    """function(alpha_a * a, alpha_b * b) + beta * out, for "add", "multiply", "min" or "max".

    a and b are broadcast, and may differ in type. A new result has a's type by default, and its
    order in memory if it has its shape. `out` may be a or b.
    """
    options = function, (alpha_a, alpha_b, beta), None if dtype is None else type_name(dtype)
    return call(_describe_op, options, a=a, b=b, c=out)[0]


def im2col(
    image: Array,
    window: PerAxis,
    *,
    stride: PerAxis = 1,
    padding: PerAxis = 0,
    padding_after: PerAxis = (),
    dilation: PerAxis = 1,
    out: Array | None = None,
) -> Array:
    """The windows of [N, C, ...] as [N, C * a window's elements, windows], as PyTorch's unfold.

    There are 1 to 3 spatial dimensions. `padding_after` is `padding` by default.
    """
    options = window, stride, padding, padding_after, dilation
    return call(_describe_im2col, options, image=image, columns=out)[0]


def col2im(
    columns: Array,
    size: PerAxis,
    window: PerAxis,
    *,
    stride: PerAxis = 1,
    padding: PerAxis = 0,
    padding_after: PerAxis = (),
    dilation: PerAxis = 1,
    out: Array | None = None,
) -> Array:
    """The adjoint of im2col(), as PyTorch's fold: an image whose spatial dimensions are `size`."""
    options = size, window, stride, padding, padding_after, dilation
    return call(_describe_col2im, options, columns=columns, image=out)[0]


def _describe_transform(
    alpha: Any,
    beta: Any,
    dtype: str | None,
    channels_last: Any,
    x: TensorDesc,
    y: TensorDesc | None,
) -> Described:
    alpha, beta = real("alpha", alpha), real("beta", beta)
    new = dense(dtype or x.dtype, (y or x).shape, bool(channels_last))
    y = out_or(new, y, beta=beta, dtype=dtype)
    return Described(_native.tensor_transform(x, y, alpha, beta), y=y)


def _describe_op(
    function: Any,
    scales: tuple[Any, Any, Any],
    dtype: str | None,
    a: TensorDesc,
    b: TensorDesc,
    c: TensorDesc | None,
) -> Described:
    function = member("function", function, _native.TensorFunction)
    alpha_a, alpha_b, beta = map(real, ("alpha_a", "alpha_b", "beta"), scales)
    sizes = itertools.zip_longest(a.shape[::-1], b.shape[::-1], fillvalue=1)
    shape = c.shape if c else [second if first == 1 else first for first, second in sizes][::-1]
    is_like_a = tuple(shape) == a.shape and a.is_dense
    new = dense_like(a, dtype=dtype) if is_like_a else dense(dtype or a.dtype, shape)
    c = out_or(new, c, beta=beta, dtype=dtype)
    operation = _native.tensor_op(_native.TensorOp(function, alpha_a, alpha_b, beta), a, b, c)
    return Described(operation, c=c)


def _patches(settings: Sequence[Any]) -> _native.Patches:
    names = "window", "stride", "padding", "padding_after", "dilation"
    return _native.Patches(*map(integers, names, settings))


def _describe_im2col(*settings: Any, image: TensorDesc, columns: TensorDesc | None) -> Described:
    patches = _patches(settings)
    columns = out_or(dense(image.dtype, _native.im2col_output_shape(patches, image)), columns)
    return Described(_native.im2col(patches, image, columns), columns=columns)


def _describe_col2im(
    size: Any, *settings: Any, columns: TensorDesc, image: TensorDesc | None
) -> Described:
    size, window = integers("size", size), integers("window", settings[0])
    taps = math.prod(window * len(size) if len(window) == 1 else window)
    if len(columns.shape) != 3 or taps < 1 or columns.shape[1] % taps:
        raise BadInputError(
            f"the columns have shape {columns.shape} and a window has {taps} elements; "
            "they must have [N, C * those elements, windows]"
        )
    shape = [columns.shape[0], columns.shape[1] // taps, *size]
    image = out_or(dense(columns.dtype, shape), image)
    return Described(_native.col2im(_patches(settings), image, columns), image=image)
