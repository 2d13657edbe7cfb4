"""Runs one case of bench/sampling.py through Warpsmith and its peers. A wrong result of ours stops
the run, and a peer with one is left out."""

import ctypes
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

import warpsmith
from sampling_cases import MODES, VOCABULARY, Mode, RaggedCase, SampleCase
from selection_runner import TYPES
from timing import GraphTimer, input_set_count

_CUDA_NOT_SUPPORTED = 801
# Top-p at 0.9 then keeps a few thousand tokens.
_LOGIT_DEVIATION = 3
_ROUNDING = 1e-4
Times = tuple[float, dict[str, float]]  # Ours, and each peer's.


def _fields(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class _SampleCall(ctypes.Structure):
    _fields_ = (
        *_fields(ctypes.c_void_p, "workspace logits tokens"),
        *_fields(ctypes.c_int64, "rows n top_k seed"),
        *_fields(ctypes.c_void_p, "stream"),
        *_fields(ctypes.c_float, "temperature top_p min_p"),
    )


class _RaggedCall(ctypes.Structure):
    _fields_ = (
        *_fields(ctypes.c_void_p, "x lengths indices"),
        *_fields(ctypes.c_int64, "rows n k"),
        *_fields(ctypes.c_void_p, "stream"),
    )


def _is_kept(logits: Any, tokens: Any, mode: Mode, renormalises: bool) -> bool:
    """Whether the filters keep every token, or one that ties with it."""
    logits = logits.float() / mode.temperature
    drawn = logits.gather(1, tokens.long()[:, None])
    weights = (logits - logits.amax(1, keepdim=True)).exp()
    if mode.top_k and renormalises:
        weights *= logits >= logits.topk(mode.top_k).values[:, -1:]
    is_before = logits > drawn
    kept = is_before.sum(1) < (mode.top_k or VOCABULARY)
    kept &= (weights * is_before).sum(1) <= (mode.top_p + _ROUNDING) * weights.sum(1)
    kept &= (drawn[:, 0] - logits.amax(1)).exp() >= mode.min_p - _ROUNDING
    return bool(kept.all())


def _has_best(x: Any, lengths: Any, indices: Any) -> bool:
    """Whether the indices are distinct and have the k best values. Ties may go either way."""
    is_past = torch.arange(x.shape[1], device="cuda") >= lengths[:, None]
    best = x.masked_fill(is_past, -math.inf).topk(indices.shape[1]).values
    if (indices >= lengths[:, None]).any():
        return False
    found = x.gather(1, indices.clamp(min=0).long()).masked_fill(indices < 0, -math.inf)
    ordered = indices.sort().values
    repeats = ((ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] >= 0)).any()
    return not repeats and torch.equal(found.sort(descending=True).values, best)


class Runner:
    def __init__(self, peer_libraries: Sequence[Path]) -> None:
        torch.manual_seed(0)
        self.gpu: str = torch.cuda.get_device_name()
        self._timer = GraphTimer()
        self._stream = torch.cuda.current_stream().cuda_stream
        self._libraries = {path.stem: ctypes.CDLL(str(path.resolve())) for path in peer_libraries}

    def sample(self, case: SampleCase) -> Times:
        """A peer that needs fp32 logits is given them at no cost."""
        mode, shape = MODES[case.mode], (case.rows, VOCABULARY)
        count = input_set_count(2 * math.prod(shape))
        inputs = [
            (_LOGIT_DEVIATION * torch.randn(shape, device="cuda")).bfloat16() for _ in range(count)
        ]
        # Each input has seeds of its own, since the time of a draw depends on its luck.
        seeds = torch.randint(2**62, (count, case.rows), device="cuda")
        positions = torch.arange(case.rows, device="cuda")

        def ours(logits: Any, seed: Any) -> Any:
            return warpsmith.sample(logits, **mode._asdict(), seed=seed, position=positions)

        sets = [[x, seed.clone()] for x, seed in zip(inputs, seeds, strict=True)]
        if not _is_kept(torch.cat(inputs), torch.cat([ours(*each) for each in sets]), mode, True):
            raise SystemExit(f"a token is wrong in {case.line()}")
        ours_us = self._timer.time_us(ours, sets, case.floor_us())

        tokens = torch.empty(case.rows, dtype=torch.int32, device="cuda")
        workspace = torch.zeros((8 << 20) + 4 * math.prod(shape), dtype=torch.uint8, device="cuda")

        def arguments(logits: Any, seed: int) -> _SampleCall:
            pointers = workspace.data_ptr(), logits.data_ptr(), tokens.data_ptr()
            reals = mode.temperature, mode.top_p, mode.min_p
            return _SampleCall(*pointers, *shape, mode.top_k, seed, self._stream, *reals)

        peers_us: dict[str, float] = {}
        for name in ("bf16", "fp32"):
            sets = [[x.to(TYPES[name]), seed] for seed, x in enumerate(inputs)]
            peers_us |= self._peers_us(
                f"sample_{name}", arguments, sets, lambda: _is_kept(inputs[0], tokens, mode, False)
            )
        return ours_us, peers_us

    def ragged(self, case: RaggedCase) -> Times:
        shape, dtype = (case.rows, case.length), TYPES[case.dtype]
        sets = [
            [
                torch.randn(shape, dtype=dtype, device="cuda"),
                torch.randint(case.shortest(), case.length + 1, shape[:1], device="cuda").int(),
            ]
            for _ in range(input_set_count(math.prod(shape) * dtype.itemsize // 2))
        ]

        def ours(x: Any, lengths: Any) -> Any:
            options = {"index_dtype": torch.int32, "return_values": False, "sorted": False}
            return warpsmith.topk(x, case.k, lengths=lengths, **options).indices

        results = [[*each, ours(*each)] for each in sets]
        if not _has_best(*map(torch.cat, zip(*results, strict=True))):
            raise SystemExit(f"the result is wrong in {case.line()}")
        ours_us = self._timer.time_us(ours, sets, case.floor_us())
        indices = torch.empty(case.rows, case.k, dtype=torch.int32, device="cuda")

        def arguments(x: Any, lengths: Any) -> _RaggedCall:
            pointers = x.data_ptr(), lengths.data_ptr(), indices.data_ptr()
            return _RaggedCall(*pointers, *shape, case.k, self._stream)

        return ours_us, self._peers_us(
            f"ragged_{case.dtype}",
            arguments,
            sets,
            lambda: _has_best(sets[0][0], sets[0][1], indices),
        )

    def _peers_us(
        self,
        entry: str,
        arguments: Callable[..., ctypes.Structure],
        input_sets: list[list[Any]],
        is_right: Callable[[], bool],
    ) -> dict[str, float]:
        calls = [[ctypes.pointer(arguments(*each))] for each in input_sets]
        times = {}
        for name, library in self._libraries.items():
            function = getattr(library, entry, None)
            status = function(*calls[0]) if function else _CUDA_NOT_SUPPORTED
            if function and status == 0 and is_right():
                times[name] = self._timer.time_us(function, calls, 10)
            elif status != _CUDA_NOT_SUPPORTED:
                print(f"{name} failed, with CUDA status {status}", flush=True)
        return times
