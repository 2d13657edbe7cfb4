"""The pooling that we take from Inductor."""

from typing import Any

import torch

from warpsmith.torch._compile import strides
from warpsmith.torch._compile.graph import (
    Call,
    Node,
    aten,
    insert,
    is_call_of,
    refusal_of,
    replace,
    shape_of,
    take_place_of,
    value,
    values,
)
from warpsmith.torch._compile.operators import NORM_BACKWARD, POOLING_BACKWARD, POOLING_FORWARD
from warpsmith.torch._pooling import average

# Inductor defines the second, and decomposes the first into it where windows are small.
_POOLS = "aten.max_pool2d_with_indices.default", "prims._low_memory_max_pool_with_offsets.default"
_GRADIENT = aten.max_pool2d_with_indices_backward.default
_PIXELS = strides.channels_last(4)
_MOST_WINDOW, _MOST_STRIDE = 5, 4  # In a norm's kernel.
_MOST_UNROLLED = 3  # Inductor makes a reduction of a wider window.
_LISTS = "window", "stride", "padding"
_AVERAGES = {
    aten.avg_pool2d.default: (2, POOLING_FORWARD),
    aten.avg_pool3d.default: (3, POOLING_FORWARD),
    aten.avg_pool2d_backward.default: (2, POOLING_BACKWARD),
    aten.avg_pool3d_backward.default: (3, POOLING_BACKWARD),
}


def replace_overlapping_averages(graph: Any, device_type: str) -> None:
    """Inductor reads an element once for each window that it is in."""
    for node in list(graph.nodes):
        if node.op != "call_function" or node.target not in _AVERAGES or node.kwargs:
            continue
        axes, operator = _AVERAGES[node.target]
        is_backward = operator is POOLING_BACKWARD
        source, settings = node.args[0], node.args[1 + is_backward :]
        if set(node.all_input_nodes) != set(node.args[: 1 + is_backward]):
            continue  # A setting is not a constant.
        p = average(axes, *settings)
        windows, steps, pads = (
            (v * axes)[:axes] for v in (p.window, p.stride or p.window, p.padding)
        )
        overlaps = any(window > step for window, step in zip(windows, steps, strict=True))
        is_plain = not (p.objection or p.round_up) and value(node).dim() == axes + 2
        if overlaps and is_plain and not refusal_of([value(source), value(node)], device_type):
            options = {"mode": p.mode, "window": windows, "stride": steps, "padding": pads}
            shape = shape_of(node.args[1], node) if is_backward else ()
            given = {operator.inputs[0]: source}
            take_place_of(node, Call.insert(node, operator, {"options": options}, shape, **given))


def replace_wide_maxima(graph: Any, device_type: str) -> None:
    """As in spatial pyramid pooling. Layouts must be final."""
    for node in [each for each in graph.nodes if str(each.target) == _POOLS[1]]:
        x, numbers = node.args[0], _window_stride_and_padding(*node.args[1:], **node.kwargs)
        if numbers is None or numbers[0] <= _MOST_UNROLLED or refusal_of([value(x)], device_type):
            continue
        tensors = value(x), *value(node)
        if not all(each.dim() == 4 and strides.is_dense_in(each, _PIXELS) for each in tensors):
            continue
        results = {user: user.args[1] for user in node.users}
        options: dict[str, Any] = {"mode": "max", "indices": 1 in results.values()}
        options |= {name: (n, n) for name, n in zip(_LISTS, numbers, strict=True)}
        settings = {"options": options, "channels_last": True}
        call = Call.insert(node, POOLING_FORWARD, settings, (), x=x)
        for user, place in results.items():
            result = call.result("indices" if place else "y")
            if place:
                offsets = insert(user, aten.view.dtype, result, value(user).dtype)
                result = insert(user, aten.permute.default, offsets, [0, 3, 1, 2])
            replace(user, result)
        graph.erase_node(node)


def replace_overlapping_max_gradients(graph: Any, device_type: str) -> None:
    """From the places in the windows that Inductor's forward pass keeps. Layouts must be final."""
    for node in graph.find_nodes(op="call_function", target=_GRADIENT):
        dy, x, *settings, indices = node.args
        numbers = _window_stride_and_padding(*settings[:4])
        if numbers is None or "offsets_to_indices" not in str(indices.target) or node.kwargs:
            continue
        (window, stride, padding), offsets = numbers, indices.args[0]
        tensors = values([dy, offsets, node])
        if window <= stride or refusal_of(tensors[::2], device_type):
            continue
        # The gradient may be some channels of a concatenation's.
        is_dense = all(t.dim() == 4 and strides.is_dense_in(t, _PIXELS) for t in tensors[1:])
        if not is_dense or strides.order_of(value(dy)) != _PIXELS:
            continue
        if not all(isinstance(size, int) and size >= window for size in value(x).shape[2:]):
            continue
        options = {"mode": "max", "window": window, "stride": stride, "padding": padding}
        call = {"options": options | {"round_up": settings[4]}, "channels_last": True}
        places = insert(node, aten.permute.default, offsets, list(_PIXELS))
        places = insert(node, aten.view.dtype, places, torch.uint8)
        shape = [*shape_of(dy, node)[:2], *value(x).shape[2:]]
        gradient = Call.insert(node, POOLING_BACKWARD, call, shape, dy=dy, indices=places)
        replace(node, gradient.result())
    graph.eliminate_dead_code()


def fold_max_pooling(norm: Call) -> None:
    """As in a ResNet's stem. The norm's result at full size, and its gradient, then never exist."""
    y = norm.result()
    pools = [user for user in y.users if str(user.target) in _POOLS]
    if len(pools) != 1 or norm["moments"] is None or norm["residual"] is not None:
        return
    pool, others = pools[0], [user for user in y.users if user is not pools[0]]
    numbers = _window_stride_and_padding(*pool.args[1:], **pool.kwargs)
    fits = numbers and numbers[0] <= _MOST_WINDOW and numbers[1] <= _MOST_STRIDE
    if not fits or not strides.is_dense_in(value(y), _PIXELS):
        return norm.explain("the pooling after it is not a small square one, in channels-last")
    results = {user.args[1]: user for user in pool.users}
    backward = _backward_behind(others, norm)
    if 0 not in results or (others and not backward) or not _only_feeds(results.get(1), others):
        return norm.explain("the input or the indices of the pooling after it have another user")

    norm.fuse(["max_pool"], {"pool": numbers, "selection": backward is not None})
    if backward:
        saved = {name: norm.result(name) for name in ("selected", "indices")}
        backward.fuse(["max_pool"], {"pool": numbers}, dy=others[0].args[0], **saved)
    replace(results[0], y)
    _erase_with_users(pool)


def _window_stride_and_padding(
    kernel_size: Any, stride: Any = (), padding: Any = 0, dilation: Any = 1, ceil_mode: bool = False
) -> tuple[int, ...] | None:
    lists = [
        each if isinstance(each, list | tuple) else [each]
        for each in (kernel_size, stride or kernel_size, padding, dilation)
    ]
    if ceil_mode or not all(isinstance(each[0], int) and each[0] == each[-1] for each in lists):
        return None
    window, step, pad, spread = (each[0] for each in lists)
    return (window, step, pad) if spread == 1 else None


def _backward_behind(others: list[Node], norm: Call) -> Call | None:
    """The norm's backward pass, if the pooling's is all of `others`, and that alone feeds it."""
    if len(others) != 1 or not is_call_of(others[0], _GRADIENT) or len(others[0].users) != 1:
        return None
    user = min(others[0].users)
    if not is_call_of(user, NORM_BACKWARD.target):
        return None
    backward = Call(user)
    return backward if backward["inverse_std"] is norm.result("inverse_std") else None


def _only_feeds(indices: Node | None, gradients: list[Node]) -> bool:
    """Inductor may put a conversion between the pooling's indices and its backward pass."""
    return indices is None or all(
        user in gradients
        or ("offsets_to_indices" in str(user.target) and _only_feeds(user, gradients))
        for user in indices.users
    )


def _erase_with_users(node: Node) -> None:
    while node.users:
        _erase_with_users(min(node.users))
    node.graph.erase_node(node)
