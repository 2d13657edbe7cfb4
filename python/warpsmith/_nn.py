"""Activations, softmax, pooling, LRN and resizing.

Each function returns new dense arrays, whose dimensions lie in memory as its first argument's do.
"""

from typing import Any

from warpsmith import _native
from warpsmith._arrays import Array
from warpsmith._call import Described, call
from warpsmith._epilogue import unpacked
from warpsmith._errors import BadInputError
from warpsmith._layouts import dense, dense_like, out_or, require_like
from warpsmith._native import TensorDesc
from warpsmith._options import PerAxis, integer, integers, member, real


def activation_forward(
    x: Array, function: str, *, alpha: float | None = None, beta: float = 1, gamma: float = 1
) -> Array:
    """function(x). `alpha` is by default 0.01 for leaky_relu, 6 for clipped_relu and otherwise 1.

    The functions are identity, sigmoid, tanh (beta * tanh(alpha * x)), relu, softplus, abs, power
    ((alpha + beta * x) ** gamma), clipped_relu, leaky_relu, elu, silu, gelu, gelu_tanh, relu6,
    hard_sigmoid, hard_swish and clamp (from alpha to beta).
    """
    return call(_describe_activation, (function, alpha, beta, gamma), x=x)[0]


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
    return call(_describe_activation_backward, (function, alpha, beta, gamma), x=x, dy=dy)[0]


def softmax_forward(x: Array, dim: int = -1, *, log: bool = False) -> Array:
    """Softmax along `dim`, or its logarithm."""
    return call(_describe_softmax, (dim, log), x=x)[0]


def softmax_backward(y: Array, dy: Array, dim: int = -1, *, log: bool = False) -> Array:
    """The gradient with respect to x, from the y that softmax_forward() returned."""
    return call(_describe_softmax_backward, (dim, log), y=y, dy=dy)[0]


def pooling_forward(
    x: Array,
    mode: str,
    window: PerAxis = (),
    *,
    stride: PerAxis = (),
    padding: PerAxis = 0,
    round_up: bool = False,
    indices: bool = False,
) -> Any:
    """Pools [N, C, ...] by "max", "average" or "average_with_padding".

    The window is all of x by default, and the stride is the window. `round_up` is PyTorch's
    `ceil_mode`. With `indices` the result is (y, indices): each maximum's place in its window, as
    uint8 [N, ..., C].
    """
    return unpacked(
        call(_describe_pooling, (mode, window, stride, padding, round_up, indices), x=x)
    )


def pooling_backward(
    x: Array,
    y: Array,
    dy: Array,
    mode: str,
    window: PerAxis = (),
    *,
    stride: PerAxis = (),
    padding: PerAxis = 0,
    round_up: bool = False,
    indices: Array | None = None,
) -> Array:
    """The gradient with respect to x, given what pooling_forward() returned.

    With `indices`, and for an average, x and y give only their shapes and layouts.
    """
    options = mode, window, stride, padding, round_up, indices is not None
    return call(_describe_pooling_backward, options, x=x, y=y, dy=dy, indices=indices)[0]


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
    return call(_describe_lrn, (size, alpha, beta, k, within_channel), x=x)[0]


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
    return call(_describe_lrn_backward, (size, alpha, beta, k, within_channel), x=x, dy=dy)[0]


def resize_forward(
    x: Array, size: PerAxis, mode: str = "linear", *, out: Array | None = None
) -> Array:
    """[N, C, ...] at another `size`, by "nearest", "linear" or "linear_corners".

    They are the modes of PyTorch's interpolate(); the last is its `align_corners`.
    """
    return call(_describe_resize, (size, mode), x=x, y=out)[0]


def resize_backward(dy: Array, size: PerAxis, mode: str = "linear") -> Array:
    """The gradient of resize_forward() with respect to an x of that `size`."""
    return call(_describe_resize_backward, (size, mode), dy=dy)[0]


def activation_settings(
    function: Any, alpha: Any = None, beta: Any = 1, gamma: Any = 1
) -> _native.Activation:
    chosen = member("function", function, _native.ActivationFunction)
    if alpha is None:
        alpha = {"leaky_relu": 0.01, "clipped_relu": 6}.get(function, 1)
    return _native.Activation(chosen, *map(real, ("alpha", "beta", "gamma"), (alpha, beta, gamma)))


def _describe_activation(*options: Any, x: TensorDesc) -> Described:
    y = dense_like(x)
    return Described(_native.activation_forward(activation_settings(*options), x, y), y=y)


def _describe_activation_backward(*options: Any, x: TensorDesc, dy: TensorDesc) -> Described:
    dx = dense_like(x)
    return Described(_native.activation_backward(activation_settings(*options), x, dy, dx), dx=dx)


def _softmax_settings(dim: Any, log: Any) -> _native.Softmax:
    return _native.Softmax(integer("dim", dim), bool(log))


def _describe_softmax(*options: Any, x: TensorDesc) -> Described:
    y = dense_like(x)
    return Described(_native.softmax_forward(_softmax_settings(*options), x, y), y=y)


def _describe_softmax_backward(*options: Any, y: TensorDesc, dy: TensorDesc) -> Described:
    dx = dense_like(y)
    return Described(_native.softmax_backward(_softmax_settings(*options), y, dy, dx), dx=dx)


def pooling_settings(
    mode: Any, window: Any, stride: Any, padding: Any, round_up: Any, indices: Any = False
) -> _native.Pooling:
    lists = integers("window", window), integers("stride", stride), integers("padding", padding)
    chosen = member("mode", mode, _native.PoolingMode)
    return _native.Pooling(chosen, *lists, bool(round_up), bool(indices))


def _indices_of(y: TensorDesc) -> TensorDesc:
    return dense("uint8", [y.shape[0], *y.shape[2:], y.shape[1]])


def _describe_pooling(*options: Any, x: TensorDesc) -> Described:
    pooling = pooling_settings(*options)
    y = dense_like(x, _native.pooling_output_shape(pooling, x))
    indices = {"indices": _indices_of(y)} if options[-1] else {}
    return Described(_native.pooling_forward(pooling, x, y), y=y, **indices)


def _describe_pooling_backward(
    *options: Any, x: TensorDesc, y: TensorDesc, dy: TensorDesc, indices: TensorDesc | None
) -> Described:
    dx = dense_like(x)
    operation = _native.pooling_backward(pooling_settings(*options), x, y, dy, dx)
    require_like(_indices_of(dy), indices=indices)
    return Described(operation, dx=dx)


def _lrn_settings(size: Any, alpha: Any, beta: Any, k: Any, within_channel: Any) -> _native.Lrn:
    reals = real("alpha", alpha), real("beta", beta), real("k", k)
    return _native.Lrn(integer("size", size), *reals, bool(within_channel))


def _describe_lrn(*options: Any, x: TensorDesc) -> Described:
    y = dense_like(x)
    return Described(_native.lrn_forward(_lrn_settings(*options), x, y), y=y)


def _describe_lrn_backward(*options: Any, x: TensorDesc, dy: TensorDesc) -> Described:
    dx = dense_like(x)
    return Described(_native.lrn_backward(_lrn_settings(*options), x, dy, dx), dx=dx)


def _resized(image: TensorDesc, size: Any) -> TensorDesc:
    sizes, axes = integers("size", size), len(image.shape) - 2
    if axes < 1 or len(sizes) not in (1, axes):
        raise BadInputError(
            f"size is {size!r} for an array of shape {image.shape}; that must be [N, C, ...], "
            "and size must have one value, or one for each dimension after those two"
        )
    return dense_like(image, [*image.shape[:2], *(list(sizes) * axes)[:axes]])


def _describe_resize(size: Any, mode: Any, *, x: TensorDesc, y: TensorDesc | None) -> Described:
    y = out_or(_resized(x, size), y)
    return Described(_native.resize_forward(member("mode", mode, _native.ResizeMode), x, y), y=y)


def _describe_resize_backward(size: Any, mode: Any, *, dy: TensorDesc) -> Described:
    dx, chosen = _resized(dy, size), member("mode", mode, _native.ResizeMode)
    return Described(_native.resize_backward(chosen, dy, dx), dx=dx)
