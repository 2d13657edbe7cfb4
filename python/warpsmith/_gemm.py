"""Products of matrices."""

from typing import Any

from warpsmith import _native
from warpsmith._arrays import Array, type_name
from warpsmith._call import Described, call
from warpsmith._errors import BadInputError
from warpsmith._layouts import dense, out_or, require_like
from warpsmith._native import TensorDesc
from warpsmith._options import real


def matmul(
    a: Array,
    b: Array,
    bias: Array | None = None,
    *,
    alpha: float = 1,
    beta: float = 0,
    tf32: bool = False,
    dtype: Any = None,
    out: Array | None = None,
) -> Array:
    """alpha * (a @ b) + bias + beta * out, summed in fp32 and rounded once.

    a and b are vectors, matrices or batches of matrices, with any strides, as for NumPy's matmul.
    The result has their type unless `dtype`, or `out`, is fp32. The bias has the result's type and
    one value for each column. With `tf32`, fp32 inputs may be rounded to TF32.
    """
    options = alpha, beta, tf32, None if dtype is None else type_name(dtype)
    return call(_describe, options, a=a, b=b, bias=bias, c=out)[0]


def _with_unit_dimension(tensor: TensorDesc, from_end: int) -> TensorDesc:
    shape, strides = list(tensor.shape), list(tensor.strides)
    place = len(shape) - from_end
    shape.insert(place, 1)
    strides.insert(place, 0)
    return TensorDesc(tensor.dtype, shape, strides)


def _describe(
    alpha: Any,
    beta: Any,
    tf32: Any,
    dtype: str | None,
    a: TensorDesc,
    b: TensorDesc,
    bias: TensorDesc | None,
    c: TensorDesc | None,
) -> Described:
    alpha, beta = real("alpha", alpha), real("beta", beta)
    for name, factor in ("a", a), ("b", b):
        if not 1 <= len(factor.shape) <= 3:
            raise BadInputError(f"{name} has {len(factor.shape)} dimensions; it must have 1 to 3")
    counts = [factor.shape[0] for factor in (a, b) if len(factor.shape) == 3]
    batch = [count for count in counts if count != 1][:1] or counts[:1]
    shape = [*batch, *a.shape[-2:-1], *(b.shape[-1:] if len(b.shape) > 1 else [])]
    c = result = out_or(dense(dtype or a.dtype, shape), c, beta=beta, dtype=dtype)
    if len(b.shape) == 1:
        b, c = _with_unit_dimension(b, 0), _with_unit_dimension(c, 0)
    if len(a.shape) == 1:
        a, c = _with_unit_dimension(a, 1), _with_unit_dimension(c, 1)
    require_like(dense(c.dtype, c.shape[-1:]), bias=bias)
    gemm = _native.Gemm(alpha, beta, bias is not None, bool(tf32))
    return Described(_native.matmul(gemm, a, b, c), c=result)
