"""The cases of tensor_ops.py. Needs neither a GPU nor PyTorch."""

from typing import NamedTuple

from records import Key

KEY_COLUMNS = ("operation", "shape", "dtype")

_LINES = {
    "to_nhwc": "transform -x {x} -y NHWC",
    "to_nchw": "transform -x {x},NHWC",
    "transpose": "transform -x {c}x{n},{dtype},1x{c}",
    "to_bf16": "transform -x {x} -y bf16",
    "to_bf16_nhwc": "transform -x {x} -y bf16,NHWC",
    "add": "tensor_op -a {x} -b {x}",
    "add_bias": "tensor_op -a {x} -b {c}x1x1,{dtype}",
    "im2col": "im2col -x {x} -k 3 -p 1",
    "col2im": "col2im -x {x} -k 3 -p 1",
}


class Case(NamedTuple):
    operation: str
    shape: str
    dtype: str

    def key(self) -> Key:
        return tuple(self)

    def words(self) -> set[str]:
        return set(self)

    def line(self) -> str:
        n, c, *_ = self.shape.split("x")
        x = f"{self.shape},{self.dtype}"
        return _LINES[self.operation].format(x=x, n=n, c=c, dtype=self.dtype)


# Each case moves 100 MB or more.
CASES = [
    Case(operation, shape, dtype)
    for operation, shape, dtypes in (
        ("to_nhwc", "128x256x56x56", "fp16 fp32"),
        ("to_nchw", "128x256x56x56", "fp16 fp32"),
        ("to_nhwc", "256x1024x14x14", "fp16"),
        ("to_nhwc", "512x2048x7x7", "fp16"),
        ("to_nhwc", "256x3x224x224", "fp16 fp32"),
        ("transpose", "8192x8192", "fp16 fp32"),
        ("to_bf16", "128x128x56x56", "fp32"),
        ("to_bf16_nhwc", "128x128x56x56", "fp32"),
        ("add", "128x128x56x56", "bf16 fp32"),
        ("add_bias", "128x256x56x56", "fp16"),
        ("add_bias", "512x2048x7x7", "fp16"),
        ("im2col", "64x64x56x56", "fp16 fp32"),
        ("col2im", "64x64x56x56", "fp16 fp32"),
    )
    for dtype in dtypes.split()
]
