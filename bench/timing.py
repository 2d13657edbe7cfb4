"""The method that all benchmarks share: the same random inputs, timed as replays of CUDA graphs."""

import itertools
import math
import statistics
from collections.abc import Callable, Sequence
from typing import Any

import torch

REPLAYS = 7
# A replay this long needs fewer repeats for a steady median.
_LONG_REPLAY_US = 2000
_LONG_REPLAYS = 3
# Calls rotate over this much input, so that the L2 cache does not hold it.
ROTATED_BYTES = 150_000_000
MAX_INPUT_SETS = 32
# A replay lasts about this long at least, so that the gap before it does not count.
MIN_REPLAY_US = 400
_SHORTEST_CALL_US = 4
_SEPARATORS_TIMED = 256
_ALIGNMENT = 512  # In elements; at least what PyTorch's allocator gives.


def input_set_count(input_bytes: int) -> int:
    return min(math.ceil(ROTATED_BYTES / max(input_bytes, 1)), MAX_INPUT_SETS)


class RandomPool:
    """Normally distributed inputs, as views of one buffer that is drawn once."""

    def __init__(self, seed: int = 0) -> None:
        self._generator = torch.Generator("cuda").manual_seed(seed)
        self._buffers: dict[Any, Any] = {}

    def input_sets(self, dtype: Any, sizes: Sequence[int]) -> list[list[Any]]:
        """Sets of flat tensors with these element counts. No two tensors overlap."""
        padded = [math.ceil(size / _ALIGNMENT) * _ALIGNMENT for size in sizes]
        count = input_set_count(sum(sizes) * dtype.itemsize)
        needed = count * sum(padded)
        if dtype not in self._buffers or self._buffers[dtype].numel() < needed:
            self._buffers[dtype] = torch.randn(
                needed + needed // 4, dtype=dtype, device="cuda", generator=self._generator
            )
        pieces = iter(self._buffers[dtype][:needed].split(padded * count))
        return [[next(pieces)[:size] for size in sizes] for _ in range(count)]


class GraphTimer:
    """Makes a stream of its own the current one, since the default stream cannot be captured.

    A small PyTorch kernel follows each call, and its own time is taken off. Without it a dependent
    launch would overlap the call before, which it cannot do among a network's other kernels.
    """

    def __init__(self) -> None:
        torch.cuda.synchronize()
        torch.cuda.set_stream(torch.cuda.Stream())
        self._events = [torch.cuda.Event(enable_timing=True) for _ in range(REPLAYS + 1)]
        # All graphs share one memory pool, which lives only as long as some graph uses it.
        self._pool = torch.cuda.graph_pool_handle()
        self._pool_keeper: Any = None
        self._counter = torch.zeros(1, device="cuda").add_(1)
        self._separator_us: float | None = None

    def time_us(
        self, call: Callable[..., object], input_sets: Sequence[Sequence[Any]], floor_us: float
    ) -> float:
        """GPU time of `call(*inputs)`, which must have run once already with such inputs."""
        round_us = len(input_sets) * max(floor_us, _SHORTEST_CALL_US)
        calls = list(input_sets) * math.ceil(MIN_REPLAY_US / round_us)
        separated_us = self._replay_us(call, calls)
        if self._separator_us is None:  # After a first replay, so that the clocks are up.
            self._separator_us = self._replay_us(lambda: None, [()] * _SEPARATORS_TIMED)
        return separated_us - self._separator_us

    def _replay_us(self, call: Callable[..., object], calls: Sequence[Sequence[Any]]) -> float:
        # Not torch.cuda.graph, which empties the allocator's cache each time.
        graph = torch.cuda.CUDAGraph()
        graph.capture_begin(pool=self._pool)
        try:
            for inputs in calls:
                call(*inputs)
                self._counter.add_(1)
        finally:
            graph.capture_end()
        self._pool_keeper = graph

        times_us = self._times_us(graph, _LONG_REPLAYS)
        if min(times_us) < _LONG_REPLAY_US:
            times_us += self._times_us(graph, REPLAYS - _LONG_REPLAYS)
        return float(statistics.median(times_us)) / len(calls)

    def _times_us(self, graph: Any, replays: int) -> list[float]:
        # The first replay is not timed. The rest queue behind it, so the GPU never waits for us.
        events = self._events[: replays + 1]
        for event in events:
            graph.replay()
            event.record()
        events[-1].synchronize()
        return [1000 * a.elapsed_time(b) for a, b in itertools.pairwise(events)]
