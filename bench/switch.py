#!/usr/bin/env python3
"""What the PyTorch switch costs the host: for a call, for a step at batch 1, and for a new shape.

Each part runs in processes of its own, and writes a CSV file. See docs/performance.md.
"""

import argparse
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from records import plain_table, write_rows

PARTS = "calls", "latency", "stalls", "search"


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
        path = options.output / f"switch-{part}.csv"
        if options.report:
            print(plain_table(path, ("peer_steps_ms", "ours_steps_ms")), end="\n\n")
            continue
        import switch_runner  # Imports PyTorch, which takes seconds.

        with switch_runner.children(1) as child:
            rows = getattr(switch_runner, part)
            verdicts.append(child.submit(_write, rows, options.device, path).result())
    return 0 if all(verdicts) else 1


def _write(rows: Callable[[str], Iterable[dict[str, Any]]], device: str, path: Path) -> bool:
    return write_rows(rows(device), path)


if __name__ == "__main__":
    sys.exit(main())
