#!/usr/bin/env python3
"""Times memory-bound operations beside a device copy and PyTorch. See docs/operations.md."""

import argparse
import statistics
import sys
from collections.abc import Sequence
from pathlib import Path

from memory_bound_cases import KEY_COLUMNS, Case, all_cases
from records import RESULTS_DIR, ResultFile, Row, speedup


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "words", nargs="*", help="only cases that have all these, such as: resnet50 nhwc bwd"
    )
    results = RESULTS_DIR / "memory_bound.csv"
    parser.add_argument("--csv", type=Path, default=results, help="the results")
    parser.add_argument("--list", action="store_true", help="print the cases' lines")
    parser.add_argument("--report", action="store_true", help="summarise the results; run nothing")
    return parser.parse_args()


def run(cases: Sequence[Case], results: ResultFile) -> bool:
    """Returns whether every case ran and was right."""
    from compiling import ParallelPlanner

    distinct = {case.key(): case for case in cases}
    planner = ParallelPlanner(case.line() for case in distinct.values())
    # Importing PyTorch takes seconds, which the compiler's threads put to use.
    from memory_bound_runner import Runner

    planner.wait()
    runner = Runner()
    all_right = True
    for key, case in distinct.items():
        solver, failure = planner.outcome(case.line())
        peer_us, copy_us, ours_us, failure = runner.measure(case, failure)
        results.save(key, peer_us, copy_us, ours_us, solver, runner.gpu)
        all_right &= ours_us is not None
        outcome = f"FAILED: {failure}" if ours_us is None else f"{ours_us:.1f} us"
        print(*key, f"{solver}: {outcome}, copy {copy_us:.1f}, peer {peer_us:.1f}", flush=True)
    planner.check_no_other_plans()
    return all_right


def _cell(rows: Sequence[Row]) -> str:
    if not rows:
        return ""
    if not all(row["ours_us"] for row in rows):
        return "failed"
    share = statistics.geometric_mean(
        float(row["floor_us"]) / float(row["ours_us"]) for row in rows
    )
    return f"{share:.0%}, {statistics.geometric_mean(map(speedup, rows)):.1f}x"


def table(cases: Sequence[Case], results: ResultFile) -> str:
    """Markdown: the copy's time over ours, and PyTorch's. A network has geometric means."""
    cells: dict[tuple[str, ...], dict[str, list[Row]]] = {}
    for case in cases:
        if row := results.rows.get(case.key()):
            name = case.operation + (" inference" if case.direction == "inference" else "")
            shape = row["shape"] if case.group == "large" else case.group
            column = f"{case.dtype} {'bwd' if case.direction == 'bwd' else 'fwd'}"
            cells.setdefault((name, shape, case.layout), {}).setdefault(column, []).append(row)
    if not cells:
        return "No case has been timed."
    columns = list(dict.fromkeys(column for line in cells.values() for column in line))
    lines = [
        ["Operation", "Shape", "Layout", *columns],
        ["---"] * 3 + ["---:"] * len(columns),
        *([*name, *(_cell(line.get(c, [])) for c in columns)] for name, line in cells.items()),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main() -> int:
    arguments = _parse_arguments()
    suite = all_cases()
    words = {word.lower() for word in arguments.words}
    cases = [case for case in suite if words <= case.words()]
    if not cases:
        known = dict.fromkeys(
            word for case in suite for word in (case.group, case.family(), case.operation)
        )
        raise SystemExit(
            f"no case has all of {', '.join(sorted(words))}; a word must be a shape, type, layout "
            f"or pass, or one of {', '.join(known)}"
        )
    if arguments.list:
        print(*dict.fromkeys(case.line() for case in cases), sep="\n")
        return 0
    results = ResultFile(arguments.csv, KEY_COLUMNS, (case.key() for case in suite))
    all_right = arguments.report or run(cases, results)
    print(table(cases, results))
    return 0 if all_right else 1


if __name__ == "__main__":
    sys.exit(main())
