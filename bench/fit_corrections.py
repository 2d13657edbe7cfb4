#!/usr/bin/env python3
"""Learns what the convolutions' cost models get wrong. docs/architecture.md gives the method."""

import argparse
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
from numpy.typing import NDArray

from fit import ROOT, SWEEPS, Floats, Models, read_sweeps, report, summary

TREES = ROOT / "src/ops/conv/solvers/corrections/trees.inc"

_HEADER = "// Written by bench/fit_corrections.py, a tree on each line.\n// clang-format off"
_LEAST_FACTOR = 0.75  # As in corrected.cpp.
_LEAST_CONFIGS = 60
_CONFIGS_PER_TREE, _LEAST_TREES, _MOST_TREES = 12, 20, 160
# What differs between a solver's configs for one problem decides the pick, so it counts more.
_DIFFERENCE_WEIGHT = 2
_BOOSTING = {
    "num_leaves": 12,
    "min_data_in_leaf": 5,
    "min_data_in_bin": 1,
    "max_bin": 63,
    "lambda_l2": 2,
    "learning_rate": 0.15,
    "feature_fraction": 0.5,
    "boost_from_average": False,
    "deterministic": True,
    "num_threads": 1,
    "verbose": -1,
}


@dataclass(frozen=True)
class Samples:
    """One solver's. A name is as the C++ spells it."""

    rows: NDArray[np.intp]
    names: list[str]
    features: Floats
    errors: Floats
    problems: NDArray[np.intp]

    @staticmethod
    def of(models: Models, estimates: Floats, solver: str) -> "Samples":
        rows = models.rows[solver]
        names, traits = models.traits_of(solver)
        configs = [dict(re.findall(r"(\w+)=(\d+)", models.timings[row].candidate)) for row in rows]
        fields = sorted({field for config in configs for field in config})
        values = np.array([[float(config.get(field, 0)) for field in fields] for config in configs])
        names = [f"t.{name}" for name in names] + fields
        errors = (models.times - estimates)[rows]
        return Samples(rows, names, np.hstack([traits, values]), errors, models.problems[rows])

    def boost(self, chosen: NDArray[np.bool_]) -> Any:
        trees = int(np.clip(chosen.sum() // _CONFIGS_PER_TREE, _LEAST_TREES, _MOST_TREES))
        errors = self.errors[chosen]
        _, problems, counts = np.unique(
            self.problems[chosen], return_inverse=True, return_counts=True
        )

        def derivatives(corrections: Floats, _: Any) -> tuple[Floats, Floats]:
            left = corrections - errors
            differences = left - (np.bincount(problems, left) / counts)[problems]
            curvatures = 1 + _DIFFERENCE_WEIGHT * (1 - 1 / counts[problems])
            return left + _DIFFERENCE_WEIGHT * differences, curvatures

        data = lightgbm.Dataset(self.features[chosen], errors)
        return lightgbm.train(_BOOSTING | {"objective": derivatives}, data, trees)


def cross_validated(models: Models, samples: dict[str, Samples], folds: int) -> Floats:
    """Each row's correction by trees that have seen no layer with the same channel counts."""
    channels = (sorted(re.findall(r"-[ck] (\d+)", timing.problem)) for timing in models.timings)
    fold_of = np.array([zlib.crc32(" ".join(pair).encode()) % folds for pair in channels])
    corrections = np.zeros(len(models.timings))
    for each in samples.values():
        for fold in range(folds):
            held = fold_of[each.rows] == fold
            if held.any() and not held.all():
                corrections[each.rows[held]] = each.boost(~held).predict(each.features[held])
    return np.maximum(corrections, np.log(_LEAST_FACTOR))


def _expression(node: dict[str, Any], names: list[str]) -> str:
    if "leaf_value" in node:
        return str(round(1000 * node["leaf_value"]))
    left, right = (_expression(node[side], names) for side in ("left_child", "right_child"))
    if left == right:
        return left
    # LightGBM parts 0 from the positive numbers at 1e-35.
    threshold = node["threshold"] * (node["threshold"] > 1e-30)
    test = f"{names[node['split_feature']]} <= {threshold:.4g}"
    return f"{test} ? {f'({left})' if '?' in left else left} : {right}"


def source_of(solver: str, samples: Samples) -> Iterator[str]:
    booster = samples.boost(np.ones(len(samples.rows), dtype=bool))
    trees = booster.dump_model()["tree_info"]
    yield f'{{"{solver}", [](const Traits& t, [[maybe_unused]] const Config& config) {{'
    for name, uses in zip(samples.names, booster.feature_importance(), strict=True):
        if uses and not name.startswith("t."):
            yield f'  const double {name} = config.value_or("{name}", 0);'
    yield "  int sum = 0;"
    yield from (f"  sum += {_expression(tree['tree_structure'], samples.names)};" for tree in trees)
    yield "  return sum;\n}},"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweeps", nargs="?", type=Path, default=SWEEPS)
    parser.add_argument("--folds", type=int, default=0, help="judge by cross-validation")
    parser.add_argument("--worst", type=int, default=5, help="how many wrong picks to show")
    parser.add_argument("--write", action="store_true", help=f"replace {TREES.name}")
    arguments = parser.parse_args()
    convolutions = (t for t in read_sweeps(arguments.sweeps) if t.problem.startswith("conv"))
    models = Models([t for t in convolutions if "--prologue" not in t.problem])
    estimates = models.estimates(models.values)
    samples = {
        solver: Samples.of(models, estimates, solver)
        for solver, rows in models.rows.items()
        if len(rows) >= _LEAST_CONFIGS
    }
    print("Without trees,", summary(models.regrets(estimates)))
    print("With the built ones,", summary(models.regrets(models.corrected_estimates())))
    if arguments.folds > 1:
        corrections = cross_validated(models, samples, arguments.folds)
        report(models, estimates + corrections, arguments.worst)
    models.close()
    if arguments.write:
        lines = [line for solver, each in samples.items() for line in source_of(solver, each)]
        TREES.write_text("\n".join([_HEADER, *lines, ""]))


if __name__ == "__main__":
    main()
