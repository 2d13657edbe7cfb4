"""The ways in which models write norms, activations and sums, as Dynamo records them."""

import operator
from typing import Any, NamedTuple

import torch
from torch.nn import functional

Node = Any


class Norm(NamedTuple):
    kind: str
    arguments: dict[str, Any]  # By our names.


class Activation(NamedTuple):
    name: str
    slope: Any = None
    in_place: bool = False


class Sum(NamedTuple):
    first: Node
    second: Node
    in_place: bool


_RUNNING = "running_mean running_variance"
# Each function's parameters, in order. A keyword has PyTorch's name, which may differ from ours.
_NORMS = {
    functional.batch_norm: ("batch", f"x {_RUNNING} scale bias training momentum epsilon"),
    torch.batch_norm: ("batch", f"x scale bias {_RUNNING} training momentum epsilon"),
    functional.instance_norm: ("instance", f"x {_RUNNING} scale bias training momentum epsilon"),
    torch.instance_norm: ("instance", f"x scale bias {_RUNNING} training momentum epsilon"),
    functional.group_norm: ("group", "x groups scale bias epsilon"),
    torch.group_norm: ("group", "x groups scale bias epsilon"),
    functional.layer_norm: ("layer", "x shape scale bias epsilon"),
    torch.layer_norm: ("layer", "x shape scale bias epsilon"),
    functional.rms_norm: ("rms", "x shape scale epsilon"),
    torch.rms_norm: ("rms", "x shape scale epsilon"),
}
_OUR_NAMES = {
    "input": "x",
    "weight": "scale",
    "running_var": "running_variance",
    "use_input_stats": "training",
    "eps": "epsilon",
    "num_groups": "groups",
    "normalized_shape": "shape",
}

# By the function's or the method's name, without the mark of an in-place form.
_ACTIVATIONS = {
    "relu": ("relu", "x inplace"),
    "relu6": ("relu6", "x inplace"),
    "hardtanh": ("relu6", "x min_val max_val inplace"),
    "leaky_relu": ("leaky_relu", "x negative_slope inplace"),
    "silu": ("silu", "x inplace"),
    "gelu": ("gelu", "x approximate"),
    "hardswish": ("hard_swish", "x inplace"),
}
_CONVOLUTIONS = {f"conv{kind}{rank}d" for kind in ("", "_transpose") for rank in (1, 2, 3)}


def name_of(node: Node) -> str:
    """That of a method, or of one of PyTorch's or Python's own functions; else empty."""
    if not isinstance(node, torch.fx.Node):
        return ""
    if node.op == "call_method":
        return str(node.target)
    name = getattr(node.target, "__name__", "") if node.op == "call_function" else ""
    homes = torch, functional, operator, torch._C._nn
    return name if any(getattr(home, name, None) is node.target for home in homes) else ""


def bind(node: Node, parameters: str) -> dict[str, Any]:
    """The node's arguments by our names, under which a weight is a scale."""
    keywords = {_OUR_NAMES.get(name, name): value for name, value in node.kwargs.items()}
    return dict(zip(parameters.split(), node.args, strict=False)) | keywords


def as_norm(node: Node) -> Norm | None:
    if node.op != "call_function" or node.target not in _NORMS:
        return None
    kind, parameters = _NORMS[node.target]
    defaults: dict[str, Any] = {"training": kind != "batch", "momentum": 0.1, "epsilon": 1e-5}
    if kind == "rms":
        defaults["epsilon"] = None
    return Norm(kind, defaults | bind(node, parameters))


def as_activation(node: Node, x: Node) -> Activation | None:
    """If the node is one that we have, of x."""
    spelt = name_of(node)
    name, parameters = _ACTIVATIONS.get(spelt.removesuffix("_"), ("", ""))
    arguments = bind(node, parameters)
    if not name or arguments.get("x") is not x or len(node.all_input_nodes) > 1:
        return None
    in_place = spelt.endswith("_") or bool(arguments.get("inplace"))
    if spelt.startswith("hardtanh") and (arguments.get("min_val"), arguments.get("max_val")) != (
        0,
        6,
    ):
        return None
    if arguments.get("approximate") == "tanh":
        name = "gelu_tanh"
    slope = float(arguments.get("negative_slope", 0.01)) if name == "leaky_relu" else None
    return Activation(name, slope, in_place)


def as_written_out_silu(x: Node) -> tuple[Node, Node] | None:
    """The two nodes of x * sigmoid(x), if those are all of x's users."""
    if len(x.users) != 2:
        return None
    gate, product = sorted(x.users)
    is_gate = name_of(gate) == "sigmoid" and list(gate.users) == [product] and not gate.kwargs
    is_product = name_of(product) == "mul" and not product.kwargs
    return (gate, product) if is_gate and is_product else None


def as_sum(node: Node) -> Sum | None:
    """Of two tensors, with no factor."""
    name = name_of(node)
    if name not in ("add", "add_", "iadd") or node.kwargs or len(node.args) != 2:
        return None
    if not all(isinstance(each, torch.fx.Node) for each in node.args):
        return None
    return Sum(node.args[0], node.args[1], name != "add")


def adds_zero(node: Node) -> bool:
    """As a sum does that starts from Python's 0."""
    is_sum = name_of(node) in ("add", "add_", "iadd") and not node.kwargs and len(node.args) == 2
    return (
        is_sum
        and bool(node.all_input_nodes)
        and any(type(each) is int and each == 0 for each in node.args)
    )


def is_convolution(node: Node) -> bool:
    is_ours = getattr(node, "target", None) is torch.ops.warpsmith.convolve_upsampled.default
    return is_ours or name_of(node) in _CONVOLUTIONS


def is_linear(node: Node) -> bool:
    return name_of(node) == "linear"


def is_rearrangement(node: Node) -> bool:
    return name_of(node) in ("permute", "transpose", "flatten", "reshape", "view", "contiguous")
