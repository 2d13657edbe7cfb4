"""The plans of this process, and their compilation ahead of use."""

import concurrent.futures
import contextlib
import functools
import heapq
import itertools
import math
import os
import threading
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future
from typing import Any

from warpsmith._errors import Error
from warpsmith._native import Context, Draft, Operation, Plan, kernels_at_hand

# Compiled kernels outlive their plans, so a plan that was dropped is quick to make again.
CACHE_SIZE = 4096
_MOST_RIVALS = 3

# How urgent work is. A program that is not waiting keeps most of the cores, and their caches.
AWAITED, WANTED, _SPECULATIVE = range(3)
_CORES_FOR_EACH_BACKGROUND_THREAD = 6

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


def start(operation: Operation, device: str, urgency: int = AWAITED) -> list[Future[Any]]:
    """Begins on other threads whatever would make plan_for() slow, and returns that work."""
    key = operation.text, device
    if key in plans:
        return []
    draft = _drafts.get(key) or Context(device).draft(operation)
    if draft is None:
        return [_workers.submit(urgency, key, lambda: plan_for(operation, device))]
    _keep(_drafts, key, draft)
    # By kernel, so that no thread sits waiting for another's compiler.
    loads = []
    for place, kernel in enumerate(draft.kernels):
        name = f"{device} {kernel}"
        if name not in _workers.loads:
            load = functools.partial(draft.load, place)
            _workers.loads[name] = _workers.submit(urgency, name, load)
        loads.append(_workers.loads[name])
    return loads


def choose(operation: Operation, device: str) -> Future[list[Future[Any]]]:
    """start() on another thread, for a caller that will not wait. It goes before any compiling."""
    work = functools.partial(start, operation, device, WANTED)
    return _workers.submit(AWAITED, (operation.text, device, "choice"), work)


def is_chosen(operation: Operation, device: str) -> bool:
    key = operation.text, device
    return key in plans or key in _drafts


def draft_of(operation: Operation, device: str) -> Draft | None:
    """What start() has chosen, until plan_for() finishes it."""
    return _drafts.get((operation.text, device))


def has_opened(operation: Operation, device: str) -> bool:
    """A device's first choice loads the compiler and the records, so another thread makes it."""
    if device not in _workers.openings:
        _workers.openings[device] = choose(operation, device)
    return _workers.openings[device].done()


def start_rivals(operation: Operation, device: str) -> Future[list[Plan]]:
    """Plans of this line by a few other solutions, which may be faster. They yield to start()."""

    def make() -> list[Plan]:
        context, made = Context(device), []
        for solver in context.rivals(operation, _MOST_RIVALS):
            with contextlib.suppress(Error):  # The choice itself needs no rival to work.
                made.append(context.plan(operation, solver))
        return made

    return _workers.submit(_SPECULATIVE, (operation.text, device, "rivals"), make)


def unfinished() -> int:
    # A worker sets its result before it takes the work off the list.
    return sum(not future.done() for future in list(_workers.unfinished.values()))


def awaits_first_kernel() -> bool:
    return bool(_workers.unfinished) and not kernels_at_hand()


def wait() -> None:
    """For all that has been started, and whatever that starts."""
    with _workers.hurried():
        while unfinished():
            concurrent.futures.wait(list(_workers.unfinished.values()))


class _Workers:
    """Up to one thread for each core. Unlike an executor's, they do not delay the process's end."""

    def __init__(self) -> None:
        self.lock = threading.Condition(threading.Lock())
        self.unfinished: dict[Hashable, Future[Any]] = {}
        self.loads: dict[str, Future[Any]] = {}  # Of each kernel, done or not.
        self.openings: dict[str, Future[Any]] = {}  # By device.
        self._queue: list[tuple[int, int, Hashable, Callable[[], Any]]] = []  # A heap.
        self._numbers = itertools.count()
        self._threads = self._busy = self._waiters = 0
        cores = len(os.sched_getaffinity(0))
        self._most_threads = max(cores - 1, 2)  # One is the program's.
        self._most_unawaited = math.ceil(cores / _CORES_FOR_EACH_BACKGROUND_THREAD)

    def submit(self, urgency: int, key: Hashable, work: Callable[[], Any]) -> Future[Any]:
        """Work with the key of unfinished work is shared."""
        with self.lock:
            if key not in self.unfinished:
                self.unfinished[key] = Future()
                heapq.heappush(self._queue, (urgency, next(self._numbers), key, work))
                self._rouse()
            return self.unfinished[key]

    @contextlib.contextmanager
    def hurried(self) -> Iterator[None]:
        """For its length, all work counts as awaited."""
        with self.lock:
            self._waiters += 1
            self._rouse()
        try:
            yield
        finally:
            with self.lock:
                self._waiters -= 1

    def _may_begin(self) -> bool:
        if not self._queue:
            return False
        is_awaited = self._waiters or self._queue[0][0] == AWAITED
        return self._busy < (self._most_threads if is_awaited else self._most_unawaited)

    def _rouse(self) -> None:
        """One thread, which rouses the next."""
        if not self._may_begin():
            return
        self.lock.notify()
        if self._threads == self._busy:
            # They keep the program's priority. A lower one would let a busy machine stop them while
            # they hold the GIL or the address space's lock, and so stop the program.
            threading.Thread(target=self._serve, name="warpsmith", daemon=True).start()
            self._threads += 1

    def _serve(self) -> None:
        while True:
            with self.lock:
                self.lock.wait_for(self._may_begin)
                _, _, key, work = heapq.heappop(self._queue)
                self._busy += 1
                with contextlib.suppress(RuntimeError):  # The interpreter is ending.
                    self._rouse()
            future = self.unfinished[key]
            try:
                future.set_result(work())
            except Exception as error:
                future.set_exception(error)
            with self.lock:
                del self.unfinished[key]
                self._busy -= 1


_workers = _Workers()
os.register_at_fork(after_in_child=_workers.__init__)  # type: ignore[misc]
