"""One of PyTorch's operators on one back end, as Python answers it."""

import functools
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import torch

from warpsmith import _plans, _pytorch_private
from warpsmith._arrays import type_name
from warpsmith._errors import BadInputError, UnavailableError
from warpsmith.torch._decision import Decision, Planned
from warpsmith.torch._route import Route, Unsupported, Value, alignment_of, desc_of, require
from warpsmith.torch._target import Target

# Real numbers are part of a plan. One that takes more values than this, as batch norm's momentum
# does in a cumulative average, would have us plan for ever.
_MOST_VARIANTS = 4


class Operator:
    def __init__(
        self,
        name: str,
        describe: Callable[..., Any],
        switches: Sequence[Callable[[], Hashable]],
        original: Callable[..., Any],
        parameters: int,
    ) -> None:
        self.original = original
        self.on_news: Callable[[], None] = lambda: None  # As for Planned.
        self._name, self._describe, self._switches = name, describe, switches
        self._parameters = parameters
        self._decisions: dict[Hashable, Decision] = {}
        self._variants: Counter[Hashable] = Counter()

    def forget(self) -> None:
        self._decisions.clear()  # The plans have a cache of their own.
        self._variants.clear()
        self.on_news()

    def call(self, arguments: Sequence[Any], keywords: dict[str, Any]) -> tuple[Any, Decision]:
        """The results, and the decision for the signature."""
        original = functools.partial(self.original, **keywords)
        with _pytorch_private.without_torch_function():
            decision = self._decision(arguments, keywords)
            decision.update(original, arguments)
            route, tallies = decision.route, decision.tallies
            try:
                results = route(arguments) if route else None
            except (Unsupported, BadInputError) as reason:  # Such as arguments that overlap.
                route, tallies = None, decision.declined(reason)
            for tally in tallies:
                tally.add()
            return results if route else decision.conformed(original(*arguments)), decision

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

    def _decision(self, arguments: Sequence[Any], keywords: dict[str, Any]) -> Decision:
        parts = [*map(_signature, arguments), *keywords, *map(_signature, keywords.values())]
        key = *parts, *(read() for read in self._switches)
        if decision := self._decisions.get(key):
            return decision
        if len(self._decisions) >= _plans.CACHE_SIZE:
            self.forget()
        tensors = [each for each in arguments if isinstance(each, torch.Tensor)]
        family = tuple(part for part in key if not isinstance(part, float))
        if self._variants[family] >= _MOST_VARIANTS:
            decision = self._declined(tensors, "a setting keeps changing")
            decision.is_settled = False
            return decision
        self._variants[family] += 1
        try:
            route = self._route(tensors, arguments, keywords)
            decision = Planned(route, Target(tensors[0].device), self.on_news)
        except (Unsupported, BadInputError, UnavailableError) as reason:
            decision = self._declined(tensors, reason)
        self._decisions[key] = decision
        return decision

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

    def _declined(self, tensors: Sequence[Any], reason: object) -> Decision:
        summary = ", ".join(f"{type_name(each.dtype)} {list(each.shape)}" for each in tensors)
        return Decision([(self._name, summary)], str(reason))


def _signature(value: Any) -> Hashable:
    if isinstance(value, torch.Tensor):
        layout = value.shape, value.stride(), alignment_of(value)
        return value.dtype, value.device, layout, value.is_neg()
    hashable: Hashable = tuple(value) if isinstance(value, list) else value
    return hashable
