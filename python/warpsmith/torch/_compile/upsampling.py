"""Folds a nearest upsample by 2 into the padded convolution of size 3 that follows it.

Neighbouring taps then meet the same input, so the pair is a transposed convolution of size 4 and
stride 2. In two dimensions that has 4/9 of the products, and the large image is never made.
"""

from typing import Any

import torch
from torch.nn import functional

from warpsmith.torch._compile import spellings
from warpsmith.torch._compile.definition import LIBRARY
from warpsmith.torch._compile.graph import refusal_of
from warpsmith.torch._compile.spellings import Node
from warpsmith.torch._compile.strides import Tensor


def _convolve_upsampled(x: Tensor, w: Tensor, bias: Tensor) -> Tensor:
    folded = w.transpose(0, 1).float()
    for dim in range(2, w.dim()):
        first, middle, last = folded.split(1, dim)
        folded = torch.cat([last, middle + last, first + middle, first], dim)
    convolve = functional.conv_transpose2d if w.dim() == 4 else functional.conv_transpose3d
    return convolve(x, folded.to(w.dtype), bias, stride=2, padding=1)


LIBRARY.define("convolve_upsampled(Tensor x, Tensor w, Tensor? bias) -> Tensor")
LIBRARY.impl("convolve_upsampled", _convolve_upsampled, "CompositeImplicitAutograd")


def _is_everywhere(setting: Any, number: int) -> bool:
    each_axis = setting if isinstance(setting, tuple | list) else [setting]
    return all(isinstance(each, int | float) and each == number for each in each_axis)


def fold_upsampling(node: Node, device_type: str) -> None:
    if spellings.name_of(node) not in ("conv2d", "conv3d"):
        return
    conv = spellings.bind(node, "x scale bias stride padding dilation groups")
    if spellings.name_of(conv["x"]) != "interpolate" or len(conv["x"].users) > 1:
        return
    upsample = spellings.bind(conv["x"], "x size scale_factor mode")
    x, w = (each.meta.get("example_value") for each in (upsample["x"], conv["scale"]))
    if refusal_of([x, w], device_type) or x.dim() != w.dim():
        return
    ones = [conv.get(name, 1) for name in ("stride", "dilation", "groups")]
    if not (
        upsample.get("mode", "nearest") in ("nearest", "nearest-exact")
        and _is_everywhere(upsample.get("scale_factor"), 2)
        and _is_everywhere(list(w.shape[2:]), 3)
        and all(_is_everywhere(each, 1) for each in (*ones, conv.get("padding", 0)))
    ):
        return
    # x will be read later than it was, so nothing may run between that could change it.
    between = conv["x"].next
    while between.op == "placeholder":
        between = between.next
    if between is node:
        node.target = torch.ops.warpsmith.convolve_upsampled.default
        node.args, node.kwargs = (upsample["x"], conv["scale"], conv.get("bias")), {}
        node.graph.erase_node(conv["x"])
