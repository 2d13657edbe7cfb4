"""Puts our kernels in the place of ATen's in PyTorch's dispatcher, and takes them out again.

They sit at the back end's key, below autograd, autocast, vmap and the tracing of torch.compile. All
of those therefore work as before, and see the same operators with the same formulas.

Each operator gets a Python kernel. Where PyTorch's stable C ABI can carry its arguments, a C++
kernel then takes that one's place, and asks Python only about signatures that are not yet settled.
"""

import functools
import re
import warnings
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeVar

import torch

from warpsmith import _native, _pytorch_private
from warpsmith.torch import _stopgaps, _target
from warpsmith.torch._operator import Operator
from warpsmith.torch._target import Target

# Takes a Route and an operator's arguments, less any at the end that equal their defaults.
Describe = Callable[..., Any]
_D = TypeVar("_D", bound=Describe)

EVERYWHERE = ("CUDA", "CPU")
ON_GPU = ("CUDA",)
ON_SIMULATOR = ("CPU",)


class _Replacement(NamedTuple):
    name: str
    keys: tuple[str, ...]
    switches: tuple[Callable[[], Hashable], ...]
    spares_seconds: float
    describe: Describe


_replacements: dict[str, _Replacement] = {}
_undo: list[Callable[[], None]] = []
operators: dict[tuple[str, str], Operator] = {}  # By ATen's name and the dispatch key.


def replaces(
    operator: str,
    name: str,
    keys: tuple[str, ...] = EVERYWHERE,
    switches: Sequence[Callable[[], Hashable]] = (),
    spares_seconds: float = 0,
) -> Callable[[_D], _D]:
    """Gives an operator of ATen the function that records its routes.

    `name` stands for it in the report when that function declines. `switches` read any of
    PyTorch's global settings that the function depends on, and so are part of a signature.
    `spares_seconds` is what a new signature costs PyTorch, and a repeated one does not.
    """

    def add(describe: _D) -> _D:
        _replacements[operator] = _Replacement(
            name, keys, tuple(switches), spares_seconds, describe
        )
        return describe

    return add


def replace(key: str) -> None:
    kernels = {name: _kernels(name, key) for name, r in _replacements.items() if key in r.keys}
    library = torch.library.Library("aten", "IMPL")
    _undo.append(functools.partial(_pytorch_private.unregister, library))
    # PyTorch warns only once, and only here can that be caught.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        for name, (in_python, _) in kernels.items():
            library.impl(name, in_python, key, allow_override=True)
    if _has_abi():
        native_library = _native.Library(key)
        _undo.append(native_library.close)
        for _, native in kernels.values():
            if native:
                native_library.add(native)


def restore() -> None:
    while _undo:
        _undo.pop()()


@functools.cache
def _has_abi() -> bool:
    return _native.load_torch_abi(_pytorch_private.extension_path())


@functools.cache
def _kernels(name: str, key: str) -> tuple[Callable[..., Any], _native.Kernel | None]:
    replacement, schema = _replacements[name], _pytorch_private.schema_of(name)
    key_set = torch.DispatchKeySet(getattr(torch.DispatchKey, key))
    original = functools.partial(torch.library.get_kernel(f"aten::{name}", key).call_boxed, key_set)
    operator = operators[name, key] = Operator(
        replacement.name,
        replacement.describe,
        replacement.switches,
        replacement.spares_seconds,
        original,
        len(schema.arguments),
        len(schema.returns),
    )

    takes_names = _pytorch_private.takes_named_tensors(name)

    def in_python(*arguments: Any, **keywords: Any) -> Any:
        return operator.call(arguments, keywords)[0]

    def decide(arguments: Sequence[Any], keywords: dict[str, Any]) -> tuple[Any, Any, Any]:
        results, decision = operator.call(arguments, keywords)
        is_stopgap = decision.is_stopgap and not _target.is_warming_up()
        may_keep = decision.is_settled or is_stopgap
        replay = decision.route.replay() if decision.route and may_keep else None
        is_kept = may_keep and (replay or not decision.route)
        answer = _native.Answer(replay, decision.tallies, is_stopgap) if is_kept else None
        naming = functools.partial(operator.name_results, arguments, results)
        return results, answer, naming if takes_names else None

    place = Target(torch.device(key.lower()))
    passed_over = _native.Answer(None, operator.passed_over.tallies)

    def pass_over() -> _native.Answer | None:
        return passed_over if operator.passes_over(place) else None

    def keeps_stopgap(age: float) -> bool:
        is_due = age >= _stopgaps.RECURRENCE_SECONDS and _target.allowance.is_ample()
        return not (is_due or _target.is_warming_up() or place.must_wait())

    native, parameters = None, _parameters(schema)
    if _has_abi() and parameters:
        detour = f"{name.replace('.', '_')}_{key}"
        native = _native.Kernel(
            *(name, key.lower(), f"{_PRIVATE}::{detour}", parameters, len(schema.returns)),
            replacement.switches,
            _pytorch_private.untraced(pass_over),
            _pytorch_private.untraced(keeps_stopgap),
            _pytorch_private.untraced(decide),
            original,
        )
        _define_detour(detour, schema, native)
        operator.serve_behind(native.forget)
    return _pytorch_private.untraced(in_python), native


def _parameters(schema: Any) -> list[_native.Parameter] | None:
    """None for an operator with a type that our C++ kernel does not read."""
    kinds = _native.ParameterKind
    known = {"Tensor": kinds.tensor, "int": kinds.number, "float": kinds.number, "bool": kinds.bool}
    parameters = []
    for argument in schema.arguments:
        text = str(argument.real_type).replace("SymInt", "int")
        match = re.fullmatch(r"(Optional\[)?(List\[(?!Tensor))?(Tensor|int|float|bool)\]*", text)
        if not match:
            return None
        parameters.append(_native.Parameter(known[match[3]], bool(match[2]), bool(match[1])))
    returns_tensors = all(str(each.type) == "Tensor" for each in schema.returns)
    return parameters if returns_tensors and len(parameters) <= _native.MOST_PARAMETERS else None


_PRIVATE = "warpsmith_switch"


@functools.cache
def _private_library() -> Any:
    return torch.library.Library(_PRIVATE, "DEF")


def _define_detour(name: str, schema: Any, kernel: _native.Kernel) -> None:
    """An operator with the same parameters, which leads straight to `kernel`."""
    signature = "(" + str(schema).partition("(")[2]
    library = _private_library()
    library.define(name + re.sub(r"\(\w!?\)", "", signature).replace("SymInt", "int"))
    library.impl(name, kernel, "CompositeExplicitAutograd")
    library.impl(name, torch.library.fallthrough_kernel, "Autograd")
