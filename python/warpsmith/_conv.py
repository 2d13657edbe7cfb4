"""Convolution and its two gradients."""

from collections.abc import Sequence
from typing import Any, Literal

from warpsmith import _native
from warpsmith._arrays import Array
from warpsmith._call import Described, call
from warpsmith._layouts import dense, is_channels_last, out_or, require_like
from warpsmith._native import TensorDesc
from warpsmith._options import PerAxis, integer, integers, member, real

Activation = Literal["relu", "silu", "gelu"]


def conv_forward(
    x: Array,
    w: Array,
    bias: Array | None = None,
    *,
    stride: PerAxis = 1,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    transposed: bool = False,
    output_padding: PerAxis = 0,
    tf32: bool = False,
    residual: Array | None = None,
    activation: Activation | None = None,
    alpha: float = 1.0,
    beta: float = 0.0,
    out: Array | None = None,
) -> Array:
    """y = activation(alpha * conv(x, w) + bias + residual + beta * out), rounded once.

    Shapes and settings have PyTorch's meanings: x is [N, C, ...] and w is [K, C / groups, ...] or,
    if transposed, [C, K / groups, ...], with one to three spatial dimensions and any strides. The
    arrays are all float32, float16 or bfloat16, and sums are float32. `tf32` lets float32 inputs be
    rounded to TF32. Without `out`, y is a new array, channels-last if x or w is.
    """
    settings = stride, padding, dilation, output_padding, groups, transposed, tf32
    options = settings, alpha, beta, activation
    return call(_describe_forward, options, x=x, w=w, bias=bias, residual=residual, y=out)[0]


def conv_backward_data(
    dy: Array,
    w: Array,
    x_shape: Sequence[int],
    *,
    stride: PerAxis = 1,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    transposed: bool = False,
    output_padding: PerAxis = 0,
    tf32: bool = False,
    alpha: float = 1.0,
    beta: float = 0.0,
    out: Array | None = None,
) -> Array:
    """dx = alpha * gradient + beta * out, for conv_forward() with the same settings."""
    settings = stride, padding, dilation, output_padding, groups, transposed, tf32
    return call(_describe_backward_data, (settings, alpha, beta, x_shape), dy=dy, w=w, dx=out)[0]


def conv_backward_weights(
    dy: Array,
    x: Array,
    w_shape: Sequence[int],
    *,
    stride: PerAxis = 1,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    transposed: bool = False,
    output_padding: PerAxis = 0,
    tf32: bool = False,
    alpha: float = 1.0,
    beta: float = 0.0,
    out: Array | None = None,
) -> Array:
    """dw = alpha * gradient + beta * out, for conv_forward() with the same settings."""
    settings = stride, padding, dilation, output_padding, groups, transposed, tf32
    options = settings, alpha, beta, w_shape
    return call(_describe_backward_weights, options, dy=dy, x=x, dw=out)[0]


def _convolution(settings: tuple[Any, ...]) -> _native.Convolution:
    names = "stride", "padding", "dilation", "output_padding"
    stride, padding, dilation, output_padding = map(integers, names, settings)
    groups, transposed, tf32 = settings[len(names) :]
    return _native.Convolution(
        *(stride, padding, [], dilation, output_padding),
        *(integer("groups", groups), bool(transposed), bool(tf32)),
    )


def _result(
    shape: Sequence[int], out: TensorDesc | None, beta: float, *models: TensorDesc
) -> TensorDesc:
    new = dense(models[0].dtype, shape, any(map(is_channels_last, models)))
    return out_or(new, out, beta=beta)


def _describe_forward(
    settings: tuple[Any, ...],
    alpha: Any,
    beta: Any,
    activation: Any,
    x: TensorDesc,
    w: TensorDesc,
    bias: TensorDesc | None,
    residual: TensorDesc | None,
    y: TensorDesc | None,
) -> Described:
    convolution, alpha, beta = _convolution(settings), real("alpha", alpha), real("beta", beta)
    function = member("activation", activation or "none", _native.ConvActivation)
    shape = _native.conv_output_shape(convolution, x, w)
    y = out_or(
        dense(x.dtype, shape, any(map(is_channels_last, [residual] if residual else [x, w]))),
        y,
        beta=beta,
    )
    require_like(dense(y.dtype, shape[1:2]), bias=bias)
    require_like(y, residual=residual)
    epilogue = _native.ConvEpilogue(alpha, beta, bias is not None, residual is not None, function)
    return Described(_native.conv_forward(convolution, x, w, y, epilogue), y=y)


def _describe_backward_data(
    settings: tuple[Any, ...],
    alpha: Any,
    beta: Any,
    shape: Any,
    dy: TensorDesc,
    w: TensorDesc,
    dx: TensorDesc | None,
) -> Described:
    alpha, beta = real("alpha", alpha), real("beta", beta)
    dx = _result(integers("x_shape", shape), dx, beta, dy, w)
    epilogue = _native.ConvEpilogue(alpha, beta, False, False, _native.ConvActivation.none)
    return Described(_native.conv_backward_data(_convolution(settings), dx, w, dy, epilogue), dx=dx)


def _describe_backward_weights(
    settings: tuple[Any, ...],
    alpha: Any,
    beta: Any,
    shape: Any,
    dy: TensorDesc,
    x: TensorDesc,
    dw: TensorDesc | None,
) -> Described:
    alpha, beta = real("alpha", alpha), real("beta", beta)
    dw = _result(integers("w_shape", shape), dw, beta, dy, x)
    operation = _native.conv_backward_weights(_convolution(settings), x, dw, dy, alpha, beta)
    return Described(operation, dw=dw)
