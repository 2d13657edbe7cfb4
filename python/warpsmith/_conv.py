"""Convolution and its two gradients."""

from collections.abc import Sequence
from typing import Any

from warpsmith import _native
from warpsmith._arrays import Array, type_name
from warpsmith._call import Described, call
from warpsmith._epilogue import (
    Activation,
    Epilogue,
    Operands,
    Options,
    layout_models,
    norm_operands,
    unpacked,
)
from warpsmith._errors import BadInputError
from warpsmith._layouts import dense, is_channels_last, out_or, require_like
from warpsmith._native import TensorDesc
from warpsmith._options import PerAxis, integer, integers, real
from warpsmith._prologue import Prologue, describe_prologue, split_prologue


def conv_forward(
    x: Array,
    w: Array,
    bias: Array | None = None,
    *,
    stride: PerAxis = 1,
    padding: PerAxis = 0,
    padding_after: PerAxis = (),
    dilation: PerAxis = 1,
    groups: int = 1,
    transposed: bool = False,
    output_padding: PerAxis = 0,
    tf32: bool = False,
    residual: Array | None = None,
    activation: Activation | None = None,
    slope: float = 0.01,
    norm: Sequence[Array | None] | None = None,
    eps: float = 1e-5,
    preactivation: bool = False,
    moments: bool = False,
    per_image: bool = False,
    late_residual: bool = False,
    prologue: Prologue | None = None,
    alpha: float = 1.0,
    beta: float = 0.0,
    out: Array | None = None,
) -> Any:
    """y = activation(norm(alpha * conv(x, w) + bias) + residual + beta * out), rounded once.

    Shapes and settings have PyTorch's meanings: x is [N, C, ...] and w is [K, C / groups, ...] or,
    if transposed, [C, K / groups, ...], with one to three spatial dimensions and any strides. The
    arrays are all float32, float16 or bfloat16, and sums are float32. `tf32` lets float32 inputs be
    rounded to TF32. Without `out`, y is a new array, channels-last if x or w is.

    `padding_after`, if given, replaces `padding` at the end of each axis.

    `norm` is batch norm in evaluation mode: (mean, variance) or (mean, variance, scale, bias).
    Those vectors, and the bias, may be float32 whatever x is. `slope` is a leaky ReLU's.
    With `late_residual`, the residual is added after the activation.

    `preactivation` and `moments` each add a result, which makes it a tuple: the activation's input,
    and the mean and biased variance of each channel of y as float32 [2, 1, K]; with `per_image`,
    [2, N, K]. A `prologue` makes the pass's input from x, and adds it to the results.
    """
    settings = stride, padding, padding_after, dilation, output_padding, groups, transposed, tf32
    options = (
        alpha,
        beta,
        activation,
        slope,
        eps,
        preactivation,
        moments,
        False,
        per_image,
        late_residual,
    )
    arrays = {"bias": bias, "residual": residual, "y": out, **norm_operands(norm)}
    before, source = split_prologue(prologue, "x", x)
    return unpacked(call(_describe_forward, (settings, options, before), **source, w=w, **arrays))


def conv_backward_data(
    dy: Array,
    w: Array,
    x_shape: Sequence[int],
    *,
    stride: PerAxis = 1,
    padding: PerAxis = 0,
    padding_after: PerAxis = (),
    dilation: PerAxis = 1,
    groups: int = 1,
    transposed: bool = False,
    output_padding: PerAxis = 0,
    tf32: bool = False,
    residual: Array | None = None,
    activation: Activation | None = None,
    slope: float = 0.01,
    saved: Array | None = None,
    coefficients: Array | None = None,
    mask: Array | None = None,
    sums: bool = False,
    per_image: bool = False,
    late_residual: bool = False,
    prologue: Prologue | None = None,
    x: Array | None = None,
    x_from_saved: bool = False,
    dw_dtype: Any = None,
    alpha: float = 1.0,
    beta: float = 0.0,
    out: Array | None = None,
) -> Any:
    """dx = alpha * gradient + residual + beta * out, for conv_forward() with the same settings.

    With an `activation` that made x, dx is then multiplied by its derivative. That is taken at
    `saved`, or at (saved - mean) * a + b if `coefficients` holds those three as float32 [3, M, C];
    or for a ReLU it is read from `mask`, a uint8 array with a bit for each element in channels-last
    order. With `sums` the result is (dx, sums): float32 [2, M, C], the sums of dx and of
    dx * (saved - mean) over each channel. M is N with `per_image`, and otherwise 1.
    With `late_residual`, the residual is added after the derivative.
    A `prologue` makes the pass's input from dy, and adds it to the results. If `x` is given as
    well, the weight gradient takes that place: it lies like w, and has its type or `dw_dtype`. With
    `x_from_saved` no x is given: it is the activation of `saved` under `coefficients`, rounded.
    """
    settings = stride, padding, padding_after, dilation, output_padding, groups, transposed, tf32
    options = (alpha, beta, activation, slope, 0, False, False, sums, per_image, late_residual)
    arrays = {"residual": residual, "saved": saved, "coefficients": coefficients, "mask": mask}
    before, source = split_prologue(prologue, "dy", dy)
    described = (
        settings,
        options,
        before,
        x_shape,
        None if dw_dtype is None else type_name(dw_dtype),
        x_from_saved,
    )
    return unpacked(call(_describe_backward_data, described, **source, w=w, dx=out, x=x, **arrays))


def conv_backward_weights(
    dy: Array,
    x: Array,
    w_shape: Sequence[int],
    *,
    stride: PerAxis = 1,
    padding: PerAxis = 0,
    padding_after: PerAxis = (),
    dilation: PerAxis = 1,
    groups: int = 1,
    transposed: bool = False,
    output_padding: PerAxis = 0,
    tf32: bool = False,
    alpha: float = 1.0,
    beta: float = 0.0,
    dtype: Any = None,
    out: Array | None = None,
) -> Array:
    """dw = alpha * gradient + beta * out, for conv_forward() with the same settings.

    dw has dy's type unless `dtype`, or `out`, is float32.
    """
    settings = stride, padding, padding_after, dilation, output_padding, groups, transposed, tf32
    options = settings, alpha, beta, w_shape, None if dtype is None else type_name(dtype)
    return call(_describe_backward_weights, options, dy=dy, x=x, dw=out)[0]


def _convolution(settings: tuple[Any, ...]) -> _native.Convolution:
    names = "stride", "padding", "padding_after", "dilation", "output_padding"
    stride, padding, padding_after, dilation, output_padding = map(integers, names, settings)
    groups, transposed, tf32 = settings[len(names) :]
    return _native.Convolution(
        *(stride, padding, padding_after, dilation, output_padding),
        *(integer("groups", groups), bool(transposed), bool(tf32)),
    )


def _fused_result(
    shape: Sequence[int],
    out: TensorDesc | None,
    options: Options,
    operands: Operands,
    *factors: TensorDesc,
) -> tuple[TensorDesc, _native.ConvEpilogue, dict[str, TensorDesc]]:
    """The result, its epilogue, and any further results."""
    if len(shape) < 3:
        raise BadInputError(f"x has {len(shape)} dimensions; it must have 3, 4 or 5")
    channels_last = any(map(is_channels_last, layout_models(operands) or factors))
    new = dense(factors[0].dtype, shape, channels_last)
    result = out_or(new, out, beta=real("beta", options.beta))
    e = Epilogue(options, operands, result, *shape[:2])
    native = _native.ConvEpilogue(e.alpha, e.beta, e.bias, e.residual, e.activation, e.fusion)
    return result, native, e.outputs


def _describe_forward(
    settings: tuple[Any, ...],
    options: tuple[Any, ...],
    before: tuple[Any, ...] | None,
    w: TensorDesc,
    y: TensorDesc | None,
    **operands: TensorDesc | None,
) -> Described:
    convolution = _convolution(settings)
    x, prologue, made = describe_prologue(before, "x", operands)
    shape = _native.conv_output_shape(convolution, x, w)
    y, epilogue, outputs = _fused_result(shape, y, Options(*options), operands, x, w)
    operation = _native.conv_forward(convolution, x, w, y, epilogue, *prologue)
    return Described(operation, y=y, **outputs, **made)


def _describe_backward_data(
    settings: tuple[Any, ...],
    options: tuple[Any, ...],
    before: tuple[Any, ...] | None,
    shape: Any,
    dw_dtype: str | None,
    x_from_saved: Any,
    w: TensorDesc,
    dx: TensorDesc | None,
    **operands: TensorDesc | None,
) -> Described:
    given = Options(*options)
    dy, prologue, made = describe_prologue(before, "dy", operands)
    if given.activation is not None and operands["saved"] is None and operands["mask"] is None:
        raise BadInputError(f"the derivative of {given.activation} needs `saved` or `mask`")
    dx, epilogue, outputs = _fused_result(integers("x_shape", shape), dx, given, operands, dy, w)
    factors = _convolution(settings), dx, w, dy
    if operands["x"] is None and not x_from_saved:
        operation = _native.conv_backward_data(*factors, epilogue, *prologue)
        return Described(operation, dx=dx, **outputs, **made)
    if not prologue:
        raise BadInputError("x is given, for the weight gradient; that needs a prologue")
    if x_from_saved and operands["x"] is not None:
        raise BadInputError("x is given; with x_from_saved it must be None")
    require_like(dx, x=operands["x"])
    dw = TensorDesc(dw_dtype or w.dtype, w.shape, w.strides)
    operation = _native.conv_backward_both(*factors, dw, epilogue, prologue[0], bool(x_from_saved))
    return Described(operation, dx=dx, **outputs, dw=dw)


def _describe_backward_weights(
    settings: tuple[Any, ...],
    alpha: Any,
    beta: Any,
    shape: Any,
    dtype: str | None,
    dy: TensorDesc,
    x: TensorDesc,
    dw: TensorDesc | None,
) -> Described:
    alpha, beta = real("alpha", alpha), real("beta", beta)
    new = dense(
        dtype or dy.dtype, integers("w_shape", shape), is_channels_last(dy) or is_channels_last(x)
    )
    dw = out_or(new, dw, beta=beta, dtype=dtype)
    operation = _native.conv_backward_weights(_convolution(settings), x, dw, dy, alpha, beta)
    return Described(operation, dw=dw)
