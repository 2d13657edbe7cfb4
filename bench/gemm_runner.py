"""Runs one GEMM case through PyTorch and through Warpsmith, on the same tensors."""

import functools
import math
from typing import Any

import torch

import warpsmith
from conv_runner import disagreement
from gemm_cases import TYPES, Case
from suite import Times
from timing import GraphTimer, RandomPool


def _matrices(flat: Any, batch: int, rows: int, columns: int, letter: str) -> Any:
    outer = (batch,) if batch > 1 else ()
    if letter == "t":
        return flat.view(*outer, columns, rows).mT
    return flat.view(*outer, rows, columns)


def _peer(a: Any, b: Any, bias: Any = None) -> Any:
    """With a bias, what a linear layer calls."""
    return torch.matmul(a, b) if bias is None else torch.addmm(bias, a, b)


class Runner:
    def __init__(self) -> None:
        self.gpu: str = torch.cuda.get_device_name()
        self._timer = GraphTimer()
        self._pool = RandomPool()

    def measure(self, case: Case, failure: str) -> Times:
        """With a `failure`, ours is not run."""
        torch.backends.cuda.matmul.allow_tf32 = case.dtype == "tf32"
        own = TYPES[case.dtype]
        batch, m, n, k = case.sizes
        sizes = [batch * m * k, batch * k * n, *([n] if case.has_bias else [])]
        u, v = case.transposes[0], case.transposes[1]
        input_sets = [
            [_matrices(a, batch, m, k, u), _matrices(b, batch, k, n, v), *bias]
            for a, b, *bias in self._pool.input_sets(getattr(torch, own.torch_name), sizes)
        ]
        ours = functools.partial(warpsmith.matmul, tf32=case.dtype == "tf32")
        expected = _peer(*input_sets[0])
        # NaN shows what was not written.
        result = torch.full_like(expected, math.nan)
        try:
            failure = failure or disagreement(
                ours(*input_sets[0], out=result), expected, own.tolerance
            )
        except warpsmith.Error as error:
            failure = str(error)
        peer_us = self._timer.time_us(_peer, input_sets, case.floor_us())
        ours_us = None if failure else self._timer.time_us(ours, input_sets, case.floor_us())
        return Times(peer_us, case.floor_us(), ours_us, failure)
