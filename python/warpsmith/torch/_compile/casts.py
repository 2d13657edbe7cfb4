"""Under autocast, some steps give float32 that the next layer casts back. This narrows them where
that changes no result, and lets our operators take or give the type that is wanted.
"""

from typing import Any

import torch

from warpsmith._arrays import type_name
from warpsmith.torch._compile.graph import (
    CAST,
    Call,
    Node,
    aten,
    insert,
    is_call_of,
    is_zero,
    replace,
    value,
)
from warpsmith.torch._compile.operators import (
    CONV_BACKWARD_DATA,
    CONV_BACKWARD_WEIGHTS,
    CONV_FORWARD,
    CONVOLUTIONS,
    NORM_BACKWARD,
    NORM_FORWARD,
    RESIZE_BACKWARD,
    RESIZE_FORWARD,
)


def narrow_copies(graph: Any) -> None:
    """Concatenations that only convolutions read, their gradients' parts, and resized images."""
    factors = {
        call[name]
        for call in Call.all(graph, *CONVOLUTIONS)
        for name in call.operator.strided_inputs(call.settings)
    }
    for node in reversed(graph.find_nodes(op="call_function", target=aten.cat.default)):
        if (dtype := _type_wanted(node)) and factors.issuperset(node.users):
            parts = [_narrowed(part, dtype, node) for part in node.args[0]]
            _replace_casts(node, insert(node, aten.cat.default, parts, *node.args[1:]))
    for node in graph.find_nodes(op="call_function", target=aten.slice.Tensor):
        source = _before_widening(node.args[0])
        if Call.making(source, CONV_BACKWARD_DATA):
            part = insert(node, aten.slice.Tensor, source, *node.args[1:], **node.kwargs)
            if value(part).dtype == _type_wanted(node):
                _replace_casts(node, insert(node, aten.clone.default, part))
            elif all(is_call_of(user, RESIZE_BACKWARD.target) for user in node.users):
                replace(node, insert(node, CAST, part, torch.float32))
    for call in Call.all(graph, RESIZE_FORWARD, RESIZE_BACKWARD):
        role, result = call.operator.inputs[0], call.result()
        source = _before_widening(call[role])
        if source and value(source).dtype == _type_wanted(result):
            call.update(**{role: source})
            _replace_casts(result, result)
    graph.eliminate_dead_code()


def _type_wanted(node: Node) -> Any:
    """The 16-bit type to which all of its users cast a float32 node, if there is one."""
    types = {user.args[1] if is_call_of(user, CAST) else None for user in node.users}
    is_one = types in ({torch.float16}, {torch.bfloat16})
    return types.pop() if is_one and value(node).dtype == torch.float32 else None


def _before_widening(node: Node) -> Node:
    if not is_call_of(node, CAST) or value(node).dtype != torch.float32:
        return None
    return node.args[0] if value(node.args[0]).dtype in (torch.float16, torch.bfloat16) else None


def _narrowed(node: Node, dtype: Any, before: Node) -> Node:
    source = _before_widening(node) or node
    return source if value(source).dtype == dtype else insert(before, CAST, node, dtype)


def _replace_casts(node: Node, narrow: Node) -> None:
    for cast in list(node.users):
        replace(cast, narrow)
    if node is not narrow:
        node.graph.erase_node(node)  # Or it would still count among its inputs' users.


def absorb_casts(graph: Any) -> None:
    for call in Call.all(graph, NORM_FORWARD):
        _absorb_cast_of_result(call)
    for call in Call.all(graph, NORM_BACKWARD):
        _absorb_cast_of_gradient(call)
    for call in Call.all(graph, CONV_BACKWARD_WEIGHTS):
        _absorb_cast_of_filter_gradient(call)
    for call in Call.all(graph, CONV_FORWARD):
        absorb_cast_of_bias(call)


def _absorb_cast_of_result(norm: Call) -> None:
    """Under autocast a group or layer norm gives float32, which the next layer casts back."""
    y, dtype = norm.result(), value(norm["x"]).dtype
    is_only_cast = all(is_call_of(user, CAST) and user.args[1] == dtype for user in y.users)
    if norm["residual"] is None and is_only_cast:
        norm.update({"dtype": type_name(dtype)})
        _replace_casts(y, y)


def _absorb_cast_of_gradient(norm: Call) -> None:
    dy = norm["dy"]
    source = _before_widening(dy)
    if source and value(source).dtype == value(norm["x"]).dtype and norm["residual"] is None:
        norm.update(dy=source)
        if not dy.users:
            dy.graph.erase_node(dy)


def absorb_cast_of_bias(conv: Call) -> None:
    bias = conv["bias"]
    if is_call_of(bias, CAST) and value(bias.args[0]).dtype == torch.float32:
        conv.update(bias=bias.args[0])


def _absorb_cast_of_filter_gradient(conv: Call) -> None:
    """Under autocast the filter is float32, and its gradient need never be rounded."""
    dw = conv.result()
    if (
        len(dw.users) == 1
        and is_call_of(cast := min(dw.users), CAST)
        and cast.args[1] == torch.float32
    ):
        conv.settings["dtype"] = "fp32"
        conv.update()
        replace(cast, dw)


def narrow_relu(relu: Node, dtype: Any) -> None:
    """Under autocast a float32 factor widens the image, and the next layer narrows it again."""
    if not is_call_of(relu, aten.relu.default):
        return
    casts = [user for user in relu.users if is_call_of(user, CAST) and user.args[1] == dtype]
    tests = [user for user in relu.users if is_call_of(user, aten.le.Scalar) and user.args[1] == 0]
    if not casts or len(casts) + len(tests) < len(relu.users):
        return
    narrow = insert(relu, aten.relu.default, insert(relu, CAST, relu.args[0], dtype))
    for cast in casts:
        replace(cast, narrow)
    replace(relu, narrow)
    for node in [user for test in tests for user in test.users]:
        if is_call_of(node, aten.where.self) and is_zero(node.args[1]):
            blocked, _, dy = node.args
            if (source := _before_widening(dy)) and value(source).dtype == dtype:
                zero = insert(node, aten.full.default, [], 0, dtype=dtype, device=value(dy).device)
                passed = insert(node, aten.where.self, blocked, zero, source)
                replace(node, insert(node, CAST, passed, value(node).dtype))
