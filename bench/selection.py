#!/usr/bin/env python3
"""Times top-k, sort and k-th value beside PyTorch's, on shapes that are drawn by seed.

No tuning records are used. docs/topk.md gives the method.
"""

import argparse
import os
import sys
from pathlib import Path

from records import RESULTS_DIR, ResultFile, speedup_table
from selection_cases import OPERATIONS, REPORTED_SEED, Case, drawn_cases, named_cases

_KEY = ("operation", "shape", "dim", "dtype", "k")


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--operation", choices=OPERATIONS, nargs="+", default=OPERATIONS)
    parser.add_argument("--seed", type=int, default=REPORTED_SEED)
    parser.add_argument("--count", type=int, default=64, help="of shapes, for each operation")
    parser.add_argument("--named", action="store_true", help="a few chosen shapes, and no draws")
    parser.add_argument("--csv", type=Path, help="the results' file")
    parser.add_argument("--list", action="store_true", help="print the cases' lines")
    parser.add_argument("--report", action="store_true", help="summarise the results; run nothing")
    return parser.parse_args()


def _run(cases: list[Case], results: ResultFile) -> bool:
    os.environ["WARPSMITH_DISABLE_DB"] = "1"
    from compiling import ParallelPlanner

    planner = ParallelPlanner(case.line() for case in cases)
    # Importing PyTorch takes seconds, which the compiler's threads put to use.
    from selection_runner import Runner

    planner.wait()
    runner, all_right = Runner(), True
    for case in cases:
        solver, _ = planner.outcome(case.line())
        peer_us, ours_us, failure = runner.measure(case)
        all_right &= not failure
        results.save(case.key(), peer_us, case.floor_us(), ours_us, failure or solver, runner.gpu)
        ours = "FAILED" if ours_us is None else f"{ours_us:.1f} us, {peer_us / ours_us:.2f}x"
        print(f"{case.line()}: peer {peer_us:.1f} us, ours {ours}, {failure or solver}", flush=True)
    planner.check_no_other_plans()
    return all_right


def main() -> int:
    arguments = _parse_arguments()
    drawn = (drawn_cases(each, arguments.seed, arguments.count) for each in arguments.operation)
    cases = [case for group in zip(*drawn, strict=True) for case in group]
    if arguments.named:
        cases = [case for case in named_cases() if case.operation in arguments.operation]
    if arguments.list:
        print(*(case.line() for case in cases), sep="\n")
        return 0

    path = RESULTS_DIR / ("selection-named.csv" if arguments.named else "selection.csv")
    results = ResultFile(arguments.csv or path, _KEY, (case.key() for case in cases))
    all_right = arguments.report or _run(cases, results)
    for operation in arguments.operation:
        rows = [
            {**row, operation: case.regime(), "type": case.type_group()}
            for case in sorted(cases, key=lambda case: (case.type_group(), case.regime()))
            if case.operation == operation and (row := results.rows.get(case.key()))
        ]
        print(speedup_table(rows, operation, "type"), end="\n\n")
    return 0 if all_right else 1


if __name__ == "__main__":
    sys.exit(main())
