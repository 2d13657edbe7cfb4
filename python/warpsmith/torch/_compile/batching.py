"""Gathers the small copies around our operators into a few kernels.

Inductor would fuse them with the arithmetic that we have taken over. Alone, each costs a launch,
and keeps the kernel after it from starting early.
"""

import operator
from typing import Any

import torch

from warpsmith.torch._compile import strides
from warpsmith.torch._compile.graph import (
    CAST,
    Call,
    Node,
    aten,
    insert,
    insert_empty,
    is_call_of,
    is_checkpointed,
    value,
)
from warpsmith.torch._compile.operators import CONV_FORWARD

# Past this, a copy takes longer than its launch, and making it early would hold memory.
_MOST_ELEMENTS = 1 << 20
_FEWEST_COPIES = 3


def batch_small_copies(graph: Any) -> None:
    _batch_filters(graph)
    _batch_buffer_updates(graph)
    graph.eliminate_dead_code()


def _is_small(node: Node) -> bool:
    tensor = value(node)
    return (
        strides.has_fixed_shape(tensor) and tensor.is_cuda and 0 < tensor.numel() <= _MOST_ELEMENTS
    )


def _parameter_of(node: Node) -> Node:
    """The graph's input of which the node is a copy in another type or layout, if it is one."""
    source, dims = node, list(range(value(node).dim()))
    while is_call_of(source, CAST, aten.clone.default, aten.permute.default):
        if is_checkpointed(source):  # It is to be made again.
            return None
        if source.target is aten.permute.default:
            dims = [source.args[1][dim] % len(dims) for dim in dims]
        source = source.args[0]
    is_copy = source is not node and source.op == "placeholder" and dims == sorted(dims)
    return source if is_copy else None


def _copy_all(before: Node, models: list[Node], sources: list[Node]) -> list[Node]:
    copies = insert(before, aten._foreach_copy.default, models, sources)
    return [insert(before, operator.getitem, copies, place) for place in range(len(sources))]


def _batch_filters(graph: Any) -> None:
    """The casts of autocast, and the changes to channels-last."""
    filters = dict.fromkeys(call["w"] for call in Call.all(graph, CONV_FORWARD))
    parameters = {w: source for w in filters if _is_small(w) and (source := _parameter_of(w))}
    if len(parameters) < _FEWEST_COPIES:
        return
    first = min(parameters)
    models = [insert_empty(first, value(w)) for w in parameters]
    for w, copy in zip(parameters, _copy_all(first, models, [*parameters.values()]), strict=True):
        w.replace_all_uses_with(copy)


def _batch_buffer_updates(graph: Any) -> None:
    """Running statistics and their counters, which are written together after the forward pass."""
    updates = [
        node
        for node in graph.find_nodes(op="call_function", target=aten.copy_.default)
        if node.args[0].op == "placeholder"
        and node.meta.get("partitioner_tag") != "must_be_in_backward"
        and isinstance(node.args[1], torch.fx.Node)
        and _is_small(node.args[0])
        and not value(node.args[0]).requires_grad
    ]
    if len(updates) < _FEWEST_COPIES or any(node.args[1] > min(updates) for node in updates):
        return
    buffers, sources = ([node.args[place] for node in updates] for place in (0, 1))
    for node, copy in zip(updates, _copy_all(min(updates), buffers, sources), strict=True):
        node.update_arg(1, copy)
