"""Times a route's plans, and the route beside PyTorch's own kernel, on a real call's tensors."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch

from warpsmith import _pytorch_private
from warpsmith._native import Plan
from warpsmith.torch._route import Route

# Work waits behind a kernel that idles this long for each call, so that the host's pace is hidden.
_HEAD_START_CYCLES = 200_000
_LONG_CALL_US = 150
_SHORT_CALLS = 4


def time_us(work: Callable[[], object], device: Any) -> float:
    def mean_us(calls: int) -> float:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        _pytorch_private.occupy_stream(calls * _HEAD_START_CYCLES)
        start.record()
        for _ in range(calls):
            work()
        end.record()
        end.synchronize()
        return 1000 * float(start.elapsed_time(end)) / calls

    with torch.cuda.device(device):
        work()  # A first call may load code, or search.
        first = mean_us(1)
        return min(first, mean_us(1 if first > _LONG_CALL_US else _SHORT_CALLS))


def hold(
    route: Route,
    rivals: Sequence[Sequence[Plan]],
    original: Callable[..., Any],
    arguments: Sequence[Any],
    device: Any,
) -> tuple[float, float]:
    """Gives each launch the fastest of its plan and its rivals. Returns our time and PyTorch's."""
    arguments = [
        each.clone() if slot in route.written else each for slot, each in enumerate(arguments)
    ]
    if any(rivals):
        tensors = route.tensors(arguments)
        for step, others in zip(route.launches, rivals, strict=True):
            assert step.plan is not None
            plans = [step.plan, *(plan.bound_to(step.operation) for plan in others)]
            runs = [functools.partial(route.launch, step, plan, tensors) for plan in plans]
            runs[0]()  # Later steps read its results.
            times = [time_us(run, device) for run in runs] if others else [0.0]
            step.plan = plans[times.index(min(times))]
        tensors.clear()
    return time_us(lambda: route(arguments), device), time_us(lambda: original(*arguments), device)
