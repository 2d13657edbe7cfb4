"""Batch, group, instance, layer and RMS norm, with the residual and the activation that follow.

Results that are shaped like x are dense, and their dimensions lie in memory as those of x do.
"""

import functools
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from warpsmith import _native
from warpsmith._arrays import Array, type_name
from warpsmith._call import Described, call
from warpsmith._errors import BadInputError
from warpsmith._layouts import dense, dense_like, out_or, require_like
from warpsmith._native import Access, Operation, TensorDesc
from warpsmith._nn import activation_settings
from warpsmith._options import PerAxis, integer, integers, member, real


class NormResult(NamedTuple):
    """None stands for what was not asked for, or what this norm lacks."""

    y: Array
    mean: Array | None = None
    inverse_std: Array | None = None
    coefficients: Array | None = None
    mask: Array | None = None
    running_mean: Array | None = None
    running_variance: Array | None = None
    selected: Array | None = None
    indices: Array | None = None


class NormGradients(NamedTuple):
    dx: Array
    dscale: Array | None = None
    dbias: Array | None = None
    dresidual: Array | None = None
    coefficients: Array | None = None


class BatchNormResult(NamedTuple):
    y: Array
    mean: Array
    inverse_std: Array


class BatchNormGradients(NamedTuple):
    dx: Array
    dscale: Array
    dbias: Array


def norm_forward(
    x: Array,
    kind: str,
    scale: Array | None = None,
    bias: Array | None = None,
    *,
    groups: int = 1,
    dims: PerAxis = -1,
    epsilon: float = 1e-5,
    activation: str = "identity",
    alpha: float | None = None,
    beta: float | None = None,
    residual: Array | None = None,
    residual_coefficients: Array | None = None,
    moments: Array | None = None,
    running_mean: Array | None = None,
    running_variance: Array | None = None,
    momentum: float = 0.1,
    training: bool = True,
    in_place: bool = True,
    mask: bool = False,
    coefficients: bool = False,
    dtype: Any = None,
    pool: Sequence[int] | None = None,
    selection: bool = True,
    gate: Array | None = None,
    apply: bool = True,
    out: Array | None = None,
) -> NormResult:
    """activation((x - mean) * inverse_std * scale + bias + residual).

    `kind` is "batch", "group" (of `groups`) or "instance" for x of [N, C, ...], or "layer" or "rms"
    over `dims`. The scale, the bias and the running statistics are float32 or of the type of x.
    `dtype` is that of y; one of x and y may be float32 while the other has 16 bits. y is new, or
    `out`, which may have any strides that a residual shares.

    Batch norm updates the running statistics, or with `in_place=False` returns new ones; with
    `training=False` it normalises by them. docs/layers.md explains `moments`, `coefficients`,
    `mask`, `apply`, `gate`, and `pool`, the window, stride and padding of max pooling.
    """
    is_running = _has_running_statistics(running_mean, running_variance)
    if not training and not is_running:
        raise BadInputError("training is False; that needs running_mean and running_variance")
    settings = kind, groups, dims, epsilon, activation, alpha, beta, pool
    is_new = is_running and training and not in_place
    y_type = None if dtype is None else type_name(dtype)
    mask, selection, coefficients = (
        mask and apply,
        pool is not None and selection,
        coefficients or not apply,
    )
    has_mean = training and kind != "rms"
    wanted = apply, has_mean, training, coefficients, mask, is_new, is_new, selection, selection
    momentum = momentum if is_running else 0
    options = settings, momentum, is_new, mask, coefficients, y_type, selection, apply
    # Even an absent array takes time, so those that few calls have are left out.
    rare = {}
    if not (residual is moments is residual_coefficients is gate is out is None):
        rare = {"residual": residual, "moments": moments, "gate": gate, "y": out}
        rare["residual_coefficients"] = residual_coefficients
    if not training:
        rare["mean"], rare["variance"] = running_mean, running_variance
    elif is_running:
        rare["running_mean"], rare["running_variance"] = running_mean, running_variance
    results = call(_describe_forward, options, x=x, scale=scale, bias=bias, **rare)
    return tuple.__new__(NormResult, _spreader(wanted)((*results, None)))


def norm_backward(
    x: Array,
    dy: Array,
    kind: str,
    scale: Array | None = None,
    bias: Array | None = None,
    mean: Array | None = None,
    inverse_std: Array | None = None,
    *,
    groups: int = 1,
    dims: PerAxis = -1,
    epsilon: float = 1e-5,
    activation: str = "identity",
    alpha: float | None = None,
    beta: float | None = None,
    running_mean: Array | None = None,
    running_variance: Array | None = None,
    residual: Array | None = None,
    mask: Array | None = None,
    sums: Array | None = None,
    dresidual: bool = False,
    parameter_gradients: bool = True,
    pool: Sequence[int] | None = None,
    selected: Array | None = None,
    indices: Array | None = None,
    gate: Array | None = None,
    dmeans: Array | None = None,
    apply: bool = True,
    out: Array | None = None,
) -> NormGradients:
    """The gradients of norm_forward(), from its arguments and the statistics that it returned.

    For batch norm with `training=False`, pass the running statistics in their place. `mask`
    replaces `residual`. With `sums`, dy is the gradient at the activation's input. dx is new, or
    `out`.
    """
    arrays = {"x": x, "dy": dy, "scale": scale, "bias": bias, "gate": gate, "dmeans": dmeans}
    arrays.update(residual=residual, mask=mask, sums=sums, selected=selected, indices=indices)
    arrays.update(dx=out)
    if not _has_running_statistics(running_mean, running_variance):
        arrays.update(mean=mean, inverse_std=inverse_std)
    elif mean is None and inverse_std is None:
        arrays.update(mean=running_mean, variance=running_variance)
    else:
        raise BadInputError(
            "both saved and running statistics are given; pass those that were used"
        )
    wanted = (
        apply,
        parameter_gradients and scale is not None,
        parameter_gradients and bias is not None,
        dresidual,
    )
    settings = kind, groups, dims, epsilon, activation, alpha, beta, pool
    results = call(_describe_backward, (settings, *wanted), **arrays)
    return NormGradients._make(_spreader((*wanted, not apply))((*results, None)))


def norm_squeeze(
    x: Array,
    scale: Array | None,
    bias: Array | None,
    mean: Array,
    inverse_std: Array,
    dy: Array | None = None,
    *,
    activation: str = "identity",
    alpha: float | None = None,
    beta: float | None = None,
) -> Array:
    """[N, C]: each plane's mean of a batch norm's y, which need not exist.

    With dy, each plane's sum of y * dy, which is the gradient of norm_forward()'s `gate`.
    """
    settings = "batch", 1, -1, 1e-5, activation, alpha, beta, None
    arrays = {"scale": scale, "bias": bias, "mean": mean, "inverse_std": inverse_std}
    return call(_describe_squeeze, (settings,), x=x, dy=dy, **arrays)[0]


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
    """Normalises [N, C, ...] by its own statistics, and updates the running ones in place."""
    result = norm_forward(
        x,
        "batch",
        scale,
        bias,
        epsilon=epsilon,
        running_mean=running_mean,
        running_variance=running_variance,
        momentum=momentum,
    )
    return BatchNormResult._make(result[:3])


def batch_norm_inference(
    x: Array, scale: Array, bias: Array, mean: Array, variance: Array, *, epsilon: float = 1e-5
) -> Array:
    """Normalises [N, C, ...] by the given statistics."""
    running: dict[str, Any] = {"running_mean": mean, "running_variance": variance}
    return norm_forward(x, "batch", scale, bias, epsilon=epsilon, training=False, **running).y


def batch_norm_backward(
    x: Array, dy: Array, scale: Array, mean: Array, inverse_std: Array
) -> BatchNormGradients:
    """The gradients of batch_norm_training(), from the statistics that it returned."""
    # With no activation the bias is not read, so the scale can stand for it.
    return BatchNormGradients(*norm_backward(x, dy, "batch", scale, scale, mean, inverse_std)[:3])


def _has_running_statistics(mean: Array | None, variance: Array | None) -> bool:
    if (mean is None) != (variance is None):
        raise BadInputError("only one of running_mean and running_variance is given; pass both")
    return mean is not None


@functools.cache
def _spreader(wanted: tuple[bool, ...]) -> Callable[[tuple[Any, ...]], tuple[Any, ...]]:
    """Gives each optional result a place, from the results and a None. Any others were scratch."""
    places = itertools.count()
    return operator.itemgetter(*(next(places) if is_wanted else -1 for is_wanted in wanted))


def _norm_of(settings: tuple[Any, ...], arrays: dict[str, TensorDesc | None]) -> _native.Norm:
    kind, groups, dims, epsilon, activation, alpha, beta, pool = settings
    norm = _native.Norm()
    norm.kind = member("kind", kind, _native.NormKind)
    norm.groups, norm.dims = integer("groups", groups), integers("dims", dims)
    norm.epsilon = real("epsilon", epsilon)
    norm.activation = activation_settings(activation, alpha, 1 if beta is None else beta)
    norm.scale, norm.bias = arrays["scale"] is not None, arrays["bias"] is not None
    norm.residual, norm.mask = (arrays.get(name) is not None for name in ("residual", "mask"))
    norm.gate = arrays.get("gate") is not None
    if pool is not None:
        numbers = integers("pool", pool)
        if len(numbers) != 3 or numbers[0] == 0:
            raise BadInputError(f"pool is {pool}; it must be a window, a stride and a padding")
        norm.pooling = _native.NormPooling(*numbers)
    norm.evaluation = "variance" in arrays
    parameters = filter(None, map(arrays.get, ("scale", "bias", "running_mean", "variance")))
    norm.parameter_type = next((each.dtype for each in parameters), "fp32")
    return norm


def _described(
    operation: Operation,
    norm: _native.Norm,
    like_x: dict[str, TensorDesc],
    given: dict[str, TensorDesc | None],
) -> Described:
    """Checks the arrays whose layout is dictated, and lays out those that are written."""
    x = like_x["x"]
    statistics = _native.norm_statistics_shape(norm, x)
    parameters = _native.norm_parameter_shape(norm, x)
    results = {}
    for operand in operation.operands:
        name, own = operand.name, operand.desc
        if operand.access is Access.unused:
            continue
        if name in like_x:
            desc = like_x[name]
        elif name == "selected":
            desc = dense(own.dtype, _native.norm_output_shape(norm, x), channels_last=True)
        elif name in ("gate", "dmeans", "squeezed"):
            desc = dense(own.dtype, own.shape[:2])
        elif name in ("mask", "indices"):
            desc = dense(own.dtype, own.shape[-1:])
        elif name in ("moments", "sums", "coefficients", "residual_coefficients"):
            desc = dense(own.dtype, own.shape[:3])
        else:
            desc = dense(own.dtype, statistics if name in ("mean", "inverse_std") else parameters)
        require_like(desc, **{name: given.get(name)})
        if operand.access is Access.write:
            results[name] = desc
    if "sums" in results:
        results["sums"] = results.pop("sums")  # Last, as the caller is not given them.
    return Described(operation, **results)


def _result(new: TensorDesc, out: TensorDesc | None, dtype: str | None, apply: Any) -> TensorDesc:
    if out is not None and not apply:
        raise BadInputError("`out` is given and apply is False, so nothing would be written to it")
    return out_or(new, out, dtype=dtype)


def _describe_forward(*options: Any, x: TensorDesc, **arrays: TensorDesc | None) -> Described:
    settings, momentum, is_new, mask, coefficients, dtype, selection, apply = options
    norm = _norm_of(settings, arrays)
    new = dense_like(x, _native.norm_output_shape(norm, x), dtype)
    y = _result(new, arrays.get("y"), dtype, apply)
    norm.mask = bool(mask)
    has_moments = arrays.get("moments") is not None
    forward = _native.NormForward(
        real("momentum", momentum), bool(is_new), has_moments, bool(coefficients)
    )
    forward.selection, forward.apply = bool(selection), bool(apply)
    forward.residual_coefficients = arrays.get("residual_coefficients") is not None
    operation = _native.norm_forward(norm, x, y, forward)
    return _described(operation, norm, {"x": x, "y": y, "residual": y}, arrays)


def _describe_backward(
    settings: Any, *wanted: Any, x: TensorDesc, dy: TensorDesc, **arrays: TensorDesc | None
) -> Described:
    norm = _norm_of(settings, arrays)
    needs = {"dmeans": "gate", "selected": "pool", "indices": "pool"}
    for name, other in needs.items():
        if arrays[name] is not None and not (norm.gate if other == "gate" else settings[-1]):
            raise BadInputError(f"{name} is given; that needs `{other}`")
    apply, dscale, dbias, dresidual = map(bool, wanted)
    dx = _result(dense_like(x), arrays["dx"], x.dtype, apply)
    residual = TensorDesc(dy.dtype, dx.shape, dx.strides)
    backward = _native.NormBackward(dscale, dbias, dresidual, arrays["sums"] is not None)
    backward.apply = apply
    like_x = {"x": x, "dy": dy, "dx": dx, "residual": residual, "dresidual": residual}
    return _described(_native.norm_backward(norm, x, dy, dx, backward), norm, like_x, arrays)


def _describe_squeeze(
    settings: Any, x: TensorDesc, dy: TensorDesc | None, **arrays: TensorDesc | None
) -> Described:
    norm = _norm_of(settings, arrays)
    return _described(_native.norm_squeeze(norm, x, dy), norm, {"x": x, "dy": dy or x}, arrays)
