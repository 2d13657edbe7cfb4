"""Runs one convolution case through PyTorch and through Warpsmith, on the same tensors."""

import functools
import math
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import torch

import warpsmith
from conv_cases import Case, Sizes
from timing import GraphTimer, RandomPool

# Any one element may be this many tolerances off: large elements round more coarsely.
_WORST_ELEMENT_FACTOR = 30


def _view(flat: Any, shape: Sizes, channels_last: bool) -> Any:
    if not channels_last:
        return flat.view(shape)
    return flat.view(shape[0], *shape[2:], shape[1]).movedim(-1, 1)


def _ours(case: Case, bias: Any) -> Callable[..., Any]:
    g = case.geometry
    calls: dict[str, Callable[..., Any]] = {
        "fwd": functools.partial(warpsmith.conv_forward, bias=bias),
        "bwd": functools.partial(warpsmith.conv_backward_data, x_shape=g.x),
        "wrw": functools.partial(warpsmith.conv_backward_weights, w_shape=g.w),
    }
    return functools.partial(
        calls[case.direction],
        stride=g.stride,
        padding=g.padding,
        dilation=g.dilation,
        groups=g.groups,
        transposed=g.transposed,
        output_padding=g.output_padding,
        tf32=case.variant.tf32,
    )


def _peer(case: Case, bias: Any, like_result: Any) -> Callable[..., Any]:
    """What autograd calls. It reads only the shape and layout of the tensor being derived for."""
    g = case.geometry
    options = (g.stride, g.padding, g.dilation, g.transposed, g.output_padding, g.groups)
    backward = torch.ops.aten.convolution_backward
    if case.direction == "fwd":
        return lambda x, w: torch.convolution(x, w, bias, *options)
    if case.direction == "bwd":
        return lambda dy, w: backward(dy, like_result, w, None, *options, [True, False, False])[0]
    return lambda dy, x: backward(dy, x, like_result, None, *options, [False, True, False])[1]


def _aside(peer: Callable[..., Any], inputs: list[Any], *, searches: bool) -> Any:
    """PyTorch keeps cuDNN's plans by thread, so this call leaves none in a later search's way."""
    stream = torch.cuda.current_stream()

    def call() -> Any:
        with torch.cuda.stream(stream):
            return peer(*inputs)

    torch.backends.cudnn.benchmark = searches
    try:
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(call).result()
    finally:
        torch.backends.cudnn.benchmark = True


def disagreement(got: Any, expected: Any, tolerance: float) -> str:
    """Empty if they agree. A NaN never does."""
    norm = torch.linalg.vector_norm
    expected = expected.float()
    difference = got - expected
    size, total, worst = torch.stack(
        [norm(expected), norm(difference), norm(difference, math.inf)]
    ).tolist()
    typical, worst = total / size, worst * math.sqrt(got.numel()) / size
    if typical <= tolerance and worst <= tolerance * _WORST_ELEMENT_FACTOR:
        return ""
    return f"off by {typical:.1e} of the RMS typically and by {worst:.1e} at worst"


@dataclass(frozen=True)
class _Tensors:
    input_sets: list[list[Any]]
    bias: Any
    result: Any


class Runner:
    """check() may run beside other processes' work. The timings need the GPU to themselves."""

    def __init__(self) -> None:
        torch.backends.cudnn.benchmark = True
        # By default each of cuDNN's searches ends by returning all cached memory to the driver.
        for name in dir(torch._C):
            if name.endswith("_set_conv_benchmark_empty_cache"):
                getattr(torch._C, name)(False)
        self.gpu: str = torch.cuda.get_device_name()
        self._timer = GraphTimer()
        self._pool = RandomPool()

    def check(self, case: Case) -> str:
        """Why our result is wrong, if it is."""
        tensors = self._tensors(case)
        inputs, bias = tensors.input_sets[0], tensors.bias
        # NaN shows what was not written; fresh memory might still hold the peer's right answer.
        result = tensors.result.fill_(math.nan)
        try:
            _ours(case, bias)(*inputs, out=result)
        except warpsmith.Error as error:
            return str(error)
        # Most of a first search goes to compiling and loading, which the timed one is then spared.
        expected = _aside(_peer(case, bias, result), inputs, searches=True)
        from_peer = disagreement(result, expected, case.variant.tolerance)
        if not from_peer:
            return ""
        # Either may be at fault, so float64 decides.
        in_float64 = _peer(case, bias if bias is None else bias.double(), result.double())
        exact = _aside(in_float64, [tensor.double() for tensor in inputs], searches=False)
        from_exact = disagreement(result, exact, case.variant.tolerance)
        if not from_exact:
            print(f"ours agrees with float64; the peer is {from_peer}", file=sys.stderr)
        return from_exact

    def peer_us(self, case: Case) -> float:
        """After cuDNN's search."""
        tensors = self._tensors(case)
        return self._time_us(_peer(case, tensors.bias, tensors.result), case, tensors)

    def ours_us(self, case: Case) -> float:
        tensors = self._tensors(case)
        return self._time_us(_ours(case, tensors.bias), case, tensors)

    def _time_us(self, call: Callable[..., Any], case: Case, tensors: _Tensors) -> float:
        call(*tensors.input_sets[0])
        return self._timer.time_us(call, tensors.input_sets, case.floor_us())

    def _tensors(self, case: Case) -> _Tensors:
        torch.backends.cudnn.allow_tf32 = case.variant.tf32
        dtype, channels_last = getattr(torch, case.variant.dtype), case.variant.channels_last
        *shapes, result_shape = case.shapes()
        has_bias = case.geometry.bias and case.direction == "fwd"
        flats = self._pool.input_sets(dtype, [*map(math.prod, shapes), result_shape[1] * has_bias])
        input_sets = [
            [_view(flat, shape, channels_last) for flat, shape in zip(each, shapes, strict=False)]
            for each in flats
        ]
        result = torch.empty(math.prod(result_shape), dtype=dtype, device="cuda")
        bias = flats[0][-1] if has_bias else None
        return _Tensors(input_sets, bias, _view(result, result_shape, channels_last))
