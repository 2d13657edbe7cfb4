"""How Inductor's own graph holds a call of ours."""

from typing import Any

from torch._inductor import ir, lowering


class _Call(ir.FallbackKernel):  # type: ignore[misc]
    """Prints as its name. Inductor prints the inputs of each operator that is new to it, and a
    plain call prints its own inputs in turn: once for every path through the network before it."""

    def __str__(self) -> str:
        return str(self.op_overload)

    __repr__ = __str__


def register(target: Any) -> None:
    def lower(*arguments: Any) -> list[Any] | None:
        results = _Call.create(target, *arguments)
        return results and [ir.TensorBox.create(each) for each in results]

    lowering.make_fallback(target, lowering.constrain_to_fx_strides)
    lowering.register_lowering(target, type_promotion_kind=None)(lower)
