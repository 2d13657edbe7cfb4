#!/usr/bin/env python3
"""Writes the wide suite's two lists from real architectures. Needs no GPU and no weights."""

import itertools
import sys
from collections.abc import Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from conv_architectures import FITTING, HELD_OUT, Architecture
from conv_cases import SUITES, Geometry, read_cases

_FORWARD, _BACKWARD_DATA, _BACKWARD_WEIGHTS = 1, 2, 4
_HEADER = """\
# The {half} half of the wide suite, written by bench/conv_collect.py. {rule}
# '## name' starts an architecture. -F is 1 when serving, 5 for a first layer, and else 0 for all.
"""
_RULES = {"fit": "Fit and tune on these.", "test": "Never fit to these or tune for them."}
_PLAIN = ("input", "weight", "bias", "stride", "padding", "dilation", "groups")
_TRANSPOSED = (*_PLAIN[:5], "output_padding", "groups", "dilation")
_PARAMETERS = {
    **dict.fromkeys((torch.conv1d, torch.conv2d, torch.conv3d), _PLAIN),
    **dict.fromkeys(
        (torch.conv_transpose1d, torch.conv_transpose2d, torch.conv_transpose3d), _TRANSPOSED
    ),
}


def _geometry(call: dict[str, Any], y: Any, transposed: bool) -> Geometry:
    """One spatial dimension becomes a row of two, as it does in PyTorch."""
    x, w = call["input"], call["weight"]
    rank: int = w.dim() - 2

    def axes(value: int | Sequence[int], neutral: int) -> tuple[int, ...]:
        values = (value,) if isinstance(value, int) else tuple(value)
        return (neutral,) * (rank == 1) + values * (rank // len(values))

    def shape(tensor: Any) -> tuple[int, ...]:
        return (*tensor.shape[:2], *axes(tensor.shape[2:], 1))

    dilation, padding = axes(call.get("dilation", 1), 1), call.get("padding", 0)
    if isinstance(padding, str):
        windows = (d * (t - 1) for d, t in zip(dilation, shape(w)[2:], strict=True))
        padding = tuple(window // 2 * (padding == "same") for window in windows)
    else:
        padding = axes(padding, 0)
    return Geometry(
        shape(x),
        shape(w),
        shape(y),
        axes(call.get("stride", 1), 1),
        padding,
        dilation,
        axes(call.get("output_padding", 0), 0),
        call.get("groups", 1),
        transposed,
        call.get("bias") is not None,
    )


class _Recorder(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.layers: list[Geometry] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if names := _PARAMETERS.get(func):
            call = dict(zip(names, args, strict=False)) | (kwargs or {})
            self.layers.append(_geometry(call, result, names is _TRANSPOSED))
        return result


def problems_of(architecture: Architecture) -> dict[str, int]:
    """Each distinct layer's flags, with the directions in which it runs."""
    problems: dict[str, int] = {}
    with torch.device("meta"), torch.no_grad():
        model = architecture.build()
        for shape, trains in ((architecture.training, True), (architecture.serving, False)):
            if shape is None:
                continue
            with _Recorder() as recorder:
                model(torch.empty(shape))
            for index, layer in enumerate(recorder.layers):
                passes = _FORWARD | trains * (_BACKWARD_WEIGHTS | _BACKWARD_DATA * (index > 0))
                problems[layer.flags()] = problems.get(layer.flags(), 0) | passes
    return problems


def main() -> int:
    # A layer belongs to the first list that has it, with or without a bias, so the test half
    # shares none with the tuned suite or the fitting half.
    seen = {case.problem for case in read_cases()}
    for half, fields in (("fit", FITTING), ("test", HELD_OUT)):
        lines = [_HEADER.format(half=half, rule=_RULES[half])]
        for architecture in itertools.chain(*fields.values()):
            lines.append(f"\n## {architecture.name}\n")
            for flags, passes in problems_of(architecture).items():
                if (layer := flags.removesuffix(" --add_bias 1")) not in seen:
                    seen.add(layer)
                    lines.append(f"conv {flags} -F {passes % 7}\n")
            print(half, architecture.name, flush=True)
        SUITES[half].write_text("".join(lines))
    return 0


if __name__ == "__main__":
    sys.exit(main())
