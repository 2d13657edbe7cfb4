"""Keeps a step's peak memory below that of Inductor alone, so that a model which fitted still does.

Fusing keeps some tensors that Inductor would not, and spares others. What is left over is paid for
by making a few norms' results again in the backward pass.
"""

from typing import Any

from warpsmith.torch._compile import concatenation, strides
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
    norms = list(Call.all(graph, NORM_FORWARD))
    early = [norm for norm in norms[: (len(norms) + 1) // 2] if _can_remake(norm)]
    early.sort(key=lambda norm: _bytes(norm.result()))
    while early and owed >= _LEAST_BYTES:
        norm = next((each for each in early if _bytes(each.result()) >= owed), early[-1])
        early.remove(norm)
        if _can_remake(norm):  # Its neighbour may have been chosen since.
            owed -= _bytes(norm.result())
            _remake(norm)


def _bytes(node: Node) -> int:
    return strides.byte_count(value(node))


def _kept_by_fusing(graph: Any) -> int:
    """Negative where it spares more than it keeps."""
    kept = 0
    for call in Call.all(graph, NORM_BACKWARD, CONV_BACKWARD_DATA):
        kept += sum(_bytes(call[name]) for name in ("mask", "selected") if call.tensors.get(name))
        if "pool" in call.options:
            kept -= _bytes(call["x"])
        if call.options.get("x_from_saved"):
            kept -= _bytes(call["saved"])
    return kept


def _backward_users(node: Node) -> list[Node]:
    return sorted(user for user in node.users if is_call_of(user, *_BACKWARD))


def _updates_statistics(norm: Call) -> bool:
    return bool(norm.options["training"] and norm["running_mean"])


def _can_remake(norm: Call) -> bool:
    """From tensors that are kept anyway, if nothing else would keep its result."""
    y = norm.used_results().get("y")
    if y is None or _bytes(y) < _LEAST_BYTES or norm["gate"] or "pool" in norm.options:
        return False
    if not all(_backward_users(each) for each in (norm["x"], norm["residual"]) if each):
        return False
    users = readers(y)
    if is_checkpointed(norm.node, *users) or is_checkpointed(*filter(None, norm.tensors.values())):
        return False
    if any(user.meta.get("partitioner_tag") == _IN_BACKWARD for user in users):
        return False
    if not _updates_statistics(norm):
        return not any(map(is_fusible, users))
    return bool(_backward_users(y)) and all(is_call_of(u, *_FORWARD, *_BACKWARD) for u in y.users)


def _remake(norm: Call) -> None:
    y = norm.result()
    if not _updates_statistics(norm):
        return _recompute_with_views(norm.node, y)
    # A second forward pass may change the running statistics first, so the copy does without them.
    options, users = norm.options | {"coefficients": False, "mask": False}, _backward_users(y)
    settings = norm.settings | {"options": options, "label": f"{norm.settings['label']} again"}
    tensors = norm.tensors | {"running_mean": None, "running_variance": None}
    again = Call.insert(users[0], NORM_FORWARD, settings, (), **tensors)
    again.node.meta["partitioner_tag"] = _IN_BACKWARD
    for user in users:
        user.replace_input_with(y, again.result())


def _recompute_with_views(*nodes: Node) -> None:
    for node in nodes:
        recompute(node)
        _recompute_with_views(*(user for user in node.users if is_view(user)))
