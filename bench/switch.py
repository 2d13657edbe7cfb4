#!/usr/bin/env python3
"""What the PyTorch switch costs the host: for a call, for a step at batch 1, and for a new shape.

Each part runs in processes of its own, and writes a CSV file. See docs/pytorch.md.
"""

import argparse
import csv
import sys
from pathlib import Path

PARTS = "calls", "latency", "stalls", "search"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}")
    parser.add_argument("--output", type=Path, default=Path(__file__).parent / "results")
    parser.add_argument("--device", default="cuda", help="or sim, for a rehearsal on tiny inputs")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()!r}")

    import switch_runner  # Imports PyTorch.

    all_right = True
    for part in options.parts or PARTS:
        with (options.output / f"switch-{part}.csv").open("w", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            for number, row in enumerate(getattr(switch_runner, part)(options.device)):
                writer.writerows([row.values()] if number else [row.keys(), row.values()])
                file.flush()
                print(part, *(f"{name}={value}" for name, value in row.items()), flush=True)
                all_right &= row.get("is_right", True)
    return 0 if all_right else 1


if __name__ == "__main__":
    sys.exit(main())
