"""The count of what ran where."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from warpsmith import _plans


class ReportRow(NamedTuple):
    operation: str
    problem: str  # A line for the `warpsmith` command or, if we cannot run it, the tensors' shapes.
    ran_on: str  # "warpsmith" or "pytorch".
    detail: str  # Our solver, or why the call was PyTorch's.
    calls: int


class Report(tuple[ReportRow, ...]):
    """A row for each problem, in the order of first calls. Prints as a table of their totals."""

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
        return "\n".join([*lines, f"{ours} of {totals.total()} calls ran on Warpsmith"])


@dataclass(slots=True)
class Tally:
    calls: int = 0


_tallies: dict[tuple[str, str, str, str], Tally] = {}


def tally(operation: str, problem: str, ran_on: str, detail: str) -> Tally:
    key = operation, problem, ran_on, detail
    if key not in _tallies and len(_tallies) >= _plans.CACHE_SIZE:
        key = operation, "", ran_on, detail if ran_on == "warpsmith" else "various reasons"
    return _tallies.setdefault(key, Tally())


def report(*, reset: bool = False) -> Report:
    """What ran where, since the start or the last reset. Replays of a CUDA graph are not seen."""
    tallies = list(_tallies.items())
    rows = [ReportRow._make((*key, each.calls)) for key, each in tallies if each.calls]
    if reset:
        for _, each in tallies:
            each.calls = 0
    return Report(rows)
