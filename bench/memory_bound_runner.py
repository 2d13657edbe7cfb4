"""Runs one memory-bound case through PyTorch and through Warpsmith, beside a device copy."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch.nn import functional

import warpsmith
from memory_bound_cases import Call, Case, Draw, Sides, Sizes
from memory_bound_norms import NORM_SIDES
from records import BYTES_PER_US
from suite import Times
from timing import GraphTimer, RandomPool

_TYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
# Of an element's size plus the tensor's RMS. PyTorch rounds some results more than once.
_TOLERANCES = {"fp32": 1e-4, "fp16": 2**-8, "bf16": 2**-5}


class _Layer(NamedTuple):
    peer: Call
    forward: Call
    backward: Call
    options: dict[str, Any]
    saved: str = "x"  # What our backward pass takes before dy.
    reads_saved: bool = True

    def sides(self, case: Case, draw: Draw) -> Sides:
        input_sets = draw(case.shape)
        if case.direction == "fwd":
            return Sides(functools.partial(self.forward, **self.options), self.peer, input_sets)
        # Each set has its own graph, so that the peer too reads other saved tensors each time.
        output_shape = self.peer(input_sets[0][0]).shape
        graphs, backward_sets = {}, []
        for x, dy in draw(case.shape, output_shape):
            leaf = x.detach().requires_grad_()
            y = self.peer(leaf)
            graphs[id(dy)] = y, leaf
            saved = {"x": x, "y": torch.empty_like(dy).copy_(y.detach())}  # In the case's layout.
            backward_sets.append([*(saved[name] for name in self.saved), dy])
        return Sides(
            functools.partial(self.backward, **self.options),
            lambda *given: torch.autograd.grad(
                *graphs[id(given[-1])], given[-1], retain_graph=True
            ),
            backward_sets,
            slice(None if self.reads_saved else -1, None),
        )


def _activation(name: str) -> _Layer:
    calls = warpsmith.activation_forward, warpsmith.activation_backward
    return _Layer(getattr(functional, name), *calls, {"function": name})


def _softmax(name: str) -> _Layer:
    peer = functools.partial(getattr(functional, name), dim=1)
    calls = warpsmith.softmax_forward, warpsmith.softmax_backward
    return _Layer(peer, *calls, {"dim": 1, "log": name == "log_softmax"}, "y")


def _pooling(peer: Call, mode: str, **options: int) -> _Layer:
    calls = warpsmith.pooling_forward, warpsmith.pooling_backward
    return _Layer(peer, *calls, {"mode": mode, **options}, "xy", mode == "max")


def _doubling(peers_mode: str, mode: str) -> _Layer:
    return _Layer(
        functools.partial(functional.interpolate, scale_factor=2, mode=peers_mode),
        lambda x: warpsmith.resize_forward(x, [2 * size for size in x.shape[2:]], mode),
        lambda x, dy: warpsmith.resize_backward(dy, x.shape[2:], mode),
        {},
        reads_saved=False,
    )


_SIDES: dict[str, Callable[[Case, Draw], Sides]] = {
    **NORM_SIDES,
    **{name: _activation(name).sides for name in ("relu", "silu", "gelu")},
    **{name: _softmax(name).sides for name in ("softmax", "log_softmax")},
    "max_pool": _pooling(
        lambda x: functional.max_pool2d(x, 3, 2, 1), "max", window=3, stride=2, padding=1
    ).sides,
    "average_pool": _pooling(lambda x: functional.avg_pool2d(x, 2), "average", window=2).sides,
    "global_pool": _pooling(lambda x: functional.adaptive_avg_pool2d(x, 1), "average").sides,
    "bilinear_up": _doubling("bilinear", "linear").sides,
    "nearest_up": _doubling("nearest", "nearest").sides,
    "lrn": _Layer(
        lambda x: functional.local_response_norm(x, 5),
        warpsmith.lrn_forward,
        warpsmith.lrn_backward,
        {},
    ).sides,
    "lrn_within": _Layer(
        lambda x: x / (1 + 1e-4 * functional.avg_pool2d(x * x, 5, 1, 2)) ** 0.75,
        warpsmith.lrn_forward,
        warpsmith.lrn_backward,
        {"within_channel": True},
    ).sides,
}


def _results(returned: Any) -> Sequence[Any]:
    return [returned] if isinstance(returned, torch.Tensor) else returned


def _disagreement(ours: Sequence[Any], peers: Sequence[Any], tolerance: float) -> str:
    """Empty if they agree. A NaN never does."""
    for number, (got, expected) in enumerate(zip(ours, peers, strict=True)):
        exact = expected.float()
        rms = torch.linalg.vector_norm(exact) / math.sqrt(exact.numel())
        worst = float(((got - exact).abs_() / exact.abs().add_(rms)).max())
        if not worst <= tolerance:
            return f"result {number} is off by {worst:.1e}; the limit is {tolerance:.1e}"
    return ""


class Runner:
    def __init__(self) -> None:
        self.gpu: str = torch.cuda.get_device_name()
        self._timer = GraphTimer()
        self._pool = RandomPool()
        self._copies_us: dict[int, float] = {}

    def measure(self, case: Case, failure: str) -> Times:
        """With a `failure`, ours is not run."""
        sides = _SIDES[case.operation](case, functools.partial(self._draw, case))
        inputs = sides.input_sets[0]
        # Ours is first, so that fresh memory cannot hold the peer's right answer.
        try:
            ours = [] if failure else _results(sides.ours(*inputs))
        except warpsmith.Error as error:
            failure = str(error)
        expected = _results(sides.finish_peer(sides.peer(*inputs)))
        failure = failure or _disagreement(ours, expected, _TOLERANCES[case.dtype])

        moved = sum(t.numel() * t.element_size() for t in [*inputs[sides.read], expected[0]])
        time_us = functools.partial(
            self._timer.time_us, input_sets=sides.input_sets, floor_us=moved / BYTES_PER_US
        )
        ours_us = None if failure else time_us(sides.ours)
        return Times(time_us(sides.peer), self._copy_us(moved), ours_us, failure)

    def _draw(self, case: Case, *shapes: Sizes) -> list[list[Any]]:
        def view(flat: Any, shape: Sizes) -> Any:
            if case.layout != "nhwc":
                return flat.view(shape)
            return flat.view(shape[0], *shape[2:], shape[1]).movedim(-1, 1)

        flat_sets = self._pool.input_sets(_TYPES[case.dtype], list(map(math.prod, shapes)))
        return [list(map(view, flats, shapes)) for flats in flat_sets]

    def _copy_us(self, moved: int) -> float:
        """Of a copy that reads half of those bytes and writes the other half."""
        if moved not in self._copies_us:
            input_sets = self._pool.input_sets(torch.bfloat16, [moved // 4])
            # The driver's copy is up to a third slower at some sizes, where a plain kernel is not.
            times_us = []
            for copy in torch.clone, torch.neg:
                copy(*input_sets[0])
                times_us.append(self._timer.time_us(copy, input_sets, moved / BYTES_PER_US))
            self._copies_us[moved] = min(times_us)
        return self._copies_us[moved]
