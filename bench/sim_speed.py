"""The simulator's speed on the kernels of sim_kernels.cu, beside another build's.

    sim_speed.py --baseline OTHER/bin/warpsmith
    sim_speed.py --report

Each figure is the least wall time from launch to end, over runs that take turns. Every run must
give the same result, and pass every check.
"""

import argparse
import csv
import math
import os
import statistics
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from records import RESULTS_DIR, markdown

ROOT = RESULTS_DIR.parents[1]


@dataclass(frozen=True)
class Mode:
    command: Path
    checks: str
    threads: int
    is_timed: bool = False


def build(program: Path) -> None:
    target = "-gencode=arch=compute_90a,code=compute_90a"
    source = Path(__file__).with_name("sim_kernels.cu")
    subprocess.run(["nvcc", "-O2", "-cudart=shared", target, source, "-o", program], check=True)


def run(mode: Mode, program: Path, kernel: str) -> tuple[float, float, float]:
    """The wall time, the processor time and the checksum."""
    timing = ["--timing", "--sample", "0", "--no-statistics"] if mode.is_timed else []
    done = subprocess.run(
        [mode.command, "sim", "--check", mode.checks, *timing, "--", program, kernel],
        env={**os.environ, "WARPSMITH_SIM_THREADS": str(mode.threads), "LD_LIBRARY_PATH": ""},
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode != 0:
        raise SystemExit(f"{kernel} failed under {mode}:\n{done.stderr}")
    wall, processor, checksum = map(float, done.stdout.split())
    return wall, processor, checksum


def measure(
    modes: dict[str, Mode], program: Path, kernel: str, options: argparse.Namespace
) -> dict[str, float]:
    least = dict.fromkeys(modes, math.inf)
    checksums = []
    for _ in range(options.repeats):
        for name, mode in modes.items():
            wall, processor, checksum = run(mode, program, kernel)
            least[name] = min(least[name], processor if options.processor_time else wall)
            checksums.append(checksum)
    # Builds may round approximate instructions differently.
    if not math.isclose(min(checksums), max(checksums), rel_tol=1e-7):
        raise SystemExit(f"the results of {kernel} differ: {checksums}")
    return least


def measure_all(options: argparse.Namespace) -> None:
    own = ROOT / "build/bin/warpsmith"
    modes = {
        "baseline": Mode(options.baseline, "none", 1),
        "plain": Mode(own, "none", 1),
        "checked": Mode(own, "all", 1),
    }
    if options.threads > 1:
        modes |= {
            f"{name}_threads": Mode(mode.command, mode.checks, options.threads)
            for name, mode in modes.items()
        }
    modes["timed"] = Mode(own, "none", 1, is_timed=True)
    with tempfile.TemporaryDirectory() as folder, options.results.open("w", newline="") as file:
        program = options.program or Path(folder) / "sim_kernels"
        if not options.program:
            build(program)
        listing = [own, "sim", "--", program]
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["kernel", "threads", *(f"{name}_ms" for name in modes)])
        for kernel in options.kernels or subprocess.check_output(listing, text=True).split():
            least = measure(modes, program, kernel, options)
            milliseconds = [f"{1000 * seconds:.1f}" for seconds in least.values()]
            writer.writerow([kernel, options.threads, *milliseconds])
            file.flush()
            print(f"{kernel:<16}", *(f"{each:>8}" for each in milliseconds), flush=True)


def report(results: Path) -> str:
    rows = list(csv.DictReader(results.read_text("utf-8-sig").splitlines()))
    ratios = {
        "Speed over the baseline": ("baseline", "plain"),
        "Cost of all checks": ("checked", "plain"),
    }
    if "plain_threads_ms" in rows[0]:
        on = f"on {rows[0]['threads']} threads"
        ratios |= {
            f"{name} {on}": (f"{a}_threads", f"{b}_threads") for name, (a, b) in ratios.items()
        }
        ratios[f"Speed-up of the checks {on}"] = "checked", "checked_threads"
    ratios["Cost of timing"] = "timed", "plain"
    columns = [
        [float(row[f"{a}_ms"]) / float(row[f"{b}_ms"]) for row in rows] for a, b in ratios.values()
    ]
    lines = [
        [f"`{row['kernel']}`", row["plain_ms"], *(f"{ratio:.2f}" for ratio in each)]
        for row, *each in zip(rows, *columns, strict=True)
    ]
    for name, middle in (
        ("**Geometric mean**", statistics.geometric_mean),
        ("Median", statistics.median),
    ):
        lines.append([name, "", *(f"{middle(column):.2f}" for column in columns)])
    return markdown(["Kernel", "ms on one thread", *ratios], lines)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("kernels", nargs="*", help="by default, all")
    parser.add_argument("--baseline", type=Path, help="the other build's command")
    parser.add_argument("--program", type=Path, help="sim_kernels, if it is built already")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--processor-time", action="store_true", help="for a busy machine")
    parser.add_argument("--results", type=Path, default=RESULTS_DIR / "sim-speed.csv")
    parser.add_argument("--report", action="store_true", help="only print the results' table")
    options = parser.parse_args()
    if not options.report:
        if not options.baseline:
            parser.error("name a --baseline, or ask for the --report")
        measure_all(options)
    print(report(options.results))


if __name__ == "__main__":
    main()
