"""Finds a norm the statistics of its input, so that it need not read that twice."""

from warpsmith.torch._compile.graph import (
    Call,
    Node,
    aten,
    insert,
    is_call_of,
    value,
)
from warpsmith.torch._compile.operators import CONV_FORWARD, NORM_FORWARD
from warpsmith.torch._compile.planes import as_matrix, is_like, is_per_plane

OVER_CHANNELS = "batch", "group", "instance"


def supply_moments(norm: Call) -> None:
    if norm.options["kind"] not in OVER_CHANNELS or not norm.options["training"]:
        return
    per_image = norm.options["kind"] != "batch"
    x, shift = _unshifted(norm["x"]) if per_image else (norm["x"], None)
    parts = _channel_parts(x)
    sources = [Call.making(part, CONV_FORWARD) or _earlier_norm(part, norm) for part in parts]
    calls = [each for each in sources if each is not None]
    if len(calls) < len(sources):
        return norm.explain("its input is not a convolution's result, so it reads that twice")
    if any(each.options.get("per_image", per_image) != per_image for each in calls):
        return norm.explain("the convolution gives another norm other moments")
    moments = [
        _of_convolution(each, per_image)
        if each.operator is CONV_FORWARD
        else _of_norm(each, norm.node)
        for each in calls
    ]
    joined = moments[0] if len(moments) == 1 else insert(norm.node, aten.cat.default, moments, 2)
    norm.update(moments=joined if shift is None else _shifted(joined, shift, norm.node))


def _unshifted(node: Node) -> tuple[Node, Node | None]:
    """Takes off a term that is constant over each plane, such as a time step's embedding."""
    if is_call_of(node, aten.add.Tensor) and not node.kwargs:
        for x, shift in node.args, node.args[::-1]:
            if is_like(x, node) and is_per_plane(shift, node):
                return x, shift
    return node, None


def _shifted(moments: Node, shift: Node, place: Node) -> Node:
    mean, variance = (insert(place, aten.slice.Tensor, moments, 0, row, row + 1) for row in (0, 1))
    moved = insert(place, aten.add.Tensor, mean, as_matrix(shift, place))
    return insert(place, aten.cat.default, [moved, variance], 0)


def _channel_parts(node: Node) -> list[Node]:
    """The tensors whose channels, one after another, are the node's."""
    if not is_call_of(node, aten.cat.default) or len(node.args) < 2:
        return [node]
    parts, whole = node.args[0], value(node)
    are_alike = all((value(p).dtype, value(p).dim()) == (whole.dtype, whole.dim()) for p in parts)
    if node.args[1] % whole.dim() != 1 or not are_alike:
        return [node]
    return [leaf for part in parts for leaf in _channel_parts(part)]


def _earlier_norm(x: Node, later: Call) -> Call | None:
    """A batch norm that has measured the same tensor, as in a densely connected block."""
    for user in sorted(x.users):
        if user < later.node and is_call_of(user, NORM_FORWARD.target):
            norm = Call(user)
            # Its variance comes back from under epsilon, as exact as that sum is.
            names = "kind", "training", "epsilon"
            is_alike = all(norm.options[name] == later.options[name] for name in names)
            # A checkpoint must not have to run a norm outside it again.
            is_beside = user.meta.get("recompute") == later.node.meta.get("recompute")
            if norm["x"] is x and norm.options["kind"] == "batch" and is_alike and is_beside:
                return norm
    return None


def _of_convolution(conv: Call, per_image: bool) -> Node:
    if "moments" not in conv.options:
        conv.fuse(["moments"], {"moments": True, "per_image": per_image})
    return conv.result("moments")


def _of_norm(norm: Call, place: Node) -> Node:
    mean, inverse_std = norm.result("mean"), norm.result("inverse_std")
    padded = insert(place, aten.pow.Tensor_Scalar, inverse_std, -2)
    variance = insert(place, aten.sub.Tensor, padded, norm.options["epsilon"])
    rows = mean, insert(place, aten.clamp_min.default, variance, 0)
    shaped = [insert(place, aten.view.default, row, [1, 1, -1]) for row in rows]
    return insert(place, aten.cat.default, shaped, 0)
