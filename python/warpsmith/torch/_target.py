"""The device that a call would run on, and what the switch may do there."""

import contextlib
import functools
import time
from collections.abc import Iterator
from typing import Any

import torch

from warpsmith import _plans
from warpsmith._pytorch import PyTorch, dlpack_device

# The model that CPU tensors go to.
simulator = "sim"
_warm_ups = 0


class Target:
    def __init__(self, device: Any) -> None:
        self.is_gpu: bool = device.type != "cpu"
        self.device = device
        self.name = PyTorch().device_name(dlpack_device(device)) if self.is_gpu else simulator

    def is_capturing(self) -> bool:
        if not self.is_gpu:
            return False
        with torch.cuda.device(self.device):
            return bool(torch.cuda.is_current_stream_capturing())

    def must_wait(self) -> bool:
        """Whether a call may not go to PyTorch merely because our kernel is not yet compiled."""
        return not _warm_ups and (not self.is_gpu or wants_determinism() or self.is_capturing())

    def is_measured(self) -> bool:
        """Whether the cost models were fitted to this kind of device, or times mean nothing."""
        return not self.is_gpu or _is_hopper(self.device.index)


@functools.cache
def _is_hopper(index: int) -> bool:
    return not torch.version.hip and torch.cuda.get_device_capability(index) == (9, 0)


def wants_determinism() -> bool:
    return bool(torch.are_deterministic_algorithms_enabled() or torch.backends.cudnn.deterministic)


def is_warming_up() -> bool:
    return _warm_ups > 0


@contextlib.contextmanager
def warm_up() -> Iterator[None]:
    """Compiles the kernels of the calls in the block on all cores, and waits for them at its end.

    Meanwhile those calls run on PyTorch's kernels, so the block can be a real training step.
    """
    global _warm_ups
    _warm_ups += 1
    try:
        yield
    finally:
        _warm_ups -= 1
    _plans.wait()


class Patience:
    """How long a first call may wait for its plans.

    With its kernels at hand, a plan is made sooner than cuDNN makes its own, so a short wait lets
    shapes that come only once be ours. All waits together get a small share of the time.
    """

    _LONGEST_WAIT = 0.002
    _MOST_SAVED = 0.020
    _SHARE = 0.25

    def __init__(self) -> None:
        self._saved, self._since = self._MOST_SAVED, time.monotonic()

    @contextlib.contextmanager
    def seconds(self) -> Iterator[float]:
        start = time.monotonic()
        self._saved = min(self._saved + self._SHARE * (start - self._since), self._MOST_SAVED)
        yield max(min(self._saved, self._LONGEST_WAIT), 0)
        self._since = time.monotonic()
        self._saved -= self._since - start


patience = Patience()
