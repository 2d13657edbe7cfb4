"""The cases of interfaces.py, and their timing."""

import ctypes
import functools
import math
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch.nn import functional

import warpsmith
import warpsmith.torch
from compiling import operation_of
from records import BUILD_DIR, warpsmith_command
from warpsmith._arrays import Sketch, framework_type_name, type_name
from warpsmith._call import describe_through

Tensor = Any

_ROUNDS = 5
_CALLS = {"small": 200, "large": 20}  # In a round.
_TOLERANCE = 2e-3  # Of the difference from PyTorch's fp16 result, in the norm.


class Case(NamedTuple):
    name: str
    size: str
    inputs: tuple[Tensor, ...]  # On the meta device.
    ours: Callable[..., Any]
    theirs: Callable[..., Any]

    def key(self) -> tuple[str, str]:
        return self.name, self.size

    def tensors(self, place: str) -> list[Tensor]:
        return [
            torch.randn_like(x, dtype=torch.float, device=place).to(x.dtype) for x in self.inputs
        ]

    def line(self) -> str:
        sketches = {
            str(place): Sketch(type_name(x.dtype), tuple(x.shape), x.stride())
            for place, x in enumerate(self.inputs)
        }
        return str(describe_through(self.ours, sketches).operation.text)


def _meta(*shape: int) -> Tensor:
    x = torch.empty(shape, dtype=torch.half, device="meta")
    return x.to(memory_format=torch.channels_last) if len(shape) == 4 else x


def _lrn(x: Tensor) -> Tensor:
    return functional.local_response_norm(x if x.is_cuda else x.float(), 5)  # The CPU lacks fp16.


def _sample(logits: Tensor, _seeds: Tensor) -> Tensor:
    values, indices = logits.topk(50)
    return indices.gather(1, torch.multinomial(values.softmax(1, torch.float32), 1))


def _cases(size: str, image: Tensor, matrix: Tensor, logits: Tensor) -> Iterator[Case]:
    channels, row = _meta(image.shape[1]), _meta(matrix.shape[1])
    for name, inputs, ours, theirs in (
        (
            "convolution",
            (image, _meta(len(channels), len(channels), 3, 3)),
            lambda x, w: warpsmith.conv_forward(x, w, padding=1),
            lambda x, w: functional.conv2d(x, w, padding=1),
        ),
        ("matrix product", (matrix, matrix), warpsmith.matmul, torch.matmul),
        (
            "batch norm",
            (image, channels, channels),
            warpsmith.batch_norm_training,
            lambda x, scale, bias: functional.batch_norm(x, None, None, scale, bias, True),
        ),
        (
            "layer norm",
            (matrix, row, row),
            lambda x, scale, bias: warpsmith.norm_forward(x, "layer", scale, bias),
            lambda x, scale, bias: functional.layer_norm(x, row.shape, scale, bias),
        ),
        ("activation", (image,), lambda x: warpsmith.activation_forward(x, "relu"), torch.relu),
        ("softmax", (matrix,), warpsmith.softmax_forward, lambda x: x.softmax(-1)),
        (
            "pooling",
            (image,),
            lambda x: warpsmith.pooling_forward(x, "max", 2, stride=2),
            lambda x: functional.max_pool2d(x, 2),
        ),
        ("LRN", (image,), warpsmith.lrn_forward, _lrn),
        ("layout change", (image,), warpsmith.transform, lambda x: x.contiguous()),
        ("sum of two", (image, image), warpsmith.tensor_op, torch.add),
        ("top-k", (logits,), lambda x: warpsmith.topk(x, 50), lambda x: x.topk(50)),
        ("sort", (matrix,), warpsmith.sort, torch.sort),
        (
            "sample",
            (logits, _meta(len(logits)).long()),
            lambda x, seeds: warpsmith.sample(x, top_k=50, seed=seeds),
            _sample,
        ),
    ):
        yield Case(name, size, inputs, ours, theirs)


def cases() -> list[Case]:
    return [
        *_cases("small", _meta(1, 64, 4, 4), _meta(64, 64), _meta(1, 256)),
        *_cases("large", _meta(64, 128, 56, 56), _meta(4096, 4096), _meta(256, 151936)),
    ]


def _agrees(case: Case, ours: Any, theirs: Any) -> bool:
    """Draws differ, so a sample is left to the command's verification."""
    ours, theirs = (each if torch.is_tensor(each) else each[0] for each in (ours, theirs))
    return case.theirs is _sample or bool(
        (ours.float() - theirs).norm() <= _TOLERANCE * theirs.float().norm()
    )


class _Timer:
    def __init__(self, device: str) -> None:
        self.device, self.place = device, "cuda" if device == "cuda" else "cpu"
        self._module = ctypes.CDLL(str(BUILD_DIR / "lib/librepeated_calls.so"))
        self._module.plan_call.restype = ctypes.c_void_p

    def from_cpp(self, line: str) -> Callable[[int], object]:
        tensors = [
            torch.randn(operand.desc.span, device=self.place).to(
                getattr(torch, framework_type_name(operand.desc.dtype))
            )
            for operand in operation_of(line).operands
        ]
        pointers = (ctypes.c_void_p * len(tensors))(*(each.data_ptr() for each in tensors))
        call = self._module.plan_call(self.device.encode(), line.encode(), pointers)
        # The default argument keeps the tensors alive.
        return lambda count, _=tensors: self._module.run_calls(ctypes.c_void_p(call), count)  # type: ignore[misc]

    def us(self, run: Callable[[int], object], count: int) -> float:
        """Wall time for each of so many calls in a row."""
        wait = torch.cuda.synchronize if self.device == "cuda" else lambda: None
        run(1)
        wait()
        start = time.perf_counter()
        run(count)
        wait()
        return (time.perf_counter() - start) / count * 1e6


def _repeat(function: Callable[..., Any], tensors: list[Tensor], count: int) -> None:
    for _ in range(count):
        function(*tensors)


def _measure(case: Case, timer: _Timer) -> dict[str, Any]:
    tensors, line = case.tensors(timer.place), case.line()
    expected = case.theirs(*tensors)
    is_right = _agrees(case, case.ours(*tensors), expected)
    with warpsmith.torch.enable(timer.device):
        with warpsmith.torch.warm_up():
            case.theirs(*tensors)
        warpsmith.torch.report(reset=True)
        is_right &= _agrees(case, case.theirs(*tensors), expected)
        is_switched = any(row.ran_on == "warpsmith" for row in warpsmith.torch.report())

    ours, theirs = (functools.partial(_repeat, each, tensors) for each in (case.ours, case.theirs))
    from_cpp = timer.from_cpp(line)
    count, rounds = (_CALLS[case.size], _ROUNDS) if timer.device == "cuda" else (1, 1)
    times = []
    for _ in range(rounds):
        with warpsmith.torch.enable(timer.device):
            switched_us = timer.us(theirs, count) if is_switched else math.nan
        times.append([*(timer.us(each, count) for each in (theirs, from_cpp, ours)), switched_us])
    medians = (statistics.median(each) for each in zip(*times, strict=True))
    columns = "PyTorch_us", "C++_us", "Python_us", "switch_us"

    start = time.perf_counter()
    command = [warpsmith_command(), *line.split(), "--device", timer.device]
    is_right &= subprocess.run(command, stdout=subprocess.DEVNULL, check=False).returncode == 0
    return (
        {"operation": ", ".join(case.key())}
        | {
            n: "" if math.isnan(us) else round(us, 1)
            for n, us in zip(columns, medians, strict=True)
        }
        | {"command_s": round(time.perf_counter() - start, 2), "is_right": is_right}
    )


def rows(device: str) -> Iterator[dict[str, Any]]:
    timer = _Timer(device)
    chosen = [case for case in cases() if device == "cuda" or case.size == "small"]
    # Leaves the verifier's kernels in the cache too.
    lines = "\n".join(case.line() for case in chosen if case.size == "small")
    command = [warpsmith_command(), "run", "-", "--device", device]
    subprocess.run(command, input=lines, text=True, stdout=subprocess.DEVNULL, check=True)
    for case in chosen:
        yield _measure(case, timer)
