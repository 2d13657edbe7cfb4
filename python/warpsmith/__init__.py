"""Verified GPU primitives for deep learning, on any array that supports DLPack."""

import importlib as _importlib
from types import ModuleType as _ModuleType

from warpsmith._conv import conv_backward_data, conv_backward_weights, conv_forward
from warpsmith._errors import BadInputError, CheckFailedError, Error, UnavailableError
from warpsmith._gemm import matmul
from warpsmith._native import version as _version
from warpsmith._nn import (
    activation_backward,
    activation_forward,
    lrn_backward,
    lrn_forward,
    pooling_backward,
    pooling_forward,
    resize_backward,
    resize_forward,
    softmax_backward,
    softmax_forward,
)
from warpsmith._norm import (
    batch_norm_backward,
    batch_norm_inference,
    batch_norm_training,
    norm_backward,
    norm_forward,
    norm_squeeze,
)
from warpsmith._prologue import Prologue
from warpsmith._sample import sample
from warpsmith._tensor_ops import col2im, im2col, tensor_op, transform
from warpsmith._topk import argsort, kthvalue, median, sort, topk

__version__ = _version()


def __getattr__(name: str) -> _ModuleType:
    """`warpsmith.torch` imports PyTorch, so it is loaded on first use."""
    if name == "torch":
        return _importlib.import_module("warpsmith.torch")
    raise AttributeError(f"module 'warpsmith' has no attribute {name!r}")


__all__ = [
    "BadInputError",
    "CheckFailedError",
    "Error",
    "Prologue",
    "UnavailableError",
    "activation_backward",
    "activation_forward",
    "argsort",
    "batch_norm_backward",
    "batch_norm_inference",
    "batch_norm_training",
    "col2im",
    "conv_backward_data",
    "conv_backward_weights",
    "conv_forward",
    "im2col",
    "kthvalue",
    "lrn_backward",
    "lrn_forward",
    "matmul",
    "median",
    "norm_backward",
    "norm_forward",
    "norm_squeeze",
    "pooling_backward",
    "pooling_forward",
    "resize_backward",
    "resize_forward",
    "sample",
    "softmax_backward",
    "softmax_forward",
    "sort",
    "tensor_op",
    "topk",
    "transform",
]
