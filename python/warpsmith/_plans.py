"""The plans of this process, and their compilation ahead of use."""

import functools
import os
import threading
from concurrent.futures import Future, ThreadPoolExecutor

from warpsmith._native import Context, Operation, Plan

# Compiled kernels outlive their plans, so a plan that was dropped is quick to make again.
CACHE_SIZE = 4096

# By canonical line and device, oldest first.
plans: dict[tuple[str, str], Plan] = {}
_started: dict[tuple[str, str], Future[Plan]] = {}
_lock = threading.Lock()


def plan_for(operation: Operation, device: str) -> Plan:
    key = operation.text, device
    plan = plans.get(key)
    if plan is None:
        plan = Context(device).plan(operation)  # Other threads run meanwhile.
        with _lock:
            plans[key] = plan
            if len(plans) > CACHE_SIZE:
                del plans[next(iter(plans))]
    # A transposed convolution has the line of a plain one, but another order of operands.
    return plan.bound_to(operation)


def start(operation: Operation, device: str) -> Future[Plan]:
    """Makes the plan on another thread, one for each core, so that plan_for() will find it."""
    key = operation.text, device
    with _lock:
        if key in _started:
            return _started[key]
        future = _started[key] = _threads().submit(plan_for, operation, device)
    future.add_done_callback(lambda _: _started.pop(key, None))
    return future


@functools.cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(len(os.sched_getaffinity(0)), "warpsmith")


def _forget_other_threads() -> None:
    global _lock
    _lock = threading.Lock()
    _started.clear()
    _threads.cache_clear()


os.register_at_fork(after_in_child=_forget_other_threads)
