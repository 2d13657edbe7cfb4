"""Adapts Python's frameworks to `warpsmith sim`, where they have no variable for it.

The command puts this file's folder on PYTHONPATH.
"""

from __future__ import annotations

import importlib.util
import os
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType


def turn_off_pool(cupy: ModuleType) -> None:
    """So that an overrun lands in nothing."""
    cupy.cuda.set_allocator(None)


def time_configs_once(driver: ModuleType) -> None:
    """Simulated times do not vary. Without --timing there are none, and the first config wins."""

    def benchmark(
        launch: Callable[[], object], quantiles: Sequence[float] | None = None, **_: object
    ) -> float | list[float]:
        start, end = (sys.modules["torch"].cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        launch()
        end.record()
        end.synchronize()
        time = start.elapsed_time(end) if os.environ.get("WARPSMITH_SIM_TIMING") == "1" else 0.0
        return [time] * len(quantiles) if quantiles else time

    driver.CudaDriver.get_benchmarker = lambda _: benchmark
    # Triton would clear 256 MB before each launch. --cold-caches does that at no cost.
    driver.CudaDriver.get_empty_cache_for_benchmark = lambda _: None
    driver.CudaDriver.clear_cache = lambda _, cache: None


def capture_plain_graphs(config: ModuleType) -> None:
    """Inductor's trees of graphs need PyTorch's pool."""
    if "cudaMallocAsync" in os.environ.get("PYTORCH_CUDA_ALLOC_CONF", ""):
        config.triton.cudagraph_trees = False


AFTER_IMPORT = {
    "cupy": turn_off_pool,
    "triton.backends.nvidia.driver": time_configs_once,
    "torch._inductor.config": capture_plain_graphs,
}


class AdaptingLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        AFTER_IMPORT[self.name](module)


class AdaptingFinder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target) if name in AFTER_IMPORT else None
        if spec is None or spec.origin is None:
            return None
        spec.loader = AdaptingLoader(name, spec.origin)
        return spec


def run_hidden_namesake() -> None:
    own = Path(__file__).parent
    spec = PathFinder.find_spec(__name__, [entry for entry in sys.path if Path(entry) != own])
    if spec is not None and spec.loader is not None:
        sys.modules[__name__] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[__name__])


sys.meta_path.insert(0, AdaptingFinder)
run_hidden_namesake()
