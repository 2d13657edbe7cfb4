#!/usr/bin/env python3
"""The simulated AMD GPUs: the MFMA kernels' counts, and the simulator's own speed. Needs no GPU."""

import argparse
import csv
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from records import RESULTS_DIR, Row, markdown, warpsmith_command

ROOT = RESULTS_DIR.parents[1]
MODELS = ("mi100", "mi200", "mi300")
FILES = {"counts": RESULTS_DIR / "mfma-counts.csv", "speed": RESULTS_DIR / "sim-amd.csv"}


def measure_counts() -> int:
    """Saves the rows of kernels that break a rule too."""
    program = [str(ROOT / "build/bin/mfma_counts"), str(ROOT / "bench/conv.txt"), *MODELS]
    done = subprocess.run(program, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode in (0, 1):
        FILES["counts"].write_text(done.stdout)
    return done.returncode


def measure_speed(rounds: int = 3) -> int:
    source = str(ROOT / "bench/sim_gemm.hip")
    hipcc = [str(ROOT / "tests/hip/hipcc"), str(ROOT / "build/rocm")]
    compilers = {
        "cuda": ["nvcc", "-x", "cu", "-cudart", "shared", "-arch=compute_90"],
        "hip": [*hipcc, "--offload-arch=gfx908,gfx90a,gfx942"],
    }
    variables = os.environ | {"WARPSMITH_SIM_THREADS": "1", "WARPSMITH_SIM_CHECK": "none"}
    best: dict[tuple[str, str], float] = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, compiler in compilers.items():
            subprocess.run([*compiler, source, "-o", Path(folder, name)], check=True)
        for model in ("h100", *MODELS) * rounds:
            program = Path(folder, "hip" if model in MODELS else "cuda")
            command = [warpsmith_command(), "sim", "--gpu", model, "--", str(program)]
            for line in subprocess.check_output(command, text=True, env=variables).splitlines():
                kernel, rate = line.split(": ")
                best[kernel, model] = max(best.get((kernel, model), 0), float(rate))
    with FILES["speed"].open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["kernel", "model", "billion_multiply_adds_per_s"])
        writer.writerows([*key, rate] for key, rate in best.items())
    return 0


def report_counts(rows: list[Row]) -> str:
    lines = []
    for model in MODELS:
        own = [row for row in rows if row["model"] == model]
        shares = [float(row["issue_share"]) for row in own]
        faults = [sum(int(row[name]) for row in own) for name in ("spills", "lds_conflict_cycles")]
        figures = f"{statistics.median(shares):.2f}", f"{max(shares):.2f}"
        lines.append([f"`{model}`", len(own), *faults, *figures])
    head = ["", "Cases", "Spills", "Conflict cycles", "Issue over MFMA cycles, median", "Worst"]
    return markdown(head, lines)


def report_speed(rows: list[Row]) -> str:
    rates = {(row["kernel"], row["model"]): row["billion_multiply_adds_per_s"] for row in rows}
    models = ("h100", *MODELS)
    lines = [
        [kernel, *(rates.get((kernel, model), "") for model in models)]
        for kernel in dict.fromkeys(row["kernel"] for row in rows)
    ]
    return markdown(["Kernel", *(f"`{model}`" for model in models)], lines)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=FILES)
    parser.add_argument("--report", action="store_true", help="only print the saved results")
    arguments = parser.parse_args()
    is_counts = arguments.what == "counts"
    if not arguments.report:
        return measure_counts() if is_counts else measure_speed()
    rows = list(csv.DictReader(FILES[arguments.what].read_text("utf-8-sig").splitlines()))
    print(report_counts(rows) if is_counts else report_speed(rows))
    return 0


if __name__ == "__main__":
    sys.exit(main())
