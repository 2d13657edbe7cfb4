"""Chooses the layouts of our operators' tensors, and carries them through the graph.

Images go channels-last, where the kernels are fastest. A node that might depend on strides, such as
an output or an operator that is not known here, still gets the layout that it was traced with.
"""

import contextlib
import operator
from collections.abc import Iterator
from typing import Any

import torch

from warpsmith.torch._compile import operators, parts, strides
from warpsmith.torch._compile.definition import OPERATORS
from warpsmith.torch._compile.graph import (
    RESHAPES,
    Call,
    Node,
    aten,
    evaluate,
    insert,
    is_call_of,
    is_view,
    value,
)
from warpsmith.torch._compile.strides import Order

_OVER_WINDOWS = operators.POOLING_FORWARD, operators.POOLING_BACKWARD, *operators.CONVOLUTIONS
_IMAGES = "x", "dy", "w", "residual", "saved", "selected"
# Beside pointwise operators and reductions, those whose results' values depend on no stride.
_INDIFFERENT = frozenset(
    [
        "_adaptive_avg_pool2d",
        "_adaptive_avg_pool2d_backward",
        "_low_memory_max_pool_offsets_to_indices",
        "_low_memory_max_pool_with_offsets",
        "_unsafe_index",
        "_unsafe_index_put",
        "_unsafe_view",
        "addmm",
        "alias",
        "amax",
        "amin",
        "avg_pool2d",
        "avg_pool2d_backward",
        "avg_pool3d",
        "avg_pool3d_backward",
        "bmm",
        "cat",
        "clone",
        "constant_pad_nd",
        "convert_element_type",
        "copy_",
        "expand",
        "flip",
        "index",
        "max_pool2d_with_indices",
        "max_pool2d_with_indices_backward",
        "max_pool3d_with_indices",
        "max_pool3d_with_indices_backward",
        "mean",
        "mm",
        "permute",
        "select",
        "select_scatter",
        "slice",
        "slice_scatter",
        "split",
        "split_with_sizes",
        "squeeze",
        "sum",
        "sym_numel",
        "sym_size",
        "unbind",
        "unsqueeze",
        "var",
        "var_mean",
        "view",
    ]
)


def _is_indifferent(node: Node) -> bool:
    target = node.target
    if node.op != "call_function" or target is aten.view.dtype:
        return False
    if target is operator.getitem or target in OPERATORS:
        return True
    if getattr(target, "namespace", "") not in ("aten", "prims"):
        return False
    return torch.Tag.pointwise in target.tags or target.overloadpacket.__name__ in _INDIFFERENT


def _differ(old: Any, new: Any) -> bool:
    if isinstance(new, list | tuple):
        return True  # Each item's own node decides.
    return isinstance(new, torch.Tensor) and not strides.lie_alike(old, new)


class Layouts:
    def __init__(self, graph: Any) -> None:
        self._graph = graph
        self._traced: dict[Node, Any] = {}  # The former value of each node whose strides changed.
        self._copies: dict[tuple[Node, Order], Node] = {}

    def run(self) -> None:
        # A view is as fixed as its users are, since they may reach its base through it.
        fixed: set[Node] = set()
        for node in reversed(self._graph.nodes):
            is_known = isinstance(value(node), list | tuple) or _has_known_shape(value(node))
            if (
                not _is_indifferent(node)
                or not is_known
                or (is_view(node) and any(user in fixed for user in node.users))
            ):
                fixed.add(node)

        for node in list(self._graph.nodes):
            changed = [each for each in node.all_input_nodes if each in self._traced]
            old = value(node)
            if node in fixed:
                for each in changed:
                    node.replace_input_with(each, self._restored(each, node))
            elif node.target in OPERATORS:
                self._lay_out(Call(node))
            elif is_call_of(node, aten.clone.default) and (changed or parts.is_of_our_result(node)):
                node.kwargs = {}  # Whatever needs the layout that it asked for will get it.
                evaluate(node)
            elif changed:
                self._follow(node)
            if value(node) is not old and _differ(old, value(node)):
                self._traced[node] = old
        self._graph.eliminate_dead_code()

    def _lay_out(self, call: Call) -> None:
        if call.operator is operators.MATMUL:
            return call.update()
        first = value(next(iter(call.tensors.values())))
        if call.operator in _OVER_WINDOWS:
            # A sequence stays as it comes: there the kernels for both layouts are as fast.
            order = strides.channels_last(first.dim())
            if first.dim() == 3 and strides.order_of(first) != order:
                order = strides.row_major(3)
            call.settings["channels_last"] = order[-1] == 1
        else:
            order = strides.order_of(first)
        as_they_lie = parts.read_in_place(call, order)
        tensors = {
            name: self._in_order(
                node,
                order if name in _IMAGES else strides.row_major(value(node).dim()),
                call.node,
            )
            for name, node in call.tensors.items()
            if node is not None and name not in as_they_lie
        }
        results = {user: value(user) for user in call.node.users}
        call.update(**tensors, **as_they_lie)
        for user, traced in results.items():  # They are visited next, and compared then.
            user.meta["val"] = traced

    def _follow(self, node: Node) -> None:
        if is_call_of(node, *RESHAPES):
            source = value(node.args[0])
            with source.fake_mode:
                is_copy = not source.reshape(value(node).shape)._is_view()
            if is_copy:
                dense = self._in_order(node.args[0], strides.row_major(source.dim()), node)
                node.update_arg(0, dense)
        if is_call_of(node, operator.getitem):
            node.meta["val"] = value(node.args[0])[node.args[1]]
        else:
            evaluate(node)

    def _restored(self, node: Node, user: Node) -> Node:
        traced = self._traced[node]
        return self._in_order(node, strides.order_of(traced), user)

    def _in_order(self, node: Node, order: Order, user: Node) -> Node:
        """Inductor folds the copy into whatever pointwise work makes the node."""
        if strides.is_dense_in(value(node), order):
            return node
        if (node, order) not in self._copies:
            permuted = insert(user, aten.permute.default, node, list(order))
            dense = insert(
                user, aten.clone.default, permuted, memory_format=torch.contiguous_format
            )
            inverse = [order.index(dim) for dim in range(len(order))]
            self._copies[node, order] = insert(user, aten.permute.default, dense, inverse)
        return self._copies[node, order]


@contextlib.contextmanager
def exact_output_strides(graph: Any) -> Iterator[None]:
    """The stride of a dimension of size 1 means nothing, but DDP warns if a gradient's changes."""
    output = graph.output_node()
    before: list[Any] = [
        value(each) if isinstance(each, torch.fx.Node) else None for each in output.args[0]
    ]
    yield
    nodes = list(output.args[0])
    for place, (node, traced) in enumerate(zip(nodes, before, strict=True)):
        if not is_call_of(node, operator.getitem) or node.args[0].target not in OPERATORS:
            continue
        layout = list(traced.shape), list(traced.stride())
        is_static = all(isinstance(each, int) for each in (*layout[0], *layout[1]))
        differs = is_static and value(node).stride() != traced.stride()
        if differs and nodes.count(node) == 1 and strides.lie_alike(value(node), traced):
            nodes[place] = insert(node, aten.as_strided.default, node, *layout)
            node.append(nodes[place])
    output.update_arg(0, nodes)


def _has_known_shape(traced: Any) -> bool:
    return not isinstance(traced, torch.Tensor) or strides.has_known_shape(traced)
