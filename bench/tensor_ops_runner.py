"""Runs one tensor operation through PyTorch and through Warpsmith, beside a device copy."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch.nn import functional

import warpsmith
from records import BYTES_PER_US
from suite import Times
from tensor_ops_cases import Case
from timing import GraphTimer, RandomPool

_TYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
_NHWC = torch.channels_last

Sizes = tuple[int, ...]


class Sides(NamedTuple):
    ours: Callable[..., Any]
    peer: Callable[..., Any]
    shapes: Sequence[Sizes]  # Of the row-major tensors that both take.
    is_exact: bool = True  # Otherwise the peer may add in another order.


def _sides(operation: str, shape: Sizes) -> Sides:
    n, c, *plane = shape
    transform = warpsmith.transform
    return {
        "to_nhwc": Sides(
            lambda x: transform(x, channels_last=True),
            lambda x: x.contiguous(memory_format=_NHWC),
            [shape],
        ),
        "to_nchw": Sides(
            lambda x: transform(x.movedim(-1, 1)),
            lambda x: x.movedim(-1, 1).contiguous(),
            [(n, *plane, c)],
        ),
        "transpose": Sides(lambda x: transform(x.T), lambda x: x.T.contiguous(), [shape]),
        "to_bf16": Sides(lambda x: transform(x, dtype="bf16"), lambda x: x.bfloat16(), [shape]),
        "to_bf16_nhwc": Sides(
            lambda x: transform(x, dtype="bf16", channels_last=True),
            lambda x: x.to(torch.bfloat16, memory_format=_NHWC),
            [shape],
        ),
        "add": Sides(warpsmith.tensor_op, torch.add, [shape, shape]),
        "add_bias": Sides(warpsmith.tensor_op, torch.add, [shape, (c, 1, 1)]),
        "im2col": Sides(
            lambda x: warpsmith.im2col(x, 3, padding=1),
            lambda x: functional.unfold(x, 3, padding=1),
            [shape],
        ),
        "col2im": Sides(
            lambda columns: warpsmith.col2im(columns, plane, 3, padding=1),
            lambda columns: functional.fold(columns, plane, 3, padding=1),
            [(n, 9 * c, math.prod(plane))],
            is_exact=False,
        ),
    }[operation]


def _agrees(got: Any, expected: Any, is_exact: bool) -> bool:
    if got.stride() != expected.stride():
        return False
    if is_exact:
        return bool(torch.equal(got, expected))
    unit = torch.finfo(got.dtype).eps
    return bool(torch.allclose(got, expected, rtol=unit, atol=16 * unit))


class Runner:
    def __init__(self) -> None:
        self.gpu: str = torch.cuda.get_device_name()
        self._timer = GraphTimer()
        self._pool = RandomPool()

    def measure(self, case: Case, failure: str) -> Times:
        """The floor is the time of a copy of as many bytes."""
        operation, shape, dtype = case
        sides = _sides(operation, tuple(map(int, shape.split("x"))))
        input_sets = [
            [flat.view(own) for flat, own in zip(flats, sides.shapes, strict=True)]
            for flats in self._pool.input_sets(_TYPES[dtype], list(map(math.prod, sides.shapes)))
        ]
        # Ours is first, so that fresh memory cannot hold the peer's right answer.
        got = None if failure else sides.ours(*input_sets[0])
        expected = sides.peer(*input_sets[0])
        if not failure and not _agrees(got, expected, sides.is_exact):
            failure = "the result is not PyTorch's"

        moved = sum(each.numel() * each.element_size() for each in [*input_sets[0], expected])
        time_us = functools.partial(self._timer.time_us, floor_us=moved / BYTES_PER_US)
        peer_us = time_us(sides.peer, input_sets)
        ours_us = None if failure else time_us(sides.ours, input_sets)
        # In whole pages: copies of a ragged length were seen to run at two thirds of the speed.
        halves = self._pool.input_sets(torch.float16, [moved // 16384 * 4096])
        torch.clone(*halves[0])
        return Times(peer_us, time_us(torch.clone, halves), ours_us, failure)
