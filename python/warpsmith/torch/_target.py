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

    @property
    def name(self) -> str:
        return _name_of_gpu(self.device) if self.is_gpu else simulator

    def is_capturing(self) -> bool:
        if not self.is_gpu:
            return False
        if self.device.index in (None, torch.cuda.current_device()):
            return bool(torch.cuda.is_current_stream_capturing())
        with torch.cuda.device(self.device):
            return self.is_capturing()

    def must_wait(self) -> bool:
        """Whether a call may not go to PyTorch merely because our kernel is not yet compiled."""
        return not _warm_ups and (not self.is_gpu or wants_determinism() or self.is_capturing())

    def is_measured(self) -> bool:
        """Whether the cost models were fitted to this kind of device, or times mean nothing."""
        return not self.is_gpu or _is_hopper(self.device.index)


@functools.cache
def _name_of_gpu(device: Any) -> str:
    return PyTorch().device_name(dlpack_device(device))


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


class Allowance:
    """The time that may go to signatures that are new, or whose kernels are compiling. When it is
    spent they are PyTorch's, unexamined.

    It keeps a step of a hundred new shapes nearly as short as PyTorch's own.
    """

    _MOST_SAVED = 0.005
    _SHARE_OF_TIME = 1 / 16

    def __init__(self) -> None:
        self._saved, self._since = self._MOST_SAVED, time.monotonic()

    def is_left(self) -> bool:
        now = time.monotonic()
        # With no kernel yet, more signatures would only lengthen the compiler's queue.
        if not _plans.awaits_first_kernel():
            self.add(self._SHARE_OF_TIME * (now - self._since))
        self._since = now
        return self._saved > 0

    def is_ample(self) -> bool:
        """Whether there is time for work that spares PyTorch none, such as bettering a stopgap."""
        return self.is_left() and self._saved > self._MOST_SAVED / 2

    def add(self, seconds: float) -> None:
        self._saved = max(min(self._saved + seconds, self._MOST_SAVED), -self._MOST_SAVED)


allowance = Allowance()
