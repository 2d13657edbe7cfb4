#!/usr/bin/env python3
"""Writes the tables and plots of the docs from bench/results. Needs no GPU.

A page names a command in a comment, and that command's output replaces all up to the next
`<!-- end -->`:

    <!-- bench/gemm.py --report -->
"""

import argparse
import csv
import re
import statistics
import subprocess
import sys
from pathlib import Path

from records import RESULTS_DIR, Row, markdown

ROOT = RESULTS_DIR.parents[1]
PAGES = ROOT / "README.md", ROOT / "docs/performance.md"
_BLOCK = re.compile(r"^(<!-- (bench/[\w/]+\.py .*) -->\n)(?s:.*?)^(<!-- end -->)$", re.MULTILINE)

# What is measured, its section and its peer; then its file, and a column's value that picks rows.
_HEADLINES = (
    ("Whole networks", "whole-networks", "`torch.compile`", "models", "mode", "compiled"),
    ("Eager training steps in NCHW", "eager-steps", "PyTorch", "models", "mode", "nchw"),
    ("Convolutions that nothing was fitted to", "convolution", "cuDNN", "conv-test", "", ""),
    ("Top-k", "selection", "`torch.topk`", "selection", "operation", "topk"),
    ("Sort", "selection", "`torch.sort`", "selection", "operation", "sort"),
)


def _speed(row: Row) -> float:
    unit = "us" if "peer_us" in row else "ms"
    return float(row[f"peer_{unit}"]) / float(row[f"ours_{unit}"])


def headline() -> str:
    lines = []
    for name, section, peer, file, column, wanted in _HEADLINES:
        rows = csv.DictReader((RESULTS_DIR / f"{file}.csv").read_text("utf-8-sig").splitlines())
        speeds = [_speed(row) for row in rows if row.get(column, "") == wanted]
        figures = len(speeds), f"{statistics.geometric_mean(speeds):.2f}", f"{min(speeds):.2f}"
        lines.append([f"[{name}](docs/performance.md#{section})", peer, *figures])
    return markdown(["", "Peer", "Cases", "Speed over the peer's", "Worst case"], lines, labels=2)


def filled(page: Path, *, plots: bool) -> str:
    def fill(block: re.Match[str]) -> str:
        command = block[2] if plots else re.sub(r" --plot \S+", "", block[2])
        output = subprocess.check_output([sys.executable, *command.split()], cwd=ROOT, text=True)
        return f"{block[1]}{output.strip()}\n{block[3]}"

    return _BLOCK.sub(fill, page.read_text())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="only name the pages that are stale")
    parser.add_argument("--headline", action="store_true", help="print the README's table")
    arguments = parser.parse_args()
    if arguments.headline:
        print(headline())
        return 0
    texts = {page: filled(page, plots=not arguments.check) for page in PAGES}
    stale = [page for page, text in texts.items() if text != page.read_text()]
    for page in stale:
        if arguments.check:
            print(f"{page.relative_to(ROOT)} is stale; run bench/run figures", file=sys.stderr)
        else:
            page.write_text(texts[page])
    return int(arguments.check and bool(stale))


if __name__ == "__main__":
    sys.exit(main())
