"""How Inductor's own graph holds a call of ours."""

from collections.abc import Callable, Collection
from typing import Any

from torch._inductor import ir, lowering
from torch._inductor.select_algorithm import extern_kernels
from torch._inductor.virtualized import V

from warpsmith.torch._compile import strides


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


def _dense(argument: Any, node: Any) -> Any:
    """Inductor pads long rows of odd length, even those that it saves for the backward pass."""
    traced = node.meta["val"]
    order, steps = strides.order_of(traced), traced.stride()
    if not strides.is_dense_in(traced, order):
        steps = strides.dense_strides(traced.shape, order)
    return ir.ExternKernel.require_exact_strides(argument, steps)


def register(
    target: Any, kernel: Callable[..., Any], dense_inputs: Callable[[Any], Collection[Any]]
) -> None:
    """`dense_inputs` gives those of a call's input nodes that may have no gaps."""

    def lower(*ordered: Any) -> list[Any] | None:
        call = V.graph.current_node
        dense = dense_inputs(call)
        arguments = [
            _dense(each, node) if isinstance(each, ir.IRNode) and node in dense else each
            for each, node in zip(ordered, call.args, strict=True)
        ]
        results = _Call.create(target, *arguments)
        return results and [ir.TensorBox.create(each) for each in results]

    setattr(extern_kernels, _name_of(target), kernel)
    lowering.make_fallback(target, lowering.constrain_to_fx_strides)
    lowering.register_lowering(target, type_promotion_kind=None)(lower)
