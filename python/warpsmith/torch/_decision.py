"""Whether the calls of one signature are ours or PyTorch's.

A signature that we can run has a stopgap, or else is PyTorch's, until its own plans have compiled.
It then becomes ours or, where times are wanted, goes to the winner of a contest, which is held
again when rivals have compiled.
"""

import contextlib
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any

import torch

from warpsmith import _native, _plans
from warpsmith._errors import BadInputError, Error, UnavailableError
from warpsmith._native import Plan
from warpsmith.torch import _contest, _report, _stopgaps, _target
from warpsmith.torch._route import Route
from warpsmith.torch._target import Target

# PyTorch must win by more than the noise, and than what a declined call costs the host.
_NOISE, _DECLINING_US = 1.02, 1.0


class Decision:
    """`route` answers the calls, or with none PyTorch does. `tallies` count them."""

    def __init__(self, problems: Sequence[tuple[str, str]], reason: str) -> None:
        """For PyTorch. The problems are pairs of an operation's name and its line."""
        self._problems = problems
        self.route: Route | None = None
        self.is_settled = True  # Whether calls may go on so until update() is asked for.
        self.is_stopgap = False  # Whether the route's plans were chosen for other sizes.
        self.is_lasting = False  # Whether it holds more than a moment's work could bring back.
        self._reason = reason
        self._tallies: list[_native.Tally] | None = None

    @property
    def tallies(self) -> list[_native.Tally]:
        if self._tallies is None:
            self._tallies = self.declined(self._reason)
        return self._tallies

    def declined(self, reason: object) -> list[_native.Tally]:
        first_line = str(reason).partition("\n")[0]
        return [_report.tally(*problem, "pytorch", first_line) for problem in self._problems]

    def update(self, original: Callable[..., Any], arguments: Sequence[Any]) -> None:
        """Comes before each call that reaches Python."""

    def conformed(self, results: Any) -> Any:
        """PyTorch's results, as the call returns them."""
        return results


class Planned(Decision):
    def __init__(self, route: Route, target: Target, on_news: Callable[[], None]) -> None:
        """`on_news` is called, on any thread, when update() is wanted though all is settled."""
        named = [(step.name, step.operation.text) for step in route.launches if step.name]
        super().__init__(named, "ours was compiling")
        self.is_settled = False
        self._candidate, self._target, self._on_news = route, target, on_news
        self._is_planned = self._has_failed = False
        self._choices: list[Future[Any]] = []
        self._work: list[Future[Any]] | None = None
        self._rivals: list[Future[list[Plan]] | None] = []
        wants_times = (route.is_benchmarked and target.is_gpu) or not target.is_measured()
        # Another run's times might choose another kernel, which rounds differently.
        self._owes_contest = wants_times and not _target.wants_determinism()
        self.is_lasting = self._owes_contest
        # On another GPU nothing is ours untimed.
        steps = route.launches if route.layer and target.is_measured() else []
        self._layers = [
            (_stopgaps.layer((route.layer, step.name), target.name), step) for step in steps
        ]

    def update(self, original: Callable[..., Any], arguments: Sequence[Any]) -> None:
        if self._has_failed or (self.is_settled and not self._rivals):
            return
        try:
            if not self._is_planned and not self._plan():
                return
        except Error as error:
            if not isinstance(error, BadInputError):
                if not self._target.is_gpu:
                    raise  # Running on the simulator was the whole point.
                warnings.warn(f"Warpsmith leaves calls to PyTorch: {error}", stacklevel=1)
            self._tallies, self.is_settled, self._has_failed = self.declined(error), True, True
            self.route, self.is_stopgap = None, False
            return
        rivals_are_ready = all(future is None or future.done() for future in self._rivals)
        if self._owes_contest or (self._rivals and rivals_are_ready):
            self.is_settled = not self._target.is_capturing()
            if self.is_settled:
                self._hold_contest(rivals_are_ready, original, arguments)
        else:
            self.is_settled = True

    def conformed(self, results: Any) -> Any:
        """What we leave empty stays so: a checkpoint's second pass must save what its first did."""
        empty = self._candidate.empty_results
        if not isinstance(results, tuple) or not any(results[place].numel() for place in empty):
            return results
        self.is_settled = False  # C++ would not do this.
        return tuple(each.new_empty(0) if i in empty else each for i, each in enumerate(results))

    def _plan(self) -> bool:
        """Gives each launch its plan and takes the calls, unless that must wait."""
        if not self._target.must_wait() and (self._makes_do() or not self._are_compiled()):
            if self._choices or self._work:
                self._take_stopgaps()
            return False
        for step in self._candidate.launches:
            step.plan = _plans.plan_for(step.operation, self._target.name)
        self._is_planned, self.is_stopgap = True, False
        self._start_rivals()
        self._take_calls()
        return True

    def _makes_do(self) -> bool:
        """Whether it can go without a choice of its own, by present or future stopgaps."""
        has_begun = self._choices or self._work is not None
        if not self._layers or has_begun or self._owes_contest or _target.is_warming_up():
            return False
        device = self._target.name
        if all(_plans.is_chosen(step.operation, device) for _, step in self._layers):
            return False
        if _stopgaps.has_recurred(tuple(self._problems)) and _target.allowance.is_ample():
            return False
        if self.is_stopgap:
            return True
        if not self._take_stopgaps():
            return any(layer.is_compiling() for layer, _ in self._layers)
        return not any(layer.wants_choice_for(step.operation) for layer, step in self._layers)

    def _take_stopgaps(self) -> bool:
        if self.is_stopgap or not self._layers or _target.is_warming_up():
            return self.is_stopgap
        for layer, step in self._layers:
            # A solution that does not fit the device here is no fault of this signature's own.
            with contextlib.suppress(UnavailableError):
                step.plan = step.plan or layer.stopgap(step.operation)
            if step.plan is None:
                return False
        self.is_stopgap = True
        self._take_calls()
        return True

    def _are_compiled(self) -> bool:
        if self._work is None:
            steps, device = self._candidate.launches, self._target.name
            if steps and not _target.is_warming_up() and not self._may_choose():
                return False
            urgency = _plans.AWAITED if _target.is_warming_up() else _plans.WANTED
            self._work = [
                each for step in steps for each in _plans.start(step.operation, device, urgency)
            ]
            for layer, step in self._layers:
                layer.add(step.operation)
            if _target.is_warming_up():
                self._start_rivals()
                return False
        # What failed there will fail again in plan_for(), which knows what to do about it.
        return all(future.done() for future in self._work)

    def _may_choose(self) -> bool:
        """Whether _plans.start() would be quick. If not, another thread is making it so."""
        device = self._target.name
        if not self._layers:
            return _plans.has_opened(self._candidate.launches[0].operation, device)
        self._choices = self._choices or [
            layer.choose(step.operation)
            for layer, step in self._layers
            if not _plans.is_chosen(step.operation, device)
        ]
        return all(future.done() for future in self._choices)

    def _start_rivals(self) -> None:
        if not self._owes_contest or self._rivals:
            return
        for step in self._candidate.launches:
            future = _plans.start_rivals(step.operation, self._target.name) if step.name else None
            self._rivals.append(future)
            if future:
                future.add_done_callback(lambda _: self._on_news())

    def _take_calls(self) -> None:
        self.route = self._candidate
        plans = [step.plan for step in self.route.launches if step.name and step.plan]
        self._tallies = [
            _report.tally(*problem, "warpsmith", plan.solver)
            for problem, plan in zip(self._problems, plans, strict=True)
        ]

    def _hold_contest(
        self, with_rivals: bool, original: Callable[..., Any], arguments: Sequence[Any]
    ) -> None:
        rivals: list[list[Plan]] = [[] for _ in self._candidate.launches]
        if with_rivals:
            futures, self._rivals = self._rivals, []
            rivals = [f.result() if f and not f.exception() else [] for f in futures] or rivals
        is_first, self._owes_contest = self._owes_contest, False
        if not is_first and not any(rivals):
            return
        # The call itself may still fit in memory, or be one for PyTorch to refuse.
        with contextlib.suppress(torch.OutOfMemoryError, BadInputError):
            device = self._target.device
            ours, theirs = _contest.hold(self._candidate, rivals, original, arguments, device)
            _report.record_times(self._problems, ours, theirs)
            self._take_calls()
            if theirs * _NOISE + _DECLINING_US < ours:
                self.route, self._tallies = None, self.declined("PyTorch's was faster")
