"""A folder may include only the folders before it, and public headers only each other.

No operation may include another's solvers. The simulator's shared parts may include no
instruction set, nor one instruction set the other.
"""

from pathlib import Path

from linting.project import ROOT, includes

LAYERS = (
    "include",
    "src/core",
    "src/sim",
    "src/device",
    "src/kernel",
    "src/tune",
    "src/matmul",
    "src/ops",
    "src/api",
    "src/compat",
    "src/cli",
    "python",
)
# Allowed by the order alone, yet against the design.
_FORBIDDEN = {
    ("src/kernel", "src/sim"),
    ("src/tune", "src/sim"),
    ("src/matmul", "src/sim"),
    ("src/ops", "src/sim"),
    ("python", "src/cli"),
}
_INSTRUCTION_SETS = ("ptx", "amdgpu")
_SIM_PARTS = ("core", "check", "timing", *_INSTRUCTION_SETS)


def _layer_of(path: Path) -> str | None:
    if path.is_relative_to(ROOT / "examples"):
        return "include"  # An example sees what a user sees.
    return next((layer for layer in LAYERS if path.is_relative_to(ROOT / layer)), None)


def _operation_of(path: Path) -> str | None:
    parts = path.relative_to(ROOT).parts
    return parts[2] if parts[:2] == ("src", "ops") and len(parts) > 3 else None


def _is_foreign_solver(path: Path, header: Path) -> bool:
    own, other = _operation_of(path), _operation_of(header)
    is_solver = any("solver" in part for part in header.relative_to(ROOT).parts)
    return own is not None and other not in (None, own) and is_solver


def _is_foreign_instruction_set(path: Path, header: Path) -> bool:
    own, other = (
        next((part for part in _SIM_PARTS if file.is_relative_to(ROOT / "src/sim" / part)), None)
        for file in (path, header)
    )
    return own not in (None, other) and other in _INSTRUCTION_SETS


def violations(path: Path) -> list[str]:
    name = path.relative_to(ROOT)
    layer = _layer_of(path)
    if layer is None:
        return [f"{name}: its folder is in no layer"] if name.parts[0] == "src" else []
    found = []
    for header in includes(path):
        used = _layer_of(header)
        if used is None or LAYERS.index(used) > LAYERS.index(layer) or (layer, used) in _FORBIDDEN:
            found.append(f"{name}: {layer} may not include {header.relative_to(ROOT)}")
        elif _is_foreign_solver(path, header):
            found.append(
                f"{name}: {header.relative_to(ROOT)} belongs to another operation's solvers"
            )
        elif _is_foreign_instruction_set(path, header):
            found.append(f"{name}: {header.relative_to(ROOT)} is private to an instruction set")
    return found
