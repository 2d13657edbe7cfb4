"""The operators that compiled graphs call. All their arithmetic is the library's."""

from collections.abc import Sequence
from typing import Any, cast

import torch

import warpsmith
from warpsmith._arrays import Sketch
from warpsmith._pytorch import torch_type
from warpsmith.torch._compile import strides
from warpsmith.torch._compile.definition import Operator, Settings
from warpsmith.torch._compile.strides import Tensor, empty

Shape = Sequence[Any]


def _order(s: Settings, rank: int) -> strides.Order:
    return strides.channels_last(rank) if s.get("channels_last") else strides.row_major(rank)


def _out(s: Settings, shape: Shape, like: Sketch) -> Sketch:
    if "out" in s:
        return cast(Sketch, s["out"])
    in_memory = strides.dense_strides(shape, _order(s, len(shape)))
    return Sketch(s.get("dtype", like.dtype), tuple(shape), tuple(in_memory))


def _per_channel(x: Tensor, rows: int, shape: Shape, per_image: bool) -> Tensor:
    return x.new_empty((rows, shape[0] if per_image else 1, shape[1]), dtype=torch.float32)


def _mask(x: Tensor) -> Tensor:
    return x.new_empty(((x.numel() + 7) // 8,), dtype=torch.uint8)


def _prologue(s: Settings, coefficients: Tensor, addend: Tensor) -> warpsmith.Prologue | None:
    return warpsmith.Prologue(coefficients, addend, **s["prologue"]) if "prologue" in s else None


def _product_results(s: Settings, shape: Shape, first: Tensor, *_: Tensor) -> dict[str, Tensor]:
    """Of a convolution's pass or a matrix product, with its epilogue."""
    options = s["options"]
    dtype = torch_type(s["dtype"]) if "dtype" in s else None
    results = {"y": empty(first, shape, _order(s, len(shape)), dtype)}
    if options.get("preactivation"):
        results["preactivation"] = torch.empty_like(results["y"])
    for name in "moments", "sums":
        if options.get(name):
            results[name] = _per_channel(first, 2, shape, options.get("per_image", False))
    if "prologue" in s:
        if s["prologue"].get("writes", True):
            results["made"] = torch.empty_like(first)
        if s["prologue"].get("mask"):
            results["mask"] = _mask(first)
    return results


def _conv_shape(s: Settings, x: Tensor, w: Tensor) -> Shape:
    o = s["options"]
    shape = [x.shape[0], w.shape[1] * o["groups"] if "transposed" in o else w.shape[0]]
    for axis, (size, taps) in enumerate(zip(x.shape[2:], w.shape[2:], strict=True)):
        zeros = o["padding"][axis] + o.get("padding_after", o["padding"])[axis]
        stride, reach = o["stride"][axis], o["dilation"][axis] * (taps - 1) - zeros
        if "transposed" in o:
            shape.append((size - 1) * stride + reach + o["output_padding"][axis] + 1)
        else:
            shape.append((size - reach - 1) // stride + 1)
    return shape


def _conv_results(
    s: Settings, _: Shape, x: Tensor, w: Tensor, *_others: Tensor
) -> dict[str, Tensor]:
    return _product_results(s, _conv_shape(s, x, w), x)


def _conv_gradients(
    s: Settings, shape: Shape, dy: Tensor, w: Tensor, *_: Tensor
) -> dict[str, Tensor]:
    results = _product_results(s, shape, dy)
    if "dw_dtype" in s:
        del results["made"]
        results["dw"] = w.new_empty_strided(w.shape, w.stride(), dtype=torch_type(s["dw_dtype"]))
    return results


def _matmul_results(
    s: Settings, _: Shape, a: Tensor, b: Tensor, *_others: Tensor
) -> dict[str, Tensor]:
    return _product_results(s, (a.shape[0], b.shape[1]), a)


def _conv_forward(
    s: Settings, _: Shape, x: Tensor, w: Tensor, bias: Tensor, residual: Tensor, *others: Tensor
) -> object:
    norm = None if others[0] is None else others[:4]
    arrays = {"residual": residual, "norm": norm, "prologue": _prologue(s, *others[4:])}
    out = _out(s, _conv_shape(s, x, w), x)
    return warpsmith.conv_forward(x, w, bias, tf32=s["tf32"], out=out, **arrays, **s["options"])


def _conv_backward_data(
    s: Settings, shape: Shape, dy: Tensor, w: Tensor, *others: Tensor
) -> object:
    arrays = dict(zip(CONV_BACKWARD_DATA.inputs[2:-2], others[:-2], strict=True))
    arrays |= {"prologue": _prologue(s, *others[-2:]), "dw_dtype": s.get("dw_dtype")}
    out = _out(s, shape, dy)
    return warpsmith.conv_backward_data(
        dy, w, shape, tf32=s["tf32"], out=out, **arrays, **s["options"]
    )


def _conv_backward_weights(s: Settings, shape: Shape, dy: Tensor, x: Tensor) -> object:
    out = _out(s, shape, dy)
    return warpsmith.conv_backward_weights(dy, x, shape, tf32=s["tf32"], out=out, **s["options"])


def _matmul(s: Settings, _: Shape, a: Tensor, b: Tensor, *others: Tensor) -> object:
    arrays = dict(zip(MATMUL.inputs[2:], others, strict=True))
    return warpsmith.matmul(a, b, **arrays, **s["options"])


CONV_FORWARD = Operator(
    "conv_forward",
    "x w bias residual norm_mean norm_variance norm_scale norm_bias "
    "prologue_coefficients prologue_addend",
    _conv_results,
    _conv_forward,
    strided="x",
)
CONV_BACKWARD_DATA = Operator(
    "conv_backward_data",
    "dy w residual saved coefficients mask x prologue_coefficients prologue_addend",
    _conv_gradients,
    _conv_backward_data,
    strided="dy",
)
CONV_BACKWARD_WEIGHTS = Operator(
    "conv_backward_weights", "dy x", _product_results, _conv_backward_weights, strided="dy x"
)
CONVOLUTIONS = CONV_FORWARD, CONV_BACKWARD_DATA, CONV_BACKWARD_WEIGHTS
MATMUL = Operator("matmul", "a b bias residual saved", _matmul_results, _matmul, strided="a b")


def _statistics_shape(options: Settings, x: Tensor) -> Shape:
    if options["kind"] in ("layer", "rms"):
        return list(x.shape[: -len(options["dims"])])
    if options["kind"] == "batch":
        return [x.shape[1]]
    return [x.shape[0], options.get("groups", x.shape[1])]


def _norm_results(s: Settings, _: Shape, *tensors: Tensor) -> dict[str, Tensor]:
    t, options = dict(zip(NORM_FORWARD.inputs, tensors, strict=True)), s["options"]
    x, is_training = t["x"], options["training"]
    shape = x.shape
    if "pool" in options:
        window, stride, padding = options["pool"]
        shape = *shape[:2], *((size + 2 * padding - window) // stride + 1 for size in shape[2:])
    results = {"y": empty(x, shape, strides.order_of(x), torch_type(options["dtype"]))}
    results = results if options.get("apply", True) else {}
    for name in ("mean", "inverse_std") if is_training else ():
        if (name, options["kind"]) != ("mean", "rms"):
            results[name] = x.new_empty(_statistics_shape(options, x), dtype=torch.float32)
    if options.get("coefficients"):
        rows = 3 if t["residual_coefficients"] is None else 4
        results["coefficients"] = _per_channel(x, rows, x.shape, options["kind"] != "batch")
    if options.get("mask"):
        results["mask"] = _mask(x)
    if is_training and t["running_mean"] is not None:
        results |= {
            name: torch.empty_like(t[name]) for name in ("running_mean", "running_variance")
        }
    if options.get("selection"):
        results["selected"] = empty(x, shape, strides.channels_last(4))
        results["indices"] = x.new_empty((results["selected"].numel(),), dtype=torch.uint8)
    return results


def _norm_forward(s: Settings, _: Shape, x: Tensor, *others: Tensor) -> object:
    arrays = dict(zip(NORM_FORWARD.inputs[1:], others, strict=True))
    return warpsmith.norm_forward(x, in_place=False, out=s.get("out"), **arrays, **s["options"])


def _norm_gradients(
    s: Settings, _: Shape, x: Tensor, dy: Tensor, scale: Tensor, bias: Tensor, *others: Tensor
) -> dict[str, Tensor]:
    order, options = strides.order_of(x), s["options"]
    results = {"dx": empty(x, x.shape, order)} if options.get("apply", True) else {}
    for name, parameter in ("dscale", scale), ("dbias", bias):
        if options["parameter_gradients"] and parameter is not None:
            results[name] = parameter.new_empty(parameter.shape)
    if options["dresidual"]:
        results["dresidual"] = empty(dy, x.shape, order)
    if "pool" in options and others[NORM_BACKWARD.inputs.index("sums") - 4] is None:
        results["sums"] = _per_channel(x, 2, x.shape, options["kind"] != "batch")
    if not options.get("apply", True):
        results["coefficients"] = _per_channel(x, 4, x.shape, options["kind"] != "batch")
    return results


def _norm_backward(s: Settings, _: Shape, x: Tensor, dy: Tensor, *others: Tensor) -> object:
    arrays = dict(zip(NORM_BACKWARD.inputs[2:], others, strict=True))
    return warpsmith.norm_backward(x, dy, out=s.get("out"), **arrays, **s["options"])


NORM_FORWARD = Operator(
    "norm_forward",
    "x scale bias residual running_mean running_variance moments residual_coefficients gate",
    _norm_results,
    _norm_forward,
)
NORM_BACKWARD = Operator(
    "norm_backward",
    "x dy scale bias mean inverse_std running_mean running_variance residual mask sums "
    "selected indices gate dmeans",
    _norm_gradients,
    _norm_backward,
    strided="dy",
)


def _squeezed(_s: Settings, _shape: Shape, x: Tensor, *_others: Tensor) -> dict[str, Tensor]:
    return {"y": x.new_empty(x.shape[:2], dtype=torch.float32)}


def _norm_squeeze(s: Settings, _: Shape, *tensors: Tensor) -> object:
    return warpsmith.norm_squeeze(*tensors, **s["options"])


NORM_SQUEEZE = Operator(
    "norm_squeeze", "x scale bias mean inverse_std dy", _squeezed, _norm_squeeze
)


def _pooled(s: Settings, shape: Shape, given: Tensor, *_: Tensor) -> dict[str, Tensor]:
    return {"y": empty(given, shape, _order(s, len(shape)))}


def _pooling_results(s: Settings, _: Shape, x: Tensor) -> dict[str, Tensor]:
    lists = map(s["options"].get, ("window", "stride", "padding"))
    sizes = [
        (size + 2 * padding - window) // stride + 1
        for size, window, stride, padding in zip(x.shape[2:], *lists, strict=True)
    ]
    results = _pooled(s, [*x.shape[:2], *sizes], x)
    if s["options"].get("indices"):
        results["indices"] = x.new_empty((x.shape[0], *sizes, x.shape[1]), dtype=torch.uint8)
    return results


def _pooling_forward(s: Settings, _: Shape, x: Tensor) -> object:
    return warpsmith.pooling_forward(x, **s["options"])


def _pooling_backward(s: Settings, shape: Shape, dy: Tensor, indices: Tensor) -> object:
    x, y = _out(s, shape, dy), dy._replace()  # Neither is read.
    return warpsmith.pooling_backward(x, y, dy, indices=indices, **s["options"])


POOLING_FORWARD = Operator("pooling_forward", "x", _pooling_results, _pooling_forward)
POOLING_BACKWARD = Operator(
    "pooling_backward", "dy indices", _pooled, _pooling_backward, strided="dy"
)


def _resized(_s: Settings, shape: Shape, given: Tensor) -> dict[str, Tensor]:
    return {"y": empty(given, shape, strides.order_of(given))}


def _resize_forward(s: Settings, shape: Shape, x: Tensor) -> object:
    return warpsmith.resize_forward(x, shape[2:], out=s.get("out"), **s["options"])


def _resize_backward(s: Settings, shape: Shape, dy: Tensor) -> object:
    return warpsmith.resize_backward(dy, shape[2:], **s["options"])


RESIZE_FORWARD = Operator("resize_forward", "x", _resized, _resize_forward)
RESIZE_BACKWARD = Operator("resize_backward", "dy", _resized, _resize_backward, strided="dy")


def _like_x(_s: Settings, _shape: Shape, x: Tensor, *_others: Tensor) -> dict[str, Tensor]:
    return {"y": torch.empty_like(x)}


# An activation is kept whole until it has joined an epilogue, or else goes back to Inductor.
ACTIVATION = Operator("activation_forward", "x", _like_x)
ACTIVATION_BACKWARD = Operator("activation_backward", "x dy", _like_x)
