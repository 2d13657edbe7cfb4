"""Folds into convolutions the factors and shifts that are constant over each channel: a frozen
batch norm, however it is written, or the factor of a residual branch.
"""

from typing import Any, NamedTuple

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true

from warpsmith.torch._compile import casts, strides
from warpsmith.torch._compile.graph import (
    CAST,
    Call,
    Node,
    aten,
    insert,
    is_call_of,
    is_sum_over_all_but_channels,
    value,
)
from warpsmith.torch._compile.operators import (
    CONV_BACKWARD_DATA,
    CONV_BACKWARD_WEIGHTS,
    CONV_FORWARD,
)

_FACTORS = aten.mul.Tensor, aten.div.Tensor
_SHIFTS = aten.add.Tensor, aten.sub.Tensor
_COMMUTING = aten.mul.Tensor, aten.add.Tensor
_GRADIENTS = CONV_BACKWARD_DATA.target, CONV_BACKWARD_WEIGHTS.target
# Scaling a filter and its gradient moves about this many times the bytes of scaling as much of dy.
_FILTER_COST = 4
# So that a product of a few stays far from float32's limits.
_MOST_NUMBER = 1 << 20

# Vectors of one number, by that, their length and their type. Each costs a launch.
_Constants = dict[tuple[Any, ...], Node]


class _Step(NamedTuple):
    node: Node
    source: Node
    operand: Any  # A number, a node with one value for each channel, or for a cast None.


def fold_scaling(graph: Any) -> None:
    constants: _Constants = {}
    for conv in Call.all(graph, CONV_FORWARD):
        _fold_forward(conv, constants)
    for dy in dict.fromkeys(
        call["dy"] for call in Call.all(graph, CONV_BACKWARD_DATA, CONV_BACKWARD_WEIGHTS)
    ):
        _fold_backward(dy)
    graph.eliminate_dead_code()


def _is_per_channel(operand: Any, image: Node) -> bool:
    if isinstance(operand, int | float):
        return 1 / _MOST_NUMBER <= abs(operand) <= _MOST_NUMBER
    tensor, model = value(operand), value(image)
    if not isinstance(tensor, torch.Tensor) or tensor.device != model.device:
        return False
    sizes = [1] * (model.dim() - tensor.dim()) + list(tensor.shape)
    others = all(statically_known_true(size == 1) for size in (sizes[0], *sizes[2:]))
    return others and isinstance(model.shape[1], int)


def _as_step(node: Node, dtype: Any) -> _Step | None:
    """Of a tensor of that type, or of its copy in float32."""
    if not is_call_of(node, CAST, *_FACTORS, *_SHIFTS) or node.kwargs:
        return None
    if value(node).dtype not in (dtype, torch.float32):
        return None
    if node.target is CAST:
        return _Step(node, node.args[0], None)
    for source, operand in [node.args, node.args[::-1]][: 1 + (node.target in _COMMUTING)]:
        tensor = value(source) if isinstance(source, torch.fx.Node) else None
        is_image = isinstance(tensor, torch.Tensor) and strides.have_one_shape(tensor, value(node))
        if is_image and source is not operand and _is_per_channel(operand, node):
            return _Step(node, source, operand)
    return None


def _fold_forward(conv: Call, constants: _Constants) -> None:
    y = last = conv.result()
    dtype, steps = value(y).dtype, list[_Step]()
    while len(last.users) == 1:
        if value(last).dtype != dtype:
            casts.narrow_relu(min(last.users), dtype)
        step = _as_step(min(last.users), dtype)
        if step is None or step.source is not last:
            break
        steps.append(step)
        last = step.node
    while steps and value(steps[-1].node).dtype != dtype:
        steps.pop()
    if all(step.operand is None for step in steps):
        return
    last = steps[-1].node
    scale, shift = _combined(steps, last)
    conv.move_before(last)
    if isinstance(scale, float) and shift is None:
        bias = conv["bias"] and _scaled(conv["bias"], scale, 0, torch.float32, conv.node)
        conv.fuse(["scale"], {"alpha": scale}, bias=bias)
    else:
        vectors = _norm_vectors(scale, shift or 0.0, last, conv.node, constants)
        conv.fuse(["scale", "shift"], {"eps": 1.0}, **vectors)
    last.replace_all_uses_with(y)
    for step in reversed(steps):
        y.graph.erase_node(step.node)


def _norm_vectors(
    scale: Any, shift: Any, image: Node, before: Node, constants: _Constants
) -> dict[str, Node]:
    """With these and an epsilon of 1, a norm only scales and shifts."""
    given = {"norm_mean": 0.0, "norm_variance": 0.0, "norm_scale": scale, "norm_bias": shift}
    channels, dtype = value(image).shape[1], value(image).dtype
    is_narrow = all(
        each == 0 if isinstance(each, float) else value(each).dtype == dtype
        for each in given.values()
    )
    dtype = dtype if is_narrow else torch.float32

    def vector(each: Any) -> Node:
        if not isinstance(each, float):
            return insert(before, CAST, each, dtype)
        key = each, channels, dtype, value(image).device
        if key not in constants or constants[key] > before:
            constants[key] = _filled(channels, each, dtype, image, before)
        return constants[key]

    return {name: vector(each) for name, each in given.items()}


def _fold_backward(dy: Node) -> None:
    """A number joins both gradients as their alpha, and a vector scales the filter and dw."""
    dtype, steps, source = value(dy).dtype, list[_Step](), dy
    while (step := _as_step(source, dtype)) and step.node.target not in _SHIFTS:
        steps.insert(0, step)
        source = step.source
        if len(source.users) > 1:
            break
    while steps and value(steps[0].source).dtype != dtype:
        del steps[0]
    operands = [step.operand for step in steps if step.operand is not None]
    calls = [Call(user) for user in dy.users if is_call_of(user, *_GRADIENTS)]
    sums = [user for user in dy.users if is_sum_over_all_but_channels(user, value(dy).dim())]
    if not operands or len(calls) + len(sums) < len(dy.users):
        return
    if any(call.tensors.get("x") is dy or call.tensors.get("w") is dy for call in calls):
        return
    is_vector = any(isinstance(each, torch.fx.Node) for each in operands)
    if is_vector and not all(_can_scale_filter(call) for call in calls):
        return
    scale, _ = _combined(steps, dy)
    g = steps[0].source
    for call in calls:
        if not is_vector:
            call.fuse(["scale"], {"alpha": scale * call.options.get("alpha", 1)}, dy=g)
        elif call.operator is CONV_BACKWARD_DATA:
            w = call["w"].args[0] if is_call_of(call["w"], CAST) else call["w"]
            call.fuse(["scale"], {}, dy=g, w=_scaled(w, scale, 0, dtype, call.node))
        else:
            call.fuse(["scale"], {}, dy=g)
            _scale_result(call.result(), scale, 0)
    for total in sums:
        total.replace_input_with(dy, g)
        _scale_result(total, scale, int(value(total).dim() > 1))


def _can_scale_filter(call: Call) -> bool:
    """In float16 a small factor would flush the filter to zero."""
    dy = value(call["dy"])
    w = value(call["w"] if call.operator is CONV_BACKWARD_DATA else call.result())
    is_cheaper = _FILTER_COST * strides.hint(w.numel()) <= strides.hint(dy.numel())
    return is_cheaper and dy.dtype != torch.float16 and "transposed" not in call.options


def _scale_result(node: Node, scale: Any, dim: int) -> None:
    users, earlier = list(node.users), node.prev
    scaled = _scaled(node, scale, dim, value(node).dtype, node)
    earlier.append(node)
    for user in users:
        user.replace_input_with(node, scaled)


def _scaled(node: Node, scale: Any, dim: int, dtype: Any, before: Node) -> Node:
    if isinstance(scale, torch.fx.Node):
        shape = [-1 if each == dim else 1 for each in range(value(node).dim())]
        scale = insert(before, aten.view.default, scale, shape)
    product = insert(before, aten.mul.Tensor, insert(before, CAST, node, torch.float32), scale)
    return insert(before, CAST, product, dtype)


def _combined(steps: list[_Step], image: Node) -> tuple[Any, Any]:
    """The steps as one scale and maybe a shift: numbers, or vectors made before `image`."""
    scale: Any = 1.0
    shift: Any = None
    for node, _, operand in steps:
        if operand is None:
            continue
        if isinstance(operand, torch.fx.Node):
            flat = insert(image, aten.view.default, operand, [-1])
            operand = insert(image, aten.expand.default, flat, [value(image).shape[1]])
        if node.target in _FACTORS:
            scale = _apply(node.target, scale, operand, image)
        if node.target in _SHIFTS or shift is not None:
            shift = _apply(node.target, shift or 0.0, operand, image)
    return scale, shift


def _apply(target: Any, first: Any, second: Any, image: Node) -> Any:
    """In float32, unless that leaves the second as it is."""
    if not isinstance(second, torch.fx.Node):
        if not isinstance(first, torch.fx.Node):
            return float(target(torch.tensor(first, dtype=torch.float64), second))
    elif (target, first) in ((aten.mul.Tensor, 1.0), (aten.add.Tensor, 0.0)):
        return second
    elif not isinstance(first, torch.fx.Node):
        first = _filled(value(image).shape[1], first, torch.float32, image, image)
    return insert(image, target, insert(image, CAST, first, torch.float32), second)


def _filled(channels: int, number: float, dtype: Any, beside: Node, before: Node) -> Node:
    place = {"dtype": dtype, "device": value(beside).device}
    return insert(before, aten.full.default, [channels], number, **place)
