#!/usr/bin/env python3
"""Times sampling and ragged top-k beside the fastest of the peers that are given.

No tuning records are used. docs/performance.md and docs/performance.md give the method.
"""

import argparse
import functools
import os
import sys
from pathlib import Path
from typing import Any

import suite
from records import RESULTS_DIR, ResultFile, speedup_table
from sampling_cases import RaggedCase, SampleCase, ragged_cases, sample_cases

_COLUMNS = {"sample": ("mode", "rows"), "ragged": ("shape", "case")}


def _parse_arguments() -> argparse.Namespace:
    parser = suite.parser(__doc__, RESULTS_DIR)
    parser.add_argument("--suite", choices=_COLUMNS, nargs="+", default=list(_COLUMNS))
    parser.add_argument("--peers", type=Path, nargs="+", default=[], help="as in peers/peer.hpp")
    arguments = parser.parse_args()
    if not (arguments.peers or arguments.report or arguments.list):
        parser.error("a run needs --peers")
    return arguments


def _times(runner: Any, case: SampleCase | RaggedCase, _failure: str) -> suite.Times:
    ours_us, peers_us = runner.sample(case) if isinstance(case, SampleCase) else runner.ragged(case)
    if not peers_us:
        raise SystemExit(f"no peer takes {case.line()}")
    return suite.Times(min(peers_us.values()), case.floor_us(), ours_us)


def main() -> int:
    arguments = _parse_arguments()
    cases: dict[str, list[SampleCase | RaggedCase]] = {
        name: [*(sample_cases() if name == "sample" else ragged_cases())]
        for name in arguments.suite
    }
    everything = [case for part in cases.values() for case in part]
    if arguments.list:
        return suite.print_lines(everything)
    os.environ["WARPSMITH_DISABLE_DB"] = "1"
    run = None if arguments.report else suite.Run(everything, "sampling_runner", arguments.peers)
    for name, part in cases.items():
        results = ResultFile(arguments.results / f"{name}.csv", _COLUMNS[name], ())
        if run:
            run.measure(part, results, functools.partial(_times, run.runner))
        print(speedup_table(list(results.rows.values()), *_COLUMNS[name]), end="\n\n")
    return run.status if run else 0


if __name__ == "__main__":
    sys.exit(main())
