"""Top-k, sort and k-th value problems drawn by seed. Needs no GPU."""

import math
import random
from typing import NamedTuple

from records import BYTES_PER_US, MIN_FLOOR_US

OPERATIONS = ("topk", "sort", "kthvalue")
# The kernels and cost models were tuned to the draws of seeds below 10, 1618, 2027 and 3141, and to
# no others.
REPORTED_SEED = 4669
# Top-k's shapes vary in k too, and so take more draws for as steady a mean.
REPORTED_COUNTS = {"topk": 128, "sort": 64, "kthvalue": 64}
ELEMENT_BYTES = {"fp32": 4, "bf16": 2, "fp16": 2, "int32": 4, "int64": 8, "fp64": 8}
_TYPE_WEIGHTS = (8, 6, 3, 1, 1, 1)
_INDEX_BYTES = 8


class Case(NamedTuple):
    operation: str
    sizes: tuple[int, ...]
    dim: int
    dtype: str
    k: int  # A sort's is the length.

    def length(self) -> int:
        return self.sizes[self.dim]

    def rows(self) -> int:
        return math.prod(self.sizes) // self.length()

    def key(self) -> tuple[str, ...]:
        return (
            self.operation,
            "x".join(map(str, self.sizes)),
            str(self.dim),
            self.dtype,
            str(self.k),
        )

    def line(self) -> str:
        _, shape, *_ = self.key()
        line = f"{self.operation} --shape {shape} --dtype {self.dtype} --dim {self.dim}"
        return line if self.operation == "sort" else f"{line} -k {self.k}"

    def regime(self) -> str:
        if self.dim != len(self.sizes) - 1:
            return "an inner or first dimension"
        if self.length() <= 512:
            return "rows up to 512"
        return "rows up to 16,384" if self.length() <= 16384 else "longer rows"

    def type_group(self) -> str:
        return f"{8 * ELEMENT_BYTES[self.dtype]}-bit"

    def floor_us(self) -> float:
        size, written = ELEMENT_BYTES[self.dtype], 1 if self.operation == "kthvalue" else self.k
        moved = self.rows() * (self.length() * size + written * (size + _INDEX_BYTES))
        return max(moved / BYTES_PER_US, MIN_FLOOR_US)


def _draw(operation: str, source: random.Random) -> Case:
    def between(least: float, most: float) -> int:
        """Each octave is as likely as another."""
        return round(least * math.pow(most / least, source.random()))

    def size(least: float, most: float) -> int:
        """Half of all sizes are round, as a network's are."""
        value = between(least, most)
        unit = 1 << max(value.bit_length() - 3, 0)
        return value // unit * unit if source.random() < 0.5 else value

    elements = between(2**16, 2**26)
    length = size(16, min(elements, 2**25))
    rows = size(elements / length / 1.01, elements / length)
    place = source.random() if rows > 1 else 1
    sizes: tuple[int, ...]
    if place < 0.1 and rows >= 16:
        inner = size(4, rows / 2)
        sizes, dim = (rows // inner, length, inner), 1
    elif place < 0.25:
        sizes, dim = (length, rows), 0
    else:
        sizes, dim = (rows, length), 1
    (dtype,) = source.choices(tuple(ELEMENT_BYTES), _TYPE_WEIGHTS)
    ks = {"topk": between(1, length), "sort": length, "kthvalue": source.randint(1, length)}
    return Case(operation, sizes, dim, dtype, ks[operation])


def drawn_cases(operation: str, seed: int, count: int) -> list[Case]:
    """A smaller count gives the first of a larger one's."""
    source = random.Random(f"{operation} {seed}")
    return [_draw(operation, source) for _ in range(count)]


def named_cases() -> list[Case]:
    """Uses that draws seldom meet."""
    return [
        Case("topk", sizes, dim, dtype, k)
        for sizes, dim, k in (
            ((256, 150000), 1, 15000),
            ((1, 25000000), 1, 250000),
            ((1, 25000000), 1, 12500000),
            ((1000000, 64), 1, 8),
            ((16384, 2048), 0, 8),
            ((16384, 2048), 0, 256),
        )
        for dtype in ("fp32", "bf16")
    ] + [Case("sort", (1, 25000000), 1, dtype, 25000000) for dtype in ("fp32", "bf16")]
