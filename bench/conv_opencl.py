#!/usr/bin/env python3
"""Tunes the portable convolution through OpenCL, then times cuDNN's strict fp32 on the same GPU.

docs/performance.md gives the method.
"""

import argparse
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from conv_cases import KEY_COLUMNS, Case, read_cases
from records import RESULTS_DIR, ResultFile, speedup_table

SOLVERS = "portable_tiled,portable_winograd,portable_columns"
# Which configs are timed: up to so many of each solver, estimated within a factor of the best.
SEARCH_FLAGS = ("--solver", SOLVERS, "--top", "3", "--within", "1.6")


def _parse_arguments(suite: list[Case]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    groups = list(dict.fromkeys(case.group for case in suite))
    parser.add_argument("--group", choices=groups, default="resnet50-train")
    parser.add_argument("--match", default="", help="only problems whose flags contain this text")
    parser.add_argument("--device", default="opencl", help="the GPU that is PyTorch's cuda:0")
    parser.add_argument("--budget", type=float, default=0, help="seconds for our side; 0 for any")
    parser.add_argument("--csv", type=Path, default=RESULTS_DIR / "conv-opencl.csv")
    parser.add_argument("--log", type=Path, help="also write every config's time here, as JSON")
    parser.add_argument("--list", action="store_true", help="print the cases' lines")
    parser.add_argument("--report", action="store_true", help="summarise the results; run nothing")
    return parser.parse_args()


def _search(cases: list[Case], arguments: argparse.Namespace) -> list[dict[str, Any]]:
    """A row for each config. Each solver's fastest is verified against float64, at full size."""
    command = ["warpsmith", "sweep", "--list", "-", "--json", "--verify", "fastest", *SEARCH_FLAGS]
    command += ["--device", arguments.device, "--budget", str(arguments.budget)]
    lines = "".join(f"{case.line()}\n" for case in cases)
    try:
        done = subprocess.run(command, input=lines, stdout=subprocess.PIPE, text=True, check=False)
    except FileNotFoundError:
        raise SystemExit("the command `warpsmith` must be on the PATH") from None
    if arguments.log:
        arguments.log.write_text(done.stdout)
    return [json.loads(line) for line in done.stdout.splitlines()]


def _run(cases: list[Case], arguments: argparse.Namespace, results: ResultFile) -> bool:
    """Returns whether every case ran and was right."""
    with ThreadPoolExecutor(1) as thread:
        search = thread.submit(_search, cases, arguments)
        # Importing PyTorch takes seconds, and leaves the GPU to the search.
        from compiling import operation_of
        from conv_runner import Runner
    rows = search.result()
    if not rows:
        return False

    runner = Runner()
    all_right = True
    for case in cases:
        label = f"{case.direction} {case.problem}"
        text = operation_of(case.line()).text
        tried = [row for row in rows if row["problem"] == text]
        right = [row for row in tried if row["verdict"] == "ok" and row["time_us"]]
        all_right &= bool(right) and all(row["verdict"] in ("ok", "unchecked") for row in tried)
        if not tried:
            print(f"{label}: not reached", flush=True)
            continue
        if runner.gpu not in tried[0]["device"]:
            raise SystemExit(f"PyTorch has {runner.gpu}, but ours ran on {tried[0]['device']}")
        peer_us = runner.peer_us(case)
        best = min(right, key=lambda row: float(row["time_us"]), default=tried[0])
        ours_us = best["time_us"] if right else None
        results.save(case.key(), peer_us, case.floor_us(), ours_us, best["solver"], runner.gpu)
        outcome = f"{ours_us:.1f} us, {peer_us / ours_us:.2f}x" if ours_us else "FAILED"
        print(f"{label}: {outcome}, {best['solver']}:{best['config']}", flush=True)
    return all_right


def main() -> int:
    suite = [case for case in read_cases() if case.variant.name == "fp32-nchw"]
    arguments = _parse_arguments(suite)
    cases = [c for c in suite if c.group == arguments.group and arguments.match in c.problem]
    if not cases:
        raise SystemExit("no case matches those filters")
    if arguments.list:
        print(*(case.line() for case in cases), sep="\n")
        return 0

    results = ResultFile(arguments.csv, KEY_COLUMNS, (case.key() for case in suite))
    all_right = arguments.report or _run(cases, arguments, results)
    rows = [results.rows[case.key()] for case in cases if case.key() in results.rows]
    print(speedup_table(rows, "solver", "direction"))
    return 0 if all_right else 1


if __name__ == "__main__":
    sys.exit(main())
