"""torch.compile(model, backend="warpsmith"): Inductor, with three passes of ours.

Before autograd, patterns.py turns norms and activations into operators that tracing leaves whole.
After it, on the graph of both passes, convolutions become ours and absorb their neighbours.
Last, in the graph of each pass, concatenations are written in place.
"""

import functools
import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch._inductor import config
from torch._inductor.custom_graph_pass import CustomGraphPass

from warpsmith.torch import _inductor_hook

_HOOKS = "pre_grad_custom_pass", "joint_custom_pre_pass", "post_grad_custom_post_pass"


def _passes() -> Any:
    """They take seconds to import, which a program that never compiles is spared."""
    from warpsmith.torch._compile import passes

    return passes


@functools.cache
def _source_hash() -> str:
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


class _Pass(CustomGraphPass):  # type: ignore[misc]
    """Inductor has one place for each pass, so the user's own runs first, from here."""

    def __init__(self, hook: str, device_type: str, users_own: Any) -> None:
        self._hook, self._device_type, self.users_own = hook, device_type, users_own

    def __call__(self, graph: Any) -> None:
        if self.users_own is not None:
            self.users_own(graph)
        getattr(_passes(), self._hook)(graph, self._device_type)

    def uuid(self) -> Any:
        """None turns Inductor's cache off, as the user's pass would have."""
        _passes()  # A graph from the cache calls our operators too.
        theirs = "" if self.users_own is None else getattr(self.users_own, "uuid", lambda: None)()
        return None if theirs is None else f"{_source_hash()} {self._device_type} {theirs!r}"


def _hooks(device_type: str | None, options: Mapping[str, Any]) -> dict[str, Any]:
    """Inductor's settings with our passes for that device, or with none of ours."""
    hooks = {}
    for name in _HOOKS:
        theirs = options.get(name, getattr(config, name))
        theirs = theirs.users_own if isinstance(theirs, _Pass) else theirs
        hooks[name] = theirs if device_type is None else _Pass(name, device_type, theirs)
    return hooks


def install(device_type: str | None) -> None:
    """Gives every later torch.compile our passes, or with None takes them away."""
    for name, hook in _hooks(device_type, {}).items():
        setattr(config, name, hook)


def backend(
    module: Any,
    inputs: Sequence[Any],
    *,
    mode: str | None = None,
    options: Mapping[str, Any] | None = None,
) -> Any:
    """`mode` and `options` are Inductor's."""
    from torch._inductor.compile_fx import compile_fx

    patches = dict(torch._inductor.list_mode_options(mode or "default"))
    patches |= {name.replace("-", "_"): each for name, each in (options or {}).items()}
    patches |= _hooks(_inductor_hook.device_type or "cuda", patches)
    return compile_fx(module, inputs, config_patches=patches)


def _reset() -> None:
    from torch._inductor.cudagraph_trees import reset_cudagraph_trees

    reset_cudagraph_trees()


backend.reset = _reset  # type: ignore[attr-defined]  # torch.compiler.reset() calls it.
