"""Aims a step's peak memory below that of Inductor alone, so that a model which fitted still does.

Fusing keeps some tensors that Inductor would not, and spares others. What is left over is paid for
by making a few norms' or activations' results again in the backward pass.
"""

from collections.abc import Callable
from typing import Any

from warpsmith.torch._compile import concatenation, leftovers, parts, strides
from warpsmith.torch._compile.definition import Operator
from warpsmith.torch._compile.graph import (
    Call,
    Node,
    is_call_of,
    is_checkpointed,
    is_fusible,
    is_view,
    readers,
    recompute,
    value,
)
from warpsmith.torch._compile.operators import (
    ACTIVATION,
    CONV_BACKWARD_DATA,
    CONV_BACKWARD_WEIGHTS,
    CONV_FORWARD,
    NORM_BACKWARD,
    NORM_FORWARD,
)

# Of what the backward pass reads. It covers workspaces, and the gradients that Inductor would have
# written over their inputs.
_MARGIN = 1 / 48
# A smaller tensor is not worth a launch.
_LEAST_BYTES = 1 << 22
_FORWARD = CONV_FORWARD.target, NORM_FORWARD.target
_BACKWARD = CONV_BACKWARD_DATA.target, CONV_BACKWARD_WEIGHTS.target, NORM_BACKWARD.target
_IN_BACKWARD = "must_be_in_backward"


def keep_less(graph: Any) -> None:
    spared = concatenation.read_parts_from_wholes(graph)
    images = [call["x"] for call in Call.all(graph, NORM_BACKWARD, CONV_BACKWARD_WEIGHTS)]
    owed = _MARGIN * sum(map(_bytes, set(images))) + _kept_by_fusing(graph) - spared
    # A late layer's result would be made again at the peak.
    calls = list(Call.all(graph, NORM_FORWARD, CONV_FORWARD))
    early = [call for call in calls[: (len(calls) + 1) // 2] if _way_to_remake(call)]
    early.sort(key=lambda call: _bytes(call.result()))
    while early and owed >= _LEAST_BYTES:
        call = next((each for each in early if _bytes(each.result()) >= owed), early[-1])
        early.remove(call)
        if remake := _way_to_remake(call):  # Its neighbour may have been chosen since.
            owed -= _bytes(call.result())
            remake(call)
    leftovers.return_activations(graph)


def _bytes(node: Node) -> int:
    return strides.byte_count(value(node))


def _kept_by_fusing(graph: Any) -> int:
    """Negative where it spares more than it keeps."""
    # Inductor would make such a part again from the norm's input.
    inputs = {call["x"] for call in Call.all(graph, CONV_BACKWARD_WEIGHTS)}
    kept = sum(map(_bytes, filter(parts.is_copy_of_part, inputs)))
    for call in Call.all(graph, NORM_BACKWARD, CONV_BACKWARD_DATA):
        kept += sum(_bytes(call[name]) for name in ("mask", "selected") if call.tensors.get(name))
        if "pool" in call.options:
            kept -= _bytes(call["x"])
        if call.options.get("x_from_saved"):
            kept -= _bytes(call["saved"])
    return kept


def _backward_users(node: Node) -> list[Node]:
    """A forward pass may itself call for a convolution's gradient."""
    users = (user for user in node.users if user.meta.get("partitioner_tag") == "is_backward")
    return sorted(user for user in users if is_call_of(user, *_BACKWARD))


def _way_to_remake(call: Call) -> Callable[[Call], None] | None:
    """From tensors that are kept anyway, if nothing else would keep its result."""
    results = call.used_results()
    y, is_norm = results.get("y"), call.operator is NORM_FORWARD
    if y is None or _bytes(y) < _LEAST_BYTES or "pool" in call.options or call.tensors.get("gate"):
        return None
    users, inputs = readers(y), call.node.all_input_nodes
    if is_checkpointed(call.node, *users, *inputs):
        return None
    if any(user.meta.get("partitioner_tag") == _IN_BACKWARD for user in users):
        return None
    has_only_ours = _backward_users(y) and all(
        is_call_of(u, *_FORWARD, *_BACKWARD) for u in y.users
    )
    if not is_norm:
        return _activate_again if has_only_ours and "preactivation" in results else None
    if not all(_backward_users(each) for each in (call["x"], call["residual"]) if each):
        return None
    if call.options["training"] and call["running_mean"]:
        return _normalise_again if has_only_ours else None
    return None if any(map(is_fusible, users)) else _recompute_norm


def _again(y: Node, operator: Operator, settings: dict[str, Any], **tensors: Node) -> None:
    users = _backward_users(y)
    again = Call.insert(users[0], operator, settings, (), **tensors)
    again.node.meta["partitioner_tag"] = _IN_BACKWARD
    for user in users:
        user.replace_input_with(y, again.result())


def _activate_again(conv: Call) -> None:
    options = {name: conv.options[name] for name in ("activation", "slope") if name in conv.options}
    _again(conv.result(), ACTIVATION, {"options": options}, x=conv.result("preactivation"))


def _normalise_again(norm: Call) -> None:
    """A second forward pass may change the running statistics first, so this does without them."""
    options = norm.options | {"coefficients": False, "mask": False}
    settings = norm.settings | {"options": options, "label": f"{norm.settings['label']} again"}
    tensors = norm.tensors | {"running_mean": None, "running_variance": None}
    _again(norm.result(), NORM_FORWARD, settings, **tensors)


def _recompute_norm(norm: Call) -> None:
    nodes = [norm.node, norm.result()]
    while nodes:
        recompute(node := nodes.pop())
        nodes += filter(is_view, node.users)
