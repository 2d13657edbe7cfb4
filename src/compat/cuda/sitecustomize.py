"""Turns CuPy's memory pool off under `warpsmith sim`, so that an overrun lands in nothing.

CuPy has no variable for that, so the command puts this file's folder on PYTHONPATH.
"""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType


class UnpooledLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        module.cuda.set_allocator(None)


class CupyFinder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target) if name == "cupy" else None
        if spec is None or spec.origin is None:
            return None
        spec.loader = UnpooledLoader(name, spec.origin)
        return spec


def run_hidden_namesake() -> None:
    own = Path(__file__).parent
    spec = PathFinder.find_spec(__name__, [entry for entry in sys.path if Path(entry) != own])
    if spec is not None and spec.loader is not None:
        sys.modules[__name__] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[__name__])


sys.meta_path.insert(0, CupyFinder)
run_hidden_namesake()
