#!/usr/bin/env python3
"""What the PyTorch switch costs the host: for a call, for a step at batch 1, and for a new shape.

Each part runs in processes of its own, and writes a CSV file. See docs/performance.md.
"""

import argparse
import csv
import re
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from records import markdown

PARTS = "calls", "latency", "stalls", "latency_searched", "search"
_UNREPORTED = "is_right", "peer_steps_ms", "ours_steps_ms"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}")
    parser.add_argument("--output", type=Path, default=Path(__file__).parent / "results")
    parser.add_argument("--device", default="cuda", help="or sim, for a rehearsal on tiny inputs")
    parser.add_argument("--report", action="store_true", help="summarise the results; run nothing")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()!r}")

    verdicts = []
    for part in options.parts or PARTS:
        path = options.output / f"switch-{part.replace('_', '-')}.csv"
        if options.report:
            print(_table(path), end="\n\n")
            continue
        import switch_runner  # Imports PyTorch, which takes seconds.

        with switch_runner.children(1) as child:
            rows = getattr(switch_runner, part)
            verdicts.append(child.submit(_write, rows, options.device, path).result())
    return 0 if all(verdicts) else 1


def _table(path: Path) -> str:
    rows = list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))
    if any(row.get("is_right") == "False" for row in rows):
        raise SystemExit(f"{path} has a run whose output was wrong")
    columns = [name for name in rows[0] if name not in _UNREPORTED]
    head = [re.sub(r"_(us|ms|s)$", r", \1", name).replace("_", " ") for name in columns]
    return markdown(head, ([row[name] for name in columns] for row in rows))


def _write(rows: Callable[[str], Iterable[dict[str, Any]]], device: str, path: Path) -> bool:
    """Whether all outputs were right."""
    all_right, start = True, time.monotonic()
    with path.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        for number, row in enumerate(rows(device)):
            writer.writerows([row.values()] if number else [row.keys(), row.values()])
            file.flush()
            fields = (f"{name}={value}" for name, value in row.items())
            print(f"{time.monotonic() - start:5.1f} s", *fields, flush=True)
            all_right &= row.get("is_right", True)
    return all_right


if __name__ == "__main__":
    sys.exit(main())
