"""Leaves a norm with its per-channel work, once another node makes its result."""

from warpsmith.torch._compile.graph import Call, Node, replace
from warpsmith.torch._compile.operators import NORM_BACKWARD


def keep_only_coefficients(norm: Call) -> None:
    """Of a forward pass whose result and mask are no longer in the graph."""
    norm.settings |= {"label": f"{norm.options['kind']}_norm_coefficients", "fused": []}
    norm.options.pop("alpha", None)
    options = {"apply": False, "coefficients": True, "mask": False, "activation": "identity"}
    norm.update(options, residual=None, gate=None)


def insert_backward_coefficients(norm: Call) -> Call:
    """A backward pass has either dx or coefficients, so the two change places through a copy."""
    settings = norm.settings | {"options": norm.options | {"apply": False}}
    settings["label"] = f"{norm.options['kind']}_norm_backward_coefficients"
    return Call.insert(norm.node, NORM_BACKWARD, settings, (), **norm.tensors)


def replace_backward(norm: Call, copy: Call, dx: Node | None) -> None:
    for name, result in norm.used_results().items():
        replace(result, dx if name == "dx" else copy.result(name))
    norm.erase()
