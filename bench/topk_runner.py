"""Runs one top-k case through Warpsmith and its peers, on the same tensors."""

import ctypes
import functools
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

import warpsmith
from timing import GraphTimer, input_set_count
from topk_cases import Case

_TYPES = {"fp32": (torch.float32, torch.int32), "bf16": (torch.bfloat16, torch.int16)}
_PEER_NAMES = ("cub_single", "flashinfer_radix", "flashinfer_cub")
_CUDA_NOT_SUPPORTED = 801


def _draw(case: Case, count: int) -> Any:
    """The rows of `count` inputs. docs/verification.md describes the kinds."""
    real, bits = _TYPES[case.dtype]
    x = torch.randn(count * case.rows(), case.length(), dtype=real, device="cuda")
    if case.data == "normal":
        return x
    if case.data in ("ascending", "descending"):
        return x.sort(descending=case.data == "descending").values
    if case.data == "periodic":
        period = min(1024, case.length() // 4)
        return (torch.arange(case.length(), device="cuda") % period).to(real).expand_as(x).clone()
    if case.data == "equal":
        return torch.ones_like(x)
    if case.data == "low-bits":
        low = torch.randint_like(x, 1 << 2 * real.itemsize, dtype=bits)
        return (torch.ones_like(x).view(bits) + low).view(real)

    is_rare = torch.rand_like(x, dtype=torch.float32) < case.k / 2 / case.length()
    if case.data == "nans":
        nans = x.view(bits) | torch.full_like(x, math.nan).view(bits)  # With x's signs.
        return torch.where(is_rare, nans, x.view(bits)).view(real)
    common = {
        "masked": lambda: torch.full_like(x, -math.inf),
        "ties": lambda: torch.randint_like(x, -1, 2),
        "zeros": lambda: torch.zeros_like(x).copysign(x),
    }
    return torch.where(is_rare, x, common[case.data]())


def _fault(x: Any, values: Any, indices: Any) -> str:
    """Why this is not the one right answer for rows `x`; empty if it is."""

    def higher(a: Any, b: Any) -> Any:
        return (a > b) | (a.isnan() & ~b.isnan())

    def comes_before(a: Any, a_index: Any, b: Any, b_index: Any) -> Any:
        return higher(a, b) | (~higher(b, a) & (a_index < b_index))

    if indices.min() < 0 or indices.max() >= x.shape[1]:
        return "an index is out of range"
    if not torch.equal(x.gather(1, indices).view(torch.uint8), values.view(torch.uint8)):
        return "a value is not the one at its index"
    if not comes_before(values[:, :-1], indices[:, :-1], values[:, 1:], indices[:, 1:]).all():
        return "the result is out of order"
    places = torch.arange(x.shape[1], device="cuda")
    ahead = comes_before(x, places, values[:, -1:], indices[:, -1:]).count_nonzero(1)
    return "" if (ahead == values.shape[1] - 1).all() else "a better element was left out"


class _PeerCall(ctypes.Structure):
    """PeerCall in peers/peer.hpp."""

    _fields_ = (
        *((name, ctypes.c_void_p) for name in ("workspace", "bytes", "x", "values", "indices")),
        *((name, ctypes.c_int64) for name in ("rows", "n", "k")),
        ("stream", ctypes.c_void_p),
    )


class Runner:
    def __init__(self, peer_libraries: Sequence[Path] = ()) -> None:
        torch.manual_seed(0)
        self.gpu: str = torch.cuda.get_device_name()
        self._timer = GraphTimer()
        libraries = [ctypes.CDLL(str(path.resolve())) for path in peer_libraries]
        self._peers = {
            name: library
            for library in libraries
            for name in _PEER_NAMES
            if hasattr(library, f"{name}_fp32")
        }
        self._case = Case("", "", 0)
        self._inputs: list[Any] = []

    def prepare(self, case: Case) -> None:
        """The methods below then work on this case."""
        self._case = case
        self._inputs = []
        count = input_set_count(math.prod(case.sizes()) * _TYPES[case.dtype][0].itemsize)
        self._inputs = [rows.clone() for rows in _draw(case, count).split(case.rows())]

    def _time_us(self, call: Callable[[Any], object]) -> float:
        sets = [[x.view(self._case.sizes())] for x in self._inputs]
        return self._timer.time_us(call, sets, self._case.floor_us())

    def torch_us(self) -> float:
        call = functools.partial(torch.topk, k=self._case.k)
        call(self._inputs[0])
        return self._time_us(call)

    def ours_us(self) -> tuple[float | None, str]:
        """The time, or why there is none. Every input that is timed is checked."""
        k, rows = self._case.k, self._case.rows()
        x = torch.cat(self._inputs)
        # What was not written shows; fresh memory might still hold the peer's right answer.
        values = x.new_full((len(x), k), math.nan)
        indices = torch.full_like(values, -1, dtype=torch.int64)
        try:
            for one, *out in zip(
                self._inputs, values.split(rows), indices.split(rows), strict=True
            ):
                warpsmith.topk(one, k, out=(out[0], out[1]))
        except warpsmith.Error as error:
            return None, str(error)
        if fault := _fault(x, values, indices):
            return None, fault
        # PyTorch's own order of NaNs varies with their sign.
        if self._case.data != "nans" and not torch.equal(values, x.topk(k).values):
            return None, "the values differ from torch.topk's"
        return self._time_us(functools.partial(warpsmith.topk, k=k)), ""

    def other_peers_us(self) -> dict[str, float]:
        """Of those that take the case and get its values right."""
        times = {name: self._peer_us(name) for name in self._peers}
        return {name: us for name, us in times.items() if us is not None}

    def _peer_us(self, name: str) -> float | None:
        case, first = self._case, self._inputs[0]
        function = getattr(self._peers[name], f"{name}_{case.dtype}")
        values = first.new_full((case.rows(), case.k), math.nan)
        indices = torch.empty_like(values, dtype=torch.int32)
        size = ctypes.c_size_t()
        sizes = case.rows(), case.length(), case.k

        def call(x: Any, workspace: int | None) -> int:
            tensors = x.data_ptr(), values.data_ptr(), indices.data_ptr()
            stream = torch.cuda.current_stream().cuda_stream
            arguments = _PeerCall(workspace, ctypes.addressof(size), *tensors, *sizes, stream)
            return int(function(ctypes.byref(arguments)))

        if call(first, None) == _CUDA_NOT_SUPPORTED:
            return None
        workspace = torch.zeros(size.value + 1, dtype=torch.uint8, device="cuda")
        status = call(first, workspace.data_ptr())
        if status or not torch.equal(values.sort(descending=True)[0], first.topk(case.k)[0]):
            print(f"{name} failed on {case.line()}, with CUDA status {status}", flush=True)
            return None
        return self._time_us(functools.partial(call, workspace=workspace.data_ptr()))
