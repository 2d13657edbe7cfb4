#!/usr/bin/env python3
"""Times GEMM beside cuBLAS, through torch.matmul. docs/performance.md gives the method."""

import sys

import suite
from gemm_cases import KEY_COLUMNS, Case, all_cases
from records import RESULTS_DIR, Row, speedup_table


def report(rows: dict[Case, Row]) -> str:
    return speedup_table([*rows.values()], "group", "dtype")


if __name__ == "__main__":
    options = suite.parser(__doc__, RESULTS_DIR / "gemm.csv")
    sys.exit(suite.run_by_words(options, all_cases(), KEY_COLUMNS, "gemm_runner", report))
