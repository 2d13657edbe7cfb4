"""Activations and softmax, on the simulator. On a GPU PyTorch's are as fast, and can be fused."""

import functools
from collections.abc import Callable
from typing import Any

from warpsmith import _native, _nn
from warpsmith.torch._dispatcher import ON_SIMULATOR, replaces
from warpsmith.torch._layout import Tensor, dense, preserved
from warpsmith.torch._route import Request
from warpsmith.torch._routing import Router, require

# Our function's name and its alpha. No name means that we have none with those settings.
_Function = tuple[str | None, float]


def _gelu(approximate: str = "none") -> _Function:
    return "gelu" if approximate == "none" else None, 1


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


def _forward(function: Callable[..., _Function], x: Tensor, *rest: Any, **named: Any) -> Tensor:
    return _FORWARD.result(function(*rest, **named), x)


def _in_place(function: Callable[..., _Function], x: Tensor, *rest: Any, **named: Any) -> Tensor:
    y = _forward(function, x, *rest, **named)
    return None if y is None else x.copy_(y)


def _backward(
    function: Callable[..., _Function], dy: Tensor, x: Tensor, *rest: Any, **named: Any
) -> Tensor:
    return _BACKWARD.result(function(*rest, **named), dy, x)


@replaces("elu_backward", ON_SIMULATOR)
def _elu_backward(
    dy: Tensor, alpha: float, scale: float, input_scale: float, is_y: bool, x: Tensor
) -> Tensor:
    return _BACKWARD.result((None, 1) if is_y else _elu(alpha, scale, input_scale), dy, x)


def _softmax(log: bool, x: Tensor, dim: int, to_float: bool) -> Tensor:
    return _SOFTMAX.result((dim, log, to_float), x)


def _softmax_backward(log: bool, dy: Tensor, y: Tensor, dim: int, dtype: Any) -> Tensor:
    return _SOFTMAX_BACKWARD.result((dim, log, dtype != y.dtype), y, dy)


for _name, _function in _FORWARD_FUNCTIONS.items():
    replaces(_name, ON_SIMULATOR)(functools.partial(_forward, _function))
    if _name != "softplus":
        replaces(f"{_name}_", ON_SIMULATOR)(functools.partial(_in_place, _function))
for _name, _function in _BACKWARD_FUNCTIONS.items():
    replaces(_name, ON_SIMULATOR)(functools.partial(_backward, _function))
for _name, _log in (("_softmax", False), ("_log_softmax", True)):
    replaces(_name, ON_SIMULATOR)(functools.partial(_softmax, _log))
    replaces(f"{_name}_backward_data", ON_SIMULATOR)(functools.partial(_softmax_backward, _log))


def _native_activation(function: _Function) -> Any:
    name, alpha = function
    require(name, "we have no such function")
    return _nn.activation_settings(name, alpha)


def _describe_forward(function: _Function, x: Tensor) -> Request:
    layout = preserved(x)
    operation = _native.activation_forward(_native_activation(function), *[layout.desc()] * 2)
    return Request(operation, [layout], [layout], (0, 1))


def _describe_backward(function: _Function, dy: Tensor, x: Tensor) -> Request:
    require(dy.dtype == x.dtype, "the gradient is of another type")
    layout = preserved(dy)
    operation = _native.activation_backward(_native_activation(function), *[layout.desc()] * 3)
    return Request(operation, [layout, layout], [layout], (1, 0, 2))


def _describe_softmax(
    describe: Callable[..., _native.Operation], settings: tuple[int, bool, bool], *tensors: Tensor
) -> Request:
    dim, log, converts = settings
    require(not converts and tensors[0].dtype == tensors[-1].dtype, "the types differ")
    layout, count = dense(tensors[0].dtype, tensors[0].shape), len(tensors)
    operation = describe(_native.Softmax(dim, log), *[layout.desc()] * (count + 1))
    return Request(operation, [layout] * count, [layout], range(count + 1))


_FORWARD = Router("activation_forward", _describe_forward)
_BACKWARD = Router("activation_backward", _describe_backward)
_SOFTMAX = Router("softmax_forward", functools.partial(_describe_softmax, _native.softmax_forward))
_SOFTMAX_BACKWARD = Router(
    "softmax_backward", functools.partial(_describe_softmax, _native.softmax_backward)
)
