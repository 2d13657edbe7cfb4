"""Gives Inductor back the elementwise steps that joined nothing of ours, and that it can fuse with
their neighbours: activations, and the last pass of a norm beside a step of Inductor's own.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch._inductor.decomposition import select_decomp_table
from torch.fx.experimental.proxy_tensor import make_fx

from warpsmith.torch._compile import coefficients, concatenation
from warpsmith.torch._compile.graph import (
    Call,
    Node,
    aten,
    insert,
    is_elementwise,
    is_fusible,
    readers,
    recompute,
    replace,
    value,
)
from warpsmith.torch._compile.operators import (
    ACTIVATION,
    ACTIVATION_BACKWARD,
    NORM_BACKWARD,
    NORM_FORWARD,
)
from warpsmith.torch._compile.strides import Tensor

# The function of (x, slope), and the gradient from (dy, x, slope).
_IN_ATEN: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
    "relu": (lambda x, _: aten.relu(x), lambda dy, x, _: aten.threshold_backward(dy, x, 0)),
    "relu6": (
        lambda x, _: aten.hardtanh(x, 0, 6),
        lambda dy, x, _: aten.hardtanh_backward(dy, x, 0, 6),
    ),
    "leaky_relu": (aten.leaky_relu, lambda dy, x, slope: torch.where(x > 0, dy, dy * slope)),
    "silu": (lambda x, _: aten.silu(x), lambda dy, x, _: aten.silu_backward(dy, x)),
    "gelu": (lambda x, _: aten.gelu(x), lambda dy, x, _: aten.gelu_backward(dy, x)),
    "gelu_tanh": (
        lambda x, _: aten.gelu(x, approximate="tanh"),
        lambda dy, x, _: aten.gelu_backward(dy, x, approximate="tanh"),
    ),
    "hard_swish": (lambda x, _: aten.hardswish(x), lambda dy, x, _: aten.hardswish_backward(dy, x)),
}


def return_activations(graph: Any) -> None:
    for call in Call.all(graph, ACTIVATION, ACTIVATION_BACKWARD):
        is_backward = call.operator is ACTIVATION_BACKWARD
        function = _IN_ATEN[call.options["activation"]][is_backward]
        inputs = [call["dy"], call["x"]] if is_backward else [call["x"]]
        y = call.result()
        y.replace_all_uses_with(_inline(function, inputs, call.options.get("slope"), call.node))
        call.erase()


def return_norm_passes(graph: Any) -> None:
    """The norm keeps its per-channel work, and its result is never written on its own."""
    for norm in Call.all(graph, NORM_FORWARD):
        y = norm.used_results().get("y")
        extras = norm["residual_coefficients"], norm.options.get("mask"), norm.options.get("pool")
        is_one_pass = norm["moments"] or not norm.options["training"]
        if y and is_one_pass and not any(extras) and _gains_from_inductor(norm["x"], y):
            _return_forward(norm, y)
    for norm in Call.all(graph, NORM_BACKWARD):
        dx = norm.used_results().get("dx")
        is_last_pass = norm["sums"] and "pool" not in norm.options
        has_one_step = dx and len(dx.users) == 1 and is_elementwise(min(dx.users))
        if is_last_pass and has_one_step and not concatenation.will_be_placed(dx):
            _return_backward(norm)


def _gains_from_inductor(x: Node, y: Node) -> bool:
    if concatenation.will_be_placed(y) and not is_elementwise(x):
        return False
    return any(map(is_elementwise, [x, *y.users])) or all(map(is_fusible, readers(y)))


def _over_pixels(table: Tensor, x: Tensor) -> Tensor:
    for _ in x.shape[2:]:
        table = table.unsqueeze(-1)
    return table


def _rows(table: Tensor, x: Tensor) -> list[Tensor]:
    return [_over_pixels(table.select(0, row), x) for row in range(table.shape[0])]


def _return_forward(norm: Call, y: Node) -> None:
    name, dtype = norm.options["activation"], value(y).dtype
    extras = {role: norm[role] for role in ("residual", "gate") if norm[role]}

    def apply(x: Tensor, table: Tensor, *rest: Any) -> Tensor:
        given, slope = dict(zip(extras, rest, strict=False)), rest[-1]
        mean, a, b = _rows(table, x)
        result = (x - mean) * a + b
        result = result + given["residual"] if "residual" in given else result
        result = result if name == "identity" else _IN_ATEN[name][0](result, slope)
        return (result * _over_pixels(given["gate"], x) if "gate" in given else result).to(dtype)

    norm.update({"coefficients": True})
    inputs = [norm["x"], norm.result("coefficients"), *extras.values()]
    # The partitioner would keep the result beside x, as it comes after a call of ours.
    if not norm["residual"] and all(map(is_fusible, readers(y))):
        recompute(y)  # The nodes that take its place inherit that.
    replace(y, _inline(apply, inputs, norm.options.get("alpha"), y))
    coefficients.keep_only_coefficients(norm)


def _return_backward(norm: Call) -> None:
    def apply(x: Tensor, g: Tensor, table: Tensor, _: None) -> Tensor:
        mean, a, b, c = _rows(table, x)
        return ((x - mean) * a + b + c * g).to(x.dtype)

    rest = coefficients.insert_backward_coefficients(norm)
    inputs = [norm["x"], norm["dy"], rest.result("coefficients")]
    coefficients.replace_backward(norm, rest, _inline(apply, inputs, None, norm.node))


def _inline(function: Callable[..., Any], inputs: list[Node], slope: Any, before: Node) -> Node:
    with value(inputs[0]).fake_mode:
        trace = make_fx(lambda *tensors: function(*tensors, slope), select_decomp_table())
        traced = trace(*map(value, inputs)).graph
    copies = dict(zip(traced.find_nodes(op="placeholder"), inputs, strict=True))
    for node in traced.nodes:
        if node.op == "call_function":
            arguments, keywords = torch.fx.node.map_arg((node.args, node.kwargs), copies.get)
            copies[node] = insert(before, node.target, *arguments, **keywords)
    return copies[traced.output_node().all_input_nodes[0]]
