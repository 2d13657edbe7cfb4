"""The simulator's speed on the kernels of sim_kernels.cu, beside another build's.

    sim_speed.py --baseline OTHER/bin/warpsmith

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

ROOT = Path(__file__).resolve().parents[1]


@dataclass(frozen=True)
class Mode:
    command: Path
    checks: str
    threads: int


def build(program: Path) -> None:
    target = "-gencode=arch=compute_90a,code=compute_90a"
    source = Path(__file__).with_name("sim_kernels.cu")
    subprocess.run(["nvcc", "-O2", "-cudart=shared", target, source, "-o", program], check=True)


def run(mode: Mode, program: Path, kernel: str) -> tuple[float, float, float]:
    """The wall time, the processor time and the checksum."""
    done = subprocess.run(
        [mode.command, "sim", "--check", mode.checks, "--", program, kernel],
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


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("kernels", nargs="*", help="by default, all")
    parser.add_argument("--baseline", type=Path, required=True, help="the other build's command")
    parser.add_argument("--program", type=Path, help="sim_kernels, if it is built already")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--processor-time", action="store_true", help="for a busy machine")
    parser.add_argument("--results", type=Path, default=ROOT / "bench/results/sim-speed.csv")
    options = parser.parse_args()

    own = ROOT / "build/bin/warpsmith"
    modes = {
        "baseline": Mode(options.baseline, "none", 1),
        "plain": Mode(own, "none", 1),
        "checked": Mode(own, "all", 1),
    }
    ratios = [("baseline", "plain"), ("checked", "plain")]
    if options.threads > 1:
        modes |= {
            f"{name}_threads": Mode(mode.command, mode.checks, options.threads)
            for name, mode in modes.items()
        }
        ratios += [(f"{a}_threads", f"{b}_threads") for a, b in ratios]
        ratios += [("checked", "checked_threads")]

    rows = []
    with tempfile.TemporaryDirectory() as folder, options.results.open("w", newline="") as file:
        program = options.program or Path(folder) / "sim_kernels"
        if not options.program:
            build(program)
        listing = [own, "sim", "--", program]
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["kernel", "threads", *(f"{name}_ms" for name in modes)])
        for kernel in options.kernels or subprocess.check_output(listing, text=True).split():
            rows.append(measure(modes, program, kernel, options))
            milliseconds = [f"{1000 * seconds:.1f}" for seconds in rows[-1].values()]
            writer.writerow([kernel, options.threads, *milliseconds])
            file.flush()
            print(f"{kernel:<16}", *(f"{each:>8}" for each in milliseconds), flush=True)
    for over, under in ratios:
        each = [row[over] / row[under] for row in rows]
        print(
            f"{over} / {under}: geometric mean {statistics.geometric_mean(each):.2f}, "
            f"median {statistics.median(each):.2f}, from {min(each):.2f} to {max(each):.2f}"
        )


if __name__ == "__main__":
    main()
