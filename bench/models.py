#!/usr/bin/env python3
"""Times whole networks with Warpsmith and without it. docs/performance.md gives the method."""

import argparse
import contextlib
import csv
import multiprocessing
import os
import statistics
import sys
import tempfile
import traceback
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

from records import RESULTS_DIR, Row, markdown

MODES = ("compiled", "nchw", "channels-last")
KEY_COLUMNS = ("model", "mode")
_SPEEDS = {"ms": "Speed", "ungraphed_ms": "With no CUDA graph"}
_COSTS = {"ms": "Step, ms", "peak_mb": "Peak memory, MB", "first_s": "First call, s"}
_ERRORS = {"output": "Outputs", "gradient": "Gradients", "statistics": "Running statistics"}


def _parse_arguments(words: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", nargs="+", help="of bench/networks.py, or timm/NAME")
    parser.add_argument("--draw", type=int, default=0, help="so many more, from timm's")
    parser.add_argument("--seed", type=int, default=0, help="for --draw")
    parser.add_argument("--mode", nargs="+", choices=MODES, default=MODES[:1])
    parser.add_argument("--no-peer", action="store_true", help="our side alone, for a profile")
    parser.add_argument("--jobs", type=int, default=1, help="cases that compile side by side")
    parser.add_argument("--lock", type=Path, help="a file by which they take turns on the GPU")
    parser.add_argument("--csv", type=Path, default=RESULTS_DIR / "models.csv", help="the results")
    parser.add_argument("--profile", type=Path, help="a folder for each step's time by kernel")
    parser.add_argument("--report", action="store_true", help="summarise the results; run nothing")
    return parser.parse_args(words)


def _key(row: Row) -> tuple[str, ...]:
    return tuple(row[name] for name in KEY_COLUMNS)


def _load(path: Path) -> dict[tuple[str, ...], Row]:
    lines = path.read_text("utf-8-sig").splitlines() if path.exists() else []
    return {_key(row): row for row in csv.DictReader(lines)}


def _save(path: Path, rows: Sequence[Row]) -> None:
    aside = path.with_name(f".{path.name}.tmp")
    with aside.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[-1]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    aside.replace(path)


def summary(rows: Sequence[Row]) -> str:
    """Markdown: the times and costs, and then each side's distance from fp32."""

    def pair(row: Row, column: str) -> str:
        return f"{row[f'peer_{column}']}, {row[f'ours_{column}']}"

    def errors(row: Row, name: str) -> str:
        both = [float(row[f"{side}_{name}_error"]) for side in ("peer", "ours")]
        return ", ".join(f"{100 * each:.3g}" for each in both) if any(both) else ""

    timed = [row for row in rows if row["ours_ms"]]
    if not timed:
        return "No network has been timed."
    titles = {column: title for column, title in _SPEEDS.items() if timed[0].get(f"ours_{column}")}
    speeds = [
        [float(row[f"peer_{column}"]) / float(row[f"ours_{column}"]) for column in titles]
        for row in timed
    ]
    lines = [
        [row["model"], *(f"{each:.2f}" for each in own), *(pair(row, name) for name in _COSTS)]
        for row, own in zip(timed, speeds, strict=True)
    ]
    means = [f"**{statistics.geometric_mean(each):.2f}**" for each in zip(*speeds, strict=True)]
    lines.append(["Geometric mean", *means, *[""] * len(_COSTS)])
    distances = [[row["model"], *(errors(row, name) for name in _ERRORS)] for row in timed]
    tables = (
        markdown(["PyTorch, then ours", *titles.values(), *_COSTS.values()], lines),
        markdown(["Distance from fp32, %", *_ERRORS.values()], distances),
    )
    return "\n\n".join(tables)


def _measure(case: Row, arguments: argparse.Namespace) -> tuple[Row, bool]:
    from model_runner import Runner, Turn

    profile = None
    if arguments.profile:
        arguments.profile.mkdir(parents=True, exist_ok=True)
        profile = arguments.profile / "-".join(_key(case)).replace("/", "-")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        tempfile.tempdir = scratch  # Where Inductor's caches go.
        if not arguments.no_peer:  # First calls are compared.
            os.environ["WARPSMITH_CACHE_DIR"] = scratch
        with contextlib.closing(Turn(arguments.lock)) as turn:
            return Runner(case, turn, not arguments.no_peer).measure(profile)


def _run(cases: list[Row], rows: dict[tuple[str, ...], Row], arguments: argparse.Namespace) -> bool:
    """Each case has a new process. Returns whether every case ran and was right."""
    all_right = True
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(arguments.jobs, spawn, max_tasks_per_child=1) as pool:
        futures = {pool.submit(_measure, case, arguments): case for case in cases}
        for future in as_completed(futures):
            case, name = futures[future], " ".join(_key(futures[future]))
            try:
                measured, is_right = future.result()
            except Exception:  # One case's failure should not cost the others.
                print(f"{name}: FAILED\n{traceback.format_exc()}", flush=True)
                all_right = False
                continue
            print(f"{name}: {'ok' if is_right else 'WRONG'} {measured}", flush=True)
            all_right &= is_right
            if not arguments.no_peer:
                rows[_key(case)] = case | measured | ({} if is_right else {"ours_ms": ""})
                _save(arguments.csv, list(rows.values()))
    return all_right


def main(words: Sequence[str] | None = None) -> int:
    arguments = _parse_arguments(words)
    rows, all_right = _load(arguments.csv), True
    if not arguments.report:
        import networks

        models = [
            *(arguments.model or networks.SUITE),
            *networks.drawn(arguments.draw, arguments.seed),
        ]
        cases = [{"model": model, "mode": mode} for mode in arguments.mode for model in models]
        with tempfile.TemporaryDirectory() as folder:
            arguments.lock = arguments.lock or Path(folder) / "lock"
            all_right = _run(cases, rows, arguments)
    order = sorted(rows.values(), key=lambda row: ("/" in row["model"], row["model"]))
    for mode in arguments.mode:
        print(summary([row for row in order if row["mode"] == mode]), end="\n\n")
    return 0 if all_right else 1


if __name__ == "__main__":
    sys.exit(main())
