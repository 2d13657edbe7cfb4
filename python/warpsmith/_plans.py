"""The plans of this process, and their compilation ahead of use."""

import concurrent.futures
import contextlib
import functools
import heapq
import itertools
import os
import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Any

from warpsmith._errors import Error
from warpsmith._native import Context, Draft, Operation, Plan

# Compiled kernels outlive their plans, so a plan that was dropped is quick to make again.
CACHE_SIZE = 4096
_MOST_RIVALS = 3

# By canonical line and device, oldest first.
plans: dict[tuple[str, str], Plan] = {}
_drafts: dict[tuple[str, str], Draft] = {}  # What start() has chosen, for plan_for() to finish.


def _keep(cache: dict[tuple[str, str], Any], key: tuple[str, str], value: Any) -> None:
    with _workers.lock:
        cache[key] = value
        if len(cache) > CACHE_SIZE:
            cache.pop(next(iter(cache)), None)


def plan_for(operation: Operation, device: str) -> Plan:
    key = operation.text, device
    plan = plans.get(key)
    if plan is None:
        with _workers.lock:
            draft = _drafts.pop(key, None)
        plan = draft.plan() if draft else Context(device).plan(operation)  # Other threads run.
        _keep(plans, key, plan)
    # A transposed convolution has the line of a plain one, but another order of operands.
    return plan.bound_to(operation)


def start(operation: Operation, device: str, *, gently: bool = False) -> list[Future[Any]]:
    """Begins on other threads whatever would make plan_for() slow, and returns that work.

    With `gently` it leaves most cores to a program that is not waiting.
    """
    key = operation.text, device
    if key in plans:
        return []
    draft = _drafts.get(key) or Context(device).draft(operation)
    if draft is None:
        return [_workers.submit(0, key, lambda: plan_for(operation, device), gently)]
    _keep(_drafts, key, draft)
    # By kernel, so that no thread sits waiting for another's compiler.
    names = [f"{device} {kernel}" for kernel in draft.kernels]
    return [
        _workers.submit_once(name, functools.partial(draft.compile, place), gently)
        for place, name in enumerate(names)
    ]


def start_device(operation: Operation, device: str) -> Future[Any]:
    """Once for a device, does what makes the first start() slow: opens it and reads the records."""
    return _workers.submit_once(device, lambda: Context(device).draft(operation), gently=True)


def start_rivals(operation: Operation, device: str, *, gently: bool) -> Future[list[Plan]]:
    """Plans of this line by a few other solutions, which may be faster. They yield to start()."""

    def make() -> list[Plan]:
        context, made = Context(device), []
        for solver in context.rivals(operation, _MOST_RIVALS):
            with contextlib.suppress(Error):  # The choice itself needs no rival to work.
                made.append(context.plan(operation, solver))
        return made

    return _workers.submit(1, (operation.text, device, "rivals"), make, gently)


def unfinished() -> int:
    return len(_workers.unfinished)


def hurry() -> None:
    """Gives every core to what has been started."""
    with _workers.lock:
        _workers.hire(gently=False)


def wait() -> None:
    """For all that has been started."""
    hurry()
    concurrent.futures.wait(list(_workers.unfinished.values()))


class _Workers:
    """Threads that last while there is work. Unlike an executor's, they do not delay an exit."""

    # Compilers slow the program's own thread even from other cores, by way of shared caches and
    # the process's page tables.
    _GENTLE_SHARE = 4

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.unfinished: dict[Hashable, Future[Any]] = {}
        self._once: dict[str, Future[Any]] = {}
        self._queue: list[tuple[int, int, Hashable, Callable[[], Any]]] = []  # A heap.
        self._numbers = itertools.count()
        self._threads = 0
        self._cores = len(os.sched_getaffinity(0))

    def submit(
        self, rank: int, key: Hashable, work: Callable[[], Any], gently: bool
    ) -> Future[Any]:
        """Work of a lower rank goes first, and work with the key of unfinished work is shared."""
        with self.lock:
            if key not in self.unfinished:
                self.unfinished[key] = Future()
                heapq.heappush(self._queue, (rank, next(self._numbers), key, work))
            self.hire(gently)
            return self.unfinished[key]

    def submit_once(self, key: str, work: Callable[[], Any], gently: bool) -> Future[Any]:
        if key not in self._once:
            self._once[key] = self.submit(0, key, work, gently)
        return self._once[key]

    def hire(self, gently: bool) -> None:
        """Needs the lock."""
        most = max(self._cores // self._GENTLE_SHARE, 1) if gently else self._cores
        while self._threads < min(len(self.unfinished), most):
            self._threads += 1
            threading.Thread(target=self._serve, name="warpsmith", daemon=True).start()

    def _serve(self) -> None:
        os.nice(10)  # On Linux, of this thread alone: the program's own threads come first.
        while True:
            with self.lock:
                if not self._queue:
                    self._threads -= 1
                    return
                _, _, key, work = heapq.heappop(self._queue)
                future = self.unfinished[key]
            try:
                future.set_result(work())
            except Exception as error:
                future.set_exception(error)
            with self.lock:
                del self.unfinished[key]


_workers = _Workers()
os.register_at_fork(after_in_child=_workers.__init__)  # type: ignore[misc]
