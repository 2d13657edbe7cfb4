#!/usr/bin/env python3
"""Times the tensor operations beside a device copy and PyTorch. See docs/performance.md."""

import sys

import suite
from records import RESULTS_DIR, Row, markdown, speedup
from tensor_ops_cases import CASES, KEY_COLUMNS, Case


def report(rows: dict[Case, Row]) -> str:
    lines = []
    for case, row in rows.items():
        figures = ["wrong", ""]
        if row["ours_us"]:
            share = float(row["floor_us"]) / float(row["ours_us"])
            figures = [f"{share:.0%}", f"{speedup(row):.2f}"]
        lines.append([*case, *figures])
    return markdown(["Operation", "Shape", "Type", "Of a copy's speed", "Of PyTorch's"], lines, 3)


if __name__ == "__main__":
    options = suite.parser(__doc__, RESULTS_DIR / "tensor_ops.csv")
    sys.exit(suite.run_by_words(options, CASES, KEY_COLUMNS, "tensor_ops_runner", report))
