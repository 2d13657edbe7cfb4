"""Drawing tokens from a language model's logits."""

import functools
import math
import numbers
import secrets
import sys
from types import NoneType
from typing import Any, NamedTuple

from warpsmith import _native
from warpsmith._arrays import Array, framework_of
from warpsmith._call import Described, call
from warpsmith._errors import BadInputError
from warpsmith._layouts import dense
from warpsmith._native import TensorDesc
from warpsmith._options import integer, member, real


class Draw(NamedTuple):
    tokens: Array
    log_probabilities: Array


def sample(
    logits: Array,
    *,
    temperature: float | Array = 1.0,
    top_k: int | Array | None = None,
    top_p: float | Array = 1.0,
    min_p: float | Array = 0.0,
    seed: int | Array | None = None,
    position: int | Array = 0,
    order: str = "vllm",
    return_log_probabilities: bool = False,
    out: Array | None = None,
) -> Array | Draw:
    """An int64 token for each row of fp32, fp16 or bf16 logits, or -1 where none is finite.

    Each setting is a number, or an array with one for each row, which is read on the device. A
    temperature of 0 takes the highest logit. A top_k of None, 0 or -1 sets no limit. The filters
    apply in the `order` of "vllm" or "sglang".

    A row's token depends only on its logits, its settings, its seed and its position, so equal rows
    with one seed give one token. With no seed, each row gets a random one: for PyTorch tensors,
    from PyTorch's generator.

    With `return_log_probabilities`, the result is a pair, whose second has each token's
    log-probability among those that the filters keep. `out` is an int64 or int32 array for the
    tokens.
    """
    settings = {"temperature": temperature, "top_k": top_k, "top_p": top_p, "min_p": min_p}
    arrays = {name: None if _is_number(value) else value for name, value in settings.items()}
    shared = (value if arrays[name] is None else None for name, value in settings.items())
    results = call(
        _describe,
        (*shared, order, return_log_probabilities),
        logits=logits,
        tokens=out,
        seed=_random_seeds(logits) if seed is None else _on_device("seed", seed, logits),
        position=None
        if _is_number(position) and not position
        else _on_device("position", position, logits),
        **arrays,
    )
    return Draw(*results) if return_log_probabilities else results[0]


def _is_number(value: Any) -> bool:
    kind: type = type(value)
    return _is_number_type(kind)


@functools.cache  # Asking an abstract class takes a fifth of a launch's time.
def _is_number_type(kind: type) -> bool:
    return issubclass(kind, NoneType | numbers.Number)


def _is_torch(array: Array) -> bool:
    return "torch" in sys.modules and isinstance(array, sys.modules["torch"].Tensor)


def _namespace(like: Array) -> Any:
    """The module with NumPy's functions for arrays such as this one."""
    framework_of(like).view(like)  # Refuses what is no array.
    if hasattr(like, "__array_namespace__"):
        return like.__array_namespace__()
    module = sys.modules[type(like).__module__.partition(".")[0]]
    if not hasattr(module, "full_like"):
        raise BadInputError(
            f"with logits of type {type(like).__name__}, seed and position must be arrays"
        )
    return module


def _on_device(name: str, value: Any, like: Array) -> Array:
    """A seed or a position changes from call to call, so even a number is not part of the plan."""
    if not _is_number(value):
        return value
    if not isinstance(value, numbers.Integral) or not -(2**63) <= int(value) < 2**64:
        raise BadInputError(f"{name} is {value!r}; it must be a whole number that fits in 64 bits")
    signed = (int(value) + 2**63) % 2**64 - 2**63
    if _is_torch(like):
        return like.new_full((), signed, dtype=sys.modules["torch"].int64)
    dtype = "int32" if abs(signed) < 2**31 else "int64"
    return _namespace(like).full_like(like, signed, dtype=dtype, shape=(1,))


def _random_seeds(like: Array) -> Array:
    if _is_torch(like):
        return like.new_empty(like.shape[:-1], dtype=sys.modules["torch"].int64).random_()
    module, shape = _namespace(like), like.shape[:-1]
    seeds = [secrets.randbits(31) for _ in range(math.prod(shape))]
    return module.asarray(seeds, dtype="int32").reshape(shape)


def _describe(
    shared_temperature: Any,
    shared_top_k: Any,
    shared_top_p: Any,
    shared_min_p: Any,
    order: Any,
    has_log_probabilities: Any,
    logits: TensorDesc,
    tokens: TensorDesc | None,
    seed: TensorDesc,
    position: TensorDesc | None,
    temperature: TensorDesc | None,
    top_k: TensorDesc | None,
    top_p: TensorDesc | None,
    min_p: TensorDesc | None,
) -> Described:
    settings = _native.Sampling(
        1 if shared_temperature is None else real("temperature", shared_temperature),
        0 if shared_top_k is None else integer("top_k", shared_top_k),
        1 if shared_top_p is None else real("top_p", shared_top_p),
        0 if shared_min_p is None else real("min_p", shared_min_p),
        member("order", order, _native.FilterOrder),
    )
    rows = logits.shape[:-1]
    results = {"tokens": tokens or dense("int64", rows)}
    if has_log_probabilities:
        results["log_probabilities"] = dense("fp32", rows)
    tensors = _native.SamplingTensors(
        results["tokens"],
        seed,
        position,
        temperature,
        top_k,
        top_p,
        min_p,
        results.get("log_probabilities"),
    )
    return Described(_native.sample(settings, logits, tensors), **results)
