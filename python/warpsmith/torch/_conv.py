"""Convolution. Every form of it, in eager, traced and compiled models, ends in these operators."""

from collections.abc import Sequence
from typing import Any

from warpsmith import _native
from warpsmith._layouts import dense
from warpsmith._pytorch_private import (
    conv_precision,
    convolves_channels_last,
    cudnn_benchmark,
    cudnn_enabled,
)
from warpsmith.torch._dispatcher import replaces
from warpsmith.torch._route import Route, Value, require

# For a new shape. It took 2 to 3 ms on an H100's host.
_CUDNN_PLANNING_SECONDS = 0.002


class _Problem:
    """All three tensors are dense and in PyTorch's choice of layout, as the fast solvers want."""

    def __init__(self, x: Value, w: Value, geometry: Sequence[Any], tf32: bool) -> None:
        stride, padding, dilation, transposed, output_padding, groups = geometry
        require(w.desc.span, "the filter is empty")
        require(3 <= len(w.shape) <= 5, "the filter does not have one to three spatial dimensions")
        channels_last = convolves_channels_last(x.example, w.example, geometry)
        self.settings = _native.Convolution(
            *(stride, padding, [], dilation, output_padding if transposed else []),
            *(groups, transposed, tf32),
        )
        self.x, self.w = (dense(each.dtype, each.shape, channels_last) for each in (x, w))
        shape = _native.conv_output_shape(self.settings, self.x, self.w)
        self.y, self.bias = dense(x.dtype, shape, channels_last), dense(x.dtype, shape[1:2])
        self.layer = repr((w.dtype, w.shape, channels_last, geometry, tf32))


def _epilogue(bias: bool) -> _native.ConvEpilogue:
    return _native.ConvEpilogue(1, 0, bias)


@replaces("_convolution", "conv_forward", spares_seconds=_CUDNN_PLANNING_SECONDS)
def _forward(route: Route, x: Value, w: Value, bias: Value | None, *settings: Any) -> Value:
    *geometry, route.is_benchmarked, _deterministic, uses_cudnn, allows_tf32 = settings
    p = _Problem(x, w, geometry, allows_tf32 and uses_cudnn)
    route.layer = p.layer, bias is None
    require(bias is None or bias.dtype == x.dtype, "the bias is of another type")
    operation = _native.conv_forward(p.settings, p.x, p.w, p.y, _epilogue(bias is not None))
    x, w, y = route.fitted(x, p.x), route.fitted(w, p.w), route.new(p.y)
    route.run("conv_forward", operation, x=x, w=w, y=y, bias=bias and route.fitted(bias, p.bias))
    return y


# The forward operator is given the switches, but this one must read them.
@replaces(
    "convolution_backward",
    "conv_backward",
    switches=(cudnn_enabled, cudnn_benchmark, conv_precision),
    spares_seconds=_CUDNN_PLANNING_SECONDS,
)
def _backward(
    route: Route, dy: Value, x: Value, w: Value, _bias_sizes: list[int] | None, *settings: Any
) -> tuple[Value | None, ...]:
    *geometry, wanted = settings
    route.is_benchmarked = cudnn_benchmark()
    p = _Problem(x, w, geometry, conv_precision() == "tf32" and cudnn_enabled())
    route.layer = p.layer
    require(dy.dtype == x.dtype, "the gradient is of another type")
    require(any(wanted), "no gradient is wanted")
    dy = route.fitted(dy, p.y)
    dx, dw, db = (
        route.new(desc) if is_wanted else None
        for desc, is_wanted in zip((p.x, p.w, p.bias), wanted, strict=True)
    )
    if dx:
        operation = _native.conv_backward_data(p.settings, p.x, p.w, p.y, _epilogue(False))
        route.run("conv_backward_data", operation, dx=dx, w=route.fitted(w, p.w), dy=dy)
    if dw:
        operation = _native.conv_backward_weights(p.settings, p.x, p.w, p.y, 1, 0)
        route.run("conv_backward_weights", operation, x=route.fitted(x, p.x), dw=dw, dy=dy)
    if db:
        route.run("conv_backward_bias", _native.conv_backward_bias(p.y, 1, 0), db=db, dy=dy)
    return dx, dw, db
