"""Options: read by value, and checked in words that name them."""

import enum
import operator
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from warpsmith._errors import BadInputError

PerAxis = int | Sequence[int]
_Enum = TypeVar("_Enum", bound=enum.Enum)


def plain(value: Any) -> Any:
    """The present value of an array, a list or a number of any class, as built-in constants."""
    if value is None or isinstance(value, int | float | str):
        return value
    if hasattr(value, "tolist") and not isinstance(value, type):
        listed = value.tolist()
        return value if type(listed) is type(value) else plain(listed)
    if isinstance(value, Iterable):
        return tuple(map(plain, value))
    if hasattr(type(value), "__index__"):
        return operator.index(value)
    return float(value) if hasattr(type(value), "__float__") else value


def integer(name: str, value: Any) -> int:
    if not isinstance(value, int):
        raise BadInputError(f"{name} is {value!r}; it must be a whole number")
    if abs(value) >> 63:
        raise BadInputError(f"{name} is {value}, which does not fit in 64 bits")
    return int(value)


def integers(name: str, value: Any) -> list[int]:
    """One whole number, or one for each axis."""
    values = value if isinstance(value, tuple | list) else [value]
    if not all(isinstance(each, int) for each in values):
        raise BadInputError(f"{name} is {value!r}; it takes only whole numbers")
    return [integer(name, each) for each in values]


def real(name: str, value: Any) -> float:
    try:
        # An array of one element stands for it, as it does for float().
        return float(value[0] if isinstance(value, tuple) and len(value) == 1 else value)
    except (TypeError, ValueError, OverflowError):
        raise BadInputError(f"{name} is {value!r}; it must be a real number") from None


def member(name: str, value: Any, choices: type[_Enum]) -> _Enum:
    """The member of one of the extension's enums that `value` names."""
    if not isinstance(value, str) or value not in choices.__members__:
        listed = ", ".join(choices.__members__)
        raise BadInputError(f"{name} is {value!r}; it must be one of {listed}")
    return choices[value]
