"""Every use of what PyTorch keeps private. Each of these falls back on a slower, public way."""

import functools
from collections.abc import Callable
from typing import Any

import torch


def _find(path: str) -> Any:
    """torch.<path>, or None in a version that lacks it."""
    return functools.reduce(lambda owner, name: getattr(owner, name, None), path.split("."), torch)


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


def forward_ad_levels() -> dict[str, Any] | None:
    """A dict whose `_current_level` is negative while no tensor can have a tangent."""
    names = vars(torch.autograd.forward_ad)
    return names if "_current_level" in names else None
