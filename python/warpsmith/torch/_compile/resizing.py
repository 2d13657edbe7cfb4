"""Takes interpolate() from Inductor, whose backward pass scatters with atomics."""

from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true

from warpsmith.torch._compile import operators, spellings, strides
from warpsmith.torch._compile.definition import LIBRARY
from warpsmith.torch._compile.graph import refusal_of
from warpsmith.torch._compile.spellings import Node
from warpsmith.torch._compile.strides import Tensor

_PARAMETERS = "x size scale_factor mode align_corners recompute_scale_factor antialias"
_MOST_SIZE = 1 << 23


class _Resize(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, x: Tensor, theirs: Tensor, mode: str) -> Tensor:
        ctx.settings, ctx.shape = {"options": {"mode": mode}}, x.shape
        if mode == "nearest":  # Inductor copies as fast, and fuses that with its users.
            return theirs.clone()
        y = operators.RESIZE_FORWARD(ctx.settings, theirs.shape, x=x)["y"]
        return y if strides.lie_alike(y, theirs) else torch.empty_like(theirs).copy_(y)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor, None, None]:
        return operators.RESIZE_BACKWARD(ctx.settings, ctx.shape, dy=dy)["y"], None, None


def _resize(x: Tensor, theirs: Tensor, mode: str) -> Tensor:
    """PyTorch's own result gives the shape, the layout and, under autocast, the type."""
    x = x.to(theirs.dtype)
    if all(statically_known_true(size == 1) for size in x.shape[2:]):
        return torch.empty_like(theirs).copy_(x)  # Its gradient is a sum.
    return _Resize.apply(x, theirs.detach(), mode)


LIBRARY.define("resize(Tensor x, Tensor theirs, str mode) -> Tensor")
LIBRARY.impl("resize", _resize, "CompositeImplicitAutograd")


def replace_interpolation(node: Node, device_type: str) -> None:
    if spellings.name_of(node) != "interpolate":
        return
    given = spellings.bind(node, _PARAMETERS)
    x, y = (each.meta.get("example_value") for each in (given["x"], node))
    mode = given.get("mode", "nearest")
    if mode not in ("nearest", "linear", "bilinear", "trilinear") or given.get("antialias"):
        return
    if refusal_of([x, y], device_type) or (mode == "nearest" and not y.requires_grad):
        return
    if strides.hint(y.numel()) < strides.hint(x.numel()):
        return  # There are few gradients to scatter.
    if max(map(strides.hint, (*x.shape[2:], *y.shape[2:]))) > _MOST_SIZE:
        return
    if mode != "nearest":
        mode = "linear_corners" if given.get("align_corners") else "linear"
    if mode != "linear_corners" and not _is_ratio_of_sizes(given.get("scale_factor"), x, y):
        return
    users = list(node.users)
    with node.graph.inserting_after(node):
        ours = node.graph.call_function(
            torch.ops.warpsmith.resize.default, (given["x"], node, mode)
        )
    ours.meta = dict(node.meta)
    for user in users:
        user.replace_input_with(node, ours)


def _is_ratio_of_sizes(factors: Any, x: Tensor, y: Tensor) -> bool:
    """Where it is not, PyTorch places the outputs by the factor."""
    if factors is None:
        return True
    each_axis = factors if isinstance(factors, list | tuple) else [factors] * (x.dim() - 2)
    return all(
        isinstance(factor, int | float)
        and (factor == int(factor) or (isinstance(size, int) and size * factor == out))
        for factor, size, out in zip(each_axis, x.shape[2:], y.shape[2:], strict=True)
    )
