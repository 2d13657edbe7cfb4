#!/usr/bin/env python3
"""Lists the problems that the cost models are fitted to, all from the wide suite's fitting half."""

import argparse
import dataclasses
import itertools
import math
import random
from collections.abc import Iterable, Iterator

from conv_cases import SUITES, Case, Geometry, read_cases, shuffled

LONGEST_FLOOR_US = 1500
# What a compiled network asks of a layer.
_EPILOGUES = {
    "fwd": ("--moments 1", "--add_bias 1 --residual 1 --activation relu"),
    "bwd": ("--residual 1", "--saved 1 --coefficients 1 --sums 1 --activation relu"),
}
# And of a 3x3 depthwise layer between two batch norms.
_BETWEEN_NORMS = {
    "fwd": "--moments 1 --prologue 1 --prologue_activation relu6 --prologue_writes 0",
    "bwd": "--saved 1 --coefficients 1 --sums 1 --activation relu6 --prologue 1 "
    "--prologue_addend 2 --with_dw 2",
}
_GEMM_FORMS = (
    "-m {rows} -n {k} -k {c} -v 1 --add_bias 1",
    "-m {rows} -n {k} -k {c} -v 1 --add_bias 1 --preactivation 1 --activation gelu",
    "-m {rows} -n {c} -k {k}",
    "-m {rows} -n {c} -k {k} --saved 1 --sums 1 --activation gelu",
    "-m {k} -n {c} -k {rows} -u 1",
)
_TRAITS = "batch", "size", "channels", "filters", "taps", "stride", "dilation", "transposed"


def _varied(g: Geometry, rng: random.Random) -> Geometry:
    """The layer with a few of its traits drawn anew. Its y has only its channels."""
    traits = rng.sample(_TRAITS[:4], rng.randint(1, 3)) + rng.sample(_TRAITS[4:], rng.randint(0, 1))

    def scaled(trait: str, value: int, units: tuple[int, ...]) -> int:
        unit = rng.choice(units)
        drawn = max(round(value * 2 ** rng.uniform(-1.5, 1.5) / unit), 1) * unit
        return drawn if trait in traits else value

    def redrawn(trait: str, values: tuple[int, ...], choices: tuple[int, ...]) -> tuple[int, ...]:
        value = rng.choice(choices)
        pairs = zip(values, g.x[2:], strict=True)
        return tuple(value if trait in traits and side > 1 else old for old, side in pairs)

    batch = rng.choice((1, 2, 3, 4, 8, 12, 16, 32, 48, 64, 128, 256, 512))
    sides = {side: scaled("size", side, (1, 4, 8)) for side in sorted(set(g.x[2:]) - {1})}
    size = tuple(sides.get(side, 1) for side in g.x[2:])
    c, k = g.x[1] // g.groups, g.y[1] // g.groups
    units, groups = (1, 2, 4, 8, 8, 16, 32, 64), g.groups
    if groups > 1:
        groups = scaled("channels", groups, units if c == 1 else (1, 2))
    else:
        c, k = scaled("channels", c, units), scaled("filters", k, units)
    is_row = math.prod(size[:-1]) == 1
    taps = redrawn("taps", g.w[2:], (1, 2, 3, 3, 4, 5, 7) + (9, 12, 15, 17, 31) * is_row)
    dilation = redrawn("dilation", g.dilation, (2, 3, 4, 6) + (9, 16, 32, 64, 128) * is_row)
    dilation = tuple(each if t > 1 else 1 for each, t in zip(dilation, taps, strict=True))
    keeps_padding = taps == g.w[2:] and dilation == g.dilation
    same = tuple((t - 1) * d // 2 for t, d in zip(taps, dilation, strict=True))
    return Geometry(
        (batch if "batch" in traits else g.x[0], c * groups, *size),
        (0, 0, *taps),
        (0, k * groups),
        redrawn("stride", g.stride, (1, 2, 2, 2) + (4, 8) * (min(taps) >= 4 or taps[-1] >= 8)),
        g.padding if keeps_padding else same,
        dilation,
        (0,) * len(size),
        groups,
        g.transposed != ("transposed" in traits and max(taps) > 1),
        False,
    )


def variations(cases: Iterable[Case], seed: int) -> Iterator[Case]:
    """Layers like those of real networks, for the kinds that the fitting half has few of."""
    rng = random.Random(seed)
    for case in cases:
        problem = _varied(case.geometry, rng).flags()
        if min((geometry := Geometry.parse(problem)).y) > 0:
            yield dataclasses.replace(case, problem=problem, geometry=geometry)


def lines_of(kind: str, cases: Iterable[Case]) -> Iterator[str]:
    turns = itertools.count()
    for case in cases:
        g, line = case.geometry, case.line().replace(" --add_bias 1", "")
        is_fusible = case.variant.channels_last and not g.transposed
        if kind == ("dense" if g.groups == 1 else "grouped"):
            yield line
        elif kind == "fused" and is_fusible and case.direction in _EPILOGUES:
            yield f"{line} {_EPILOGUES[case.direction][next(turns) % 2]}"
            if g.groups > 1 and g.w[1:] == (1, 3, 3):
                yield f"{line} {_BETWEEN_NORMS[case.direction]}"
        elif kind == "gemm" and is_fusible and math.prod(g.w[2:]) * g.groups == 1:
            form = _GEMM_FORMS[next(turns) % len(_GEMM_FORMS)]
            yield "gemmfp16 " + form.format(rows=math.prod(g.y) // g.y[1], c=g.x[1], k=g.y[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=("dense", "grouped", "fused", "gemm"))
    parser.add_argument("count", type=int)
    parser.add_argument("--vary", type=int, metavar="SEED", help="list variations of the layers")
    arguments = parser.parse_args()
    cases: Iterable[Case] = shuffled(read_cases(SUITES["fit"]))
    if arguments.vary is not None:
        cases = variations(cases, arguments.vary)
    lines = lines_of(arguments.kind, (c for c in cases if c.floor_us() < LONGEST_FLOOR_US))
    print(*list(dict.fromkeys(lines))[: arguments.count], sep="\n")


if __name__ == "__main__":
    main()
