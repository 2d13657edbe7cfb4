#!/usr/bin/env python3
"""Times the tensor operations beside a device copy and PyTorch. See docs/performance.md."""

import argparse
import sys
from collections.abc import Iterable
from pathlib import Path

from records import RESULTS_DIR, ResultFile, Row, markdown, speedup

KEY_COLUMNS = ("operation", "shape", "dtype")

# The operations are those of tensor_ops_runner.py. Each case moves 100 MB or more.
CASES = [
    (operation, shape, dtype)
    for operation, shape, dtypes in (
        ("to_nhwc", "128x256x56x56", "fp16 fp32"),
        ("to_nchw", "128x256x56x56", "fp16 fp32"),
        ("to_nhwc", "256x1024x14x14", "fp16"),
        ("to_nhwc", "512x2048x7x7", "fp16"),
        ("to_nhwc", "256x3x224x224", "fp16 fp32"),
        ("transpose", "8192x8192", "fp16 fp32"),
        ("to_bf16", "128x128x56x56", "fp32"),
        ("to_bf16_nhwc", "128x128x56x56", "fp32"),
        ("add", "128x128x56x56", "bf16 fp32"),
        ("add_bias", "128x256x56x56", "fp16"),
        ("add_bias", "512x2048x7x7", "fp16"),
        ("im2col", "64x64x56x56", "fp16 fp32"),
        ("col2im", "64x64x56x56", "fp16 fp32"),
    )
    for dtype in dtypes.split()
]


def run(results: ResultFile) -> bool:
    """Returns whether every case was right. The floor is the time of a copy of as many bytes."""
    from tensor_ops_runner import Runner

    runner = Runner()
    all_right = True
    for case in CASES:
        peer_us, copy_us, ours_us, solver = runner.measure(*case)
        results.save(case, peer_us, copy_us, ours_us, solver, runner.gpu)
        all_right &= ours_us is not None
    return all_right


def table(rows: Iterable[Row]) -> str:
    lines = []
    for row in rows:
        figures = ["wrong", ""]
        if row["ours_us"]:
            share = float(row["floor_us"]) / float(row["ours_us"])
            figures = [f"{share:.0%}", f"{speedup(row):.2f}"]
        lines.append([*(row[column] for column in KEY_COLUMNS), *figures])
    return markdown(["Operation", "Shape", "Type", "Of a copy's speed", "Of PyTorch's"], lines, 3)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    default = RESULTS_DIR / "tensor_ops.csv"
    parser.add_argument("--csv", type=Path, default=default, help="the results")
    parser.add_argument("--report", action="store_true", help="summarise the results; run nothing")
    arguments = parser.parse_args()
    results = ResultFile(arguments.csv, KEY_COLUMNS, CASES)
    all_right = arguments.report or run(results)
    print(table(results.rows.values()))
    return 0 if all_right else 1


if __name__ == "__main__":
    sys.exit(main())
