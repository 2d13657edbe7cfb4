"""How Inductor's own graph holds a call of ours."""

from collections.abc import Callable
from typing import Any

from torch._inductor import ir, lowering
from torch._inductor.select_algorithm import extern_kernels
from torch._inductor.virtualized import V


class _Call(ir.FallbackKernel):  # type: ignore[misc]
    """Prints as its name. Inductor prints the inputs of each operator that is new to it, and a
    plain call prints its own inputs in turn: once for every path through the network before it."""

    def __str__(self) -> str:
        return str(self.op_overload)

    __repr__ = __str__

    def codegen(self, wrapper: Any) -> None:
        """Python code calls the kernel itself: the dispatcher would take longer than that does."""
        if not V.graph.cpp_wrapper and not getattr(V.graph, "fx_wrapper", False):
            self.python_kernel_name = f"extern_kernels.{_name_of(self.op_overload)}"
        super().codegen(wrapper)


def _name_of(target: Any) -> str:
    return str(target).replace(".", "_")


def register(target: Any, kernel: Callable[..., Any]) -> None:
    def lower(*arguments: Any) -> list[Any] | None:
        results = _Call.create(target, *arguments)
        return results and [ir.TensorBox.create(each) for each in results]

    setattr(extern_kernels, _name_of(target), kernel)
    lowering.make_fallback(target, lowering.constrain_to_fx_strides)
    lowering.register_lowering(target, type_promotion_kind=None)(lower)
