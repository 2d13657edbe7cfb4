#!/usr/bin/env python3
"""Times memory-bound operations beside a device copy and PyTorch. See docs/performance.md."""

import statistics
import sys
from collections.abc import Sequence

import suite
from memory_bound_cases import KEY_COLUMNS, Case, all_cases
from records import RESULTS_DIR, Row, markdown, speedup, worst_table


def _cell(rows: Sequence[Row]) -> str:
    if not rows:
        return ""
    if not all(row["ours_us"] for row in rows):
        return "failed"
    share = statistics.geometric_mean(
        float(row["floor_us"]) / float(row["ours_us"]) for row in rows
    )
    return f"{share:.0%}, {statistics.geometric_mean(map(speedup, rows)):.1f}x"


def _table(rows: dict[Case, Row]) -> str:
    """Markdown: the copy's time over ours, and PyTorch's. A network has geometric means."""
    cells: dict[tuple[str, ...], dict[str, list[Row]]] = {}
    for case, row in rows.items():
        name = case.operation + (" inference" if case.direction == "inference" else "")
        shape = row["shape"] if case.group == "large" else case.group
        column = f"{case.dtype} {'bwd' if case.direction == 'bwd' else 'fwd'}"
        cells.setdefault((name, shape, case.layout), {}).setdefault(column, []).append(row)
    if not cells:
        return "No case has been timed."
    columns = list(dict.fromkeys(column for line in cells.values() for column in line))
    lines = [[*name, *(_cell(line.get(c, [])) for c in columns)] for name, line in cells.items()]
    return markdown(["Operation", "Shape", "Layout", *columns], lines, 3)


def report(rows: dict[Case, Row]) -> str:
    distinct = {case.key(): row for case, row in rows.items()}  # Networks share some layers.
    return f"{_table(rows)}\n\n{worst_table([*distinct.values()], KEY_COLUMNS)}"


if __name__ == "__main__":
    options = suite.parser(__doc__, RESULTS_DIR / "memory_bound.csv")
    sys.exit(suite.run_by_words(options, all_cases(), KEY_COLUMNS, "memory_bound_runner", report))
