"""The timing model's cycles against a real card's, kernel by kernel. See docs/timing.md.

    validate.py measure CASES.csv     on the card, with nvcc and CUPTI
    validate.py simulate CASES.csv    anywhere
    validate.py report [--plot FILE]

A row of CASES.csv has a name, the families of its launches (the last stands for the rest), and a
command: any program that `warpsmith sim` can run.
"""

import argparse
import csv
import hashlib
import json
import os
import re
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

Row = dict[str, str]

ROOT = Path(__file__).resolve().parents[2]
RESULTS = ROOT / "bench" / "results" / "timing-h100.csv"
PROGRAMS = Path(__file__).with_name("outside_programs.csv")
CYCLES = ("gpu_cycles", "simulated_cycles")
COLUMNS = ("case", "launch", "kernel", "family", "set", "blocks", *CYCLES)
# Of a kernel that was once held out: in which set, and what the model of that time gave.
FIRST_SIGHT = ("held_out_in", "first_cycles")
SPLIT_SEED = 1
MICROBENCHMARK = "microbenchmark"
LONG_CYCLES = 20_000


@dataclass(frozen=True)
class Launch:
    kernel: str
    blocks: int
    cycles: int


@dataclass(frozen=True)
class Case:
    name: str
    families: list[str]
    command: list[str]

    @property
    def set(self) -> str:
        """A third of the programs are for fitting, by the seed and the name up to any colon."""
        listed = {row["case"]: row["set"] for row in read_rows(PROGRAMS, ("case", "set"))}
        program = self.name.partition(":")[0]
        draw = int.from_bytes(hashlib.sha256(f"{SPLIT_SEED}:{program}".encode()).digest(), "big")
        is_fitted = draw % 3 == 0 or self.families == [MICROBENCHMARK]
        return listed.get(self.name, "fit" if is_fitted else "held-out")


def read_rows(path: Path, columns: Iterable[str]) -> list[Row]:
    with path.open(newline="", encoding="utf-8-sig") as file:
        reader = csv.DictReader(file)
        if missing := [name for name in columns if name not in (reader.fieldnames or ())]:
            raise SystemExit(f"{path} lacks the columns {', '.join(missing)}")
        return list(reader)


def read_cases(paths: Sequence[Path]) -> list[Case]:
    rows = (row for path in paths for row in read_rows(path, ("case", "families", "command")))
    return [Case(r["case"], r["families"].split(), shlex.split(r["command"])) for r in rows]


def write_rows(path: Path, rows: Iterable[Row]) -> None:
    aside = path.with_name(f".{path.name}.tmp")
    with aside.open("w", newline="") as file:
        writer = csv.DictWriter(file, COLUMNS + FIRST_SIGHT, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    aside.replace(path)


def run(command: Sequence[str], **settings: str) -> str:
    search = os.pathsep.join([str(ROOT / "build" / "bin"), os.environ["PATH"]])
    environment = {**os.environ, "PATH": search, **settings}
    if not shutil.which(command[0], path=search):
        raise SystemExit(f"{command[0]} is neither in build/bin nor on PATH")
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(f"{shlex.join(command)} failed:\n{done.stderr or done.stdout}")
    return done.stdout


class Profiler:
    """Builds profiler.cu in `folder`, and runs programs under it."""

    def __init__(self, folder: Path) -> None:
        self._library = folder / "profiler.so"
        self._log = folder / "launches.csv"
        toolkit = Path(shutil.which("nvcc") or "nvcc").resolve().parents[1]
        command = ["nvcc", "-shared", "-Xcompiler=-fPIC", "-cudart=none", "-x=c++", "-lcupti"]
        for home in (toolkit, toolkit / "extras" / "CUPTI"):
            command += [f"-I{home}/include", f"-L{home}/lib64", f"-Xlinker=-rpath={home}/lib64"]
        run([*command, str(Path(__file__).with_name("profiler.cu")), "-o", str(self._library)])

    def run(self, command: Sequence[str]) -> tuple[str, list[Launch]]:
        """The program's output, and its launches."""
        self._log.write_text("")
        output = run(command, CUDA_INJECTION64_PATH=str(self._library), PROFILE=str(self._log))
        rows = csv.reader(self._log.read_text().splitlines())
        launches = [Launch(kernel, int(blocks), int(cycles)) for kernel, blocks, cycles in rows]
        if not launches:
            raise SystemExit(f"{shlex.join(command)} launched no kernel on a GPU")
        return output, launches


def short_name(kernel: str) -> str:
    return re.split(r"[<(]", kernel.removeprefix("void "))[0].split("::")[-1]


def measured_rows(case: Case, runs: Sequence[Sequence[Launch]]) -> list[Row]:
    rows = []
    for index, launches in enumerate(zip(*runs, strict=True)):
        cycles = statistics.median_low(launch.cycles for launch in launches)
        kernel = short_name(run(["c++filt", launches[0].kernel]).strip())
        family = case.families[min(index, len(case.families) - 1)]
        values = (case.name, index + 1, kernel, family, case.set, launches[0].blocks, cycles, "")
        rows.append(dict(zip(COLUMNS, map(str, values), strict=True)))
    return rows


def error_of(row: Row) -> float:
    return 100 * (int(row["simulated_cycles"]) / int(row["gpu_cycles"]) - 1)


def simulate(case: Case, rows: Sequence[Row], gpu: str) -> None:
    started = time.monotonic()
    options = ("--timing", "--cold-caches", "--sample", "0", "--json", "--gpu", gpu)
    output = run(["warpsmith", "sim", *options, "--", *case.command])
    launches = json.loads(output.splitlines()[-1])["timing"]
    if rows and len(rows) != len(launches):
        raise SystemExit(f"{case.name} has {len(launches)} launches, but {len(rows)} were measured")
    # A program may size a grid by occupancy.
    if rows and [int(row["blocks"]) for row in rows] != [each["blocks"] for each in launches]:
        print(f"warning: {case.name} launches other grids than were measured", file=sys.stderr)
    for index, launch in enumerate(launches):
        against = ""
        if rows:
            rows[index]["simulated_cycles"] = str(launch["cycles"])
            against = f"{rows[index]['gpu_cycles']:>8} {error_of(rows[index]):+6.1f}%"
        print(
            f"{case.name:<42} {short_name(launch['name']):<26.26} {launch['cycles']:>8} {against}"
            f"  {launch['bound']}, {time.monotonic() - started:.1f} s",
            flush=True,
        )


def error_table(rows: Sequence[Row]) -> str:
    def line(name: str, members: Sequence[Row]) -> str:
        errors = [error_of(row) for row in members]
        sizes = [abs(error) for error in errors]
        figures = (statistics.mean(sizes), statistics.median(sizes), max(sizes))
        cells = [name, str(len(members)), *(f"{figure:.1f}%" for figure in figures)]
        return "| " + " | ".join([*cells, f"{statistics.mean(errors):+.1f}%"]) + " |"

    held = [row for row in rows if row["set"] == "held-out"]
    groups = {"**Held out**": held}
    for family in sorted({row["family"] for row in held}):
        groups[f"Of {family}"] = [row for row in held if row["family"] == family]
    groups[f"Of {LONG_CYCLES:,} cycles or more"] = [
        row for row in held if int(row["gpu_cycles"]) >= LONG_CYCLES
    ]
    for number in sorted({row.get("held_out_in", "") for row in rows} - {""}):
        groups[f"Earlier set {number}, while it was held out"] = [
            {**row, "simulated_cycles": row["first_cycles"]}
            for row in rows
            if row.get("held_out_in") == number
        ]
    groups["Used for fitting"] = [
        row for row in rows if row["set"] == "fit" and row["family"] != MICROBENCHMARK
    ]
    groups["Microbenchmarks"] = [row for row in rows if row["family"] == MICROBENCHMARK]
    header = "| Kernels | Count | Mean absolute error | Median | Worst | Bias |\n|---" + "|---:" * 5
    return "\n".join([header + "|", *(line(*group) for group in groups.items() if group[1])])


def plot(rows: Sequence[Row], path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator, NullFormatter

    held = [row for row in rows if row["set"] == "held-out"]
    figure = Figure(figsize=(5.4, 5.2), layout="constrained")
    panel = figure.subplots()
    cycles = [int(row[column]) / 1000 for row in held for column in CYCLES]
    ends = (min(cycles) / 1.3, max(cycles) * 1.3)
    panel.fill_between(
        ends, [0.8 * end for end in ends], [1.2 * end for end in ends], color="#eee", label="±20%"
    )
    panel.plot(ends, ends, color="black", linewidth=0.6)
    for index, family in enumerate(sorted({row["family"] for row in held})):
        members = [row for row in held if row["family"] == family]
        x, y = ([int(row[column]) / 1000 for row in members] for column in CYCLES)
        panel.scatter(x, y, s=18, marker="os^Dv"[index % 5], linewidths=0, label=family)
    panel.set(xscale="log", yscale="log", xlim=ends, ylim=ends, title="Held-out kernels")
    panel.set(xlabel="measured (thousands of cycles)", ylabel="simulated (thousands of cycles)")
    for axis in (panel.xaxis, panel.yaxis):
        axis.set_major_locator(LogLocator(subs=(1, 3)))
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter(NullFormatter())
    panel.legend(loc="upper left", fontsize=9)
    with rc_context({"svg.hashsalt": "warpsmith", "svg.fonttype": "none"}):
        figure.savefig(path, dpi=130, metadata={"Date": None} if path.suffix == ".svg" else None)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("action", choices=("measure", "simulate", "report"))
    parser.add_argument("cases", nargs="*", type=Path, help="by default, the project's own")
    parser.add_argument("--results", type=Path, default=RESULTS, help="read, then updated")
    parser.add_argument("--set", choices=("fit", "held-out"), help="only this set's cases")
    parser.add_argument("--match", default="", help="only cases whose names match this pattern")
    parser.add_argument("--repeats", type=int, default=3, help="measurements to take the median of")
    parser.add_argument("--gpu", default="h100", help="the model or description to simulate")
    parser.add_argument("--plot", type=Path, help="write the scatter plot")
    options = parser.parse_args()

    rows = read_rows(options.results, COLUMNS) if options.results.exists() else []
    if options.action != "report":
        cases = read_cases(options.cases or [Path(__file__).with_name("cases.csv")])
        cases = [
            c for c in cases if options.set in (None, c.set) and re.search(options.match, c.name)
        ]
        with tempfile.TemporaryDirectory() as folder:
            profiler = Profiler(Path(folder)) if options.action == "measure" else None
            for case in cases:
                if profiler:
                    runs = [profiler.run(case.command)[1] for _ in range(options.repeats)]
                    rows = [row for row in rows if row["case"] != case.name]
                    rows += measured_rows(case, runs)
                else:
                    simulate(case, [row for row in rows if row["case"] == case.name], options.gpu)
                write_rows(options.results, rows)
        rows = [row for row in rows if row["case"] in {case.name for case in cases}]
    compared = [row for row in rows if row["simulated_cycles"]]
    if not compared:
        print("No kernel has been both measured and simulated.", file=sys.stderr)
        return
    print(error_table(compared))
    if options.plot:
        plot(compared, options.plot)


if __name__ == "__main__":
    main()
