"""The cases of the convolution benchmark: each line of a suite, by variant and direction."""

import itertools
import math
import random
from dataclasses import dataclass
from pathlib import Path

from records import BYTES_PER_US, MIN_FLOOR_US, Key

SUITES = {
    name: Path(__file__).with_name(file)
    for name, file in (("tuned", "conv.txt"), ("fit", "conv-fit.txt"), ("test", "conv-test.txt"))
}
SAMPLE_SEED = 20261225
KEY_COLUMNS = ("group", "problem", "variant", "direction")
DIRECTIONS = {"fwd": 1, "bwd": 2, "wrw": 4}  # With their bits in -F.

Sizes = tuple[int, ...]

# By axis: depth, height, width.
_SIZE, _TAPS = ("--in_d", "-H", "-W"), ("--fil_d", "-y", "-x")
_PADDING, _STRIDE = ("--pad_d", "-p", "-q"), ("--conv_stride_d", "-u", "-v")
_DILATION, _OUTPUT_PADDING = ("--dilation_d", "-l", "-j"), ("--trans_output_pad_d", "-Y", "-X")
_BIAS = " --add_bias 1"


@dataclass(frozen=True)
class Variant:
    name: str
    command: str
    dtype: str  # PyTorch's name.
    element_bytes: int
    flops_per_us: float
    # The most by which two right outputs differ, as a share of their root mean square.
    tolerance: float
    channels_last: bool = False
    tf32: bool = False


VARIANTS = {
    variant.name: variant
    for variant in (
        Variant("fp16-nhwc", "convfp16", "float16", 2, 798e6, 1e-3, channels_last=True),
        Variant("bf16-nchw", "convbfp16", "bfloat16", 2, 798e6, 8e-3),
        Variant("tf32-nchw", "conv", "float32", 4, 400e6, 2e-3, tf32=True),
        Variant("fp32-nchw", "conv", "float32", 4, 60e6, 5e-5),
    )
}


@dataclass(frozen=True)
class Geometry:
    x: Sizes
    w: Sizes
    y: Sizes
    stride: Sizes
    padding: Sizes
    dilation: Sizes
    output_padding: Sizes
    groups: int
    transposed: bool
    bias: bool

    @staticmethod
    def parse(problem: str) -> "Geometry":
        """Of a line that spells out every size, as those of the suites do."""
        words = problem.split()
        flags = dict(zip(words[::2], words[1::2], strict=True))
        rank, transposed = int(flags.get("--spatial_dim", 2)), flags.get("-m") == "trans"
        size, taps, padding, stride, dilation, extra = (
            tuple(int(flags.get(name, 0)) for name in names[-rank:])
            for names in (_SIZE, _TAPS, _PADDING, _STRIDE, _DILATION, _OUTPUT_PADDING)
        )
        reach = (d * (t - 1) + 1 - 2 * p for d, t, p in zip(dilation, taps, padding, strict=True))
        out = (
            (i - 1) * s + r + e if transposed else (i - r) // s + 1
            for i, r, s, e in zip(size, reach, stride, extra, strict=True)
        )
        n, c, k, groups = (int(flags[name]) for name in ("-n", "-c", "-k", "-g"))
        filters = (c, k // groups) if transposed else (k, c // groups)
        shapes = (n, c, *size), (*filters, *taps), (n, k, *out)
        bias = problem.endswith(_BIAS)
        return Geometry(*shapes, stride, padding, dilation, extra, groups, transposed, bias)

    def flags(self) -> str:
        """What parse() reads."""

        def axes(names: tuple[str, ...], values: Sizes) -> str:
            pairs = zip(names[-len(values) :], values, strict=True)
            return " ".join(f"{name} {value}" for name, value in pairs)

        parts = [f"-n {self.x[0]} -c {self.x[1]}", axes(_SIZE, self.x[2:]), f"-k {self.y[1]}"]
        parts += [axes(_TAPS, self.w[2:]), axes(_PADDING, self.padding), axes(_STRIDE, self.stride)]
        parts += [axes(_DILATION, self.dilation), f"-g {self.groups}"]
        parts += ["--spatial_dim 3"] * (len(self.stride) == 3)
        parts += ["-m trans", axes(_OUTPUT_PADDING, self.output_padding)] * self.transposed
        return " ".join(parts) + _BIAS * self.bias

    def x_elements_used(self) -> int:
        """A stride larger than the filter steps over some inputs."""
        axes = zip(self.x[2:], self.y[2:], self.w[2:], strict=True)
        return self.x[0] * self.x[1] * math.prod(min(i, o * t) for i, o, t in axes)

    def flops(self) -> int:
        return 2 * math.prod(self.x if self.transposed else self.y) * math.prod(self.w[1:])


@dataclass(frozen=True)
class Case:
    group: str
    problem: str
    variant: Variant
    direction: str
    geometry: Geometry

    def key(self) -> Key:
        return self.group, self.problem, self.variant.name, self.direction

    def line(self) -> str:
        """As the `warpsmith` command takes it."""
        flags = self.problem if self.direction == "fwd" else self.problem.removesuffix(_BIAS)
        line = f"{self.variant.command} {flags} -F {DIRECTIONS[self.direction]}"
        if self.variant.channels_last:
            layout = "NHWC" if len(self.geometry.x) == 4 else "NDHWC"
            line += "".join(f" --{tensor}_layout {layout}" for tensor in ("in", "fil", "out"))
        return f"{line} --tf32 1" if self.variant.tf32 else line

    def shapes(self) -> tuple[Sizes, Sizes, Sizes]:
        """Of the two inputs, in the order of our calls, then of the result."""
        x, w, y = self.geometry.x, self.geometry.w, self.geometry.y
        return {"fwd": (x, w, y), "bwd": (y, w, x), "wrw": (y, x, w)}[self.direction]

    def floor_us(self) -> float:
        g = self.geometry
        x_elements = math.prod(g.x) if self.direction == "bwd" else g.x_elements_used()
        moved = (x_elements + math.prod(g.w) + math.prod(g.y)) * self.variant.element_bytes
        return max(moved / BYTES_PER_US, g.flops() / self.variant.flops_per_us, MIN_FLOOR_US)


def read_cases(path: Path = SUITES["tuned"]) -> list[Case]:
    cases = []
    group = ""
    for line in map(str.strip, path.read_text().splitlines()):
        if line.startswith("## "):
            group = line.removeprefix("## ")
        elif line and not line.startswith("#"):
            problem, mask = line.removeprefix("MIOpenDriver ").removeprefix("conv ").split(" -F ")
            geometry = Geometry.parse(problem)
            cases += [
                Case(group, problem, variant, direction, geometry)
                for variant in VARIANTS.values()
                for direction, bit in DIRECTIONS.items()
                if int(mask) == 0 or int(mask) & bit
            ]
    return cases


def shuffled(cases: list[Case]) -> list[Case]:
    """By a fixed seed, taking from each group in turn, so that any first part is a fair sample."""
    groups: dict[str, list[Case]] = {}
    for case in random.Random(SAMPLE_SEED).sample(cases, len(cases)):
        groups.setdefault(case.group, []).append(case)
    return [case for turn in itertools.zip_longest(*groups.values()) for case in turn if case]
