#!/usr/bin/env python3
"""Holds the cost models' picks against the fastest configs, on the wide suite's test half."""

import argparse
import csv
import itertools
import statistics
import sys
from collections.abc import Sequence
from pathlib import Path

from conv_cases import SUITES, read_cases, shuffled
from fit import Timing, read_sweeps
from fit_problems import LONGEST_FLOOR_US
from records import RESULTS_DIR, Row, markdown

SAMPLE = 200
COLUMNS = ("problem", "configs", "pick", "pick_us", "best", "best_us")


def compare(timings: Sequence[Timing]) -> list[Row]:
    """fit_sweep times each problem's pick first."""
    rows = []
    for problem, group in itertools.groupby(timings, lambda timing: timing.problem):
        sweep = list(group)
        pick, best = sweep[0], min(sweep, key=lambda timing: timing.time_us)
        cells = problem, len(sweep), pick.candidate, pick.time_us, best.candidate, best.time_us
        rows.append(dict(zip(COLUMNS, map(str, cells), strict=True)))
    return rows


def table(rows: Sequence[Row]) -> str:
    losses = sorted(float(row["pick_us"]) / float(row["best_us"]) for row in rows)
    if not losses:
        return "No problem has been timed."
    figures = statistics.geometric_mean(losses), losses[len(losses) * 95 // 100], losses[-1]
    configs = sum(int(row["configs"]) for row in rows)
    return markdown(
        ["Problems", "Configs timed", "Geometric mean", "95th percentile", "Worst"],
        [[len(losses), configs, *(f"{figure:.2f}" for figure in figures)]],
        labels=0,
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("--list", action="store_true", help="print the sample, for fit_sweep")
    what.add_argument("--sweep", type=Path, help="save the results of what fit_sweep printed")
    what.add_argument("--report", action="store_true", help="summarise the saved results")
    parser.add_argument("--csv", type=Path, default=RESULTS_DIR / "untuned.csv", help="the results")
    arguments = parser.parse_args()
    if arguments.list:
        cases = shuffled(read_cases(SUITES["test"]))
        lines = [case.line() for case in cases if case.floor_us() < LONGEST_FLOOR_US]
        print(*lines[:SAMPLE], sep="\n")
        return 0
    if arguments.sweep:
        if not (rows := compare(read_sweeps(arguments.sweep))):
            parser.error(f"{arguments.sweep} has no times")
        with arguments.csv.open("w", newline="") as file:
            writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows)
    with arguments.csv.open(newline="", encoding="utf-8-sig") as file:
        print(table(list(csv.DictReader(file))))
    return 0


if __name__ == "__main__":
    sys.exit(main())
