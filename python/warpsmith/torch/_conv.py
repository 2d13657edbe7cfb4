"""Convolution. Every form of it, in eager, traced and compiled models, ends in these operators."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from warpsmith import _native
from warpsmith._arrays import type_name
from warpsmith.torch import _measured
from warpsmith.torch._dispatcher import originals, replaces
from warpsmith.torch._layout import Layout, Tensor, dense
from warpsmith.torch._route import Request
from warpsmith.torch._routing import Router, require

# A transposed convolution's passes are a plain one's, with x and y exchanged.
_TRANSPOSED = {"fwd": "bwd", "bwd": "fwd", "wrw": "wrw"}


class _Settings(NamedTuple):
    """The arguments of aten::_convolution that follow its tensors."""

    stride: list[int]
    padding: list[int]
    dilation: list[int]
    transposed: bool
    output_padding: list[int]
    groups: int
    benchmark: bool
    deterministic: bool  # Ours always are.
    cudnn_enabled: bool  # It bears on the layout of the results.
    allow_tf32: bool


@replaces("_convolution")
def _convolution(x: Tensor, w: Tensor, bias: Tensor | None, *settings: Any) -> Tensor | None:
    return _FORWARD.result(settings, x, w, bias)


@replaces("convolution_backward")
def _convolution_backward(
    dy: Tensor, x: Tensor, w: Tensor, bias_sizes: list[int] | None, *rest: Any
) -> tuple[Tensor | None, ...]:
    geometry, wanted = rest[:-1], rest[-1]
    # The forward operator is given the switches, but this one must read them.
    tf32 = x.dtype is torch.float32 and torch.backends.cudnn.conv.fp32_precision == "tf32"
    settings = *geometry, torch._C._get_cudnn_benchmark(), True, torch._C._get_cudnn_enabled(), tf32
    tensors = dy, x, w
    signature = _native.signature(settings, tensors)
    gradients: list[Tensor | None] = [None, None, None]
    left = wanted.copy()
    for place, router in enumerate(_BACKWARD):
        if wanted[place] and (route := router.find(settings, tensors, signature)):
            dy = route.fitted(0, dy)
            (gradients[place],) = route.run(dy, x, w)
            left[place] = False
    if not any(left):
        return tuple(gradients)
    theirs = originals["convolution_backward"](dy, x, w, bias_sizes, *geometry, left)
    return tuple(theirs[place] if left[place] else gradients[place] for place in range(3))


def _is_channels_last(settings: _Settings, x: Tensor, w: Tensor) -> bool:
    """Asks PyTorch, as its fake tensors do. This also refuses bad shapes, in PyTorch's words."""
    backend = torch._C._select_conv_backend(x, w, None, *settings[:6])
    if w.dim() == 3:  # PyTorch makes x contiguous, and gives both a height of 1.
        x, w = x.contiguous().unsqueeze(2), w.unsqueeze(2)
    memory_format = torch._C._conv_determine_backend_memory_format(x, w, backend)
    return bool(memory_format != torch.contiguous_format)


class _Problem:
    """All three tensors are dense and in one layout, as the fast solvers want them."""

    def __init__(self, values: Sequence[Any], x: Tensor, w: Tensor) -> None:
        self.settings = s = _Settings(*values)
        require(w.numel() > 0, "the filter is empty")
        require(3 <= w.dim() <= 5, "the filter does not have one to three spatial dimensions")
        self._channels_last = _is_channels_last(s, x, w)
        self._tf32 = s.allow_tf32 and s.cudnn_enabled and x.dtype is torch.float32
        self.native = _native.Convolution(
            *(s.stride, s.padding, [], s.dilation, s.output_padding if s.transposed else []),
            *(s.groups, s.transposed, self._tf32),
        )
        self.x, self.w = (dense(t.dtype, t.shape, self._channels_last) for t in (x, w))
        shape = _native.conv_output_shape(self.native, self.x.desc(), self.w.desc())
        self.y = dense(x.dtype, shape, self._channels_last)
        self.bias = dense(x.dtype, shape[1:2])

    def descs(self) -> tuple[_native.TensorDesc, _native.TensorDesc, _native.TensorDesc]:
        return self.x.desc(), self.w.desc(), self.y.desc()

    def case(self, direction: str) -> _measured.Case:
        s, axes = self.settings, len(self.x.shape) - 2
        return _measured.conv_case(
            _TRANSPOSED[direction] if s.transposed else direction,
            "tf32" if self._tf32 else type_name(self.x.dtype),
            self._channels_last,
            (self.y if s.transposed else self.x).shape,
            self.w.shape,
            s.stride * (axes // len(s.stride)),
            s.dilation * (axes // len(s.dilation)),
        )


def _epilogue(bias: bool) -> _native.ConvEpilogue:
    return _native.ConvEpilogue(1, 0, bias)


def _describe_forward(settings: Sequence[Any], x: Tensor, w: Tensor, bias: Tensor) -> Request:
    p = _Problem(settings, x, w)
    require(bias is None or bias.dtype == x.dtype, "the bias is of another type")
    operation = _native.conv_forward(p.native, *p.descs(), _epilogue(bias is not None))
    inputs = p.x, p.w, None if bias is None else p.bias
    return Request(operation, inputs, [p.y], (0, 1, 3, 2), (), p.case("fwd"), p.settings.benchmark)


def _describe_backward(
    direction: str, settings: Sequence[Any], dy: Tensor, x: Tensor, w: Tensor
) -> Request:
    p = _Problem(settings, x, w)
    require(dy.dtype == x.dtype, "the gradient is of another type")
    inputs: Sequence[Layout | None]
    if direction == "bias":
        operation = _native.conv_backward_bias(p.y.desc(), 1, 0)
        return Request(operation, (p.y, None, None), [p.bias], (3, 0))
    if direction == "bwd":
        operation = _native.conv_backward_data(p.native, *p.descs(), _epilogue(False))
        inputs, result, operands = (p.y, None, p.w), p.x, (3, 2, 0)
    else:
        operation = _native.conv_backward_weights(p.native, *p.descs(), 1, 0)
        inputs, result, operands = (p.y, p.x, None), p.w, (1, 3, 0)
    case = p.case(direction)
    return Request(operation, inputs, [result], operands, (), case, p.settings.benchmark)


_FORWARD = Router("conv_forward", _describe_forward)
_BACKWARD = (
    Router("conv_backward_data", functools.partial(_describe_backward, "bwd")),
    Router("conv_backward_weights", functools.partial(_describe_backward, "wrw")),
    Router("conv_backward_bias", functools.partial(_describe_backward, "bias")),
)
