#!/usr/bin/env python3
"""The simulated AMD GPUs: the MFMA kernels' counts, and the simulator's own speed. Needs no GPU."""

import argparse
import csv
import dataclasses
import math
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from conv_cases import SUITES, VARIANTS, Case, read_cases, shuffled
from records import RESULTS_DIR, Row, markdown, warpsmith_command

ROOT = RESULTS_DIR.parents[1]
MODELS = ("mi100", "mi200", "mi300")
WIDE = 128  # Channels.
FAULTS = ("spills", "lds_conflict_cycles")
FILES = {"counts": RESULTS_DIR / "mfma-counts.csv", "speed": RESULTS_DIR / "sim-amd.csv"}


def fp16_cases(suite: str) -> list[Case]:
    """In both layouts."""
    nhwc = VARIANTS["fp16-nhwc"]
    nchw = dataclasses.replace(nhwc, channels_last=False)
    cases = [case for case in read_cases(SUITES[suite]) if case.variant is nhwc]
    return cases + [dataclasses.replace(case, variant=nchw) for case in cases]


def group_channels(case: Case) -> list[int]:
    return [shape[1] // case.geometry.groups for shape in (case.geometry.x, case.geometry.y)]


def resnet_layers() -> list[Case]:
    cases = (case for case in fp16_cases("tuned") if case.group == "resnet50-train")
    return [case for case in cases if max(group_channels(case)) >= WIDE]


def other_layers() -> list[Case]:
    """A draw of training layers that are wide on both sides, with enough work to fill a GPU."""
    cases = fp16_cases("test")
    trained = {case.problem for case in cases if case.direction == "wrw"}
    cases = [case for case in cases if case.problem in trained and case.geometry.flops() >= 2**30]
    return shuffled([case for case in cases if min(group_channels(case)) >= WIDE])[:60]


def count(model: str, cases: list[Case]) -> list[Row]:
    program = [str(ROOT / "build/bin/mfma_counts"), model]
    lines = "\n".join(case.line() for case in cases)
    return list(
        csv.DictReader(subprocess.check_output(program, input=lines, text=True).splitlines())
    )


def issue_share(row: Row) -> float:
    """Infinite where the default config has no loop of MFMAs."""
    mfma_cycles = int(row["mfma_cycles"] or 0)
    return int(row["issue_cycles"]) / mfma_cycles if mfma_cycles else math.inf


def check_counts(model: str) -> int:
    rows = count(model, resnet_layers())
    failed = [
        row for row in rows if issue_share(row) > 0.5 or any(int(row[name]) for name in FAULTS)
    ]
    print(*failed, f"{len(failed)} of {len(rows)} failed", sep="\n")
    return 1 if failed else 0


def measure_counts() -> int:
    rows = [
        {"layers": name, "model": model} | row
        for name, cases in (("ResNet-50", resnet_layers()), ("Others", other_layers()))
        for model in MODELS
        for row in count(model, cases)
    ]
    with FILES["counts"].open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    return 0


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
    for layers, model in dict.fromkeys((row["layers"], row["model"]) for row in rows):
        own = [row for row in rows if (row["layers"], row["model"]) == (layers, model)]
        shares = [issue_share(row) for row in own]
        faults = [sum(int(row[name] or 0) for row in own) for name in FAULTS]
        figures = f"{statistics.median(shares):.2f}", f"{max(shares):.2f}"
        over = sum(share > 0.5 for share in shares)
        lines.append([layers, f"`{model}`", len(own), *faults, *figures, over])
    head = ["Layers", "Model", "Cases", "Spills", "Conflict cycles"]
    return markdown([*head, "Issue over MFMA cycles, median", "Worst", "Cases over 0.5"], lines)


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
    parser.add_argument(
        "--check", choices=MODELS, help="save nothing, and fail on ResNet-50's counts on this model"
    )
    arguments = parser.parse_args()
    if arguments.check:
        return check_counts(arguments.check)
    is_counts = arguments.what == "counts"
    if not arguments.report:
        return measure_counts() if is_counts else measure_speed()
    rows = list(csv.DictReader(FILES[arguments.what].read_text("utf-8-sig").splitlines()))
    print(report_counts(rows) if is_counts else report_speed(rows))
    return 0


if __name__ == "__main__":
    sys.exit(main())
