"""The count of what ran where."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from warpsmith import _plans
from warpsmith._native import Tally


class ReportRow(NamedTuple):
    operation: str
    problem: str  # A line for the `warpsmith` command or, if we cannot run it, the tensors' shapes.
    ran_on: str  # "warpsmith" or "pytorch".
    detail: str  # Our solver, or why the call was PyTorch's.
    calls: int


class Timing(NamedTuple):
    """The GPU's time for one call of an operator, which may have several of our operations."""

    operations: tuple[str, ...]
    problems: tuple[str, ...]
    warpsmith_us: float
    pytorch_us: float


class Report(tuple[ReportRow, ...]):
    """A row for each problem, in the order of first calls. Prints as a table of their totals."""

    timings: tuple[Timing, ...] = ()  # Of the calls that both sides have been timed on.

    def __repr__(self) -> str:
        if not self:
            return "No call has reached Warpsmith."
        totals: Counter[tuple[str, str, str]] = Counter()
        for row in self:
            totals[row.operation, row.ran_on, row.detail] += row.calls
        width = max(len(row.operation) for row in self)
        lines = [f"{'operation':{width}}  {'calls':>7}  {'ran on':9}  solver, or reason"]
        for (operation, ran_on, detail), calls in sorted(totals.items()):
            lines.append(f"{operation:{width}}  {calls:7}  {ran_on:9}  {detail}")
        ours = sum(row.calls for row in self if row.ran_on == "warpsmith")
        lines.append(f"{ours} of {totals.total()} calls ran on Warpsmith")
        if self.timings:
            lines += ["", f"{'ours, us':>10}  {'PyTorch':>10}  measured on"]
        for operations, problems, ours_us, theirs_us in self.timings:
            lines.append(
                f"{ours_us:10.1f}  {theirs_us:10.1f}  {', '.join(operations)}: {problems[0]}"
            )
        return "\n".join(lines)


_tallies: dict[tuple[str, str, str, str], Tally] = {}
_timings: dict[tuple[tuple[str, str], ...], Timing] = {}


def tally(operation: str, problem: str, ran_on: str, detail: str) -> Tally:
    """The count of a row, whose add() counts a call."""
    key = operation, problem, ran_on, detail
    if key not in _tallies and len(_tallies) >= _plans.CACHE_SIZE:
        key = operation, "", ran_on, detail if ran_on == "warpsmith" else "various reasons"
    return _tallies.setdefault(key, Tally())


def record_times(problems: Sequence[tuple[str, str]], ours_us: float, theirs_us: float) -> None:
    """Each problem is an operation's name and its line."""
    if len(_timings) < _plans.CACHE_SIZE:
        operations, lines = zip(*problems, strict=True)
        _timings[tuple(problems)] = Timing(operations, lines, ours_us, theirs_us)


def report(*, reset: bool = False) -> Report:
    """What ran where, since the start or the last reset. Replays of a CUDA graph are not seen."""
    counts = [(key, each.read(reset)) for key, each in list(_tallies.items())]
    rows = Report(ReportRow._make((*key, calls)) for key, calls in counts if calls)
    ran = {(row.operation, row.problem) for row in rows}
    rows.timings = tuple(each for key, each in list(_timings.items()) if key[0] in ran)
    return rows
