"""The one way in which an operation's Python function runs.

    def lrn_forward(x, size=5):
        return call(_describe_lrn, (size,), x=x)[0]

    def _describe_lrn(size, x):
        y = dense_like(x)
        return Described(_native.lrn_forward(_native.Lrn(integer("size", size)), x, y), y=y)

call() takes a module-level function, a tuple of options, and arrays by the names of the operation's
operands, with None for an absent one. The first array decides the framework. The function gets the
options by value and a TensorDesc or None for each array, and runs only for a combination that is
new; an array that it annotates as TensorDesc alone may not be absent. call() returns the results
that it names: the arrays that were given, or else new ones.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from warpsmith import _native, _plans
from warpsmith._arrays import Array, Framework, Sketch, framework_of
from warpsmith._errors import BadInputError
from warpsmith._layouts import mismatch
from warpsmith._native import Access, Operation, TensorDesc
from warpsmith._options import plain


class Described:
    """An operation, and its results by name. For None, a result is as the operation has it."""

    def __init__(self, operation: Operation, **results: TensorDesc | None) -> None:
        self.operation = operation
        own = {operand.name: operand.desc for operand in operation.operands}
        self.results = {name: desc or own[name] for name, desc in results.items()}
        # The operand that each array is, where the two have different names.
        self.roles: Mapping[str, str] | None = None
        self.simulator: str | None = None  # For arrays on the host, if not the usual one.
        # Given the solver's name, it returns what is to be called after each run.
        self.counter: Callable[[str], Callable[[], None]] | None = None


def operand_names(operation: Operation, given: Mapping[str, TensorDesc | None]) -> list[str | None]:
    """In the operation's order, with None for those that it leaves unused.

    Refuses an array that has not the very elements that the operation will touch.
    """
    names: list[str | None] = []
    for operand in operation.operands:
        names.append(None if operand.access is Access.unused else operand.name)
        if names[-1] is None:
            continue
        desc = given.get(operand.name)
        if desc is None:
            raise BadInputError(f"{operand.name} is None; it must be an array")
        if operand.desc.span and not desc.has_elements_of(operand.desc):
            raise mismatch(operand.name, desc, operand.desc)
    return names


def _prepare(
    describe: Callable[..., Described],
    options: tuple[Any, ...],
    arrays: dict[str, Array],
    views: Sequence[_native.View],
) -> _native.PreparedCall:
    like = next(iter(arrays.values()))
    framework = framework_of(like)
    given = {n: view for n, view in zip(arrays, views, strict=True) if arrays[n] is not None}
    device = _common_device(framework, list(given.values()))
    descs = {name: given[name].desc if name in given else None for name in arrays}
    for name, annotation in describe.__annotations__.items():
        if annotation is TensorDesc and name not in given:
            raise BadInputError(f"{name} is None; it must be an array")
    described = describe(*plain(options), **descs)
    operation = described.operation
    if roles := described.roles:
        arrays = {roles.get(name, f"unused {name}"): array for name, array in arrays.items()}
        given = {roles[name]: view for name, view in given.items() if name in roles}
        descs = {name: view.desc for name, view in given.items()}

    new = {name: desc for name, desc in described.results.items() if name not in given}
    # A new array takes the place of an absent one of its name.
    places = {name: place for place, name in enumerate([*arrays, *new])}
    names = operand_names(operation, descs | new)
    if isinstance(like, Sketch):
        raise _SketchedError(described, arrays)
    written = [each.name for each in operation.operands if each.access in _WRITES]
    plan = _plans.plan_for(operation, described.simulator or framework.device_name(device))
    scratch = TensorDesc("uint8", [plan.workspace_bytes], [1])
    return _native.PreparedCall(
        plan,
        operands=[None if name is None else places[name] for name in names],
        written=[places[name] for name in written if name in given],
        results=[places[name] for name in described.results],
        allocators=[framework.allocator(desc, device) for desc in new.values()],
        workspace=framework.allocator(scratch, device) if scratch.span else None,
        stream=framework.stream(device),
        claim=framework.claim,
        wrap=framework.wrapper(like),
        count=described.counter(plan.solver) if described.counter else None,
    )


class _SketchedError(Exception):
    pass


def describe_through(
    function: Callable[..., object], arrays: Mapping[str, Sketch | None]
) -> Described:
    """The one call that the function makes with these arrays, which it is given in their order.

    With that as its description, call() does what the function would, without running it again.
    """
    try:
        function(*arrays.values())
    except _SketchedError as sketched:
        described: Described = sketched.args[0]
        roles = {id(array): role for role, array in sketched.args[1].items() if array is not None}
        described.roles = {n: roles[id(array)] for n, array in arrays.items() if id(array) in roles}
        return described
    raise AssertionError("the function made no call")


def _common_device(framework: Framework, views: Sequence[_native.View]) -> tuple[int, int]:
    names = {framework.device_name(view.device) for view in views}
    if len(names) > 1:
        raise BadInputError(f"the arrays are on {' and '.join(sorted(names))}; they must be on one")
    return views[0].device


_WRITES = Access.write, Access.update

call = _native.Caller(
    lambda array: framework_of(array).reader(), plain, _prepare, _plans.CACHE_SIZE
).call
