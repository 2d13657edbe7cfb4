"""Pooling, on the simulator. PyTorch's one-dimensional forms call the two-dimensional ones."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from warpsmith import _native, _nn
from warpsmith._arrays import Sizes
from warpsmith._layouts import dense
from warpsmith._native import TensorDesc
from warpsmith._pytorch_private import suggests_channels_last
from warpsmith.torch._dispatcher import ON_SIMULATOR, Describe, operators, replaces
from warpsmith.torch._route import Route, Tensor, Value, require

Ints = Sequence[int]


class _Pooling(NamedTuple):
    axes: int
    mode: str
    window: Sizes
    stride: Sizes = ()
    padding: Sizes = (0,)
    round_up: bool = False
    objection: str = ""


def _max(
    axes: int,
    window: Ints,
    stride: Ints = (),
    padding: Ints = (0,),
    dilation: Ints = (1,),
    ceil: bool = False,
) -> _Pooling:
    objection = "we have no dilation" if set(dilation) != {1} else ""
    return _Pooling(axes, "max", tuple(window), tuple(stride), tuple(padding), ceil, objection)


def average(
    axes: int,
    window: Ints,
    stride: Ints = (),
    padding: Ints = (0,),
    ceil: bool = False,
    counts_padding: bool = True,
    divisor: int | None = None,
) -> _Pooling:
    mode = "average_with_padding" if counts_padding else "average"
    objection = "we have no divisor_override" if divisor is not None else ""
    return _Pooling(axes, mode, tuple(window), tuple(stride), tuple(padding), ceil, objection)


def _adaptive(axes: int, x: Value, sizes: Ints) -> _Pooling:
    pairs = list(zip(x.shape[-axes:], sizes, strict=False))
    if len(pairs) != axes or any(out < 1 or size % out for size, out in pairs):
        return _Pooling(axes, "average", (), objection="the windows differ in size")
    return _Pooling(axes, "average", tuple(size // out for size, out in pairs))


class _Problem:
    def __init__(self, pooling: _Pooling, x: Value) -> None:
        self.axes, mode, window, stride, padding, round_up, objection = pooling
        require(not objection, objection)
        rank, axes = len(x.shape), self.axes
        require(rank in (axes + 1, axes + 2), "the input has the wrong number of dimensions")
        pairs = zip(padding * axes, window * axes, strict=False)
        require(all(2 * pad <= size for pad, size in pairs), "the padding is over half the window")
        self.settings = _nn.pooling_settings(mode, window, stride, padding, round_up)
        # PyTorch's three-dimensional averages are always contiguous.
        keeps_layout = rank == axes + 2 and (axes == 2 or mode == "max")
        self.channels_last = keeps_layout and suggests_channels_last(x.example)
        self.x = dense(x.dtype, x.shape, self.channels_last)
        shape = _native.pooling_output_shape(self.settings, self._batched(self.x))
        self.y = dense(x.dtype, shape[-rank:], self.channels_last)

    def forward(self, route: Route, x: Value) -> Value:
        operation = _native.pooling_forward(self.settings, *map(self._batched, (self.x, self.y)))
        y = route.new(self.y)
        route.run("pooling_forward", operation, x=route.fitted(x, self.x), y=y)
        return y

    def backward(self, route: Route, dy: Value, **for_maxima: Value) -> Value:
        require(dy.dtype == self.x.dtype, "the gradient is of another type")
        descs = map(self._batched, (self.x, self.y, self.y, self.x))
        operation, dx = _native.pooling_backward(self.settings, *descs), route.new(self.x)
        route.run("pooling_backward", operation, dy=route.fitted(dy, self.y), dx=dx, **for_maxima)
        return dx

    def _batched(self, desc: TensorDesc) -> TensorDesc:
        has_batch = len(desc.shape) == self.axes + 2
        return desc if has_batch else TensorDesc(desc.dtype, (1, *desc.shape), (0, *desc.strides))


def _max_forward(axes: int, route: Route, x: Value, *settings: Any) -> tuple[Value, Value]:
    p = _Problem(_max(axes, *settings), x)
    # The operator must also return indices, which our kernels neither make nor need.
    original = operators[f"max_pool{axes}d_with_indices", "CPU"].original
    desc = dense("int64", p.y.shape, p.channels_last)
    return p.forward(route, x), route.computed(desc, lambda x: original(x, *settings)[1], x)


def _max_backward(axes: int, route: Route, dy: Value, x: Value, *rest: Any) -> Value:
    *settings, indices = rest
    p = _Problem(_max(axes, *settings), x)
    require(indices.shape == p.y.shape, "the shapes do not agree")

    def maxima(x: Tensor, indices: Tensor) -> Tensor:
        y = x.flatten(-axes).gather(-1, indices.flatten(-axes)).view(indices.shape)
        # PyTorch credits a window's last NaN, and we its first.
        require(not y.isnan().any(), "a maximum is NaN")
        return y.contiguous()

    y = route.computed(dense(x.dtype, p.y.shape), maxima, x, indices)
    return p.backward(route, dy, x=route.fitted(x, p.x), y=route.fitted(y, p.y))


def _average_forward(axes: int, route: Route, x: Value, *settings: Any) -> Value:
    return _Problem(average(axes, *settings), x).forward(route, x)


def _average_backward(axes: int, route: Route, dy: Value, x: Value, *settings: Any) -> Value:
    return _Problem(average(axes, *settings), x).backward(route, dy)


def _adaptive_forward(axes: int, route: Route, x: Value, sizes: Ints) -> Value:
    return _Problem(_adaptive(axes, x, sizes), x).forward(route, x)


def _adaptive_backward(axes: int, route: Route, dy: Value, x: Value) -> Value:
    return _Problem(_adaptive(axes, x, dy.shape[-axes:]), x).backward(route, dy)


for _axes in (2, 3):
    _describers: dict[str, Describe] = {
        f"max_pool{_axes}d_with_indices": _max_forward,
        f"max_pool{_axes}d_with_indices_backward": _max_backward,
        f"avg_pool{_axes}d": _average_forward,
        f"avg_pool{_axes}d_backward": _average_backward,
        f"_adaptive_avg_pool{_axes}d": _adaptive_forward,
        f"_adaptive_avg_pool{_axes}d_backward": _adaptive_backward,
    }
    for _name, _describer in _describers.items():
        _pass = "pooling_backward" if _name.endswith("backward") else "pooling_forward"
        replaces(_name, _pass, ON_SIMULATOR)(functools.partial(_describer, _axes))
