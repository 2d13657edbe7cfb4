"""Activations, softmax, pooling, LRN and batch norm.

Each function returns new dense arrays, whose dimensions lie in memory as its first argument's do.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from warpsmith import _call, _native
from warpsmith._arrays import Array, Framework, Layout, Sizes, framework_of
from warpsmith._errors import BadInputError
from warpsmith._options import PerAxis, frozen, integers

# In the order of ActivationFunction and PoolingMode.
_FUNCTIONS = (
    *("identity", "sigmoid", "tanh", "relu", "softplus", "abs", "power"),
    *("clipped_relu", "leaky_relu", "elu", "silu", "gelu"),
    *("gelu_tanh", "relu6", "hard_sigmoid", "hard_swish", "clamp"),
)
_POOLING_MODES = "max", "average", "average_with_padding"


class BatchNormResult(NamedTuple):
    y: Array
    mean: Array
    inverse_std: Array


class BatchNormGradients(NamedTuple):
    dx: Array
    dscale: Array
    dbias: Array


def activation_forward(
    x: Array, function: str, *, alpha: float | None = None, beta: float = 1, gamma: float = 1
) -> Array:
    """function(x). `alpha` is by default 0.01 for leaky_relu, 6 for clipped_relu and otherwise 1.

    The functions are identity, sigmoid, tanh (beta * tanh(alpha * x)), relu, softplus, abs, power
    ((alpha + beta * x) ** gamma), clipped_relu, leaky_relu, elu, silu and gelu.
    """
    return _apply(_native.activation_forward, _activation(function, alpha, beta, gamma), x)


def activation_backward(
    x: Array,
    dy: Array,
    function: str,
    *,
    alpha: float | None = None,
    beta: float = 1,
    gamma: float = 1,
) -> Array:
    """The gradient of activation_forward() with respect to x."""
    return _apply(_native.activation_backward, _activation(function, alpha, beta, gamma), x, dy)


def softmax_forward(x: Array, dim: int = -1, *, log: bool = False) -> Array:
    """Softmax along `dim`, or its logarithm."""
    return _apply(_native.softmax_forward, (_native.Softmax, dim, bool(log)), x)


def softmax_backward(y: Array, dy: Array, dim: int = -1, *, log: bool = False) -> Array:
    """The gradient with respect to x, from the y that softmax_forward() returned."""
    return _apply(_native.softmax_backward, (_native.Softmax, dim, bool(log)), y, dy)


def pooling_forward(
    x: Array, mode: str, window: PerAxis = (), *, stride: PerAxis = (), padding: PerAxis = 0
) -> Array:
    """Pools [N, C, ...] by "max", "average" or "average_with_padding".

    The window is all of x by default, and the stride is the window.
    """
    return _apply(_native.pooling_forward, _pooling(mode, window, stride, padding), x)


def pooling_backward(
    x: Array,
    y: Array,
    dy: Array,
    mode: str,
    window: PerAxis = (),
    *,
    stride: PerAxis = (),
    padding: PerAxis = 0,
) -> Array:
    """The gradient with respect to x, given the y that pooling_forward() returned."""
    return _apply(_native.pooling_backward, _pooling(mode, window, stride, padding), x, y, dy)


def lrn_forward(
    x: Array,
    size: int = 5,
    *,
    alpha: float = 1e-4,
    beta: float = 0.75,
    k: float = 1,
    within_channel: bool = False,
) -> Array:
    """x / (k + alpha * m) ** beta, where m is the mean square over `size` channels of [N, C, ...].

    With `within_channel`, m is over a square of pixels.
    """
    return _apply(_native.lrn_forward, (_native.Lrn, size, alpha, beta, k, bool(within_channel)), x)


def lrn_backward(
    x: Array,
    dy: Array,
    size: int = 5,
    *,
    alpha: float = 1e-4,
    beta: float = 0.75,
    k: float = 1,
    within_channel: bool = False,
) -> Array:
    """The gradient of lrn_forward() with respect to x."""
    settings = _native.Lrn, size, alpha, beta, k, bool(within_channel)
    return _apply(_native.lrn_backward, settings, x, dy)


def batch_norm_training(
    x: Array,
    scale: Array,
    bias: Array,
    running_mean: Array | None = None,
    running_variance: Array | None = None,
    *,
    momentum: float = 0.1,
    epsilon: float = 1e-5,
) -> BatchNormResult:
    """Normalises [N, C, ...] by its own statistics, and updates the running ones in place.

    All arrays but x are dense float32, with one value for each channel.
    """
    if (running_mean is None) != (running_variance is None):
        raise BadInputError("only one of running_mean and running_variance is given; pass both")
    running = {"running_mean": running_mean, "running_variance": running_variance}
    if running_mean is None:
        running, momentum = {}, 0
    settings = _native.BatchNorm, epsilon, momentum
    parameters = {"scale": scale, "bias": bias}
    return BatchNormResult(
        *_run(_native.batch_norm_training, settings, [x], parameters, 2, running)
    )


def batch_norm_inference(
    x: Array, scale: Array, bias: Array, mean: Array, variance: Array, *, epsilon: float = 1e-5
) -> Array:
    """Normalises [N, C, ...] by the given statistics."""
    parameters = {"scale": scale, "bias": bias, "mean": mean, "variance": variance}
    settings = _native.BatchNorm, epsilon, 0
    return _run(_native.batch_norm_inference, settings, [x], parameters, 0, {})[0]


def batch_norm_backward(
    x: Array, dy: Array, scale: Array, mean: Array, inverse_std: Array
) -> BatchNormGradients:
    """The gradients of batch_norm_training(), from the statistics that it returned."""
    parameters = {"scale": scale, "mean": mean, "inverse_std": inverse_std}
    return BatchNormGradients(*_run(_native.batch_norm_backward, (), [x, dy], parameters, 2, {}))


_Settings = tuple[Any, ...]  # A native class and its arguments, or nothing.
_Describe = Callable[..., _native.Operation]


def _number_of(name: str, value: str, choices: tuple[str, ...]) -> int:
    if value not in choices:
        raise BadInputError(f"{name} is {value!r}; it must be one of {', '.join(choices)}")
    return choices.index(value)


def _activation(function: str, alpha: float | None, beta: float, gamma: float) -> _Settings:
    number = _number_of("function", function, _FUNCTIONS)
    if alpha is None:
        alpha = {"leaky_relu": 0.01, "clipped_relu": 6}.get(function, 1)
    return _native.Activation, number, alpha, beta, gamma


def _pooling(mode: str, window: PerAxis, stride: PerAxis, padding: PerAxis) -> _Settings:
    named = {"window": window, "stride": stride, "padding": padding}
    lists = (tuple(integers(name, frozen(value))) for name, value in named.items())
    return _native.Pooling, _number_of("mode", mode, _POOLING_MODES), *lists


class _Prepared(NamedTuple):
    plan: _native.Plan
    shape: Sizes  # Of the result.
    strides: Sizes


@functools.lru_cache(maxsize=_call.CACHE_SIZE)
def _prepare(
    framework: Framework,
    describe: _Describe,
    settings: _Settings,
    layouts: tuple[Layout, ...],
    parameters: tuple[tuple[str, Layout], ...],
) -> _Prepared:
    try:
        native = [settings[0](*settings[1:])] if settings else []
    except TypeError:
        raise BadInputError(
            f"the options are {settings[1:]}; each must be a number, and a size or dim a whole one"
        ) from None
    tensors = [framework.desc(layout) for layout in layouts]
    first = tensors[0]
    shape = first.shape
    if describe is _native.pooling_forward:
        shape = tuple(_native.pooling_output_shape(native[0], first))
    # A broadcast dimension says nothing of the order, so such an input gives a row-major result.
    order = sorted(range(len(shape)), key=lambda d: (first.strides[d] * all(first.strides), -d))
    strides = _call.dense_strides(shape, order)
    operation = describe(*native, *tensors, _native.TensorDesc(first.dtype, shape, strides))
    for name, layout in parameters:
        given = framework.desc(layout)
        if given.dtype != "fp32" or given.shape != shape[1:2] or not given.is_dense:
            raise BadInputError(
                f"{name} is {given.dtype} with shape {given.shape} and strides {given.strides}; "
                f"it must be dense fp32 with shape {shape[1:2]}"
            )
    device = _call.common_device(framework, *layouts, *(layout for _, layout in parameters))
    return _Prepared(_call.plan_for(operation, device), shape, strides)


def _run(
    describe: _Describe,
    settings: _Settings,
    tensors: Sequence[Array],
    parameters: dict[str, Array],
    new_parameters: int,
    updated: dict[str, Array],
) -> list[Array]:
    """The operands are `tensors`, the result, and then the three kinds of per-channel array."""
    like = tensors[0]
    framework = framework_of(like)
    addresses, layouts = zip(*map(framework.inspect, tensors), strict=True)
    read = {name: framework.inspect(array) for name, array in parameters.items()}
    written = {name: framework.inspect(array, written=True) for name, array in updated.items()}
    named = tuple((name, layout) for name, (_, layout) in (read | written).items())
    plan, shape, strides = _prepare(framework, describe, settings, layouts, named)
    if written:
        places = [(at, framework.desc(layout)) for at, layout in (read | written).values()]
        for index in range(len(read), len(places)):
            try:
                _call.refuse_overlap(places[index], places[:index])
            except BadInputError:
                raise BadInputError(f"{named[index][0]} overlaps another argument") from None

    new = [framework.empty(like, layouts[0][0], shape, strides)]
    for _ in range(new_parameters):
        new.append(framework.empty(like, framework.dtype("fp32", like), shape[1:2], (1,)))
    after_inputs = new[0], *read.values(), *new[1:], *written.values()
    pointers = [*addresses, *(address for address, _ in after_inputs)]
    return _call.launch(framework, like, plan, pointers, [array for _, array in new])


def _apply(describe: _Describe, settings: _Settings, *tensors: Array) -> Array:
    return _run(describe, settings, tensors, {}, 0, {})[0]
