"""The cases of gemm.py. Needs neither a GPU nor PyTorch."""

from typing import NamedTuple

from records import BYTES_PER_US, MIN_FLOOR_US, Key

KEY_COLUMNS = ("group", "shape", "dtype", "transposes")


class Type(NamedTuple):
    command: str
    torch_name: str
    size: int
    flops_per_us: float  # For the floor, on an H100 80GB HBM3.
    tolerance: float  # Of the RMS difference from the peer, as a share of the RMS value.


TYPES = {
    "fp16": Type("gemmfp16", "float16", 2, 798e6, 1e-3),
    "bf16": Type("gemmbfp16", "bfloat16", 2, 798e6, 8e-3),
    "tf32": Type("gemm --tf32 1", "float32", 4, 400e6, 2e-3),
    "fp32": Type("gemm", "float32", 4, 60e6, 5e-5),
}

# The group, [batch x] m x n x k, the types and the transposes of row-major a and b.
_SUITE = (
    ("4096", "4096x4096x4096", "fp16 bf16", "nn nt tn tt"),
    ("4096", "4096x4096x4096", "tf32", "nn nt tn tt"),
    ("4096", "4096x4096x4096", "fp32", "nn nt"),
    ("square", "256x256x256", "bf16 tf32 fp32", "nn"),
    ("square", "1024x1024x1024", "bf16 tf32 fp32", "nn"),
    ("square", "2048x2048x2048", "bf16", "nn"),
    ("square", "8192x8192x8192", "bf16", "nt"),
    ("linear", "16384x3072x768", "bf16", "nt"),
    ("linear", "16384x768x3072", "bf16", "nt"),
    ("linear", "2048x11008x4096", "bf16", "nt"),
    ("linear", "128x1000x2048", "bf16 fp32", "nt"),
    ("deep", "768x3072x16384", "bf16", "tn"),
    ("deep", "128x128x262144", "bf16", "tn"),
    ("batched", "192x512x512x64", "bf16", "nt"),
    ("batched", "192x512x64x512", "bf16", "nn"),
    ("batched", "64x256x256x256", "fp16 fp32", "nn"),
    ("skinny", "1x8192x8192", "bf16 fp32", "nn nt"),
    ("skinny", "16x8192x8192", "bf16", "nt"),
    ("skinny", "64x4096x4096", "bf16", "nn"),
    ("unaligned", "4095x4097x4093", "bf16", "nn"),
    ("unaligned", "1023x1023x1023", "fp16", "nt"),
    ("unaligned", "2048x50257x768", "bf16", "nt"),
)


class Case(NamedTuple):
    group: str
    shape: str
    dtype: str
    transposes: str

    @property
    def sizes(self) -> tuple[int, ...]:
        """The batch count, m, n and k."""
        return (1, *map(int, self.shape.split("x")))[-4:]

    @property
    def has_bias(self) -> bool:
        return self.group == "linear"

    def key(self) -> Key:
        return tuple(self)

    def words(self) -> set[str]:
        return set(self.key())

    def line(self) -> str:
        batch, m, n, k = self.sizes
        u, v = (int(letter == "t") for letter in self.transposes)
        flags = f"-b {batch} -m {m} -n {n} -k {k} -u {u} -v {v} --add_bias {int(self.has_bias)}"
        return f"{TYPES[self.dtype].command} {flags}"

    def floor_us(self) -> float:
        batch, m, n, k = self.sizes
        own = TYPES[self.dtype]
        memory_us = batch * (m * k + k * n + m * n) * own.size / BYTES_PER_US
        return max(memory_us, 2 * batch * m * n * k / own.flops_per_us, MIN_FLOOR_US)


def all_cases() -> list[Case]:
    return [
        Case(group, shape, dtype, transposes)
        for group, shape, dtypes, all_transposes in _SUITE
        for dtype in dtypes.split()
        for transposes in all_transposes.split()
    ]
