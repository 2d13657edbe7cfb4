#!/usr/bin/env python3
"""Counts the operators of PyTorch that agree with the CPU under `warpsmith sim`. Needs no GPU.

`make test-frameworks` installs the PyTorch that it runs. It fails unless 90% agree, and each of
the rest is refused by name.
"""

import argparse
import csv
import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

from records import RESULTS_DIR, Row, markdown, warpsmith_command

ROOT = RESULTS_DIR.parents[1]
SAMPLE = 200


def measure(python: Path, count: int) -> list[Row]:
    folder = ROOT / "tests/frameworks"
    command = [warpsmith_command(), "sim", "--gpu", "rtx5090"]
    command += ["--suppress", str(folder / "pytorch.suppressions"), "--", str(python)]
    command += [str(folder / "programs/torch_operators.py"), "--operators", str(count)]
    # Its own status is 2 if any operator is refused.
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False).stdout
    *rows, total = map(json.loads, output.splitlines() or ["null"])
    if total != {"operators": len(rows)}:
        raise SystemExit("the comparison did not run to its end")
    return rows


def report(rows: list[Row]) -> str:
    lines = []
    for name, part in {f"The seeded {SAMPLE}": rows[:SAMPLE], f"All {len(rows)}": rows}.items():
        counts = Counter(row["outcome"] for row in part)
        agree, refused = counts["agrees"], counts["refused"]
        lines.append(
            [name, f"{agree} ({agree / len(part):.1%})", refused, len(part) - agree - refused]
        )
    rest = [
        [f"`{row['name']}`", row["outcome"], row["detail"].partition(" (")[0]]
        for row in rows
        if row["outcome"] != "agrees"
    ]
    counts_table = markdown(["Operators", "Agree", "Refused by name", "Wrong or failed"], lines)
    return f"{counts_table}\n\n{markdown(['Operator', 'Outcome', 'Reason'], sorted(rest), 3)}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", type=Path, default=ROOT / "build/conda-torch/bin/python")
    parser.add_argument("--operators", type=int, default=10_000, help="the first of a seeded order")
    parser.add_argument("--output", type=Path, default=RESULTS_DIR / "torch-operators.csv")
    parser.add_argument("--report", action="store_true", help="only summarize the saved results")
    options = parser.parse_args()
    if options.report:
        print(report(list(csv.DictReader(options.output.read_text("utf-8-sig").splitlines()))))
        return 0
    rows = measure(options.python, options.operators)
    with options.output.open("w", newline="") as file:
        writer = csv.DictWriter(file, ["name", "dtype", "outcome", "detail"], lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    print(report(rows))
    counts = Counter(row["outcome"] for row in rows)
    is_accounted_for = counts["agrees"] + counts["refused"] == len(rows)
    return 0 if is_accounted_for and counts["agrees"] >= 0.9 * len(rows) else 1


if __name__ == "__main__":
    sys.exit(main())
