"""Hands a batch norm's pass over its tensor to the convolution that reads the result first.

The convolution still writes that result, so its other users stay as they are, and the norm is left
with its per-channel work. A narrow layer's backward pass takes the weight gradient too, and then
writes no dy at all. A depthwise layer does so as well, and makes its x in both passes, so that x
is never written either. It runs once the layouts are final.
"""

import math
from typing import Any

from warpsmith._arrays import type_name
from warpsmith.torch._compile import coefficients, strides
from warpsmith.torch._compile.definition import Operator
from warpsmith.torch._compile.graph import Call, Node, is_call_of, replace, value
from warpsmith.torch._compile.operators import (
    CONV_BACKWARD_DATA,
    CONV_BACKWARD_WEIGHTS,
    CONV_FORWARD,
    NORM_BACKWARD,
    NORM_FORWARD,
)

_ACTIVATIONS = "identity", "relu", "relu6", "leaky_relu"
# Each 256 channels of the convolution's result make its input anew.
_MOST_CHANNELS = 256
# Of x's channels, and of the weights: what a block can keep in registers.
_MOST_FOR_BOTH = 64, 384 * 64
# Larger filters are bound by arithmetic, and run on other kernels.
_MOST_DEPTHWISE_TAPS = 9


def fold_norms(graph: Any) -> None:
    for call in Call.all(graph, NORM_FORWARD):
        if call["moments"] is not None and call.options["activation"] in _ACTIVATIONS:
            _fold_forward(call)
    for call in Call.all(graph, NORM_BACKWARD):
        if call["sums"] is not None:
            _fold_backward(call)
    for call in Call.all(graph, NORM_FORWARD):
        if call["moments"] is not None and call.options["activation"] in _ACTIVATIONS:
            _fold_into_depthwise(call)


def _fold_forward(norm: Call) -> None:
    made = norm.used_results()
    conv = _first_reader(norm, made.get("y"), CONV_FORWARD, "x", norm["residual"])
    if conv is not None and _is_narrowing_pointwise(conv, "x"):
        _apply_in(conv, norm, writes=True)


def _fold_into_depthwise(norm: Call) -> None:
    """If only that layer reads the norm's result, and a backward pass that can remake it."""
    made = norm.used_results()
    conv = _first_reader(norm, made.get("y"), CONV_FORWARD, "x", None)
    if (
        conv is None
        or not _is_small_depthwise(conv)
        or norm["residual"] is not None
        or "mask" in made
    ):
        return
    others = [user for user in made["y"].users if user is not conv.node]
    if not all(_can_remake(user, norm) for user in others):
        return
    for backward in map(Call, others):
        backward.update({"x_from_saved": True}, x=None)
    _apply_in(conv, norm, writes=False)


def _can_remake(node: Node, norm: Call) -> bool:
    if not is_call_of(node, CONV_BACKWARD_DATA.target):
        return False
    backward, made = Call(node), norm.used_results()
    return (
        [name for name, each in backward.tensors.items() if each is made["y"]] == ["x"]
        and backward["saved"] is norm["x"]
        and backward["coefficients"] is not None
        and backward["coefficients"] is made.get("coefficients")
        and backward["mask"] is None
        and (backward.options.get("activation") or "identity") == norm.options["activation"]
        and backward.options.get("slope") == norm.options.get("alpha")
    )


def _apply_in(conv: Call, norm: Call, *, writes: bool) -> None:
    made, options = norm.used_results(), norm.options
    prologue = {"activation": options["activation"], "mask": "mask" in made, "writes": writes}
    prologue |= {"slope": options["alpha"]} if "alpha" in options else {}
    norm.update({"coefficients": True})
    _hand_over(norm, conv, "x", norm["residual"], prologue, ["batch_norm", *norm.settings["fused"]])
    if writes:
        replace(made["y"], conv.result("made"))
    else:
        norm.node.graph.erase_node(made["y"])
    if "mask" in made:
        replace(made["mask"], conv.result("mask"))
    coefficients.keep_only_coefficients(norm)


def _fold_backward(norm: Call) -> None:
    dx = norm.used_results().get("dx")
    weights = _weight_gradient_after_data(dx) if dx is not None else None
    conv = _first_reader(norm, dx, CONV_BACKWARD_DATA, "dy", norm["dy"])
    if conv is None:
        return
    if weights is not None and not _can_join(weights, conv):
        weights = None
    if not _is_narrowing_pointwise(conv, "dy") and not (weights and _is_small_depthwise(conv)):
        return
    rest = coefficients.insert_backward_coefficients(norm)
    _hand_over(rest, conv, "dy", norm["dy"], {}, ["batch_norm_backward"])
    if weights is not None:
        dw = weights.result()
        conv.settings["dw_dtype"] = type_name(value(dw).dtype)
        conv.fuse(["conv_backward_weights"], {}, x=weights["x"])
        dw.replace_all_uses_with(conv.result("dw"))
        weights.erase()
        norm.node.graph.erase_node(dx)
    coefficients.replace_backward(norm, rest, None if weights else conv.result("made"))


def _weight_gradient_after_data(dy: Node) -> Call | None:
    """If a layer's two gradients are all that read dy, that of its weights, made the second."""
    readers = {user.target: user for user in dy.users}
    if len(dy.users) != 2 or set(readers) != {
        CONV_BACKWARD_DATA.target,
        CONV_BACKWARD_WEIGHTS.target,
    }:
        return None
    data, weights = readers[CONV_BACKWARD_DATA.target], Call(readers[CONV_BACKWARD_WEIGHTS.target])
    if weights.node < data and all(data < user for user in weights.result().users):
        weights.move_before(data.next)
    return weights


def _can_join(weights: Call, data: Call) -> bool:
    x, dx, w = value(weights["x"]), value(data.node)[0], value(data["w"])
    filters, channels = map(strides.hint, w.shape[:2])
    padded = -(-filters // 128) * 128 * -(-channels // 32) * 32
    fits_registers = (
        channels % 8 == 0 and channels <= _MOST_FOR_BOTH[0] and padded <= _MOST_FOR_BOTH[1]
    )
    return (
        not {"transposed", "alpha"} & data.options.keys()
        and weights.options.items() <= data.options.items()
        and weights["x"] < data.node
        and weights["x"] is not weights["dy"]
        and strides.have_one_shape(value(weights.result()), w)
        and strides.lie_alike(value(weights.result()), w)
        and strides.have_one_shape(x, dx)
        and strides.lie_alike(x, dx)
        and strides.is_dense_in(x, strides.channels_last(x.dim()))
        and (fits_registers or _is_small_depthwise(data))
    )


def _hand_over(
    norm: Call, conv: Call, source: str, addend: Node, prologue: dict[str, Any], parts: list[str]
) -> None:
    conv.settings["prologue"] = prologue
    tensors = {source: norm["x"], "prologue_addend": addend}
    fused = [f"{part} before" for part in parts]
    conv.fuse(fused, {}, prologue_coefficients=norm.result("coefficients"), **tensors)


def _first_reader(
    norm: Call, result: Node | None, operator: Operator, source: str, addend: Node | None
) -> Call | None:
    """The convolution that can make the norm's result, if nothing needs that sooner."""
    if result is None or not result.users:
        return None
    if norm.options["kind"] != "batch" or "pool" in norm.options or norm["gate"] is not None:
        return None
    made = value(result)
    tensors = [value(each) for each in (result, norm["x"], addend) if each is not None]
    order = strides.channels_last(made.dim())
    if not all(each.dtype == made.dtype and strides.is_dense_in(each, order) for each in tensors):
        return None
    first = min(result.users)
    if made.itemsize != 2 or not is_call_of(first, operator.target):
        return None
    # A checkpoint must not have to run a convolution again for a norm outside it.
    if first.meta.get("recompute") != norm.node.meta.get("recompute"):
        return None
    conv = Call(first)
    if [name for name, each in conv.tensors.items() if each is result] != [source]:
        return None
    return conv


def _is_small_depthwise(conv: Call) -> bool:
    filters, channels, *taps = map(strides.hint, value(conv["w"]).shape)
    result = value(conv.node)[0]
    return (
        "transposed" not in conv.options
        and (filters, channels, len(taps)) == (conv.options["groups"], 1, 2)
        and filters % 8 == 0
        and math.prod(taps) <= _MOST_DEPTHWISE_TAPS
        and strides.is_dense_in(result, strides.channels_last(result.dim()))
    )


def _is_narrowing_pointwise(conv: Call, source: str) -> bool:
    channels = strides.hint(value(conv[source]).shape[1])
    options, taps = conv.options, value(conv["w"]).shape[2:]
    is_pointwise = {*map(strides.hint, taps), *options["stride"], options["groups"]} == {1}
    result_channels = strides.hint(value(conv.node)[0].shape[1])
    return (
        is_pointwise
        and not any((*options["padding"], *options.get("padding_after", ())))
        and channels % 8 == 0
        and result_channels <= min(channels, _MOST_CHANNELS)
    )
