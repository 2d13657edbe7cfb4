"""Views of some channels of our results, which the next operator may read where they lie."""

import operator
from collections.abc import Sequence
from typing import Any

from warpsmith.torch._compile import operators, strides
from warpsmith.torch._compile.definition import OPERATORS
from warpsmith.torch._compile.graph import Call, Node, aten, base_of, is_call_of, is_view, value
from warpsmith.torch._compile.strides import Order

_VECTOR_BYTES = 16


def is_of_our_result(node: Node) -> bool:
    base = base_of(node.args[0])
    return is_call_of(base, operator.getitem) and base.args[0].target in OPERATORS


def are_whole_vectors(counts: Sequence[Any], tensor: Any) -> bool:
    return all(strides.hint(count) * tensor.itemsize % _VECTOR_BYTES == 0 for count in counts)


def _is_aligned_part(part: Any, whole: Any) -> bool:
    """Whether a view is some channels of a channels-last tensor, in whole vectors."""
    rank = part.dim()
    if (
        rank < 3
        or whole.dim() != rank
        or not strides.is_dense_in(whole, strides.channels_last(rank))
    ):
        return False
    counts = part.storage_offset(), part.shape[1], whole.shape[1]
    return are_whole_vectors(counts, part) and strides.lie_alike(part, whole)


def _before_copy(node: Node) -> Node:
    """Looks through a plain copy, or one that an earlier run made into channels-last."""
    if is_call_of(node, aten.clone.default):
        return node.args[0]
    source = node
    for step in aten.permute.default, aten.clone.default, aten.permute.default:
        if not is_call_of(source, step):
            return node
        last, source = source, source.args[0]
    is_undone = [last.args[1][dim] for dim in node.args[1]] == list(range(len(node.args[1])))
    return source if is_undone else node


def is_copy_of_part(node: Node) -> bool:
    source = _before_copy(node)
    is_of_ours = source is not node and is_view(source) and is_of_our_result(source)
    return is_of_ours and strides.byte_count(value(node)) < strides.byte_count(
        value(base_of(source))
    )


def _is_all_kept(whole: Node) -> bool:
    """Whether convolutions read all of its channels. Else a weight gradient that read one part in
    place would keep the others alive."""
    parts, nodes = set(), [whole]
    while nodes:
        node = nodes.pop()
        nodes += [
            user for user in node.users if is_view(user) or is_call_of(user, aten.clone.default)
        ]
        if any(is_call_of(user, operators.CONV_FORWARD.target) for user in node.users):
            parts.add(node)
    channels = sum(strides.hint(value(part).shape[1]) for part in parts)
    return channels >= strides.hint(value(whole).shape[1])


def read_in_place(call: Call, order: Order) -> dict[str, Node]:
    """Its inputs that are parts of our results, as a concatenation's gradients are. Of Inductor's
    own results the copy costs nothing."""
    return {
        name: part
        for name in call.operator.strided_inputs(call.settings)
        if order == strides.channels_last(len(order))
        and is_view(part := _before_copy(call[name]))
        and is_of_our_result(part)
        and _is_aligned_part(value(part), value(base_of(part)))
        and (name != "x" or call.operator is operators.CONV_FORWARD or _is_all_kept(base_of(part)))
    }
