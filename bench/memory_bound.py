#!/usr/bin/env python3
"""Times memory-bound operations beside a device copy and PyTorch. See docs/performance.md."""

import argparse
import statistics
import sys
from collections.abc import Sequence

import suite
from memory_bound_cases import KEY_COLUMNS, Case, all_cases
from records import RESULTS_DIR, ResultFile, Row, markdown, speedup, worst_table


def _parse_arguments() -> argparse.Namespace:
    parser = suite.parser(__doc__, RESULTS_DIR / "memory_bound.csv")
    parser.add_argument(
        "words", nargs="*", help="only cases that have all these, such as: resnet50 nhwc bwd"
    )
    return parser.parse_args()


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
    lines = [[*name, *(_cell(line.get(c, [])) for c in columns)] for name, line in cells.items()]
    return markdown(["Operation", "Shape", "Layout", *columns], lines, 3)


def main() -> int:
    arguments = _parse_arguments()
    everything = all_cases()
    words = {word.lower() for word in arguments.words}
    cases = [case for case in everything if words <= case.words()]
    if not cases:
        known = dict.fromkeys(
            word for case in everything for word in (case.group, case.family(), case.operation)
        )
        raise SystemExit(
            f"no case has all of {', '.join(sorted(words))}; a word must be a shape, type, layout "
            f"or pass, or one of {', '.join(known)}"
        )
    if arguments.list:
        return suite.print_lines(cases)
    results = ResultFile(arguments.csv, KEY_COLUMNS, (case.key() for case in everything))
    run = None if arguments.report else suite.Run(cases, "memory_bound_runner")
    if run:
        run.measure(cases, results, run.runner.measure)
        run.planner.check_no_other_plans()
    rows = [results.rows[key] for key in {case.key(): 0 for case in cases} if key in results.rows]
    print(table(cases, results), worst_table(rows, KEY_COLUMNS), sep="\n\n")
    return run.status if run else 0


if __name__ == "__main__":
    sys.exit(main())
