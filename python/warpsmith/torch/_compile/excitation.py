"""Squeeze-and-excite after a batch norm: y * gate, where the gate comes from y's means over its
planes. Each pass makes y anew from the norm's input, so y and its gradient never exist.
"""

import math
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true

from warpsmith.torch._compile import coefficients
from warpsmith.torch._compile.graph import (
    CAST,
    Call,
    Node,
    aten,
    insert,
    is_call_of,
    replace,
    value,
)
from warpsmith.torch._compile.operators import NORM_FORWARD, NORM_SQUEEZE
from warpsmith.torch._compile.planes import as_matrix, is_like, is_per_plane


def fold_forward(norm: Call) -> None:
    """Also takes the gate's gradient, which is y's last user."""
    y = norm.used_results().get("y")
    if y is None or not _is_plain(norm) or norm["moments"] is None or not is_like(y, norm["x"]):
        return
    means = [user for user in y.users if _reduces_planes(user, aten.mean.dim)]
    factors = {user: _other_factor(user, y) for user in y.users if user not in means}
    gated = [user for user, other in factors.items() if is_per_plane(other, y)]
    products = [
        user
        for user, other in factors.items()
        if is_like(other, y)
        and len(user.users) == 1
        and _reduces_planes(min(user.users), aten.sum.dim_IntList)
    ]
    if len(means) != 1 or len(gated) != 1 or len(y.users) != 2 + len(products):
        return

    _squeeze(norm, means[0], None)
    for product in products:
        _squeeze(norm, min(product.users), factors[product])
        product.graph.erase_node(product)
    tensors = {name: norm[name] for name in ("x", "scale", "bias", "moments")}
    gate = _in_float32(factors[gated[0]], gated[0])
    excite = Call.insert(gated[0], NORM_FORWARD, norm.settings, (), gate=gate, **tensors)
    excite.fuse(["gate"], {})
    replace(gated[0], excite.result())

    y.graph.erase_node(y)
    coefficients.keep_only_coefficients(norm)


def fold_backward(norm: Call) -> None:
    """Where its dy is dout * gate + expand(dmeans) / pixels."""
    dy = norm["dy"]
    if not _is_plain(norm) or norm["sums"] is not None or norm.options["dresidual"]:
        return
    if not is_call_of(dy, aten.add.Tensor) or dy.kwargs or len(dy.users) > 1:
        return
    for product, spread in dy.args, dy.args[::-1]:
        dmeans = _spread_over_planes(spread)
        if not is_per_plane(dmeans, norm["x"]) or not is_call_of(product, aten.mul.Tensor):
            continue
        for dout, gate in product.args, product.args[::-1]:
            if is_like(dout, norm["x"]) and is_per_plane(gate, norm["x"]):
                small = {
                    "gate": _in_float32(gate, norm.node),
                    "dmeans": _in_float32(dmeans, norm.node),
                }
                return norm.fuse(["gate"], {}, dy=dout, **small)


def _in_float32(node: Node, before: Node) -> Node:
    """Inductor then never rounds a gate, whose error would be the same over a whole plane."""
    matrix = as_matrix(node, before)
    return (
        matrix
        if value(node).dtype == torch.float32
        else insert(before, CAST, matrix, torch.float32)
    )


def _is_plain(norm: Call) -> bool:
    extras = [norm.tensors.get(name) for name in ("residual", "mask", "gate")]
    is_image = value(norm["x"]).dim() > 2 and "pool" not in norm.options
    return norm.options["kind"] == "batch" and is_image and not any(extras)


def _other_factor(node: Node, factor: Node) -> Any:
    if not is_call_of(node, aten.mul.Tensor) or node.args[0] is node.args[1]:
        return None
    return node.args[1] if node.args[0] is factor else node.args[0]


def _reduces_planes(node: Node, target: Any) -> bool:
    """Under autocast a sum names its type, float32."""
    if not is_call_of(node, target) or len(node.args) < 2 or not node.args[1]:
        return False
    if node.kwargs not in ({}, {"dtype": torch.float32}):
        return False
    rank = value(node.args[0]).dim()
    return sorted(dim % rank for dim in node.args[1]) == list(range(2, rank))


def _spread_over_planes(node: Any) -> Node | None:
    """The source of a mean's gradient."""
    if not is_call_of(node, aten.div.Scalar, aten.div.Tensor):
        return None
    expanded, count = node.args
    count = value(count) if hasattr(count, "meta") else count
    if not is_call_of(expanded, aten.expand.default) or hasattr(count, "shape"):
        return None
    is_mean = statically_known_true(count == math.prod(value(node).shape[2:]))
    return expanded.args[0] if is_mean else None


def _squeeze(norm: Call, reduction: Node, dy: Node | None) -> None:
    options = {name: norm.options[name] for name in ("activation", "alpha") if name in norm.options}
    tensors = {name: norm[name] for name in ("x", "scale", "bias")}
    tensors |= {name: norm.result(name) for name in ("mean", "inverse_std")}
    result = Call.insert(
        reduction, NORM_SQUEEZE, {"options": options}, (), dy=dy, **tensors
    ).result()
    while value(result).dim() < value(reduction).dim():
        result = insert(reduction, aten.unsqueeze.default, result, -1)
    if value(result).dtype != value(reduction).dtype:
        result = insert(reduction, CAST, result, value(reduction).dtype)
    replace(reduction, result)
