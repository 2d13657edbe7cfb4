"""Group, layer and RMS norm. What they save has PyTorch's types and shapes, so either side's
forward pass may be followed by the other's backward pass.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch

from warpsmith import _native
from warpsmith._layouts import dense
from warpsmith._native import TensorDesc
from warpsmith._pytorch_private import suggests_channels_last
from warpsmith.torch._dispatcher import ON_GPU, replaces
from warpsmith.torch._route import Route, Value, require

Results = tuple[Value | None, ...]


class _Call(NamedTuple):
    """What both passes of one call of a norm share."""

    name: str
    norm: _native.Norm
    layout: TensorDesc  # Of x and all that is like it.
    view: TensorDesc  # The same elements, as the operation sees them.
    parameters: TensorDesc
    statistics: TensorDesc  # As PyTorch keeps them.

    def forward(self, route: Route, x: Value, scale: Value | None, bias: Value | None) -> Results:
        y, options = route.new(self.layout), _native.NormForward(0, False, False, False)
        saved = {name: route.new(self._our_statistics()) for name in self._saved_names()}
        operation = _native.norm_forward(self.norm, self.view, self.view, options)
        route.run(self.name, operation, y=y, **self._inputs(route, x, scale, bias), **saved)
        return y, *(route.fitted(each, self.statistics) for each in saved.values())

    def backward(
        self,
        route: Route,
        dy: Value,
        x: Value,
        scale: Value | None,
        saved: Sequence[Value],
        wanted: Sequence[bool],
    ) -> Results:
        require(dy.dtype == x.dtype, "the gradient is of another type")
        require(scale or not wanted[1], "there is no scale")
        # With no activation the bias is not read.
        self.norm.bias = wanted[2]
        options = _native.NormBackward(wanted[1], wanted[2], False, False)
        dx = route.new(self.layout)
        dscale, dbias = (route.new(self.parameters) if each else None for each in wanted[1:])
        statistics = [route.fitted(each, self._our_statistics()) for each in saved]
        route.run(
            f"{self.name}_backward",
            _native.norm_backward(self.norm, self.view, self.view, self.view, options),
            **self._inputs(route, x, scale, None),
            **dict(zip(self._saved_names(), statistics, strict=True)),
            dy=route.fitted(dy, self.layout),
            dx=dx,
            dscale=dscale,
            dbias=dbias,
        )
        return dx if wanted[0] else None, dscale, dbias

    def _inputs(self, route: Route, x: Value, *parameters: Value | None) -> dict[str, Value | None]:
        scale, bias = (each and route.fitted(each, self.parameters) for each in parameters)
        return {"x": route.fitted(x, self.layout), "scale": scale, "bias": bias}

    def _our_statistics(self) -> TensorDesc:
        return dense(self.norm.statistics_type, self.statistics.shape)

    def _saved_names(self) -> tuple[str, ...]:
        is_rms = self.norm.kind is _native.NormKind.rms
        return ("inverse_std",) if is_rms else ("mean", "inverse_std")


def _norm(
    route: Route, kind: str, x: Value, scale: Value | None, bias: Value | None
) -> _native.Norm:
    types = {each.dtype for each in (scale, bias) if each} or {x.dtype}
    allowed = {x.dtype} if route.on_gpu else {x.dtype, "fp32"}
    require(len(types) == 1 and types <= allowed, "the parameters' types do not suit the input's")
    norm = _native.Norm()
    norm.kind, norm.parameter_type = _native.NormKind[kind], types.pop()
    norm.scale, norm.bias = scale is not None, bias is not None
    return norm


def _group_norm(
    route: Route, x: Value, scale: Value | None, bias: Value | None, *sizes: int
) -> _Call:
    images, channels, pixels, groups = sizes
    is_of_x = (images, channels, pixels) == (*x.shape[:2], math.prod(x.shape[2:]))
    require(is_of_x, "the sizes are not the input's")
    norm = _norm(route, "group", x, scale, bias)
    norm.groups, norm.statistics_type = groups, norm.parameter_type
    channels_last = not route.on_gpu and suggests_channels_last(x.example)
    return _Call(
        "group_norm",
        norm,
        dense(x.dtype, x.shape, channels_last),
        dense(x.dtype, (images, channels, pixels), channels_last),
        dense(norm.parameter_type, [channels]),
        dense(norm.parameter_type, [images, groups]),
    )


def _row_norm(
    route: Route, kind: str, x: Value, shape: Sequence[int], scale: Value | None, bias: Value | None
) -> _Call:
    outer = x.shape[: len(x.shape) - len(shape)]
    require(shape and x.shape == (*outer, *shape), "the input does not end in the normalised shape")
    norm = _norm(route, kind, x, scale, bias)
    return _Call(
        f"{kind}_norm",
        norm,
        dense(x.dtype, x.shape),
        dense(x.dtype, (math.prod(outer), math.prod(shape))),
        dense(norm.parameter_type, shape),
        dense("fp32" if route.on_gpu else norm.parameter_type, (*outer, *[1] * len(shape))),
    )


@replaces("native_group_norm", "group_norm")
def _group_forward(
    route: Route,
    x: Value,
    scale: Value | None,
    bias: Value | None,
    images: int,
    channels: int,
    pixels: int,
    groups: int,
    epsilon: float,
) -> Results:
    call = _group_norm(route, x, scale, bias, images, channels, pixels, groups)
    call.norm.epsilon = epsilon
    return call.forward(route, x, scale, bias)


@replaces("native_group_norm_backward", "group_norm_backward")
def _group_backward(
    route: Route,
    dy: Value,
    x: Value,
    mean: Value,
    inverse_std: Value,
    scale: Value | None,
    images: int,
    channels: int,
    pixels: int,
    groups: int,
    wanted: list[bool],
) -> Results:
    require(scale or not wanted[2], "there is no scale")
    call = _group_norm(route, x, scale, None, images, channels, pixels, groups)
    return call.backward(route, dy, x, scale, (mean, inverse_std), wanted)


@replaces("native_layer_norm", "layer_norm")
def _layer_forward(
    route: Route,
    x: Value,
    shape: list[int],
    scale: Value | None,
    bias: Value | None,
    epsilon: float,
) -> Results:
    call = _row_norm(route, "layer", x, shape, scale, bias)
    call.norm.epsilon = epsilon
    return call.forward(route, x, scale, bias)


@replaces("native_layer_norm_backward", "layer_norm_backward")
def _layer_backward(
    route: Route,
    dy: Value,
    x: Value,
    shape: list[int],
    mean: Value,
    inverse_std: Value,
    scale: Value | None,
    bias: Value | None,
    wanted: list[bool],
) -> Results:
    call = _row_norm(route, "layer", x, shape, scale, bias)
    return call.backward(route, dy, x, scale, (mean, inverse_std), wanted)


# On a CPU, PyTorch makes RMS norm of other operators above autograd.
@replaces("_fused_rms_norm", "rms_norm", ON_GPU)
def _rms_forward(
    route: Route, x: Value, shape: list[int], scale: Value | None, epsilon: float | None
) -> Results:
    call = _row_norm(route, "rms", x, shape, scale, None)
    call.norm.epsilon = torch.finfo(torch.float32).eps if epsilon is None else epsilon
    return call.forward(route, x, scale, None)


@replaces("_fused_rms_norm_backward", "rms_norm_backward", ON_GPU)
def _rms_backward(
    route: Route,
    dy: Value,
    x: Value,
    shape: list[int],
    inverse_std: Value,
    scale: Value | None,
    wanted: list[bool],
) -> Results:
    call = _row_norm(route, "rms", x, shape, scale, None)
    return call.backward(route, dy, x, scale, [inverse_std], [*wanted, False])[:2]
