"""The two sides of each norm in memory_bound.py."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch.nn import functional

import warpsmith
from memory_bound_cases import Call, Case, Draw, Sides


def _batch_norm(case: Case, draw: Draw) -> Sides:
    """The peer is what `functional.batch_norm` and autograd call, which may be cuDNN."""
    input_sets = draw(*[case.shape] * (2 if case.direction == "bwd" else 1))
    x = input_sets[0][0]
    scale, bias, mean, variance = (torch.rand(x.shape[1], device=x.device) + 0.5 for _ in range(4))
    is_training = case.direction != "inference"

    def forward(x: Any) -> Any:
        options = is_training, 0.1, 1e-5, True
        return torch.ops.aten._batch_norm_impl_index(x, scale, bias, mean, variance, *options)

    if case.direction != "bwd":
        ours: Call = warpsmith.batch_norm_inference
        if is_training:
            ours = warpsmith.batch_norm_training
        return Sides(
            lambda x: ours(x, scale, bias, mean, variance),
            lambda x: forward(x)[: 3 if is_training else 1],
            input_sets,
        )
    _, *saved, reserve, index = forward(x)
    return Sides(
        lambda x, dy: warpsmith.batch_norm_backward(x, dy, scale, *saved),
        lambda x, dy: torch.ops.aten._batch_norm_impl_index_backward(
            index, x, dy, scale, mean, variance, *saved, True, 1e-5, [True] * 3, reserve
        ),
        input_sets,
    )


def _batch_norm_given(case: Case, draw: Draw) -> Sides:
    """The second passes alone. The peers are those of SyncBatchNorm; the forward one lacks ReLU."""
    input_sets = draw(*[case.shape] * (2 if case.direction == "bwd" else 1))
    x = input_sets[0][0]
    scale, bias, mean, variance = torch.rand(4, x.shape[1], device=x.device) + 0.5
    totals, inverse_std = torch.stack([mean, variance])[:, None], (variance + 1e-5).rsqrt()
    if case.direction == "fwd":
        return Sides(
            lambda x: (
                warpsmith.norm_forward(x, "batch", scale, bias, moments=totals, activation="relu").y
            ),
            lambda x: torch.batch_norm_elemt(x, scale, bias, mean, inverse_std, 1e-5),
            input_sets,
            finish_peer=torch.relu,
        )
    count = torch.tensor([x.numel() // x.shape[1]], dtype=torch.int32, device=x.device)
    sums = totals * count / 8
    return Sides(
        lambda x, g: (
            warpsmith.norm_backward(x, g, "batch", scale, bias, mean, inverse_std, sums=sums).dx
        ),
        lambda x, g: torch.batch_norm_backward_elemt(
            g, x, mean, inverse_std, scale, *sums[:, 0], count
        ),
        input_sets,
    )


class _Norm(NamedTuple):
    kind: str
    peer: Call  # Of x and the parameters.
    activation: str = "identity"
    has_fp32_parameters: bool = False

    def sides(self, case: Case, draw: Draw) -> Sides:
        input_sets = draw(*[case.shape] * (2 if case.direction == "bwd" else 1))
        x = input_sets[0][0]
        dtype = torch.float32 if self.has_fp32_parameters else x.dtype
        parameters = [
            torch.rand(x.shape[1], device=x.device, dtype=dtype) + 0.5
            for _ in range(1 if self.kind == "rms" else 2)
        ]
        scale, bias, *_ = *parameters, None
        options: dict[str, Any] = {"groups": 32, "dims": 1, "activation": self.activation}
        activate = getattr(functional, self.activation, lambda z: z)

        def forward(x: Any) -> Any:
            return warpsmith.norm_forward(x, self.kind, scale, bias, **options)

        if case.direction == "fwd":
            return Sides(
                lambda x: forward(x).y, lambda x: activate(self.peer(x, *parameters)), input_sets
            )

        graphs, saved = {}, {}
        for inputs in input_sets:
            x, dy = inputs
            leaves = [each.detach().requires_grad_() for each in (x, *parameters)]
            z = self.peer(*leaves)
            if self.activation == "leaky_relu":  # At its corner, rounding would decide the slope.
                dy = inputs[1] = dy.clone().masked_fill_(z.detach().abs() < 0.01, 0)
            graphs[id(dy)] = activate(z), leaves
            axes = {"layer": [1], "rms": [1]}.get(self.kind, [-1])
            groups = {"group": 32, "instance": x.shape[1]}.get(self.kind)
            values = x.float().reshape(len(x), groups, -1) if groups else x.float()
            mean = None if self.kind == "rms" else values.mean(axes)
            variance = values.square().mean(axes) - (0 if mean is None else mean.square())
            saved[id(dy)] = mean, (variance + 1e-5).rsqrt()

        def backward(x: Any, dy: Any) -> Any:
            given = scale, bias, *saved[id(dy)]
            return warpsmith.norm_backward(x, dy, self.kind, *given, **options)[: len(leaves)]

        return Sides(
            backward,
            lambda x, dy: torch.autograd.grad(*graphs[id(dy)], dy, retain_graph=True),
            input_sets,
        )


def _group_norm(x: Any, *parameters: Any) -> Any:
    return functional.group_norm(x, 32, *parameters)


def _instance_norm(x: Any, *parameters: Any) -> Any:
    return functional.instance_norm(x, None, None, *parameters)


def _layer_norm(x: Any, *parameters: Any) -> Any:
    return functional.layer_norm(x.movedim(1, -1), x.shape[1:2], *parameters).movedim(-1, 1)


def _rms_norm(x: Any, scale: Any) -> Any:
    return functional.rms_norm(x, x.shape[1:], scale, 1e-5)


NORM_SIDES: dict[str, Callable[[Case, Draw], Sides]] = {
    "batch_norm": _batch_norm,
    "batch_norm_given": _batch_norm_given,
    "group_norm": _Norm("group", _group_norm).sides,
    "group_norm_silu": _Norm("group", _group_norm, "silu").sides,
    "instance_norm_leaky": _Norm("instance", _instance_norm, "leaky_relu", True).sides,
    "layer_norm": _Norm("layer", _layer_norm).sides,
    "rms_norm": _Norm("rms", _rms_norm).sides,
}
