"""Tensors with one value for each plane, which is a channel of an image."""

from typing import Any

from torch.fx.experimental.symbolic_shapes import statically_known_true

from warpsmith.torch._compile import strides
from warpsmith.torch._compile.graph import Node, aten, insert, value


def _tensor(node: Any) -> Any:
    return value(node) if hasattr(node, "meta") and hasattr(value(node), "shape") else None


def is_like(node: Any, model: Node) -> bool:
    own, other = _tensor(node), value(model)
    return own is not None and own.dtype == other.dtype and strides.have_one_shape(own, other)


def is_per_plane(node: Any, model: Node) -> bool:
    own, other = _tensor(node), value(model)
    if own is None or (own.dtype, own.dim()) != (other.dtype, other.dim()):
        return False
    sizes = zip(own.shape, (*other.shape[:2], *[1] * (other.dim() - 2)), strict=True)
    return all(statically_known_true(size == wanted) for size, wanted in sizes)


def as_matrix(node: Node, before: Node) -> Node:
    return insert(before, aten.squeeze.dims, node, list(range(2, value(node).dim())))
