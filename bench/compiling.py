"""Plans a benchmark's problems ahead of time, on all cores, into the package's own plan cache."""

import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

import warpsmith
from warpsmith import _native, _plans

DEVICE = "cuda:0"


def operation_of(line: str) -> _native.Operation:
    (operation,) = _native.parse(line)
    return operation


class ParallelPlanner:
    """Starts at once. Each problem gets the library's default choice."""

    def __init__(self, lines: Iterable[str]) -> None:
        _native.Context(DEVICE)  # With no GPU, fail now.
        self._threads = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
        self._plans = {
            line: self._threads.submit(_plans.plan_for, operation_of(line), DEVICE)
            for line in lines
        }
        self._plan_count = 0

    def wait(self) -> None:
        """Nothing may be compiling while anything is timed."""
        self._threads.shutdown()
        self._plan_count = len(_plans.plans)

    def outcome(self, line: str) -> tuple[str, str]:
        """The chosen solver's name, or else why there is no plan."""
        try:
            return self._plans[line].result().solver, ""
        except warpsmith.Error as error:
            return "", str(error)

    def check_no_other_plans(self) -> None:
        """A call that made a new plan ran another problem than the line that it is recorded as."""
        others = [text for text, _ in list(_plans.plans)[self._plan_count :]]
        if others:
            raise SystemExit("these were run but are not in the suite:\n" + "\n".join(others))
