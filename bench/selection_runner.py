"""Runs one drawn case through Warpsmith and PyTorch, on the same tensors."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch

import warpsmith
from selection_cases import Case
from suite import Times
from timing import GraphTimer, input_set_count

TYPES = {
    "fp32": torch.float32,
    "bf16": torch.bfloat16,
    "fp16": torch.float16,
    "int32": torch.int32,
    "int64": torch.int64,
    "fp64": torch.float64,
}
# Of the integers' normal distribution.
_INTEGER_DEVIATION = 1e6
# A call this slow depends on no cache, so one input is enough to time it.
_SLOW_CALL_US = 1000


def _draw(case: Case) -> Any:
    """Several inputs, along a new first dimension."""
    dtype = TYPES[case.dtype]
    count = input_set_count(math.prod(case.sizes) * dtype.itemsize)
    if dtype.is_floating_point:
        return torch.randn(count, *case.sizes, dtype=dtype, device="cuda")
    return torch.randn(count, *case.sizes, device="cuda").mul_(_INTEGER_DEVIATION).to(dtype)


def _calls(case: Case) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """PyTorch's, and ours."""
    settings: dict[str, Any] = {"dim": case.dim}
    if case.operation != "sort":
        settings["k"] = case.k
    peer, ours = (getattr(module, case.operation) for module in (torch, warpsmith))
    return functools.partial(peer, **settings), functools.partial(ours, **settings)


def _expected(case: Case, batch: Any) -> tuple[Any, Any]:
    """A part of the stable sort, which settles every tie."""
    dim = case.dim + 1
    values, indices = batch.sort(dim=dim, descending=case.operation == "topk", stable=True)
    if case.operation == "kthvalue":
        return values.select(dim, case.k - 1), indices.select(dim, case.k - 1)
    return values.narrow(dim, 0, case.k), indices.narrow(dim, 0, case.k)


class Runner:
    def __init__(self) -> None:
        torch.manual_seed(0)
        self.gpu: str = torch.cuda.get_device_name()
        self._timer = GraphTimer()

    def measure(self, case: Case) -> Times:
        """Every input that is timed is checked."""
        batch = _draw(case)
        inputs = [[x.clone()] for x in batch]
        peer, ours = _calls(case)
        peer_us = self._peer_us(peer, inputs)
        try:
            results = [ours(*each) for each in inputs]
        except warpsmith.Error as error:
            return Times(peer_us, case.floor_us(), None, str(error))
        for found, expected in zip(zip(*results, strict=True), _expected(case, batch), strict=True):
            if not torch.equal(torch.stack(found), expected):
                return Times(
                    peer_us, case.floor_us(), None, "it differs from PyTorch's stable sort"
                )
        return Times(peer_us, case.floor_us(), self._timer.time_us(ours, inputs, case.floor_us()))

    def _peer_us(self, peer: Callable[..., Any], inputs: list[list[Any]]) -> float:
        peer(*inputs[0])
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        peer(*inputs[-1])
        end.record()
        end.synchronize()
        rough_us = 1000 * start.elapsed_time(end)
        if rough_us > 10 * _SLOW_CALL_US:  # Its launches no longer count.
            return float(rough_us)
        return self._timer.time_us(
            peer, inputs[:1] if rough_us > _SLOW_CALL_US else inputs, rough_us
        )
