#!/usr/bin/env python3
"""Lists the problems that the cost models are fitted to, all from the wide suite's fitting half."""

import argparse
import itertools
import math
from collections.abc import Iterator

from conv_cases import SUITES, Case, read_cases, shuffled

LONGEST_FLOOR_US = 1500
# What a compiled network asks of a layer.
_EPILOGUES = {
    "fwd": ("--moments 1", "--add_bias 1 --residual 1 --activation relu"),
    "bwd": ("--residual 1", "--saved 1 --coefficients 1 --sums 1 --activation relu"),
}
_GEMM_FORMS = (
    "-m {rows} -n {k} -k {c} -v 1 --add_bias 1",
    "-m {rows} -n {k} -k {c} -v 1 --add_bias 1 --preactivation 1 --activation gelu",
    "-m {rows} -n {c} -k {k}",
    "-m {rows} -n {c} -k {k} --saved 1 --sums 1 --activation gelu",
    "-m {k} -n {c} -k {rows} -u 1",
)


def _lines(kind: str, cases: list[Case]) -> Iterator[str]:
    turns = itertools.count()
    for case in cases:
        g, line = case.geometry, case.line().replace(" --add_bias 1", "")
        is_fusible = case.variant.channels_last and not g.transposed
        if kind == ("dense" if g.groups == 1 else "grouped"):
            yield line
        elif kind == "fused" and is_fusible and case.direction in _EPILOGUES:
            yield f"{line} {_EPILOGUES[case.direction][next(turns) % 2]}"
        elif kind == "gemm" and is_fusible and math.prod(g.w[2:]) * g.groups == 1:
            form = _GEMM_FORMS[next(turns) % len(_GEMM_FORMS)]
            yield "gemmfp16 " + form.format(rows=math.prod(g.y) // g.y[1], c=g.x[1], k=g.y[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=("dense", "grouped", "fused", "gemm"))
    parser.add_argument("count", type=int)
    arguments = parser.parse_args()
    cases = [c for c in shuffled(read_cases(SUITES["fit"])) if c.floor_us() < LONGEST_FLOOR_US]
    print(*list(dict.fromkeys(_lines(arguments.kind, cases)))[: arguments.count], sep="\n")


if __name__ == "__main__":
    main()
