"""Gives a plain torch.compile our passes while the switch is on.

Importing Inductor takes seconds, so if the program has not done that yet, this waits until it does.
"""

import importlib.abc
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_SETTINGS = "torch._inductor.config"

# Of the tensors that the switch takes: "cuda", "cpu" for the simulator, or None while it is off.
device_type: str | None = None


def _install() -> None:
    from warpsmith.torch import _compile

    _compile.install(device_type)


class _AfterImport(importlib.abc.MetaPathFinder):
    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        if name != _SETTINGS:
            return None
        sys.meta_path.remove(self)
        spec: Any = importlib.util.find_spec(name)
        execute = spec.loader.exec_module

        def execute_and_install(module: ModuleType) -> None:
            execute(module)
            _install()

        spec.loader.exec_module = execute_and_install
        found: ModuleSpec = spec
        return found


_WAITER = _AfterImport()


def follow_switch(device: str | None) -> None:
    global device_type
    device_type = device if device in (None, "cuda") else "cpu"
    if _SETTINGS in sys.modules:
        _install()
    elif _WAITER not in sys.meta_path:
        sys.meta_path.insert(0, _WAITER)
