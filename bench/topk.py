#!/usr/bin/env python3
"""Times top-k beside torch.topk and other peers. docs/performance.md gives the method."""

import argparse
import sys
from pathlib import Path

import suite
from records import RESULTS_DIR, ResultFile, Row, speedup_table, warpsmith_command
from topk_cases import SHAPES, Case, curves, hard_cases, main_cases

# Each suite's file, and the column that it adds to the key.
SUITES = {
    "main": ("topk.csv", ()),
    "peers": ("topk-peers.csv", ("peer",)),
    "hard": ("topk-hard.csv", ("data",)),
    "solvers": ("topk-solvers.csv", ("forced",)),
}


def _parse_arguments() -> argparse.Namespace:
    parser = suite.parser(__doc__, RESULTS_DIR)
    parser.add_argument("--suite", choices=SUITES, nargs="+", default=["main"])
    parser.add_argument("--match", default="", help="only problems whose line contains this text")
    parser.add_argument("--peers", type=Path, nargs="+", default=[], help="libraries from peers/")
    parser.add_argument("--plot", type=Path, help="draw the solvers' results (.svg, .png)")
    arguments = parser.parse_args()
    if "peers" in arguments.suite and not (arguments.peers or arguments.report or arguments.list):
        parser.error("the suite 'peers' needs --peers")
    return arguments


def _cases(name: str, match: str) -> list[Case]:
    along_curves = [case for curve in curves() for case in curve.cases.values()]
    cases = {"hard": hard_cases(), "solvers": along_curves}.get(name, main_cases())
    return [case for case in dict.fromkeys(cases) if match in case.line()]


def _measure(run: suite.Run, name: str, cases: list[Case], results: ResultFile) -> None:
    for case in cases:
        run.runner.prepare(case)
        solver, _ = run.planner.outcome(case.line())
        ours = run.runner.ours_us()
        if name == "peers":
            peers = {(peer,): us for peer, us in run.runner.other_peers_us().items()}
        else:
            peers = {(case.data,) * (name == "hard"): run.runner.torch_us()}
        for more, us in peers.items():
            run.save(results, case.key() + more, suite.Times(us, case.floor_us(), *ours), solver)
    run.planner.check_no_other_plans()


def _measure_solvers(run: suite.Run, cases: list[Case], results: ResultFile) -> None:
    from topk_solvers import sweep

    for case, by_solver in sweep(cases, warpsmith_command()).items():
        run.runner.prepare(case)
        peer_us = run.runner.torch_us()
        for solver, ours_us in by_solver.items():
            times = suite.Times(peer_us, case.floor_us(), ours_us)
            run.save(results, (*case.key(), solver), times, solver)


def _summary(name: str, rows: list[Row]) -> str:
    if name == "solvers":
        from topk_solvers import tables

        return tables(rows)
    rows = [
        {**row, "regime": SHAPES.get(row["shape"], ""), "case": f"{row['dtype']}, k = {row['k']}"}
        for row in rows
    ]
    if name == "hard":
        sized = [{**row, "problem": f"{row['shape']}, k = {row['k']}"} for row in rows]
        return speedup_table(sized, "problem", "data")
    rows.sort(key=lambda row: (row["dtype"] != "fp32", int(row["k"])))
    return speedup_table(rows, "regime", "peer" if name == "peers" else "case")


def main() -> int:
    arguments = _parse_arguments()
    cases = [case for name in arguments.suite for case in _cases(name, arguments.match)]
    if not cases:
        raise SystemExit(f"no case matches '{arguments.match}'")
    if arguments.list:
        return suite.print_lines(cases)

    run = None if arguments.report else suite.Run(cases, "topk_runner", arguments.peers)
    for name in arguments.suite:
        file, more_columns = SUITES[name]
        results = ResultFile(arguments.results / file, ("shape", "dtype", "k", *more_columns), ())
        if run and name == "solvers":
            _measure_solvers(run, _cases(name, arguments.match), results)
        elif run:
            _measure(run, name, _cases(name, arguments.match), results)
        print(_summary(name, list(results.rows.values())), end="\n\n")
        if name == "solvers" and arguments.plot:
            from topk_solvers import plot

            plot(list(results.rows.values()), arguments.plot)
    return run.status if run else 0


if __name__ == "__main__":
    sys.exit(main())
