#!/usr/bin/env python3
"""Times top-k, sort and k-th value beside PyTorch's, on shapes that are drawn by seed.

No tuning records are used. docs/performance.md gives the method.
"""

import argparse
import os
import sys

import suite
from records import RESULTS_DIR, ResultFile, speedup_table
from selection_cases import OPERATIONS, REPORTED_COUNTS, REPORTED_SEED, drawn_cases, named_cases

_KEY = ("operation", "shape", "dim", "dtype", "k")


def _parse_arguments() -> argparse.Namespace:
    parser = suite.parser(__doc__, None)
    parser.add_argument("--operation", choices=OPERATIONS, nargs="+", default=OPERATIONS)
    parser.add_argument("--seed", type=int, default=REPORTED_SEED)
    parser.add_argument("--count", type=int, help="of shapes, for each operation")
    parser.add_argument("--named", action="store_true", help="a few chosen shapes, and no draws")
    return parser.parse_args()


def main() -> int:
    arguments = _parse_arguments()
    cases = [
        case
        for each in arguments.operation
        for case in drawn_cases(each, arguments.seed, arguments.count or REPORTED_COUNTS[each])
    ]
    if arguments.named:
        cases = [case for case in named_cases() if case.operation in arguments.operation]
    if arguments.list:
        return suite.print_lines(cases)

    path = RESULTS_DIR / ("selection-named.csv" if arguments.named else "selection.csv")
    results = ResultFile(arguments.csv or path, _KEY, (case.key() for case in cases))
    os.environ["WARPSMITH_DISABLE_DB"] = "1"
    run = None if arguments.report else suite.Run(cases, "selection_runner")
    if run:
        run.measure(cases, results, lambda case, _: run.runner.measure(case))
        run.planner.check_no_other_plans()
    for operation in arguments.operation:
        rows = [
            {**row, operation: case.regime(), "type": case.type_group()}
            for case in sorted(cases, key=lambda case: (case.type_group(), case.regime()))
            if case.operation == operation and (row := results.rows.get(case.key()))
        ]
        if any(case.operation == operation for case in cases):
            print(speedup_table(rows, operation, "type"), end="\n\n")
    return run.status if run else 0


if __name__ == "__main__":
    sys.exit(main())
