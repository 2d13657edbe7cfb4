"""A folder may include only the folders before it, and public headers only each other."""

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


def _layer_of(path: Path) -> str | None:
    if path.is_relative_to(ROOT / "examples"):
        return "include"  # An example sees what a user sees.
    return next((layer for layer in LAYERS if path.is_relative_to(ROOT / layer)), None)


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
    return found
