#!/usr/bin/env python3
"""What the PyTorch switch costs the host: for a call, for a step at batch 1, and for a new shape.

Each part runs in processes of its own, and writes a CSV file. See docs/pytorch.md.
"""

import argparse
import csv
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

PARTS = "calls", "latency", "stalls", "latency_searched", "search"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}")
    parser.add_argument("--output", type=Path, default=Path(__file__).parent / "results")
    parser.add_argument("--device", default="cuda", help="or sim, for a rehearsal on tiny inputs")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()!r}")

    import switch_runner  # Imports PyTorch, which takes seconds.

    verdicts = []
    for part in options.parts or PARTS:
        path = options.output / f"switch-{part.replace('_', '-')}.csv"
        with switch_runner.children(1) as child:
            rows = getattr(switch_runner, part)
            verdicts.append(child.submit(_write, rows, options.device, path).result())
    return 0 if all(verdicts) else 1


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
