"""Batch norm, and so instance norm. PyTorch picks its own, cuDNN's or MIOpen's above autograd.

All save the mean and the inverse standard deviation, as we do, so either side's forward pass may
be followed by the other's backward pass.
"""

from typing import Any

import torch

from warpsmith import _native
from warpsmith._layouts import dense
from warpsmith._native import TensorDesc
from warpsmith._pytorch_private import cudnn_batch_norm_reserves_space, suggests_channels_last
from warpsmith.torch._dispatcher import ON_GPU, replaces
from warpsmith.torch._route import Route, Value, desc_of, require


@replaces("native_batch_norm", "batch_norm")
@replaces("_native_batch_norm_legit", "batch_norm")
def _forward(
    route: Route,
    x: Value,
    scale: Value | None,
    bias: Value | None,
    mean: Value | None,
    variance: Value | None,
    training: bool,
    momentum: float,
    epsilon: float,
) -> tuple[Value, ...]:
    require((mean is None) == (variance is None), "only one running statistic is given")
    require(training or mean, "there are no running statistics")
    layout, norm = _layout(route, x), _norm(x, training, epsilon, scale, bias, mean, variance)
    require(not training or x.example.numel() > x.shape[1], "a channel has only one value")
    scale, bias, mean, variance = _dense(route, x, scale, bias, mean, variance)
    options = _native.NormForward(momentum if training and mean else 0, False, False, False)
    operation, y = _native.norm_forward(norm, layout, layout, options), route.new(layout)
    operands = {"x": route.fitted(x, layout), "y": y, "scale": scale, "bias": bias}
    # PyTorch's CPU kernels want the saved statistics in the parameters' type.
    saved_type = "fp32" if route.on_gpu else norm.parameter_type
    if not training:
        route.run("batch_norm_inference", operation, mean=mean, variance=variance, **operands)
        # The backward pass reads the running statistics when none were saved.
        return y, route.new(dense(saved_type, [0])), route.new(dense(saved_type, [0]))
    saved = {name: route.new(dense("fp32", x.shape[1:2])) for name in ("mean", "inverse_std")}
    running = {"running_mean": mean, "running_variance": variance}
    route.run("batch_norm_training", operation, **operands, **saved, **running)
    return y, *(route.fitted(each, dense(saved_type, each.shape)) for each in saved.values())


@replaces("_native_batch_norm_legit.no_stats", "batch_norm")
def _forward_without_statistics(
    route: Route, x: Value, scale: Value | None, bias: Value | None, *settings: Any
) -> tuple[Value, ...]:
    return _forward(route, x, scale, bias, None, None, *settings)


@replaces("cudnn_batch_norm", "batch_norm", ON_GPU)
def _cudnn_forward(route: Route, x: Value, *rest: Any) -> tuple[Value, ...]:
    training = rest[4]
    require(
        not (training and cudnn_batch_norm_reserves_space(x.example)),
        "cuDNN's backward pass would need data from its own forward pass",
    )
    return *_forward(route, x, *rest), route.new(dense("uint8", [0]))


@replaces("miopen_batch_norm", "batch_norm", ON_GPU)
def _miopen_forward(route: Route, x: Value, scale: Value, *rest: Any) -> tuple[Value, ...]:
    require(scale.dtype == "fp32", "MIOpen saves its statistics in the scale's type, not float32")
    return _forward(route, x, scale, *rest)


@replaces("native_batch_norm_backward", "batch_norm_backward")
def _backward(
    route: Route,
    dy: Value,
    x: Value,
    scale: Value | None,
    running_mean: Value | None,
    running_variance: Value | None,
    mean: Value | None,
    inverse_std: Value | None,
    training: bool,
    epsilon: float,
    wanted: list[bool],
) -> tuple[Value | None, ...]:
    require(dy.dtype == x.dtype, "the gradient is of another type")
    require(scale or not any(wanted[1:]), "there is no scale")
    layout = _layout(route, x)
    # With no activation the bias is not read, so the scale stands for it.
    norm = _norm(x, training, epsilon, scale, scale, running_mean, running_variance)
    scale, running_mean, running_variance = _dense(route, x, scale, running_mean, running_variance)
    statistics = {"mean": running_mean, "variance": running_variance}
    if training:
        saved = {"mean": mean, "inverse_std": inverse_std}
        in_fp32 = dense("fp32", x.shape[1:2])
        statistics = {name: each and route.fitted(each, in_fp32) for name, each in saved.items()}
    options = _native.NormBackward(wanted[1], wanted[2], False, False)
    dx, channels = route.new(layout), dense(norm.parameter_type, x.shape[1:2])
    dscale, dbias = (route.new(channels) if is_wanted else None for is_wanted in wanted[1:])
    route.run(
        "batch_norm_backward",
        _native.norm_backward(norm, layout, layout, layout, options),
        x=route.fitted(x, layout),
        dy=route.fitted(dy, layout),
        dx=dx,
        scale=scale,
        bias=scale,
        dscale=dscale,
        dbias=dbias,
        **statistics,
    )
    return dx if wanted[0] else None, dscale, dbias


@replaces("miopen_batch_norm_backward", "batch_norm_backward", ON_GPU)
def _training_backward(route: Route, x: Value, dy: Value, *rest: Any) -> tuple[Value | None, ...]:
    *parameters, epsilon = rest
    settings: list[Any] = [*parameters, True, epsilon, [True, True, True]]
    return _backward(route, dy, x, *settings)


@replaces("cudnn_batch_norm_backward", "batch_norm_backward", ON_GPU)
def _cudnn_backward(route: Route, *arguments: Any) -> tuple[Value | None, ...]:
    *all_but_the_reserve, _ = arguments
    return _training_backward(route, *all_but_the_reserve)


def _layout(route: Route, x: Value) -> TensorDesc:
    """Of x and all that is like it."""
    require(len(x.shape) >= 2, "the input has no channels")
    if route.on_gpu:
        return desc_of(torch.empty_like(x.example, device="meta"))
    return dense(x.dtype, x.shape, suggests_channels_last(x.example))


def _norm(x: Value, training: bool, epsilon: float, *parameters: Value | None) -> _native.Norm:
    """The first two parameters are the scale and the bias."""
    types = {each.dtype for each in parameters if each} or {x.dtype}
    require(len(types) == 1, "the parameters differ in type")
    require(types <= {x.dtype, "fp32"}, "a parameter is neither float32 nor of the input's type")
    norm = _native.Norm()
    norm.epsilon, norm.evaluation, norm.parameter_type = epsilon, not training, types.pop()
    norm.scale, norm.bias = (each is not None for each in parameters[:2])
    return norm


def _dense(route: Route, x: Value, *parameters: Value | None) -> list[Value | None]:
    return [each and route.fitted(each, dense(each.dtype, x.shape[1:2])) for each in parameters]
