"""interpolate(), by the nearest input or linearly."""

import functools
import math
from collections.abc import Sequence
from typing import Any

from warpsmith import _native
from warpsmith._layouts import dense
from warpsmith._native import ResizeMode, TensorDesc
from warpsmith._pytorch_private import suggests_channels_last
from warpsmith.torch._dispatcher import replaces
from warpsmith.torch._route import Route, Value, require

Ints = Sequence[int]


def _mode(is_linear: bool, before: Ints, after: Ints, settings: Sequence[Any]) -> ResizeMode:
    """The settings are align_corners, if it is linear, and then any scale of each axis."""
    require(len(before) == len(after), "the input has the wrong number of dimensions")
    if is_linear and settings[0]:
        return ResizeMode.linear_corners
    steps = zip(before, after, settings[is_linear:], strict=False)
    is_exact = all(scale is None or size * scale == out for size, out, scale in steps)
    require(is_exact, "the scale is not the ratio of the sizes")
    return ResizeMode.linear if is_linear else ResizeMode.nearest


def _resized(image: Value, sizes: Ints) -> TensorDesc:
    require(image.desc.span, "a tensor is empty")
    is_last = len(sizes) > 1 and suggests_channels_last(image.example)
    return dense(image.dtype, [*image.shape[:2], *sizes], is_last)


def _forward(
    axes: int, is_linear: bool, route: Route, x: Value, sizes: Ints, *settings: Any
) -> Value:
    require(len(sizes) == axes, "the size has the wrong number of dimensions")
    mode = _mode(is_linear, x.shape[2:], sizes, settings)
    y = route.new(_resized(x, sizes))
    route.run("resize_forward", _native.resize_forward(mode, x.desc, y.desc), x=x, y=y)
    return y


def _backward(
    axes: int, is_linear: bool, route: Route, dy: Value, sizes: Ints, shape: Ints, *settings: Any
) -> Value:
    require(len(sizes) == axes and dy.shape == (*shape[:2], *sizes), "the shapes do not agree")
    mode = _mode(is_linear, shape[2:], sizes, settings)
    require(math.prod(sizes) >= math.prod(shape[2:]), "scattering so few gradients is faster")
    dx = route.new(_resized(dy, shape[2:]))
    route.run("resize_backward", _native.resize_backward(mode, dy.desc, dx.desc), dy=dy, dx=dx)
    if is_linear or axes < 3 or not suggests_channels_last(dy.example):
        return dx
    contiguous = route.new(dense(dx.dtype, shape))  # As PyTorch's always is.
    route.copy(dx, contiguous)
    return contiguous


for _axes, _linear in enumerate(("linear", "bilinear", "trilinear"), 1):
    for _kind in "nearest", _linear:
        for _suffix, _pass in ("", _forward), ("_backward", _backward):
            replaces(f"upsample_{_kind}{_axes}d{_suffix}", f"resize{_pass.__name__}")(
                functools.partial(_pass, _axes, _kind == _linear)
            )
