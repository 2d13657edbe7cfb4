"""Plans for a layer's new sizes, from the choices that were made for its other sizes.

Ranking every config for each size would cost the caller more than all the rest of a call, and
each kernel that it chose would have to be compiled. A size gets its own choice if it comes again.
"""

import functools
import math
import time
from collections.abc import Hashable
from concurrent.futures import Future
from typing import Any, NamedTuple

from warpsmith import _native, _plans
from warpsmith._native import Context, Draft, Operation, Plan

# A signature that is met again after this long has come in another step.
RECURRENCE_SECONDS = 0.25

_NEAR_OCTAVES = 0.5  # Of the work of two sizes, for one's choice to serve the other.
_MOST_TRIES = 2
_MOST_PRECEDENTS = 48


class _Precedent(NamedTuple):
    size: float
    draft: Draft
    is_near_best: bool


class Layer:
    """The choices for operations that differ only in their images' sizes and number."""

    def __init__(self, device: str) -> None:
        self._device = device
        self._precedents: list[_Precedent] = []  # Newest first.
        self._work: list[Future[Any]] = []  # For its latest choice.
        self._failed_with = 0  # So many kernels at hand.

    def choose(self, operation: Operation) -> Future[Any]:
        """Has other threads make this size's own choice, and compile it."""

        def remember(chosen: Future[list[Future[Any]]]) -> None:
            if not chosen.exception():
                self._work = chosen.result()
                self.add(operation)

        chosen = _plans.choose(operation, self._device)
        self._work = [chosen]
        chosen.add_done_callback(remember)
        return chosen

    def add(self, operation: Operation) -> None:
        """Remembers the choice that _plans.start() has made."""
        if draft := _plans.draft_of(operation, self._device):
            self._remember(operation, draft, is_near_best=True)

    def is_compiling(self) -> bool:
        return not all(each.done() for each in self._work)

    def wants_choice_for(self, operation: Operation) -> bool:
        """One at a time, so that every layer has a kernel before any has several."""
        return not (any(each.is_near_best for each in self._near(operation)) or self.is_compiling())

    def stopgap(self, operation: Operation) -> Plan | None:
        """By a choice for a size near this one, or else the best that the loaded kernels allow."""
        for each in self._near(operation)[:_MOST_TRIES]:
            if draft := each.draft.adapted_to(operation):
                return draft.plan(is_lasting=False)
        at_hand = _native.kernels_at_hand()
        if not at_hand or (at_hand == self._failed_with and self.is_compiling()):
            return None
        if found := Context(self._device).substitute(operation):
            self._remember(operation, *found)
            return found[0].plan(is_lasting=False)
        self._failed_with = at_hand
        return None

    def _near(self, operation: Operation) -> list[_Precedent]:
        size = _size(operation)
        return [each for each in self._precedents if abs(each.size - size) <= _NEAR_OCTAVES]

    def _remember(self, operation: Operation, draft: Draft, is_near_best: bool) -> None:
        others = [each for each in self._precedents if each.draft is not draft]
        newest = _Precedent(_size(operation), draft, is_near_best)
        self._precedents = [newest, *others[: _MOST_PRECEDENTS - 1]]


@functools.lru_cache(_plans.CACHE_SIZE)
def layer(_identity: Hashable, device: str) -> Layer:
    return Layer(device)


def _size(operation: Operation) -> float:
    return math.log2(1 + operation.work)


# By a hash, since the garbage collector passes over a table of numbers.
_first_met: dict[int, float] = {}


def has_recurred(identity: Hashable) -> bool:
    if len(_first_met) > _native.MOST_ANSWERS:
        _first_met.clear()
    now = time.monotonic()
    return now - _first_met.setdefault(hash(identity), now) >= RECURRENCE_SECONDS
