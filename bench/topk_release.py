#!/usr/bin/env python3
"""Times the main top-k cases in an earlier release and in this build, by the same timer.

Each library is peers/release_topk.cpp, built against one of the two. Both use their own records.
"""

import argparse
import ctypes
import math
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from records import RESULTS_DIR, ResultFile, speedup_table
from topk_cases import SHAPES, Case, main_cases


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--libraries", type=Path, nargs=2, metavar=("EARLIER", "THIS"))
    parser.add_argument("--results", type=Path, default=RESULTS_DIR, help="the results' folder")
    parser.add_argument("--report", action="store_true", help="summarise the results; run nothing")
    arguments = parser.parse_args()
    if not (arguments.libraries or arguments.report):
        parser.error("a run needs --libraries")
    return arguments


def _times_us(path: Path) -> tuple[list[float], str]:
    """Of every case, and the GPU's name. The first input's result is checked."""
    import torch

    from timing import GraphTimer, RandomPool

    library = ctypes.CDLL(str(path.resolve()))
    library.plan_topk.argtypes = [ctypes.c_int64] * 3 + [ctypes.c_bool]
    library.plan_topk.restype = ctypes.c_void_p
    library.run_topk.argtypes = [ctypes.c_void_p] * 5
    timer, pool = GraphTimer(), RandomPool()
    stream = torch.cuda.current_stream().cuda_stream

    def time_us(case: Case) -> float:
        dtype = torch.bfloat16 if case.dtype == "bf16" else torch.float32
        inputs = pool.input_sets(dtype, [math.prod(case.sizes())])
        values = torch.full((case.rows(), case.k), math.nan, dtype=dtype, device="cuda")
        indices = torch.zeros_like(values, dtype=torch.int64)
        plan = library.plan_topk(case.rows(), case.length(), case.k, case.dtype == "bf16")

        def call(x: Any) -> None:
            library.run_topk(plan, x.data_ptr(), values.data_ptr(), indices.data_ptr(), stream)

        first = inputs[0][0].view(case.rows(), -1)
        call(first)
        expected = first.topk(case.k).values
        if not (torch.equal(values, expected) and torch.equal(first.gather(1, indices), expected)):
            raise SystemExit(f"{path}: the result is wrong in {case.line()}")
        return timer.time_us(call, inputs, case.floor_us())

    return [time_us(case) for case in main_cases()], torch.cuda.get_device_name()


def _run(libraries: list[Path], results: ResultFile) -> None:
    import torch  # noqa: F401  Once, before the forks.

    # The two libraries have one name, so each needs a process of its own.
    measured = []
    for library in libraries:
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
            measured.append(process.submit(_times_us, library).result())
    (earlier, _), (ours, gpu) = measured
    for case, peer_us, ours_us in zip(main_cases(), earlier, ours, strict=True):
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
