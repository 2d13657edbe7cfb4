"""Decides once, for each signature of a call, whether it is ours or PyTorch's.

An operator's module gives a Router the function that describes a call. That runs only for a new
signature, so a repeated call costs a look-up, its allocations and the launch.
"""

import contextlib
import functools
import os
import warnings
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch

from warpsmith import _native, _plans
from warpsmith._arrays import framework_of, type_name
from warpsmith._errors import BadInputError, UnavailableError
from warpsmith._native import signature
from warpsmith._pytorch import dlpack_device
from warpsmith.torch import _measured, _report
from warpsmith.torch._layout import Tensor
from warpsmith.torch._route import Request, Route

# A network has a hundred problems, and the library's own budget is 30 s for each.
SEARCH_SECONDS = 3.0


class Unsupported(Exception):
    """Leaves the call to PyTorch, which runs it or has its own words for what is wrong with it."""


class Planner:
    """Makes the plans of all operators, and remembers where each signature went."""

    def __init__(self) -> None:
        self.decisions: dict[Hashable, tuple[Route | None, _report.Tally]] = {}
        self._simulator = "sim"
        self._threads: ThreadPoolExecutor | None = None
        self._started: set[tuple[str, str]] = set()

    def use_simulator(self, name: str) -> None:
        if name != self._simulator:
            self.decisions.clear()
        self._simulator = name

    @contextlib.contextmanager
    def in_background(self) -> Iterator[None]:
        outer = self._threads
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as self._threads:
            try:
                yield
            finally:
                self._threads = outer
                self._started.clear()

    def decide(
        self, key: Hashable, name: str, describe: Callable[[], Request], tensors: Sequence[Tensor]
    ) -> tuple[Route | None, _report.Tally]:
        like, route, problem = tensors[0], None, _summary(tensors)
        try:
            request = _checked(describe, tensors)
            problem = request.operation.text
            device = self._device_of(like)
            if is_real(device) and (evidence := _measured.evidence_against(request.case)):
                raise Unsupported(evidence)
            if self._threads is not None:
                self._start(self._threads, request.operation, device)
                return None, _report.tally(name, problem, "pytorch", "ours was compiling")
            plan = _plan(request, device)
            route, detail = Route(plan, request, tensors), plan.solver
        except (Unsupported, BadInputError) as reason:
            detail = str(reason).partition("\n")[0]
        except UnavailableError as error:
            if not like.is_cuda:
                raise  # Running on the simulator was the whole point.
            warnings.warn(f"Warpsmith leaves calls to PyTorch: {error}", stacklevel=1)
            detail = str(error).partition("\n")[0]
        decision = route, _report.tally(name, problem, "warpsmith" if route else "pytorch", detail)
        if len(self.decisions) >= _plans.CACHE_SIZE:
            self.decisions.clear()  # The plans have a cache of their own.
        self.decisions[key] = decision
        return decision

    def _device_of(self, tensor: Tensor) -> str:
        if not tensor.is_cuda:
            return self._simulator
        return framework_of(tensor).device_name(dlpack_device(tensor.device))

    def _start(
        self, threads: ThreadPoolExecutor, operation: _native.Operation, device: str
    ) -> None:
        if (operation.text, device) not in self._started:
            self._started.add((operation.text, device))
            # A failure shows when the call is next made.
            threads.submit(_plans.plan_for, operation, device)


planner = Planner()


class Router:
    """One operation. `describe` takes a call's settings, which are plain data, and its tensors."""

    def __init__(self, name: str, describe: Callable[..., Request]) -> None:
        self._name = name
        self._describe = describe

    def find(self, settings: Any, tensors: tuple[Tensor, ...], known: bytes = b"") -> Route | None:
        """Counts a call, and gives its route if it is ours. `known` is its signature."""
        key = self, known or signature(settings, tensors)
        route, tally = planner.decisions.get(key) or planner.decide(
            key, self._name, functools.partial(self._describe, settings, *tensors), tensors
        )
        tally.calls += 1
        return route

    def run(self, settings: Any, *tensors: Tensor) -> list[Tensor] | None:
        """The results, or None if the call is PyTorch's."""
        route = self.find(settings, tensors)
        return None if route is None else route.run(*tensors)

    def result(self, settings: Any, *tensors: Tensor) -> Tensor | None:
        """As run(), for an operation with one result."""
        route = self.find(settings, tensors)
        return None if route is None else route.run(*tensors)[0]


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise Unsupported(otherwise)


def is_real(device: str) -> bool:
    """Only there do times mean anything."""
    return not device.startswith("sim")


def _checked(describe: Callable[[], Request], tensors: Sequence[Tensor]) -> Request:
    given = [tensor for tensor in tensors if tensor is not None]
    require(len({tensor.device for tensor in given}) == 1, "the tensors are on several devices")
    require(tensors[0].numel() > 0, "the input is empty")
    request = describe()
    for tensor, layout in zip(tensors, request.inputs, strict=True):
        require(layout is None or tensor.shape == layout.shape, "the shapes do not agree")
    return request


def _plan(request: Request, device: str) -> _native.Plan:
    if request.search and is_real(device) and not _is_capturing():
        # A search needs memory of its own, and PyTorch's allocator may hold nearly all.
        with contextlib.suppress(UnavailableError):
            return _native.Context(device).search(request.operation, SEARCH_SECONDS)
    return _plans.plan_for(request.operation, device)


def _is_capturing() -> bool:
    return bool(torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing())


def _summary(tensors: Sequence[Tensor]) -> str:
    return ", ".join(f"{type_name(t.dtype)} {list(t.shape)}" for t in tensors if t is not None)
