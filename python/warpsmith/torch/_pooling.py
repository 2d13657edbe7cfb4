"""Pooling, on the simulator. PyTorch's one-dimensional forms call the two-dimensional ones."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from warpsmith import _native, _nn
from warpsmith._arrays import Sizes
from warpsmith.torch._dispatcher import ON_SIMULATOR, Kernel, originals, replaces
from warpsmith.torch._layout import Layout, Tensor, dense, suggests_channels_last
from warpsmith.torch._route import Request
from warpsmith.torch._routing import Router, require

Ints = Sequence[int]


class _Pooling(NamedTuple):
    axes: int
    mode: str
    window: Sizes
    stride: Sizes = ()
    padding: Sizes = (0,)
    objection: str = ""


def _max(
    axes: int,
    window: Ints,
    stride: Ints = (),
    padding: Ints = (0,),
    dilation: Ints = (1,),
    ceil: bool = False,
) -> _Pooling:
    objection = "we have no ceil_mode or dilation" if ceil or set(dilation) != {1} else ""
    return _Pooling(axes, "max", tuple(window), tuple(stride), tuple(padding), objection)


def _average(
    axes: int,
    window: Ints,
    stride: Ints = (),
    padding: Ints = (0,),
    ceil: bool = False,
    counts_padding: bool = True,
    divisor: int | None = None,
) -> _Pooling:
    mode = "average_with_padding" if counts_padding else "average"
    objection = "we have no ceil_mode or divisor_override" if ceil or divisor is not None else ""
    return _Pooling(axes, mode, tuple(window), tuple(stride), tuple(padding), objection)


def _adaptive(axes: int, x: Tensor, sizes: Ints) -> _Pooling:
    pairs = list(zip(x.shape[-axes:], sizes, strict=False))
    if len(pairs) != axes or any(out < 1 or size % out for size, out in pairs):
        return _Pooling(axes, "average", (), objection="the windows differ in size")
    return _Pooling(axes, "average", tuple(size // out for size, out in pairs))


def _max_forward(axes: int, x: Tensor, *settings: Any) -> tuple[Tensor, Tensor] | None:
    y = _FORWARD.result(_max(axes, *settings), x)
    # The operator must also return indices, which our kernels neither make nor need.
    return y if y is None else (y, originals[f"max_pool{axes}d_with_indices"](x, *settings)[1])


def _max_backward(axes: int, dy: Tensor, x: Tensor, *rest: Any) -> Tensor:
    *settings, indices = rest
    # The indices stand in for y until the call is known to be ours.
    route = _BACKWARD.find(_max(axes, *settings), (x, indices, dy))
    if route is None:
        return None
    y = x.flatten(-axes).gather(-1, indices.flatten(-axes)).view(indices.shape)
    return route.run(x, y, dy)[0]


def _average_forward(axes: int, x: Tensor, *settings: Any) -> Tensor:
    return _FORWARD.result(_average(axes, *settings), x)


def _average_backward(axes: int, dy: Tensor, x: Tensor, *settings: Any) -> Tensor:
    return _BACKWARD.result(_average(axes, *settings), x, None, dy)


def _adaptive_forward(axes: int, x: Tensor, sizes: Ints) -> Tensor:
    return _FORWARD.result(_adaptive(axes, x, sizes), x)


def _adaptive_backward(axes: int, dy: Tensor, x: Tensor) -> Tensor:
    return _BACKWARD.result(_adaptive(axes, x, dy.shape[-axes:]), x, None, dy)


for _axes in (2, 3):
    _kernels: dict[str, Kernel] = {
        f"max_pool{_axes}d_with_indices": _max_forward,
        f"max_pool{_axes}d_with_indices_backward": _max_backward,
        f"avg_pool{_axes}d": _average_forward,
        f"avg_pool{_axes}d_backward": _average_backward,
        f"_adaptive_avg_pool{_axes}d": _adaptive_forward,
        f"_adaptive_avg_pool{_axes}d_backward": _adaptive_backward,
    }
    for _name, _kernel in _kernels.items():
        replaces(_name, ON_SIMULATOR)(functools.partial(_kernel, _axes))


def _problem(pooling: _Pooling, x: Tensor) -> tuple[Any, Layout, Layout]:
    """Our settings, and the layouts of x and y."""
    axes, mode, window, stride, padding, objection = pooling
    require(not objection, objection)
    require(x.dim() in (axes + 1, axes + 2), "the input has the wrong number of dimensions")
    pairs = zip(padding * axes, window * axes, strict=False)
    require(all(2 * pad <= size for pad, size in pairs), "the padding is over half the window")
    native = _nn.pooling_settings(mode, window, stride, padding)
    # PyTorch's three-dimensional averages are always contiguous.
    keeps_layout = x.dim() == axes + 2 and (axes == 2 or mode == "max")
    channels_last = keeps_layout and suggests_channels_last(x)
    layout = dense(x.dtype, x.shape, channels_last)
    shape = _native.pooling_output_shape(native, layout.batched(axes + 2).desc())
    return native, layout, dense(x.dtype, shape[-x.dim() :], channels_last)


def _describe_forward(pooling: _Pooling, tensor: Tensor) -> Request:
    native, x, y = _problem(pooling, tensor)
    descs = (layout.batched(pooling.axes + 2).desc() for layout in (x, y))
    return Request(_native.pooling_forward(native, *descs), [x], [y], (0, 1))


def _describe_backward(pooling: _Pooling, tensor: Tensor, like_y: Tensor, dy: Tensor) -> Request:
    require(dy.dtype == tensor.dtype, "the gradient is of another type")
    native, x, y = _problem(pooling, tensor)
    descs = (layout.batched(pooling.axes + 2).desc() for layout in (x, y, y, x))
    inputs = (None, None, y) if like_y is None else (x, y, y)
    return Request(_native.pooling_backward(native, *descs), inputs, [x], (0, 1, 2, 3))


_FORWARD = Router("pooling_forward", _describe_forward)
_BACKWARD = Router("pooling_backward", _describe_backward)
