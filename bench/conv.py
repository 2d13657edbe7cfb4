#!/usr/bin/env python3
"""Times convolution beside PyTorch and cuDNN. docs/performance.md gives the method."""

import argparse
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from conv_cases import DIRECTIONS, KEY_COLUMNS, SUITES, VARIANTS, Case, read_cases, shuffled
from records import RESULTS_DIR, ResultFile, plot_against_floor, speedup_table, worst_table


def _names_from(known: Sequence[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        for name in text.split(","):
            if name not in known:
                raise argparse.ArgumentTypeError(f"'{name}' is not one of {', '.join(known)}")
        return text.split(",")

    return parse


def _parse_arguments() -> argparse.Namespace:
    first = argparse.ArgumentParser(add_help=False)
    first.add_argument(
        "--suite", choices=SUITES, default="tuned", help="fit and test run with no tuning records"
    )
    suite = first.parse_known_args()[0].suite
    parser = argparse.ArgumentParser(description=__doc__, parents=[first])
    groups = list(dict.fromkeys(case.group for case in read_cases(SUITES[suite])))
    for name, known in (("group", groups), ("variant", [*VARIANTS]), ("direction", [*DIRECTIONS])):
        parser.add_argument(
            f"--{name}", type=_names_from(known), action="extend", help=",".join(known)
        )
    parser.add_argument("--match", default="", help="only problems whose flags contain this text")
    parser.add_argument("--sample", type=int, help="only so many cases, drawn by a fixed seed")
    results = RESULTS_DIR / SUITES[suite].with_suffix(".csv").name
    parser.add_argument("--csv", type=Path, default=results, help="the results")
    parser.add_argument("--workers", type=int, default=8, help="processes that check side by side")
    parser.add_argument("--resume", action="store_true", help="skip cases already in the results")
    parser.add_argument("--list", action="store_true", help="print the cases' canonical lines")
    parser.add_argument("--report", action="store_true", help="summarise the results; run nothing")
    parser.add_argument("--plot", type=Path, help="also draw them against the floor (.svg, .png)")
    return parser.parse_args()


def _is_selected(case: Case, arguments: argparse.Namespace) -> bool:
    return (
        case.group in (arguments.group or [case.group])
        and case.variant.name in (arguments.variant or VARIANTS)
        and case.direction in (arguments.direction or DIRECTIONS)
        and arguments.match in case.problem
    )


def _run(cases: list[Case], workers: int, results: ResultFile) -> bool:
    """Returns whether every case ran and was right."""
    from conv_workers import measure

    all_right = True
    for number, row in enumerate(measure(cases, workers), 1):
        case, peer_us, ours_us = row.case, row.peer_us, row.ours_us
        label = f"[{number}/{len(cases)}] {case.variant.name} {case.direction} {case.problem}"
        results.save(case.key(), peer_us, case.floor_us(), ours_us, row.solver, row.gpu)
        if ours_us is None:
            all_right = False
            print(f"{label}: FAILED with {row.solver}: {row.failure}", flush=True)
        else:
            times = f"{ours_us:.1f} us, peer {peer_us:.1f}, {peer_us / ours_us:.2f}x"
            print(f"{label}: {times}, {row.solver}", flush=True)
    return all_right


def main() -> int:
    arguments = _parse_arguments()
    if arguments.workers < 1:
        raise SystemExit(f"--workers is {arguments.workers}; it must be at least 1")
    if arguments.suite != "tuned":
        os.environ["WARPSMITH_DISABLE_DB"] = "1"
    suite = read_cases(SUITES[arguments.suite])
    cases = [case for case in suite if _is_selected(case, arguments)]
    if not cases:
        raise SystemExit("no case matches those filters")
    if arguments.sample is not None:
        if not 1 <= arguments.sample <= len(cases):
            raise SystemExit(f"--sample is {arguments.sample}; it must be from 1 to {len(cases)}")
        # A larger sample holds a smaller one, so --resume extends it.
        cases = shuffled(cases)[: arguments.sample]
    if arguments.list:
        from compiling import operation_of

        print(*dict.fromkeys(operation_of(case.line()).text for case in cases), sep="\n")
        return 0

    results = ResultFile(arguments.csv, KEY_COLUMNS, (case.key() for case in suite))
    done = {key for key, row in results.rows.items() if row["ours_us"] and arguments.resume}
    pending = [] if arguments.report else [case for case in cases if case.key() not in done]
    all_right = not pending or _run(pending, arguments.workers, results)
    rows = [results.rows[case.key()] for case in cases if case.key() in results.rows]
    # The wide suite has dozens of groups.
    print(speedup_table(rows, "group" if arguments.suite == "tuned" else "direction", "variant"))
    print("", worst_table(rows, KEY_COLUMNS), sep="\n")
    if arguments.plot:
        plot_against_floor(rows, "variant", "PyTorch, cuDNN", arguments.plot)
    return 0 if all_right else 1


if __name__ == "__main__":
    sys.exit(main())
