"""A convolution that makes its own input; warpsmith/prologue.hpp defines it."""

from typing import Any, NamedTuple

from warpsmith import _native
from warpsmith._arrays import Array
from warpsmith._epilogue import Operands
from warpsmith._errors import BadInputError
from warpsmith._layouts import dense, require_like
from warpsmith._native import TensorDesc
from warpsmith._options import member, real


class Prologue(NamedTuple):
    """The pass multiplies activation((input - mean) * a + b + c * addend), rounded once.

    `coefficients` is float32 [3, 1, C] or [4, 1, C], with the rows mean, a, b and c; without the
    last, c is 1. The input and the addend are dense and channels-last. `activation` is "relu",
    "relu6" or "leaky_relu". The tensor that is made follows the pass's other results, and after it,
    with `mask`, a bit for each element that says where the activation passed. Unless
    `writes` is set, that tensor is left out, and only the pass sees it.
    """

    coefficients: Array
    addend: Array | None = None
    activation: str | None = None
    slope: float = 0.01
    mask: bool = False
    writes: bool = True


def split_prologue(
    prologue: Prologue | None, name: str, source: Array
) -> tuple[tuple[Any, ...] | None, dict[str, Array | None]]:
    """Its options, and the arrays that stand for the pass's input `name`."""
    if prologue is None:
        return None, {name: source}
    if not isinstance(prologue, Prologue):
        raise BadInputError(f"prologue is a {type(prologue).__name__}; it must be a Prologue")
    arrays = {"input": source, "coefficients": prologue.coefficients, "addend": prologue.addend}
    return prologue[2:], {f"prologue_{key}": array for key, array in arrays.items()}


def describe_prologue(
    options: tuple[Any, ...] | None, name: str, operands: Operands
) -> tuple[TensorDesc, list[_native.Prologue], dict[str, TensorDesc | None]]:
    """The pass's input, its prologue if it has one, and the results of that."""
    key = name if options is None else "prologue_input"
    source, coefficients = operands[key], operands.get("prologue_coefficients")
    if source is None:
        raise BadInputError(f"{name} is None; it must be an array")
    if options is None:
        return source, [], {}
    activation, slope, mask, writes = options
    rows = 4 if coefficients is not None and coefficients.shape[:1] == (4,) else 3
    require_like(dense("fp32", [rows, 1, *source.shape[1:2]]), prologue_coefficients=coefficients)
    require_like(source, prologue_addend=operands["prologue_addend"])
    prologue = _native.Prologue(
        operands["prologue_addend"] is not None,
        rows == 4,
        member("the prologue's activation", activation or "identity", _native.ActivationFunction),
        real("the prologue's slope", slope),
        bool(mask),
        bool(writes),
    )
    made: dict[str, TensorDesc | None] = {name: source} if writes else {}
    return source, [prologue], made | ({"prologue_mask": None} if mask else {})
