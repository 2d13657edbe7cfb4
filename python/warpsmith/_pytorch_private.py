"""Every use of what PyTorch keeps private.

Where a version lacks a name, a function here takes a slower, public way or, if there is none,
raises UnavailableError. missing() tells of the second kind beforehand.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch

from warpsmith._errors import UnavailableError

# Without these the switch cannot work at all.
ESSENTIAL = (
    "library.get_kernel",
    "library.Library._destroy",
    "_C.DisableTorchFunction",
    "_C._get_schema",
    "_C._dispatch_has_kernel_for_dispatch_key",
)
# Without one of these, the calls that need it are PyTorch's.
_NEEDED = (
    "_C._select_conv_backend",
    "_C._conv_determine_backend_memory_format",
    "_C._get_cudnn_batch_norm_reserve_space_size",
    "_prims_common.suggest_memory_format",
)


@functools.cache
def _find(path: str) -> Any:
    """torch.<path>, or None in a version that lacks it."""
    return functools.reduce(lambda owner, name: getattr(owner, name, None), path.split("."), torch)


def _need(path: str) -> Any:
    if (found := _find(path)) is None:
        raise UnavailableError(f"PyTorch {torch.__version__} has no torch.{path}")
    return found


def missing() -> list[str]:
    return [path for path in (*ESSENTIAL, *_NEEDED) if _find(path) is None]


def allocator(device: Any) -> Callable[..., Any]:
    """Takes a shape, strides and a type."""

    def anywhere(shape: Any, strides: Any, dtype: Any) -> Any:
        return torch.empty_strided(shape, strides, dtype=dtype, device=device)

    # Inductor's allocator takes a third of the public one's time, but only the current device.
    quick = _find(f"_C._dynamo.guards._empty_strided_{device.type}") or anywhere
    if device.type == "cpu" or torch.cuda.device_count() == 1:
        return quick
    current, index = _find("_C._cuda_getDevice") or torch.cuda.current_device, device.index
    return lambda *layout: quick(*layout) if current() == index else anywhere(*layout)


def stream_getter(index: int) -> Callable[[], int]:
    """Gives the handle of that GPU's current stream."""
    if raw := _find("_C._cuda_getCurrentRawStream"):
        return functools.partial(raw, index)
    return lambda: int(torch.cuda.current_stream(index).cuda_stream)


def occupy_stream(cycles: int) -> None:
    """Keeps the current stream busy for so long, where PyTorch can."""
    if sleep := _find("cuda._sleep"):
        sleep(cycles)


def forward_ad_levels() -> dict[str, Any] | None:
    """A dict whose `_current_level` is negative while no tensor can have a tangent."""
    names = vars(torch.autograd.forward_ad)
    return names if "_current_level" in names else None


def _precision_getter(operation: str, public: Callable[[], str]) -> Callable[[], str]:
    getter = _find("_C._get_fp32_precision_getter")
    return functools.partial(getter, "cuda", operation) if getter else public


# The switches that a kernel reads at each call, where the public attributes cost a microsecond.
cudnn_enabled = _find("_C._get_cudnn_enabled") or (lambda: torch.backends.cudnn.enabled)
cudnn_benchmark = _find("_C._get_cudnn_benchmark") or (lambda: torch.backends.cudnn.benchmark)
conv_precision = _precision_getter("conv", lambda: torch.backends.cudnn.conv.fp32_precision)
matmul_precision = _precision_getter("matmul", lambda: torch.backends.cuda.matmul.fp32_precision)


def convolves_channels_last(x: Any, w: Any, geometry: Sequence[Any]) -> bool:
    """Asks PyTorch, as its fake tensors do. This also refuses bad shapes, in PyTorch's words."""
    backend = _need("_C._select_conv_backend")(x, w, None, *geometry)
    if w.dim() == 3:  # PyTorch makes x contiguous, and gives both a height of 1.
        x, w = x.contiguous().unsqueeze(2), w.unsqueeze(2)
    memory_format = _need("_C._conv_determine_backend_memory_format")(x, w, backend)
    return bool(memory_format != torch.contiguous_format)


def suggests_channels_last(tensor: Any) -> bool:
    return bool(_need("_prims_common.suggest_memory_format")(tensor) != torch.contiguous_format)


def cudnn_batch_norm_reserves_space(x: Any) -> bool:
    return bool(_need("_C._get_cudnn_batch_norm_reserve_space_size")(x, True))


def schema_of(operator: str) -> Any:
    """Of "name" or "name.overload" in ATen."""
    name, _, overload = operator.partition(".")
    return _need("_C._get_schema")(f"aten::{name}", overload)


def takes_named_tensors(operator: str) -> bool:
    has_kernel = _need("_C._dispatch_has_kernel_for_dispatch_key")
    return hasattr(torch.Tensor, "has_names") and bool(has_kernel(f"aten::{operator}", "Named"))


def without_torch_function() -> Any:
    """A context in which neither subclasses nor modes see what is done to tensors."""
    return _need("_C.DisableTorchFunction")()


def unregister(library: Any) -> None:
    _need("library.Library._destroy")(library)


def extension_path() -> str:
    return str(torch._C.__file__)


def untraced(kernel: Callable[..., Any]) -> Callable[..., Any]:
    """After a graph break, Dynamo would otherwise try to trace the kernel itself."""
    names = "set_code_exec_strategy", "_FrameExecStrategy", "_FrameAction.SKIP"
    set_strategy, strategy, skip = (_find(f"_C._dynamo.eval_frame.{name}") for name in names)
    if None in (set_strategy, strategy, skip):
        # The public way costs a microsecond a call, and seconds to import Dynamo.
        wrapped: Callable[..., Any] = torch.compiler.disable(kernel)
        return wrapped
    set_strategy(kernel.__code__, strategy(skip, skip))
    return kernel
