#!/usr/bin/env python3
"""Times sampling and ragged top-k beside the fastest of the peers that are given.

No tuning records are used. docs/sampling.md and docs/topk.md give the method.
"""

import argparse
import os
import sys
from pathlib import Path

from records import RESULTS_DIR, ResultFile, speedup_table
from sampling_cases import RaggedCase, SampleCase, ragged_cases, sample_cases

_COLUMNS = {"sample": ("mode", "rows"), "ragged": ("shape", "case")}


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suite", choices=_COLUMNS, nargs="+", default=list(_COLUMNS))
    parser.add_argument("--peers", type=Path, nargs="+", default=[], help="as in peers/peer.hpp")
    parser.add_argument("--results", type=Path, default=RESULTS_DIR, help="the results' folder")
    parser.add_argument("--list", action="store_true", help="print the cases' lines")
    parser.add_argument("--report", action="store_true", help="summarise the results; run nothing")
    arguments = parser.parse_args()
    if not (arguments.peers or arguments.report or arguments.list):
        parser.error("a run needs --peers")
    return arguments


def _run(cases: dict[SampleCase | RaggedCase, ResultFile], peers: list[Path]) -> None:
    os.environ["WARPSMITH_DISABLE_DB"] = "1"
    from compiling import ParallelPlanner

    planner = ParallelPlanner(case.line() for case in cases)
    # Importing PyTorch takes seconds, which the compiler's threads put to use.
    from sampling_runner import Runner

    planner.wait()
    runner = Runner(peers)
    for case, results in cases.items():
        ours_us, peers_us = (
            runner.sample(case) if isinstance(case, SampleCase) else runner.ragged(case)
        )
        if not peers_us:
            raise SystemExit(f"no peer takes {case.line()}")
        peer = min(peers_us, key=peers_us.__getitem__)
        solver, _ = planner.outcome(case.line())
        results.save(case.key(), peers_us[peer], case.floor_us(), ours_us, solver, runner.gpu)
        print(
            f"{' '.join(case.key())}: {peer} {peers_us[peer]:.1f} us, ours {ours_us:.1f} us",
            flush=True,
        )


def main() -> int:
    arguments = _parse_arguments()
    files = {
        suite: ResultFile(arguments.results / f"{suite}.csv", _COLUMNS[suite], ())
        for suite in arguments.suite
    }
    cases: dict[SampleCase | RaggedCase, ResultFile] = {}
    for suite, results in files.items():
        cases |= dict.fromkeys(sample_cases() if suite == "sample" else ragged_cases(), results)
    if arguments.list:
        print(*(case.line() for case in cases), sep="\n")
        return 0
    if not arguments.report:
        _run(cases, arguments.peers)
    for suite, results in files.items():
        print(speedup_table(list(results.rows.values()), *_COLUMNS[suite]), end="\n\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
