"""Takes out of the graph the nodes that change no value, and would hide a fusion."""

from typing import Any

from warpsmith.torch._compile import strides
from warpsmith.torch._compile.graph import (
    RESHAPES,
    Node,
    aten,
    base_of,
    is_call_of,
    is_view,
    replace,
    value,
)
from warpsmith.torch._compile.planes import is_like

_BY_ONE = aten.mul.Tensor, aten.div.Tensor


def remove_identities(graph: Any) -> None:
    for node in list(graph.nodes):
        if is_call_of(node, aten.mul.Tensor, aten.add.Tensor):
            _broadcast_implicitly(node)
        source = _source_of(node)
        if source is not None and _can_stand_for(source, node):
            replace(node, source)
    graph.eliminate_dead_code()


def _broadcast_implicitly(node: Node) -> None:
    for place, (term, other) in enumerate((node.args, node.args[::-1])):
        if (
            is_call_of(term, aten.expand.default)
            and value(term.args[0]).dim() == value(node).dim()
            and is_like(other, node)
            and strides.lie_alike(value(other), value(node))
        ):
            node.update_arg(place, term.args[0])
            return


def _source_of(node: Node) -> Node:
    """An earlier node with the same elements."""
    if is_call_of(node, aten.alias.default, aten.detach.default, aten.clone.default):
        return node.args[0]
    if is_call_of(node, *_BY_ONE) and isinstance(node.args[1], int | float) and node.args[1] == 1:
        return node.args[0]
    if is_call_of(node, aten.permute.default):
        source, dims = node, list(range(value(node).dim()))
        while is_call_of(source, aten.permute.default):
            source, dims = source.args[0], [source.args[1][dim] % len(dims) for dim in dims]
            if dims == sorted(dims):
                return source
        return None
    source = node
    while is_call_of(source, *RESHAPES):
        source = source.args[0]
        if strides.have_one_shape(value(source), value(node)):
            return source
    return None


def _can_stand_for(source: Node, node: Node) -> bool:
    old, new = value(node), value(source)
    if (
        not strides.has_known_shape(old)
        or old.dtype != new.dtype
        or not strides.lie_alike(old, new)
    ):
        return False
    # An output must share memory with just what it did, and an input may be written at the end.
    return not _may_leave_the_graph(node) and base_of(source).op != "placeholder"


def _may_leave_the_graph(node: Node) -> bool:
    return any(
        user.op == "output" or (is_view(user) and _may_leave_the_graph(user)) for user in node.users
    )
