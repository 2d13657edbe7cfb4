"""Runs an unchanged PyTorch model on Warpsmith's kernels. See docs/pytorch.md.

import warpsmith.torch
warpsmith.torch.enable()
"""

import contextlib
import os
import re
import warnings

import torch

from warpsmith import _native, _pytorch_private
from warpsmith._errors import BadInputError, UnavailableError

# Importing a module of operators lists them with the dispatcher.
from warpsmith.torch import (  # noqa: F401
    _activation,
    _batch_norm,
    _conv,
    _dispatcher,
    _inductor_hook,
    _linear,
    _norms,
    _pooling,
    _resize,
    _target,
    _topk,
)
from warpsmith.torch._report import Report, ReportRow, Timing, report
from warpsmith.torch._target import warm_up

__all__ = ["Report", "ReportRow", "Timing", "disable", "enable", "report", "warm_up"]

_current: str | None = None  # "cuda", a simulator's name, or None while switched off.


class _Switched:
    """The switch has been thrown. As a context manager, puts it back at the end."""

    def __init__(self, device: str | None) -> None:
        self._device, self._before = device, _current
        _switch_to(device)

    def __enter__(self) -> None:
        _switch_to(self._device)

    def __exit__(self, *_exception: object) -> None:
        _switch_to(self._before)


def enable(device: str | None = None) -> contextlib.AbstractContextManager[None]:
    """Runs convolutions, norms and top-k on our kernels, in every thread, from now on.

    `device` is "cuda", for the tensors on any GPU, or "sim[:MODEL]", for CPU tensors, whose linear
    layers, pooling, activations and softmax then go to the simulator too. By default it is "cuda",
    unless WARPSMITH_DEVICE names a simulator. In a `with` statement, it lasts for the block.
    """
    _probe_pytorch()
    if device is None:
        named = os.environ.get("WARPSMITH_DEVICE", "").strip().lower()
        device = named if named.startswith("sim") else "cuda"
    name = str(device).strip().lower()
    if not re.fullmatch(r"cuda|sim(:.+)?", name):
        raise BadInputError(
            f"device is {device!r}; it must be 'cuda', which covers every GPU, or 'sim[:MODEL]'"
        )
    if name != "cuda":
        _native.Context(name)  # Refuses an unknown model now.
    elif torch.cuda.device_count() == 0:  # is_available() would start CUDA, which breaks fork().
        warnings.warn(
            "PyTorch has no GPU, so nothing will run on Warpsmith; "
            "enable(device='sim') runs CPU tensors on the simulator",
            stacklevel=2,
        )
    return _Switched(name)


def disable() -> contextlib.AbstractContextManager[None]:
    """Puts PyTorch's own kernels back. In a `with` statement, only for the block."""
    return _Switched(None)


def _probe_pytorch() -> None:
    missing = _pytorch_private.missing()
    lack = f"PyTorch {torch.__version__} has no torch.{', torch.'.join(missing)}"
    if set(missing) & set(_pytorch_private.ESSENTIAL):
        raise UnavailableError(f"{lack}; this needs 2.9 or later")
    if missing:
        warnings.warn(f"{lack}, so some calls will be left to it", stacklevel=3)


def _switch_to(device: str | None) -> None:
    global _current
    if device == _current:
        return
    _dispatcher.restore()
    _current = None
    if device == "cuda":
        _dispatcher.replace("CUDA")
    elif device is not None:
        if device != _target.simulator:
            _target.simulator = device
            for operator in _dispatcher.operators.values():
                operator.forget()
        _dispatcher.replace("CPU")
    _inductor_hook.follow_switch(device)
    _current = device
