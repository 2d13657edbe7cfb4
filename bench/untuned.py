#!/usr/bin/env python3
"""Times the cost model's pick beside the best config that a search finds, on a sample of lists."""

import argparse
import csv
import hashlib
import json
import random
import statistics
import subprocess
import sys
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from records import RESULTS_DIR, Row, warpsmith_command

SEED = 20261226
# Never fit to these. The cost models were fitted to at most 160 lines of MIOpen's lists, which were
# not noted, so a sample this large holds 100 others. The 100 worst results bound theirs.
SAMPLE = 280
WORST = 100
COLUMNS = ("problem", "pick", "estimate_us", "pick_us", "best", "best_us", "gpu")

Measurement = dict[str, Any]


def draw(lists: Sequence[Path]) -> list[str]:
    """The lists' distinct lines, in an order that depends only on what they hold."""
    texts = (path.read_text(encoding="utf-8-sig") for path in lists)
    stripped = {line.strip() for text in texts for line in text.splitlines()}
    lines = sorted(line for line in stripped if line and not line.startswith("#"))
    random.Random(SEED).shuffle(lines)
    return lines


def compare(sweep: Sequence[Measurement]) -> Row:
    """One problem's lowest estimate, beside its fastest config that verified."""
    verified = [row for row in sweep if row["verdict"] == "ok" and row["time_us"] is not None]
    if not verified:
        raise SystemExit(f"no config was both verified and timed for {sweep[0]['problem']}")
    pick = min(sweep, key=lambda row: row["estimate_us"])
    best = min(verified, key=lambda row: row["time_us"])
    cells = (
        # The lists are other people's, so the results name their lines and do not repeat them.
        hashlib.sha256(pick["problem"].encode()).hexdigest()[:12],
        "{solver}:{config}".format_map(pick),
        pick["estimate_us"],
        pick["time_us"] if pick["verdict"] in ("ok", "unchecked") else "",
        "{solver}:{config}".format_map(best),
        best["time_us"],
        pick["device"],
    )
    return dict(zip(COLUMNS, map(str, cells), strict=True))


def _sweeps(lines: Sequence[str], options: Sequence[str]) -> Iterator[list[Measurement]]:
    command = [warpsmith_command(), "sweep", "--list", "-", "--verify", "fastest", "--json"]
    with subprocess.Popen(
        [*command, *options], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        assert process.stdin and process.stdout
        process.stdin.write("\n".join(lines))
        process.stdin.close()
        for _, rows in groupby(map(json.loads, process.stdout), lambda row: row["problem"]):
            yield list(rows)
    if process.returncode:
        raise SystemExit(process.returncode)


def _record(sweeps: Iterator[list[Measurement]], path: Path) -> None:
    """Row by row, and the old results stay until there is a first new one."""
    rows = []
    for sweep in sweeps:
        rows.append(compare(sweep))
        print(rows[-1]["problem"], sweep[0]["problem"], flush=True)
        with path.open("w", newline="") as file:
            writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows)


def summary(rows: Sequence[Row]) -> str:
    losses = sorted(float(row["pick_us"]) / float(row["best_us"]) for row in rows if row["pick_us"])
    if not losses:
        return "No problem has been timed."
    worst = losses[-WORST:]
    return (
        f"{len(losses)} problems: the untuned pick takes {statistics.geometric_mean(losses):.3f} "
        f"times the best in geometric mean, {statistics.geometric_mean(worst):.3f} over the worst "
        f"{len(worst)}, and {losses[-1]:.2f} times at worst; "
        f"{len(rows) - len(losses)} more failed."
    )


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other options go to `warpsmith sweep`, as --top=4 does."
    )
    parser.add_argument("lists", type=Path, nargs="*", help="a problem a line; none: only report")
    parser.add_argument("--csv", type=Path, default=RESULTS_DIR / "untuned.csv", help="the results")
    parser.add_argument("--list", action="store_true", help="print the sample's lines")
    arguments, sweep_options = parser.parse_known_args()
    try:
        lines = draw(arguments.lists)[:SAMPLE]
    except (OSError, UnicodeError) as error:
        parser.error(f"the lists must be UTF-8 files: {error}")
    if arguments.list:
        print(*lines, sep="\n")
        return 0

    if lines:
        _record(_sweeps(lines, sweep_options), arguments.csv)
    elif not arguments.csv.exists():
        parser.error(f"{arguments.csv} does not exist; name some lists to measure")
    with arguments.csv.open(newline="", encoding="utf-8-sig") as file:
        print(summary(list(csv.DictReader(file))))
    return 0


if __name__ == "__main__":
    sys.exit(main())
