"""Zeros that a model puts around a convolution's input become the convolution's own padding."""

from typing import Any

from warpsmith.torch._compile.graph import (
    CAST,
    Call,
    Node,
    aten,
    insert,
    is_call_of,
    replace,
    take_place_of,
    value,
)
from warpsmith.torch._compile.operators import (
    CONV_BACKWARD_DATA,
    CONV_BACKWARD_WEIGHTS,
    CONV_FORWARD,
)

Pads = tuple[list[int], list[int]]  # Before and after, by spatial axis.


def fold_padding(graph: Any) -> None:
    for conv in Call.all(graph, CONV_FORWARD, CONV_BACKWARD_WEIGHTS):
        _pad_after_cast(conv)
        if pads := _pads(conv["x"], conv, sign=1):
            traced = value(conv.result())
            conv.update(_widened(conv, pads), x=conv["x"].args[0])
            conv.result().meta["val"] = traced  # The layout pass must know the old strides.
    for conv in Call.all(graph, CONV_BACKWARD_DATA):
        users = list(conv.result().users)
        if len(users) == 1 and (pads := _pads(users[0], conv, sign=-1)):
            crop, settings = users[0], {"options": conv.options | _widened(conv, pads)}
            shape = _cropped(conv.node.args[1], pads)
            take_place_of(crop, Call.insert(crop, conv.operator, settings, shape, **conv.tensors))
    graph.eliminate_dead_code()


def _pad_after_cast(conv: Call) -> None:
    """Under autocast, a network's input is padded before it is cast."""
    cast = conv["x"]
    if is_call_of(cast, CAST) and _pads(pad := cast.args[0], conv, sign=1):
        narrow = insert(cast, CAST, pad.args[0], cast.args[1])
        conv.tensors["x"] = insert(cast, pad.target, narrow, *pad.args[1:], **pad.kwargs)
        replace(cast, conv["x"])


def _pads(node: Node, conv: Call, sign: int) -> Pads | None:
    """If the node only pads spatial axes with zeros or, with a sign of -1, only crops them."""
    if not is_call_of(node, aten.constant_pad_nd.default) or "transposed" in conv.options:
        return None
    amounts, fill = node.args[1], (*node.args, node.kwargs.get("value", 0))[2]
    axes = value(node).dim() - 2
    if fill != 0 or len(amounts) > 2 * axes or not all(isinstance(each, int) for each in amounts):
        return None
    sizes = *value(node).shape[2:], *value(node.args[0]).shape[2:]
    if not all(isinstance(size, int) and size > 0 for size in sizes):
        return None
    pads = [sign * each for each in amounts] + [0] * (2 * axes - len(amounts))
    return (pads[-2::-2], pads[::-2]) if min(pads) >= 0 else None


def _widened(conv: Call, pads: Pads) -> dict[str, Any]:
    before, after = (
        tuple(own + more for own, more in zip(conv.options["padding"], side, strict=True))
        for side in pads
    )
    return {"padding": before} | ({} if after == before else {"padding_after": after})


def _cropped(shape: list[Any], pads: Pads) -> list[Any]:
    sizes = (size - before - after for size, before, after in zip(shape[2:], *pads, strict=True))
    return [*shape[:2], *sizes]
