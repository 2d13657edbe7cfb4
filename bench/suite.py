"""What the benchmarks of single operations share: their options, and the loop over their cases."""

import argparse
import importlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

from records import Key, ResultFile, Row


class Case(Protocol):
    def key(self) -> Key: ...
    def line(self) -> str: ...


class NamedCase(Case, Protocol):
    def words(self) -> set[str]: ...


_C = TypeVar("_C", bound=Case)
_N = TypeVar("_N", bound=NamedCase)


class Times(NamedTuple):
    peer_us: float
    floor_us: float
    ours_us: float | None  # None, with a failure, if ours did not run or was wrong.
    failure: str = ""


def parser(description: str | None, results: Path | None) -> argparse.ArgumentParser:
    """`results` is the default of --csv or, for a benchmark with several files, of --results."""
    made = argparse.ArgumentParser(description=description)
    if results is not None and not results.suffix:
        made.add_argument("--results", type=Path, default=results, help="the results' folder")
    else:
        made.add_argument("--csv", type=Path, default=results, help="the results' file")
    made.add_argument("--list", action="store_true", help="print the cases' lines")
    made.add_argument("--report", action="store_true", help="summarise the results; run nothing")
    return made


def print_lines(cases: Iterable[Case]) -> int:
    print(*dict.fromkeys(case.line() for case in cases), sep="\n")
    return 0


class Run:
    """Plans the cases, and then has the `Runner` of the named module time them."""

    def __init__(self, cases: Iterable[Case], module: str, *runner_arguments: Any) -> None:
        from compiling import ParallelPlanner

        self.planner = ParallelPlanner(dict.fromkeys(case.line() for case in cases))
        # Importing PyTorch takes seconds, which the compiler's threads put to use.
        runner_type = importlib.import_module(module).Runner
        self.planner.wait()
        self.runner: Any = runner_type(*runner_arguments)
        self.status = 0  # For the process: 1 once a case has failed.

    def measure(
        self, cases: Sequence[_C], results: ResultFile, times: Callable[[_C, str], Times]
    ) -> None:
        """`times` is also told why a case has no plan, if it has none."""
        for case in {case.key(): case for case in cases}.values():
            solver, failure = self.planner.outcome(case.line())
            self.save(results, case.key(), times(case, failure), solver)

    def save(self, results: ResultFile, key: Key, times: Times, solver: str) -> None:
        peer_us, floor_us, ours_us, failure = times
        results.save(key, peer_us, floor_us, ours_us, solver, self.runner.gpu)
        if ours_us is None:
            self.status = 1
        ours = f"FAILED: {failure}" if ours_us is None else f"{ours_us:.1f} us"
        print(*key, f"{solver}: {ours}, peer {peer_us:.1f}, floor {floor_us:.1f}", flush=True)


def run_by_words(
    options: argparse.ArgumentParser,
    known: Sequence[_N],
    key_columns: Sequence[str],
    module: str,
    report: Callable[[dict[_N, Row]], str],
) -> int:
    """The whole of a benchmark whose cases are chosen by words, as `gemm.py 4096 bf16`."""
    options.add_argument("words", nargs="*", help="only the cases that have all of these")
    arguments = options.parse_args()
    words = {word.lower() for word in arguments.words}
    cases = [case for case in known if words <= case.words()]
    if not cases:
        names = sorted({word for case in known for word in case.words() if word[:1].isalpha()})
        raise SystemExit(
            f"no case has all of {', '.join(sorted(words))}; a word must be a shape or one of "
            + ", ".join(names)
        )
    if arguments.list:
        return print_lines(cases)
    results = ResultFile(arguments.csv, key_columns, (case.key() for case in known))
    run = None if arguments.report else Run(cases, module)
    if run:
        run.measure(cases, results, run.runner.measure)
        run.planner.check_no_other_plans()
    print(report({case: results.rows[case.key()] for case in cases if case.key() in results.rows}))
    return run.status if run else 0
