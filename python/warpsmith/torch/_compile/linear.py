"""A linear layer over an image's channels becomes the 1x1 convolution that it is, where a factor
and a residual follow it that its epilogue can then take. Else cuBLAS keeps it.
"""

from typing import Any

from warpsmith.torch._compile import strides
from warpsmith.torch._compile.graph import (
    RESHAPES,
    Call,
    Node,
    aten,
    insert,
    is_call_of,
    refusal_of,
    replace,
    value,
)
from warpsmith.torch._compile.operators import CONV_FORWARD

_OPTIONS = {"stride": (1, 1), "padding": (0, 0), "dilation": (1, 1), "groups": 1}
_PIXELS = strides.channels_last(4)


def replace_pointwise_products(graph: Any, device_type: str) -> None:
    for node in graph.find_nodes(op="call_function", target=aten.addmm.default):
        image = _image_of(node)
        if image is None or node.kwargs or refusal_of([value(image)], device_type):
            continue
        bias, rows, w = node.args
        if value(bias).shape != value(node).shape[1:] or not value(rows).is_contiguous():
            continue
        images, _, height, width = value(image).shape
        pixels = insert(node, aten.view.default, rows, [images, height, width, -1])
        x = insert(node, aten.permute.default, pixels, [0, 3, 1, 2])
        w = insert(node, aten.permute.default, w, [1, 0])
        for dim in 2, 3:
            w = insert(node, aten.unsqueeze.default, w, dim)
        settings = {"options": _OPTIONS, "channels_last": True}
        replace(image, Call.insert(node, CONV_FORWARD, settings, (), x=x, w=w, bias=bias).result())
    graph.eliminate_dead_code()


def _image_of(product: Node) -> Node:
    """Its view with the columns as channels, if all that reads it is one such step."""
    image = product
    while len(image.users) == 1 and is_call_of(min(image.users), *RESHAPES, aten.permute.default):
        image = min(image.users)
    tensor = value(image)
    if len(image.users) != 1 or tensor.dim() != 4 or tensor.itemsize != 2:
        return None
    step = min(image.users)
    is_step = is_call_of(step, aten.mul.Tensor, aten.add.Tensor) and value(step).itemsize == 2
    if not is_step or not all(map(strides.has_fixed_shape, (tensor, value(product)))):
        return None
    has_columns = tensor.shape[1] == value(product).shape[1]
    return image if has_columns and strides.is_dense_in(tensor, _PIXELS) else None
