#!/usr/bin/env python3
"""Times the main top-k cases in an earlier release and in this build, by the same timer.

Each library is peers/release_topk.cpp, built against one of the two. Both use their own records.
"""

import argparse
import ctypes
import functools
import math
import multiprocessing
import statistics
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from records import RESULTS_DIR, ResultFile, speedup_table
from topk_cases import SHAPES, Case, main_cases

# The sides take turns, so that the card's heat and clocks treat them alike.
_ROUNDS = 3


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--libraries", type=Path, nargs=2, metavar=("EARLIER", "THIS"))
    parser.add_argument("--results", type=Path, default=RESULTS_DIR, help="the results' folder")
    parser.add_argument("--report", action="store_true", help="summarise the results; run nothing")
    arguments = parser.parse_args()
    if not (arguments.libraries or arguments.report):
        parser.error("a run needs --libraries")
    return arguments


class _Side:
    """One library, in a process of its own, since the two have one name."""

    def __init__(self, path: Path) -> None:
        from timing import GraphTimer, RandomPool

        self._path, self._library = path, ctypes.CDLL(str(path.resolve()))
        self._library.plan_topk.argtypes = [ctypes.c_int64] * 3 + [ctypes.c_bool]
        self._library.plan_topk.restype = ctypes.c_void_p
        self._library.run_topk.argtypes = [ctypes.c_void_p] * 5
        self._timer, self._pool = GraphTimer(), RandomPool()

    def prepare(self, case: Case) -> Callable[[], float]:
        """Checks the first input's result, and returns what times the case."""
        import torch

        dtype = torch.bfloat16 if case.dtype == "bf16" else torch.float32
        inputs = self._pool.input_sets(dtype, [math.prod(case.sizes())])
        values = torch.full((case.rows(), case.k), math.nan, dtype=dtype, device="cuda")
        indices = torch.zeros_like(values, dtype=torch.int64)
        plan = self._library.plan_topk(case.rows(), case.length(), case.k, case.dtype == "bf16")
        stream = torch.cuda.current_stream().cuda_stream

        def call(x: Any) -> None:
            pointers = x.data_ptr(), values.data_ptr(), indices.data_ptr()
            self._library.run_topk(plan, *pointers, stream)

        first = inputs[0][0].view(case.rows(), -1)
        call(first)
        expected = first.topk(case.k).values
        if not (torch.equal(values, expected) and torch.equal(first.gather(1, indices), expected)):
            raise SystemExit(f"{self._path}: the result is wrong in {case.line()}")
        return lambda: self._timer.time_us(call, inputs, case.floor_us())


_side = functools.cache(_Side)


@functools.lru_cache(maxsize=1)
def _prepared(library: Path, case: Case) -> Callable[[], float]:
    return _side(library).prepare(case)


def _time_us(library: Path, case: Case) -> float:
    return _prepared(library, case)()


def _run(libraries: list[Path], results: ResultFile) -> None:
    import torch  # Once, before the forks.

    forking = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(1, forking) as earlier, ProcessPoolExecutor(1, forking) as this:
        sides = list(zip((earlier, this), libraries, strict=True))
        gpu = this.submit(torch.cuda.get_device_name).result()
        for case in main_cases():
            rounds = [
                [process.submit(_time_us, library, case).result() for process, library in sides]
                for _ in range(_ROUNDS)
            ]
            peer_us, ours_us = map(statistics.median, zip(*rounds, strict=True))
            results.save(case.key(), peer_us, case.floor_us(), ours_us, "", gpu)


def main() -> int:
    arguments = _parse_arguments()
    results = ResultFile(arguments.results / "topk-release.csv", ("shape", "dtype", "k"), ())
    if not arguments.report:
        _run(arguments.libraries, results)
    rows = [{**row, "regime": SHAPES[row["shape"]]} for row in results.rows.values()]
    print(speedup_table(rows, "regime", "dtype"))
    return 0


if __name__ == "__main__":
    sys.exit(main())
