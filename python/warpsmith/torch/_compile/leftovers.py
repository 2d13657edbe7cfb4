"""Gives Inductor back the activations that joined no epilogue, to fuse with their neighbours."""

from collections.abc import Callable
from typing import Any

import torch
from torch._inductor.decomposition import select_decomp_table
from torch.fx.experimental.proxy_tensor import make_fx

from warpsmith.torch._compile.graph import Call, Node, aten, insert, value
from warpsmith.torch._compile.operators import ACTIVATION, ACTIVATION_BACKWARD

# The function of (x, slope), and the gradient from (dy, x, slope).
_IN_ATEN: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
    "relu": (lambda x, _: aten.relu(x), lambda dy, x, _: aten.threshold_backward(dy, x, 0)),
    "relu6": (
        lambda x, _: aten.hardtanh(x, 0, 6),
        lambda dy, x, _: aten.hardtanh_backward(dy, x, 0, 6),
    ),
    "leaky_relu": (
        aten.leaky_relu,
        lambda dy, x, slope: aten.leaky_relu_backward(dy, x, slope, False),
    ),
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
