"""One of PyTorch's operators on one back end, as Python answers it."""

import functools
import time
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import torch

from warpsmith import _plans, _pytorch_private
from warpsmith._arrays import type_name
from warpsmith._errors import BadInputError, UnavailableError
from warpsmith.torch import _target
from warpsmith.torch._decision import Decision, Planned
from warpsmith.torch._route import Route, Unsupported, Value, alignment_of, desc_of, require
from warpsmith.torch._target import Target

# Real numbers are part of a plan. One that takes more values than this, as batch norm's momentum
# does in a cumulative average, would have us plan for ever.
_MOST_VARIANTS = 4
# Keeping the objects of every shape that ever came would set off Python's full garbage collection,
# which stops a program for a tenth of a second or more.
_MOST_RECENT = 128


class Operator:
    def __init__(
        self,
        name: str,
        describe: Callable[..., Any],
        switches: Sequence[Callable[[], Hashable]],
        spares_seconds: float,
        original: Callable[..., Any],
        parameters: int,
        results: int,
    ) -> None:
        self.original = original
        self.on_news: Callable[[], None] = lambda: None  # As for Planned.
        self._most_recent = _plans.CACHE_SIZE
        self._name, self._describe, self._switches = name, describe, switches
        self._spares_seconds, self._parameters = spares_seconds, parameters
        self._has_one_result = results == 1
        self.passed_over = self._unsettled("ours was not yet planned")
        self._lasting: dict[Hashable, Decision] = {}
        self._recent: dict[Hashable, Decision] = {}  # Oldest first.
        self._warmed: set[Hashable] = set()  # Met in a warm-up and not since: owed our kernels.
        self._variants: dict[int, set[int]] = {}  # Hashes of keys, by that of all but their floats.

    def serve_behind(self, forget_answers: Callable[[], None]) -> None:
        """For when a C++ kernel keeps the answers to settled signatures."""
        self.on_news, self._most_recent = forget_answers, _MOST_RECENT

    def forget(self) -> None:
        for table in self._lasting, self._recent, self._warmed, self._variants:
            table.clear()  # The plans have a cache of their own.
        self.on_news()

    def call(self, arguments: Sequence[Any], keywords: dict[str, Any]) -> tuple[Any, Decision]:
        """The results, and the decision for the signature."""
        original = functools.partial(self.original, **keywords)
        with _pytorch_private.without_torch_function():
            decision = self._decide(original, arguments, keywords)
            route, tallies = decision.route, decision.tallies
            try:
                results = route(arguments) if route else None
            except (Unsupported, BadInputError) as reason:  # Such as arguments that overlap.
                route, tallies = None, decision.declined(reason)
            for tally in tallies:
                tally.add()
            return results if route else decision.conformed(original(*arguments)), decision

    def passes_over(self, target: Target) -> bool:
        """Whether a call that is not settled should go to PyTorch unexamined."""
        return not self._warmed and self._has_no_time_for(target)

    def _has_no_time_for(self, target: Target) -> bool:
        # Only a route knows which of several results a checkpoint would find different.
        may_pass = self._has_one_result or not torch.is_grad_enabled()
        # What time there is goes first to the operators that repay it.
        has_time = _target.allowance.is_left if self._spares_seconds else _target.allowance.is_ample
        is_spent = may_pass and not has_time()
        return is_spent and not _target.is_warming_up() and not target.must_wait()

    def name_results(self, arguments: Sequence[Any], results: Any) -> None:
        """Names cannot cross between Python and the dispatcher, so they are hidden until now."""
        tensors = [each for each in arguments if isinstance(each, torch.Tensor)]
        with _pytorch_private.without_torch_function():
            if not any(each.has_names() for each in tensors):
                return
            names = tensors[0].names
            if self._name == "matmul":
                names = *tensors[-2].names[:-1], tensors[-1].names[-1]
            if self._name in ("kthvalue", "median") and isinstance(results, tuple):
                dim = (*arguments, -1)[2 if self._name == "kthvalue" else 1] % len(names)
                names = (*names[:dim], *names[dim + 1 - (results[0].dim() == len(names)) :])
            for result in results if isinstance(results, tuple) else [results]:
                if result is not None and result.dim() == len(names):
                    result.rename_(*names)

    def _key(self, arguments: Sequence[Any], keywords: dict[str, Any]) -> tuple[Hashable, ...]:
        parts = *map(_signature, arguments), *keywords, *map(_signature, keywords.values())
        return *parts, *[read() for read in self._switches]

    def _decide(
        self, original: Callable[..., Any], arguments: Sequence[Any], keywords: dict[str, Any]
    ) -> Decision:
        start, key = time.monotonic(), self._key(arguments, keywords)
        known = self._lasting.get(key) or self._recent.get(key)
        decision = known or self._meet(key, arguments, keywords)
        is_free = known is not None and known.is_settled
        if _target.is_warming_up() or key in self._warmed:
            is_free = True
            self._warmed.discard(key)
        decision.update(original, arguments)
        if _target.is_warming_up() and isinstance(decision, Planned) and not decision.is_settled:
            decision.is_lasting = True
            self._remember(key, decision)
            self._warmed.add(key)
        if not is_free:
            spared = self._spares_seconds if decision.route and not known else 0
            _target.allowance.add(spared + start - time.monotonic())
        return decision

    def _meet(
        self, key: tuple[Hashable, ...], arguments: Sequence[Any], keywords: dict[str, Any]
    ) -> Decision:
        """A signature that is new, or was forgotten."""
        tensors = [each for each in arguments if isinstance(each, torch.Tensor)]
        target = Target(tensors[0].device)
        if self._has_no_time_for(target):
            return self.passed_over
        if self._keeps_changing(key):
            return self._unsettled("a setting keeps changing")
        try:
            route = self._route(tensors, arguments, keywords)
            decision: Decision = Planned(route, target, self.on_news)
        except (Unsupported, BadInputError, UnavailableError) as reason:
            summary = ", ".join(f"{type_name(each.dtype)} {list(each.shape)}" for each in tensors)
            decision = Decision([(self._name, summary)], str(reason))
        self._remember(key, decision)
        return decision

    def _unsettled(self, reason: str) -> Decision:
        decision = Decision([(self._name, "")], reason)
        decision.is_settled = False
        return decision

    def _keeps_changing(self, key: tuple[Hashable, ...]) -> bool:
        family = tuple(part for part in key if not isinstance(part, float))
        if len(family) == len(key):
            return False
        if len(self._variants) >= _plans.CACHE_SIZE:
            self._variants.clear()
        variants = self._variants.setdefault(hash(family), set())
        if len(variants) < _MOST_VARIANTS:
            variants.add(hash(key))
        return hash(key) not in variants

    def _remember(self, key: Hashable, decision: Decision) -> None:
        if decision.is_lasting:
            if len(self._lasting) >= _plans.CACHE_SIZE and key not in self._lasting:
                self.forget()
            self._lasting[key] = decision
            return
        self._recent[key] = decision
        if len(self._recent) > self._most_recent:
            self._recent = dict(list(self._recent.items())[self._most_recent // 4 :])

    def _route(
        self, tensors: Sequence[Any], arguments: Sequence[Any], keywords: dict[str, Any]
    ) -> Route:
        require(len({each.device for each in tensors}) == 1, "the tensors are on several devices")
        require(tensors[0].numel() > 0, "the input is empty")
        require(not any(each.is_neg() for each in tensors), "a tensor is lazily negated")
        values = [
            Value(slot, desc_of(each), each) if isinstance(each, torch.Tensor) else each
            for slot, each in enumerate(arguments)
        ]
        route = Route(self._parameters, tensors[0].device)
        route.finish(self._describe(route, *values, **keywords))
        return route


def _signature(value: Any) -> Hashable:
    if isinstance(value, torch.Tensor):
        layout = value.shape, value.stride(), alignment_of(value)
        return value.dtype, value.device, layout, value.is_neg()
    hashable: Hashable = tuple(value) if isinstance(value, list) else value
    return hashable
