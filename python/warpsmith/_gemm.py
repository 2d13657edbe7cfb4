"""Products of matrices."""

from collections.abc import Sequence
from typing import Any

from warpsmith import _native
from warpsmith._arrays import Array, type_name
from warpsmith._call import Described, call
from warpsmith._epilogue import Activation, Epilogue, Options, norm_operands, unpacked
from warpsmith._errors import BadInputError
from warpsmith._layouts import dense, out_or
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
    residual: Array | None = None,
    activation: Activation | None = None,
    slope: float = 0.01,
    norm: Sequence[Array | None] | None = None,
    eps: float = 1e-5,
    preactivation: bool = False,
    moments: bool = False,
    saved: Array | None = None,
    coefficients: Array | None = None,
    mask: Array | None = None,
    sums: bool = False,
    per_image: bool = False,
    late_residual: bool = False,
) -> Any:
    """activation(alpha * (a @ b) + bias + residual + beta * out), in fp32 and rounded once.

    a and b are vectors, matrices or batches of matrices, with any strides, as for NumPy's matmul.
    The result has their type unless `dtype`, or `out`, is fp32. The bias has the result's type or
    is fp32, and has one value for each column. With `tf32`, fp32 inputs may be rounded to TF32.

    The keywords after `out` are those of conv_forward() and conv_backward_data(), with columns for
    channels and the matrices of a batch for images.
    """
    fused = (
        alpha,
        beta,
        activation,
        slope,
        eps,
        preactivation,
        moments,
        sums,
        per_image,
        late_residual,
    )
    options = fused, tf32, None if dtype is None else type_name(dtype)
    arrays = {"residual": residual, "saved": saved, "coefficients": coefficients, "mask": mask}
    arrays |= norm_operands(norm)
    return unpacked(call(_describe, options, a=a, b=b, bias=bias, c=out, **arrays))


def _with_unit_dimension(tensor: TensorDesc, from_end: int) -> TensorDesc:
    shape, strides = list(tensor.shape), list(tensor.strides)
    place = len(shape) - from_end
    shape.insert(place, 1)
    strides.insert(place, 0)
    return TensorDesc(tensor.dtype, shape, strides)


def _describe(
    fused: tuple[Any, ...],
    tf32: Any,
    dtype: str | None,
    a: TensorDesc,
    b: TensorDesc,
    c: TensorDesc | None,
    **operands: TensorDesc | None,
) -> Described:
    options = Options(*fused)
    beta = real("beta", options.beta)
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
    e = Epilogue(options, operands, result, batch[0] if batch else 1, c.shape[-1])
    gemm = _native.Gemm(e.alpha, e.beta, e.bias, bool(tf32), e.residual, e.activation, e.fusion)
    return Described(_native.matmul(gemm, a, b, c), c=result, **e.outputs)
