"""Activations and softmax, on the simulator. On a GPU PyTorch's are as fast, and can be fused."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from warpsmith import _native, _nn
from warpsmith._layouts import dense
from warpsmith.torch._dispatcher import ON_SIMULATOR, replaces
from warpsmith.torch._route import Route, Value, desc_of, require

# Our function's name and its alpha. No name means that we have none with those settings.
_Function = tuple[str | None, float]


def _gelu(approximate: str = "none") -> _Function:
    return {"none": "gelu", "tanh": "gelu_tanh"}.get(approximate), 1


def _hardtanh(low: float = -1, high: float = 1) -> _Function:
    return "clipped_relu" if low == 0 < high else None, high


def _elu(alpha: float = 1, scale: float = 1, input_scale: float = 1) -> _Function:
    return "elu" if scale == input_scale == 1 else None, alpha


def _softplus(beta: float = 1, threshold: float = 20) -> _Function:
    """From 20 on, softplus is the identity in float32 anyway."""
    return "softplus" if beta == 1 and threshold >= 20 else None, 1


# By operator: our function, from the arguments that follow the tensor.
_FORWARD_FUNCTIONS: dict[str, Callable[..., _Function]] = {
    "relu": lambda: ("relu", 1),
    "sigmoid": lambda: ("sigmoid", 1),
    "tanh": lambda: ("tanh", 1),
    "silu": lambda: ("silu", 1),
    "leaky_relu": lambda slope=0.01: ("leaky_relu", slope),
    "gelu": _gelu,
    "hardtanh": _hardtanh,
    "elu": _elu,
    "softplus": _softplus,
}

# ReLU's may be given y in place of x, which has the same sign. Sigmoid's and tanh's get only y,
# where ours need x, so they stay PyTorch's.
_BACKWARD_FUNCTIONS: dict[str, Callable[..., _Function]] = {
    "threshold_backward": lambda threshold: ("relu" if threshold == 0 else None, 1),
    "silu_backward": _FORWARD_FUNCTIONS["silu"],
    "leaky_relu_backward": lambda slope, is_y: (
        None if is_y and slope < 0 else "leaky_relu",
        slope,
    ),
    "gelu_backward": _gelu,
    "hardtanh_backward": _hardtanh,
    "softplus_backward": _softplus,
}


def _settings(function: _Function) -> _native.Activation:
    name, alpha = function
    require(name, "we have no such function")
    return _nn.activation_settings(name, alpha)


def _elementwise_result(route: Route, first: Value, second: Value) -> Value:
    """Laid out as PyTorch lays out any elementwise result, which depends on the inputs' order."""
    require(first.shape == second.shape, "the shapes do not agree")
    require(first.dtype == second.dtype, "the gradient is of another type")
    return route.new(desc_of(torch.add(first.example.detach(), second.example.detach())))


def _forward(
    function: Callable[..., _Function], route: Route, x: Value, *rest: Any, **named: Any
) -> Value:
    settings, y = _settings(function(*rest, **named)), _elementwise_result(route, x, x)
    operation = _native.activation_forward(settings, y.desc, y.desc)
    route.run("activation_forward", operation, x=route.fitted(x, y.desc), y=y)
    return y


def _in_place(
    function: Callable[..., _Function], route: Route, x: Value, *rest: Any, **named: Any
) -> Value:
    route.copy(_forward(function, route, x, *rest, **named), x)
    return x


def _gradient(route: Route, function: _Function, dy: Value, x: Value, x_leads: bool) -> Value:
    dx = _elementwise_result(route, *((x, dy) if x_leads else (dy, x)))
    operation = _native.activation_backward(_settings(function), *[dx.desc] * 3)
    x, dy = route.fitted(x, dx.desc), route.fitted(dy, dx.desc)
    route.run("activation_backward", operation, x=x, dy=dy, dx=dx)
    return dx


def _backward(operator: str, route: Route, dy: Value, x: Value, *rest: Any, **named: Any) -> Value:
    x_leads = operator in ("threshold_backward", "leaky_relu_backward")
    return _gradient(route, _BACKWARD_FUNCTIONS[operator](*rest, **named), dy, x, x_leads)


@replaces("elu_backward", "activation_backward", ON_SIMULATOR)
def _elu_backward(
    route: Route, dy: Value, alpha: float, scale: float, input_scale: float, is_y: bool, x: Value
) -> Value:
    return _gradient(route, (None, 1) if is_y else _elu(alpha, scale, input_scale), dy, x, False)


def _softmax(log: bool, route: Route, x: Value, dim: int, to_float: bool) -> Value:
    require(not to_float, "the types differ")
    y = route.new(dense(x.dtype, x.shape))
    operation = _native.softmax_forward(_native.Softmax(dim, log), y.desc, y.desc)
    route.run("softmax_forward", operation, x=route.fitted(x, y.desc), y=y)
    return y


def _softmax_backward(log: bool, route: Route, dy: Value, y: Value, dim: int, dtype: Any) -> Value:
    require(dtype == y.example.dtype == dy.example.dtype, "the types differ")
    dx = route.new(dense(y.dtype, y.shape))
    operation = _native.softmax_backward(_native.Softmax(dim, log), *[dx.desc] * 3)
    y, dy = route.fitted(y, dx.desc), route.fitted(dy, dx.desc)
    route.run("softmax_backward", operation, y=y, dy=dy, dx=dx)
    return dx


def _replace(operator: str, name: str, describe: Callable[..., Value], first: Any) -> None:
    replaces(operator, name, ON_SIMULATOR)(functools.partial(describe, first))


for _name, _function in _FORWARD_FUNCTIONS.items():
    _replace(_name, "activation_forward", _forward, _function)
    if _name != "softplus":
        _replace(f"{_name}_", "activation_forward", _in_place, _function)
for _name in _BACKWARD_FUNCTIONS:
    _replace(_name, "activation_backward", _backward, _name)
for _name, _log in (("_softmax", False), ("_log_softmax", True)):
    _replace(_name, "softmax_forward", _softmax, _log)
    _replace(f"{_name}_backward_data", "softmax_backward", _softmax_backward, _log)
