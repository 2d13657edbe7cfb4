"""The epilogue that convolutions and matrix products share; warpsmith/fusion.hpp defines it."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from warpsmith import _native
from warpsmith._arrays import Array
from warpsmith._errors import BadInputError
from warpsmith._layouts import dense, require_like
from warpsmith._native import TensorDesc
from warpsmith._options import member, real

Activation = Literal[
    "relu",
    "relu6",
    "leaky_relu",
    "silu",
    "gelu",
    "gelu_tanh",
    "hard_swish",
    "hard_sigmoid",
    "sigmoid",
]
Operands = Mapping[str, TensorDesc | None]

_NORM_OPERANDS = "norm_mean", "norm_variance", "norm_scale", "norm_bias"


def norm_operands(norm: Sequence[Array | None] | None) -> dict[str, Array | None]:
    if norm is None:
        return {}
    if not isinstance(norm, tuple | list) or len(norm) not in (2, 4) or norm[0] is None:
        raise BadInputError("norm must be (mean, variance) or (mean, variance, scale, bias)")
    return dict(zip(_NORM_OPERANDS, norm, strict=False))


def unpacked(results: tuple[Array, ...]) -> Any:
    """A tuple only if there is more than one."""
    return results[0] if len(results) == 1 else results


def layout_models(operands: Operands) -> list[TensorDesc]:
    """The operands that must lie like the result."""
    return [desc for desc in map(operands.get, ("residual", "saved")) if desc is not None]


class Options(NamedTuple):
    """As the caller gave them. They cross call() as a plain tuple."""

    alpha: Any
    beta: Any
    activation: Any = None
    slope: Any = 0.01
    eps: Any = 1e-5
    preactivation: Any = False
    moments: Any = False
    sums: Any = False
    per_image: Any = False
    late_residual: Any = False


class Epilogue:
    """One call's epilogue in the extension's terms, with its operands checked."""

    def __init__(
        self, options: Options, operands: Operands, result: TensorDesc, images: int, channels: int
    ) -> None:
        given = {name: desc for name, desc in operands.items() if desc is not None}
        self.alpha, self.beta = real("alpha", options.alpha), real("beta", options.beta)
        self.bias, self.residual = "bias" in given, "residual" in given
        name = "identity" if options.activation in (None, "", "none") else options.activation
        self.activation = member("activation", name, _native.ActivationFunction)

        fusion = self.fusion = _native.Fusion()
        fusion.slope, fusion.epsilon = real("slope", options.slope), real("eps", options.eps)
        fusion.norm = "norm_mean" in given
        fusion.norm_affine = "norm_scale" in given or "norm_bias" in given
        fusion.fp32_bias = self.bias and given["bias"].dtype == "fp32"
        fusion.fp32_norm = fusion.norm and given["norm_mean"].dtype == "fp32"
        for operand in "saved", "coefficients", "mask":
            setattr(fusion, operand, operand in given)
        for option in "preactivation", "moments", "sums", "per_image", "late_residual":
            setattr(fusion, option, bool(getattr(options, option)))

        def vector(is_fp32: bool) -> TensorDesc:
            return dense("fp32" if is_fp32 else result.dtype, [channels])

        def rows(count: int) -> TensorDesc:
            return dense("fp32", [count, images if fusion.per_image else 1, channels])

        require_like(vector(fusion.fp32_bias), bias=given.get("bias"))
        require_like(vector(fusion.fp32_norm), **{n: given.get(n) for n in _NORM_OPERANDS})
        require_like(result, residual=given.get("residual"), saved=given.get("saved"))
        require_like(rows(3), coefficients=given.get("coefficients"))
        outputs = {"preactivation": result, "moments": rows(2), "sums": rows(2)}
        self.outputs = {name: desc for name, desc in outputs.items() if getattr(fusion, name)}
