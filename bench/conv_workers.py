"""Measures convolution cases in several processes, since most of a case's cost is the host's.

The processes work in rounds. They plan and check their cases side by side. Then each in turn has
the GPU to itself, for cuDNN's search and for both sides' timings.
"""

import multiprocessing
import queue
from collections.abc import Iterator
from dataclasses import dataclass
from multiprocessing.synchronize import Barrier, Lock

import torch

from compiling import ParallelPlanner
from conv_cases import Case
from conv_runner import Runner

_CASES_IN_ROUND = 24  # Of each process.
_MOST_CACHED_BYTES = 3 << 30


@dataclass(frozen=True)
class Measurement:
    case: Case
    peer_us: float
    ours_us: float | None
    solver: str
    failure: str
    gpu: str


def _leave_room() -> None:
    """For the others' searches, which pass over the plans whose workspace does not fit."""
    if torch.cuda.memory_reserved() - torch.cuda.memory_allocated() > _MOST_CACHED_BYTES:
        torch.cuda.empty_cache()


def _work(
    rounds: list[list[Case]], meet: Barrier, turn: Lock, rows: "multiprocessing.Queue[Measurement]"
) -> None:
    planner = ParallelPlanner(case.line() for cases in rounds for case in cases)
    runner = Runner()
    planner.wait()
    for cases in rounds:
        outcomes = [planner.outcome(case.line()) for case in cases]
        failures = []
        for case, (_, failure) in zip(cases, outcomes, strict=True):
            failures.append(failure or runner.check(case))
            _leave_room()
        torch.cuda.synchronize()
        meet.wait()
        with turn:
            for case, (solver, _), failure in zip(cases, outcomes, failures, strict=True):
                peer_us = runner.peer_us(case)
                ours_us = None if failure else runner.ours_us(case)
                rows.put(Measurement(case, peer_us, ours_us, solver, failure, runner.gpu))
                _leave_room()
        meet.wait()
    planner.check_no_other_plans()


def measure(cases: list[Case], workers: int) -> Iterator[Measurement]:
    """Call it before this process uses the GPU, as the workers are forked."""
    forking = multiprocessing.get_context("fork")
    meet, turn = forking.Barrier(workers), forking.Lock()
    rows: multiprocessing.Queue[Measurement] = forking.Queue()
    size = workers * _CASES_IN_ROUND
    rounds = [cases[start : start + size] for start in range(0, len(cases), size)]
    processes = [
        forking.Process(
            target=_work,
            args=([each[index::workers] for each in rounds], meet, turn, rows),
            daemon=True,
        )
        for index in range(workers)
    ]
    for process in processes:
        process.start()
    while any(process.is_alive() for process in processes) or not rows.empty():
        try:
            yield rows.get(timeout=0.1)
        except queue.Empty:
            if any(process.exitcode for process in processes):
                break
    if any(process.exitcode for process in processes):
        raise SystemExit("a worker failed; --resume goes on from the cases that were saved")
