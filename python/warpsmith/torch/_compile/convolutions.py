"""Puts our operators in the place of ATen's convolutions, whose layouts are chosen later."""

import operator
from collections.abc import Sequence
from typing import Any

from warpsmith.torch._compile import operators
from warpsmith.torch._compile.graph import (
    Call,
    Node,
    Refusal,
    aten,
    insert,
    is_call_of,
    refusal_of,
    replace,
    shape_of,
    take_place_of,
    value,
)
from warpsmith.torch._report import tally

_GEOMETRY = "stride", "padding", "dilation", "transposed", "output_padding", "groups"


def replace_convolutions(graph: Any, device_type: str) -> None:
    for node in list(graph.nodes):
        if is_call_of(node, aten.convolution.default):
            tensors, geometry, lower = node.args[:3], node.args[3:], _forward
        elif is_call_of(node, aten.convolution_backward.default):
            tensors, geometry, lower = node.args[:3], node.args[4:-1], _backward
        else:
            continue
        if refusal := _refusal([value(each) for each in tensors if each], geometry, device_type):
            tally("convolution", "", "pytorch", f"compiled: {refusal}").add()
            continue
        options = dict(zip(_GEOMETRY, geometry, strict=True))
        axes = value(tensors[0]).dim() - 2
        for name, given in options.items():
            if isinstance(given, list):  # It may have one value for all axes.
                options[name] = tuple(given) * (axes // len(given))
        if not options["transposed"]:
            del options["transposed"], options["output_padding"]
        lower(node, {"options": options}, *tensors)


def _refusal(tensors: Sequence[Any], geometry: Sequence[Any], device_type: str) -> Refusal:
    numbers = [n for each in geometry for n in (each if isinstance(each, list) else [each])]
    if not all(isinstance(each, int) for each in numbers):
        return "its stride or its padding is not a constant"
    if not 3 <= tensors[0].dim() <= 5 or tensors[0].dim() != tensors[1].dim():
        return "it does not have one to three spatial dimensions"
    if len({each.dtype for each in tensors}) > 1:
        return "its tensors are of different types"
    return refusal_of(tensors, device_type)


def _forward(node: Node, settings: dict[str, Any], x: Node, w: Node, bias: Node, /) -> None:
    take_place_of(
        node, Call.insert(node, operators.CONV_FORWARD, settings, (), x=x, w=w, bias=bias)
    )


def _backward(node: Node, settings: dict[str, Any], dy: Node, x: Node, w: Node, /) -> None:
    for user in sorted(node.users, key=lambda each: each.args[1]):
        assert is_call_of(user, operator.getitem)
        if not user.users:
            node.graph.erase_node(user)
        elif user.args[1] == 0:
            op = operators.CONV_BACKWARD_DATA
            take_place_of(user, Call.insert(user, op, settings, shape_of(x, user), dy=dy, w=w))
        elif user.args[1] == 1:
            op = operators.CONV_BACKWARD_WEIGHTS
            take_place_of(user, Call.insert(user, op, settings, shape_of(w, user), dy=dy, x=x))
        else:
            others = [0, *range(2, value(dy).dim())]
            replace(user, insert(user, aten.sum.dim_IntList, dy, others))
    node.graph.erase_node(node)
