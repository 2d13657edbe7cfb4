"""Has our operators write their results straight into a concatenation along the channels.

Other users then read a part where it lies, so that it is written once and kept once. So does a
layer that reads a concatenation of the first few parts.
"""

import itertools
from typing import Any, NamedTuple

from warpsmith.torch._compile import strides
from warpsmith.torch._compile.definition import OPERATORS, Operator
from warpsmith.torch._compile.graph import (
    Call,
    Node,
    aten,
    insert,
    insert_empty,
    is_call_of,
    is_checkpointed,
    is_fusible,
    replace,
    shape_of,
    value,
    values,
)
from warpsmith.torch._compile.operators import (
    CONV_BACKWARD_DATA,
    CONV_BACKWARD_WEIGHTS,
    CONV_FORWARD,
    CONVOLUTIONS,
    NORM_BACKWARD,
    NORM_FORWARD,
    RESIZE_FORWARD,
)
from warpsmith.torch._compile.parts import are_whole_vectors

# With any of these tensors or options, an operator is fast only if its result is dense.
_NEED_DENSE_RESULTS = "residual", "saved", "mask", "preactivation", "dresidual", "pool", "prologue"


class _Part(NamedTuple):
    place: int  # Among the concatenation's arguments.
    first: int
    end: int


def read_parts_from_wholes(graph: Any) -> int:
    """In the backward pass, where the whole is kept too. Returns the bytes no longer kept."""
    spared = 0
    for whole in reversed(_wholes(graph)):
        keepers = CONV_BACKWARD_WEIGHTS.target, NORM_BACKWARD.target
        if not any(is_call_of(user, *keepers) for user in whole.users):
            continue
        nodes = {whole.args[0][part.place]: part for part in _parts(whole)} | _beginnings(whole)
        for node, part in nodes.items():
            users = [user for user in node.users if user > whole and _can_read_apart(node, user)]
            if users and _is_aligned(part, whole):
                spared += strides.byte_count(value(node))
                for user in users:
                    user.replace_input_with(node, _view(whole, part, user))
    return spared


def _can_read_apart(node: Node, user: Node) -> bool:
    if user.target is CONV_BACKWARD_WEIGHTS.target:
        return Call(user)["dy"] is not node
    is_test = is_call_of(user, aten.gt.Scalar, aten.le.Scalar)  # For an activation's gradient.
    return is_test and user.meta.get("partitioner_tag") == "is_backward"


def _beginnings(whole: Node) -> dict[Node, _Part]:
    """Earlier concatenations of its first parts, which only convolutions read."""
    given, parts, found = list(whole.args[0]), _parts(whole), {}
    for other in sorted(given[0].users) if parts else ():
        if other < whole and is_call_of(other, aten.cat.default) and _parts(other):
            count = len(other.args[0])
            if list(other.args[0]) == given[:count] and all(
                _takes_any_strides(other, user) for user in other.users
            ):
                found[other] = _Part(count - 1, 0, parts[count - 1].end)
    return {node: part for node, part in found.items() if _is_aligned(part, whole)}


def will_be_placed(node: Node) -> bool:
    """Whether place_parts() will have it written in place, unless the backward pass keeps it."""
    wholes = [user for user in node.users if is_call_of(user, aten.cat.default)]
    return any(whole.args[0][part.place] is node for whole in wholes for part in _placeable(whole))


def place_parts(graph: Any) -> None:
    """For the graph of one pass, which is no longer functional afterwards."""
    plans: dict[Node, tuple[list[_Part], dict[Node, _Part]]] = {}
    taken: set[Node] = set()
    for whole in reversed(_wholes(graph)):
        if whole not in taken:
            beginnings = {n: span for n, span in _beginnings(whole).items() if n not in taken}
            plans[whole] = _placeable(whole), beginnings
            taken |= beginnings.keys()
    written = [each for whole in sorted(plans) for each in _place(whole, *plans[whole])]
    for operator, node in written:
        results, *arguments = values(node.args)
        operator.plan_ahead(*arguments, *results)


def _place(
    whole: Node, placeable: list[_Part], beginnings: dict[Node, _Part]
) -> list[tuple[Operator, Node]]:
    # An earlier concatenation may have taken a part.
    makers = {part: call for part in placeable if (call := _maker(whole.args[0][part.place]))}
    # Dynamic sizes are read from the earliest part, which must then be copied.
    earliest = min(whole.args[0])
    if not strides.has_fixed_shape(value(whole)):
        makers = {part: call for part, call in makers.items() if call.node > earliest}
    if not makers:
        return []
    first = min([*(call.node for call in makers.values()), *beginnings])
    buffer, written = _insert_buffer(first, value(whole), earliest), []
    for part in _parts(whole):
        if call := makers.get(part):
            written.append((call.operator, _write_into(call, _view(buffer, part, call.node))))
        else:
            needs = min([whole, *(n for n, span in beginnings.items() if span.end >= part.end)])
            insert(needs, aten.copy_.default, _view(buffer, part, needs), whole.args[0][part.place])
    for node, span in beginnings.items():
        replace(node, _view(buffer, span, node))
    replace(whole, buffer)
    return written


def _insert_buffer(before: Node, whole: Any, part: Node) -> Node:
    shape = shape_of(part, before)
    shape[1] = whole.shape[1]
    return insert_empty(before, whole, shape)


def _wholes(graph: Any) -> list[Node]:
    return list(graph.find_nodes(op="call_function", target=aten.cat.default))


def _parts(whole: Node) -> list[_Part]:
    """None unless it is a channels-last image, joined along a fixed number of channels."""
    tensor, given = value(whole), values(whole.args[0])
    rank = tensor.dim()
    if rank < 3 or len(whole.args) < 2 or whole.args[1] % rank != 1 or is_checkpointed(whole):
        return []
    if not all((each.dtype, each.dim()) == (tensor.dtype, rank) for each in given):
        return []
    if not all(isinstance(each.shape[1], int) and strides.has_known_shape(each) for each in given):
        return []
    if not strides.is_dense_in(tensor, strides.channels_last(rank)):
        return []
    edges = itertools.accumulate((each.shape[1] for each in given), initial=0)
    return [_Part(place, *span) for place, span in enumerate(itertools.pairwise(edges))]


def _is_aligned(part: _Part, whole: Node) -> bool:
    counts = part.first, part.end, value(whole).shape[1]
    return are_whole_vectors(counts, value(whole))


def _view(whole: Node, part: _Part, before: Node) -> Node:
    return insert(before, aten.slice.Tensor, whole, 1, part.first, part.end)


def _maker(node: Node) -> Call | None:
    call = Call.making(node, CONV_FORWARD, CONV_BACKWARD_DATA, NORM_FORWARD, RESIZE_FORWARD)
    return call or Call.making(node, NORM_BACKWARD, result="dx")


def _placeable(whole: Node) -> list[_Part]:
    """For users of its own alone, Inductor need not make the whole at all."""
    if not any(user.target in OPERATORS for user in whole.users):
        return []
    parts = [part for part in _parts(whole) if _is_aligned(part, whole)]
    return [part for part in parts if _can_lie_apart(whole.args[0][part.place], whole)]


def _can_lie_apart(node: Node, whole: Node) -> bool:
    call = _maker(node)
    if call is None or whole.args[0].count(node) > 1:
        return False
    given = call.settings | call.tensors | call.options
    if any(given.get(name) for name in _NEED_DENSE_RESULTS):
        return False
    if not all(map(strides.has_fixed_shape, value(call.node)[1:])):
        return False
    is_image = strides.is_dense_in(value(node), strides.channels_last(value(node).dim()))
    return is_image and all(
        is_fusible(user) or _takes_any_strides(node, user) for user in node.users
    )


def _takes_any_strides(node: Node, user: Node) -> bool:
    if OPERATORS.get(user.target) not in CONVOLUTIONS:
        return is_call_of(user, aten.sym_size.int)
    conv = Call(user)
    roles = {name for name, each in conv.tensors.items() if each is node}
    return roles <= set(conv.operator.strided_inputs(conv.settings))


def _write_into(call: Call, view: Node) -> Node:
    results = [view, *(insert_empty(call.node, each) for each in value(call.node)[1:])]
    writer = insert(call.node, call.operator.into, results, *call.node.args)
    for user in list(call.node.users):
        replace(user, results[user.args[1]])
    call.erase()
    return writer
