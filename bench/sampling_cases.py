"""The cases of bench/sampling.py. Needs no GPU."""

from typing import NamedTuple

from records import BYTES_PER_US, MIN_FLOOR_US

VOCABULARY = 151936


class Mode(NamedTuple):
    temperature: float = 1
    top_k: int = 0
    top_p: float = 1
    min_p: float = 0


MODES = {
    "k = 50": Mode(top_k=50),
    "k = 50, p = 0.9": Mode(top_k=50, top_p=0.9),
    "k = 1000, p = 0.9": Mode(top_k=1000, top_p=0.9),
    "p = 0.9": Mode(top_p=0.9),
    "min-p = 0.05": Mode(min_p=0.05),
    "no filter": Mode(),
}


class SampleCase(NamedTuple):
    mode: str
    rows: int

    def key(self) -> tuple[str, ...]:
        return self.mode, str(self.rows)

    def line(self) -> str:
        settings = MODES[self.mode]._asdict().items()
        flags = " ".join(f"--{name} {value}" for name, value in settings)
        return f"sample --shape {self.rows}x{VOCABULARY} --dtype bf16 {flags} --arrays position"

    def floor_us(self) -> float:
        return max(2 * self.rows * VOCABULARY / BYTES_PER_US, MIN_FLOOR_US)


class RaggedCase(NamedTuple):
    rows: int
    length: int
    dtype: str
    k: int

    def key(self) -> tuple[str, ...]:
        return f"{self.rows}x{self.length}", f"{self.dtype}, k = {self.k}"

    def line(self) -> str:
        problem = f"--shape {self.rows}x{self.length} --dtype {self.dtype} -k {self.k}"
        return f"topk {problem} --unsorted --no-values --indices-dtype int32 --ragged"

    def shortest(self) -> int:
        """Lengths are uniform from this up to the whole."""
        return self.length // 8

    def floor_us(self) -> float:
        row = (self.shortest() + self.length) / 2 * (4 if self.dtype == "fp32" else 2) + 4 * self.k
        return max(self.rows * row / BYTES_PER_US, MIN_FLOOR_US)


def sample_cases() -> list[SampleCase]:
    return [SampleCase(mode, rows) for mode in MODES for rows in (1, 8, 64, 256)]


def ragged_cases() -> list[RaggedCase]:
    shapes = (
        (4, 8192),
        (4, 131072),
        (4, 1048576),
        (64, 16384),
        (64, 131072),
        (1024, 8192),
        (1024, 65536),
    )
    return [
        RaggedCase(rows, length, dtype, k)
        for rows, length in shapes
        for dtype in ("fp32", "bf16")
        for k in (512, 2048)
    ]
