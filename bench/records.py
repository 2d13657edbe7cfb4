"""A benchmark's CSV file, and the summaries drawn from it. Needs no GPU."""

import csv
import os
import re
import shutil
import statistics
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

Row = dict[str, str]
Key = tuple[str, ...]

RESULTS_DIR = Path(__file__).resolve().parent / "results"
BUILD_DIR = Path(os.environ.get("WARPSMITH_BUILD_DIR", RESULTS_DIR.parents[1] / "build"))
MEASURED_COLUMNS = ("peer_us", "floor_us", "ours_us", "solver", "gpu")

# The floor's rates, as measured on an H100 80GB HBM3.
BYTES_PER_US = 3.0e6
MIN_FLOOR_US = 1.5


def warpsmith_command() -> str:
    return shutil.which("warpsmith") or str(BUILD_DIR / "bin/warpsmith")


class ResultFile:
    """Rows by case. A run replaces the rows of its own cases and keeps the rest."""

    def __init__(self, path: Path, key_columns: Sequence[str], order: Iterable[Key]) -> None:
        self._path = path
        self._key_columns = tuple(key_columns)
        self._places = {key: place for place, key in enumerate(order)}
        self.rows: dict[Key, Row] = {}
        if path.exists():
            with path.open(newline="", encoding="utf-8-sig") as file:
                reader = csv.DictReader(file)
                if reader.fieldnames and tuple(reader.fieldnames) != self._columns():
                    raise SystemExit(f"{path}: the columns must be {','.join(self._columns())}")
                self.rows = {tuple(row[name] for name in key_columns): row for row in reader}

    def _columns(self) -> Key:
        return self._key_columns + MEASURED_COLUMNS

    def save(
        self,
        key: Key,
        peer_us: float,
        floor_us: float,
        ours_us: float | None,
        solver: str,
        gpu: str,
    ) -> None:
        """Rewrites the file at once. A case whose output was wrong has no time of ours."""
        times = ("" if us is None else f"{us:.2f}" for us in (peer_us, floor_us, ours_us))
        self.rows[key] = dict(zip(self._columns(), (*key, *times, solver, gpu), strict=True))
        keys = sorted(self.rows, key=lambda key: self._places.get(key, len(self._places)))
        self._path.parent.mkdir(parents=True, exist_ok=True)
        aside = self._path.with_name(f".{self._path.name}.tmp")
        with aside.open("w", newline="") as file:
            writer = csv.DictWriter(file, self._columns(), lineterminator="\n")
            writer.writeheader()
            writer.writerows(self.rows[key] for key in keys)
        aside.replace(self._path)


def speedup(row: Row) -> float:
    return float(row["peer_us"]) / float(row["ours_us"])


def _distinct(rows: Iterable[Row], column: str) -> list[str]:
    return list(dict.fromkeys(row[column] for row in rows))


def markdown(head: Sequence[str], lines: Iterable[Sequence[object]], labels: int = 1) -> str:
    """A table whose columns, after the first `labels`, hold figures."""
    rule = "|---" * labels + "|---:" * (len(head) - labels) + "|"
    first, *rest = ("| " + " | ".join(map(str, line)) + " |" for line in (head, *lines))
    return "\n".join([first, rule, *rest])


def write_rows(rows: Iterable[dict[str, Any]], path: Path) -> bool:
    """Saves and prints each as it comes. Returns whether none has a false `is_right`."""
    all_right, start = True, time.monotonic()
    with path.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        for number, row in enumerate(rows):
            writer.writerows([row.values()] if number else [row.keys(), row.values()])
            file.flush()
            fields = (f"{name}={value}" for name, value in row.items())
            print(f"{time.monotonic() - start:5.1f} s", *fields, flush=True)
            all_right &= row.get("is_right", True)
    return all_right


def plain_table(path: Path, hidden: Sequence[str] = ()) -> str:
    """Markdown: a file of write_rows(), as it stands."""
    rows = list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))
    if any(row.get("is_right") == "False" for row in rows):
        raise SystemExit(f"{path} has a run whose output was wrong")
    columns = [name for name in rows[0] if name not in ("is_right", *hidden)]
    head = [re.sub(r"_(us|ms|s)$", r", \1", name).replace("_", " ") for name in columns]
    return markdown(head, ([row[name] for name in columns] for row in rows))


def worst_table(rows: Sequence[Row], columns: Sequence[str], count: int = 8) -> str:
    """Markdown: the slowest of the cases that lose to the peer."""
    losses = sorted((row for row in rows if row["ours_us"] and speedup(row) < 1), key=speedup)
    lines = [[*(row[name] for name in columns), f"{speedup(row):.2f}"] for row in losses[:count]]
    return markdown([*columns, "speed"], lines, len(columns)) if lines else ""


def speedup_table(rows: Sequence[Row], down: str, across: str) -> str:
    """Markdown: the geometric mean of the peer's time over ours, by the values of two columns."""
    timed = [row for row in rows if row["ours_us"]]
    if not timed:
        return "No case has been timed."

    def line(name: str, members: list[Row]) -> list[str]:
        cells = [[row for row in members if row[across] == column] for column in columns]
        means = [
            f"{statistics.geometric_mean(map(speedup, cell)):.2f}" if cell else ""
            for cell in [*cells, members]
        ]
        return [name, *means]

    columns = _distinct(timed, across)
    slower = sum(speedup(row) < 1 for row in timed)
    lines = [line(name, [r for r in timed if r[down] == name]) for name in _distinct(timed, down)]
    failed = f"; {len(rows) - len(timed)} more failed" if len(rows) > len(timed) else ""
    return (
        f"{markdown([down, *columns, 'all'], [*lines, line('all', timed)])}\n\n"
        f"{len(timed)} cases on {', '.join(_distinct(timed, 'gpu'))}: {slower} slower than the "
        f"peer, the worst at {min(map(speedup, timed)):.2f}{failed}."
    )


def plot_against_floor(rows: Sequence[Row], panels: str, peer: str, path: Path) -> None:
    """Each side's time over the floor, in one panel for each value of the column `panels`."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator, NullFormatter

    timed = [row for row in rows if row["ours_us"]]
    names = _distinct(timed, panels)
    if not names:
        raise SystemExit("no case has been timed, so there is nothing to plot")
    figure = Figure(figsize=(3.2 * len(names), 3.6), layout="constrained")
    axes = figure.subplots(1, len(names), sharex=True, sharey=True, squeeze=False)[0]
    for name, panel in zip(names, axes, strict=True):
        members = [row for row in timed if row[panels] == name]
        floors = [float(row["floor_us"]) for row in members]
        for column, label, colour in (
            ("peer_us", peer, "#999"),
            ("ours_us", "Warpsmith", "#d55e00"),
        ):
            ratios = [float(row[column]) / float(row["floor_us"]) for row in members]
            mean = statistics.geometric_mean(ratios)
            panel.scatter(
                floors, ratios, s=9, color=colour, linewidths=0, label=f"{label}: {mean:.1f}"
            )
        panel.axhline(1, color="black", linewidth=0.8)
        panel.set(title=name, xscale="log", yscale="log", xlabel="floor (µs)")
        for axis in (panel.xaxis, panel.yaxis):
            axis.set_major_locator(LogLocator(subs=(1, 3)))
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter(NullFormatter())
        panel.legend(title="geometric mean", loc="best", fontsize=8, title_fontsize=8)
    axes[0].set_ylabel("time over floor (lower is better)")
    # The same rows give the same bytes.
    with rc_context({"svg.hashsalt": "warpsmith", "svg.fonttype": "none"}):
        figure.savefig(path, dpi=130, metadata={"Date": None} if path.suffix == ".svg" else None)
