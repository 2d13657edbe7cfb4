#!/usr/bin/env python3
"""Refits the cost models' constants to timed sweeps. docs/tuning.md gives the method."""

import argparse
import lzma
import os
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parent.parent
SWEEPS = ROOT / "bench/results/sweeps-h100.txt.xz"

Floats = NDArray[np.float64]

# Errors are natural logarithms of an estimate over a time.
_ROBUST_FROM = 0.1  # A larger error counts by its size, not by its square.
_SHARED_WEIGHT = 0.3  # What all of a problem's configs have in common changes no pick.
_SLOWNESS_POWER = 1.5  # A config this much slower than the best matters that much less.
_MISPICK_WEIGHT = 20  # For each unit of time that a wrong pick loses.
_GRAVE_LOSS = 0.15  # A larger one counts by its square.
_PRIOR_WEIGHT = 0.4  # Holds a constant that the sweeps say little about near its present value.
_LEAST_CONFIGS = 20  # A constant that moves fewer estimates stays as it is.
_PICK_MARGIN = 0.04
_LONGEST_STEP = 0.5
_DERIVATIVE_STEP = 0.02


@dataclass(frozen=True)
class Constant:
    file: str
    line: int
    value: float


@dataclass(frozen=True)
class Timing:
    problem: str
    candidate: str  # solver:config
    time_us: float

    @property
    def solver(self) -> str:
        return self.candidate.partition(":")[0]


def read_sweeps(path: Path) -> list[Timing]:
    """A problem's line is followed by an indented line for each config: its time and its name.

    A later sweep of a problem replaces an earlier one.
    """
    data = path.read_bytes()
    sweeps: dict[str, list[Timing]] = {}
    problem = ""
    for line in (lzma.decompress(data) if path.suffix == ".xz" else data).decode().splitlines():
        if line.startswith(" "):
            time_us, candidate = line.split()
            sweeps[problem].append(Timing(problem, candidate, float(time_us)))
        else:
            sweeps[problem := line] = []
    return [timing for timings in sweeps.values() for timing in timings]


class Models:
    """The library's estimates for those of the timed configs that it still accepts."""

    def __init__(self, timings: Sequence[Timing]) -> None:
        build = Path(os.environ.get("WARPSMITH_BUILD_DIR", ROOT / "build"))
        self._process = subprocess.Popen(
            [build / "bin/fit_estimate"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        places = (re.split("[:=]", word) for word in self._ask("constants"))
        self.constants = [Constant(file, int(line), float(value)) for file, line, value in places]
        self.timings = [t for t in timings if self._ask(f"add {t.candidate} {t.problem}") == ["1"]]
        self.times = np.log([timing.time_us for timing in self.timings])
        self.problems = np.unique([t.problem for t in self.timings], return_inverse=True)[1]
        solvers = np.array([timing.solver for timing in self.timings])
        self.rows = {str(name): np.flatnonzero(solvers == name) for name in np.unique(solvers)}
        self.values = np.log([constant.value for constant in self.constants])

    def close(self) -> None:
        self._process.communicate()

    def _ask(self, request: str) -> list[str]:
        assert self._process.stdin and self._process.stdout
        print(request, file=self._process.stdin, flush=True)
        if not (answer := self._process.stdout.readline()):
            raise SystemExit(f"the cost models did not answer '{request[:200]}'")
        return answer.split()

    def estimates_of(self, solver: str, values: Floats) -> Floats:
        request = f"estimate {solver} {' '.join(map(str, np.exp(values)))}"
        return np.log(np.array(self._ask(request), dtype=np.float64))

    def estimates(self, values: Floats) -> Floats:
        estimates = np.empty(len(self.timings))
        for solver, rows in self.rows.items():
            estimates[rows] = self.estimates_of(solver, values)
        return estimates

    def corrected_estimates(self) -> Floats:
        """What the library picks by: with the convolutions' trees."""
        estimates = np.empty(len(self.timings))
        for solver, rows in self.rows.items():
            estimates[rows] = np.log(np.array(self._ask(f"corrected {solver}"), dtype=np.float64))
        return estimates

    def traits_of(self, solver: str) -> tuple[list[str], Floats]:
        """Their names, and their values for each of a convolution solver's rows."""
        words = np.array(self._ask(f"traits {solver}")).reshape(len(self.rows[solver]) + 1, -1)
        return words[0].tolist(), words[1:].astype(np.float64)

    def least(self, numbers: Floats) -> NDArray[np.intp]:
        """The row of each problem that has its least number."""
        order = np.lexsort((numbers, self.problems))
        return order[np.unique(self.problems[order], return_index=True)[1]]

    def regrets(self, estimates: Floats) -> Floats:
        """For each problem, the time of the pick over that of its fastest config."""
        regrets: Floats = np.exp(
            self.times[self.least(estimates)] - self.times[self.least(self.times)]
        )
        return regrets


class Fitter:
    """Gauss-Newton on the logarithms of the constants, reweighted towards the wrong picks."""

    def __init__(
        self, models: Models, least_configs: int = _LEAST_CONFIGS, held: Sequence[str] = ()
    ) -> None:
        self._models, self._least_configs, self._held = models, least_configs, set(held)
        self._best = models.least(models.times)[models.problems]
        self._slowness = models.times - models.times[self._best]
        self._weights = np.exp(-_SLOWNESS_POWER * self._slowness)
        self._relevant = {solver: self._constants_of(solver) for solver in models.rows}

    def _constants_of(self, solver: str) -> list[int]:
        """Those that its estimates may depend on, found a file at a time."""
        models = self._models
        files = np.array([constant.file for constant in models.constants])
        estimates = models.estimates_of(solver, models.values)
        steps = np.random.default_rng(0).uniform(0.1, 0.2, len(files))

        def matters(file: str) -> bool:
            moved = models.estimates_of(solver, models.values + steps * (files == file))
            return not np.array_equal(moved, estimates)

        return list(np.flatnonzero(np.isin(files, [*filter(matters, set(files) - self._held)])))

    def _jacobian(self, values: Floats, estimates: Floats) -> Floats:
        jacobian = np.zeros((len(estimates), len(values)))
        for solver, rows in self._models.rows.items():
            for index in self._relevant[solver]:
                moved = values + _DERIVATIVE_STEP * (np.arange(len(values)) == index)
                change = self._models.estimates_of(solver, moved) - estimates[rows]
                jacobian[rows, index] = change / _DERIVATIVE_STEP
            self._relevant[solver] = list(np.flatnonzero(np.abs(jacobian[rows]).max(axis=0) > 1e-9))
        jacobian[:, np.count_nonzero(jacobian, axis=0) < self._least_configs] = 0
        return jacobian

    def _terms(self, by_row: Floats) -> Floats:
        """Each row by itself, and then against its problem's fastest."""
        return np.concatenate([_SHARED_WEIGHT * by_row, by_row - by_row[self._best]])

    def step(self, values: Floats, estimates: Floats) -> Floats:
        """Where a linear model of the estimates has its least loss."""
        models = self._models
        jacobian = self._jacobian(values, estimates)
        errors, slopes = self._terms(estimates - models.times), self._terms(jacobian)
        step = np.zeros_like(values)
        for _ in range(8):
            moved = estimates + jacobian @ step
            # How near each config comes to being picked ahead of the fastest.
            danger = 1 / (1 + np.exp(np.clip((moved - moved[self._best]) / _PICK_MARGIN, -30, 30)))
            loss = np.minimum(self._slowness, 0.7)
            mispick = _MISPICK_WEIGHT * danger * loss * (1 + loss / _GRAVE_LOSS)
            weights = np.concatenate([self._weights, self._weights + mispick])
            weights = weights / np.maximum(np.abs(errors + slopes @ step) / _ROBUST_FROM, 1)
            weighted = slopes.T * weights
            normal = weighted @ slopes + 3 * _PRIOR_WEIGHT * np.eye(len(values))
            gradient = weighted @ errors + _PRIOR_WEIGHT * (values - models.values)
            step = (step - np.linalg.solve(normal, gradient)) / 2
        return values + np.clip(step, -_LONGEST_STEP, _LONGEST_STEP)


def rewrite(constants: Sequence[Constant], values: Floats) -> None:
    for constant, value in zip(constants, values, strict=True):
        if np.isclose(value, constant.value, rtol=0.01):
            continue
        path = ROOT / constant.file
        lines = path.read_text().split("\n")
        match = re.search(r"Fitted(?: \w+)?\{([\d.e+-]+)\}", lines[constant.line - 1])
        if not match or float(match[1]) != constant.value:
            raise SystemExit(f"{constant.file}:{constant.line} has changed since the last build")
        number = np.format_float_positional(value, 3, fractional=False, trim="-")
        line = match.string
        lines[constant.line - 1] = line[: match.start(1)] + number + line[match.end(1) :]
        path.write_text("\n".join(lines))


def summary(regrets: Floats) -> str:
    mean, high = np.exp(np.log(regrets).mean()), np.quantile(regrets, 0.95)
    return (
        f"{len(regrets)} problems: the pick takes {mean:.3f} times the best in geometric mean, "
        f"{high:.2f} at the 95th percentile and {regrets.max():.2f} at worst"
    )


def report(models: Models, estimates: Floats, worst: int) -> None:
    picks, bests = models.least(estimates), models.least(models.times)
    wins = Counter(models.timings[row].solver for row in bests)
    print(f"{'solver':<26}{'configs':>8}{'wins':>6}{'estimate/time':>15}{'spread':>8}")
    for solver, rows in models.rows.items():
        errors = estimates[rows] - models.times[rows]
        bias, spread = np.exp([errors.mean(), errors.std()])
        print(f"{solver:<26}{len(rows):>8}{wins[solver]:>6}{bias:>15.2f}{spread:>8.2f}")
    regrets = models.regrets(estimates)
    for problem in np.argsort(-regrets)[:worst]:
        print(f"{regrets[problem]:.2f}  {models.timings[picks[problem]].problem}")
        for row in (picks[problem], bests[problem]):
            timing = models.timings[row]
            print(
                f"    {timing.time_us:g} us, not {np.exp(estimates[row]):.3g}: {timing.candidate}"
            )
    print(summary(regrets))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweeps", nargs="?", type=Path, default=SWEEPS)
    parser.add_argument("--steps", type=int, default=0, help="0 only judges the present constants")
    parser.add_argument("--write", action="store_true", help="put the new values in the sources")
    parser.add_argument(
        "--least-configs",
        type=int,
        default=_LEAST_CONFIGS,
        help="that a constant must move to be fitted",
    )
    parser.add_argument(
        "--hold", action="append", default=[], metavar="FILE", help="whose constants stay"
    )
    parser.add_argument("--worst", type=int, default=5, help="how many wrong picks to show")
    arguments = parser.parse_args()
    timings = read_sweeps(arguments.sweeps)
    models = Models(timings)
    print(f"{len(models.constants)} constants; {len(models.timings)} of {len(timings)} configs")
    values, fitter = models.values, Fitter(models, arguments.least_configs, arguments.hold)
    estimates = models.estimates(values)
    for _ in range(arguments.steps):
        print(summary(models.regrets(estimates)), flush=True)
        values = fitter.step(values, estimates)
        estimates = models.estimates(values)
    report(models, estimates, arguments.worst)
    models.close()
    if arguments.write:
        rewrite(models.constants, np.exp(values))
    return 0


if __name__ == "__main__":
    sys.exit(main())
