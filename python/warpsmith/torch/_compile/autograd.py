"""The two operators that replace matched patterns before autograd, with their backward passes."""

from typing import Any

import torch

from warpsmith.torch._compile import operators
from warpsmith.torch._compile.definition import LIBRARY, Settings, decode
from warpsmith.torch._compile.strides import Tensor

# Their derivatives can be read from their results, which the next layer keeps anyway.
_KEEP_THEIR_SIGN = "relu", "relu6", "leaky_relu"
_FORWARD_ONLY = "training", "momentum", "dtype"
NORM_INPUTS = operators.NORM_FORWARD.inputs[: operators.NORM_FORWARD.inputs.index("moments")]


class _Norm(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, settings: Settings, *tensors: Tensor) -> tuple[Tensor, ...]:
        options, kept = settings["options"], dict(zip(NORM_INPUTS, tensors, strict=True))
        results = operators.NORM_FORWARD(settings, **kept)
        if options["training"]:
            kept |= {"running_mean": None, "running_variance": None}
            kept |= {name: results.get(name) for name in ("mean", "inverse_std")}
        if options["activation"] == "identity":
            kept["residual"] = None
        ctx.settings, ctx.names = settings, list(kept)
        ctx.save_for_backward(*kept.values())
        running = [results[name] for name in results if name.startswith("running")]
        ctx.mark_non_differentiable(*running)
        ctx.set_materialize_grads(False)
        return results["y"], *running

    @staticmethod
    def backward(ctx: Any, dy: Tensor, *_: Tensor) -> tuple[Tensor | None, ...]:
        if dy is None:
            return (None,) * len(ctx.needs_input_grad)
        kept = dict(zip(ctx.names, ctx.saved_tensors, strict=True))
        needs = dict(zip(NORM_INPUTS, ctx.needs_input_grad[1:], strict=True))
        options = {k: v for k, v in ctx.settings["options"].items() if k not in _FORWARD_ONLY}
        options["parameter_gradients"] = needs["scale"] or needs["bias"]
        options["dresidual"] = needs["residual"] and kept["residual"] is not None
        label = f"{options['kind']}_norm_backward"
        settings = {"options": options, "label": label, "fused": ctx.settings["fused"]}
        gradients = {"dresidual": dy} | operators.NORM_BACKWARD(settings, dy=dy, **kept)
        return None, *(gradients[f"d{name}"] if needs[name] else None for name in NORM_INPUTS)


class _Activation(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, settings: Settings, x: Tensor) -> Tensor:
        y = operators.ACTIVATION(settings, x=x)["y"]
        ctx.settings = settings
        options = settings["options"]
        keeps_sign = options["activation"] in _KEEP_THEIR_SIGN and options.get("slope", 0) >= 0
        ctx.save_for_backward(y if keeps_sign else x)
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[None, Tensor]:
        return None, operators.ACTIVATION_BACKWARD(ctx.settings, x=ctx.saved_tensors[0], dy=dy)["y"]


def _norm(text: str, *tensors: Tensor) -> list[Tensor]:
    return list(_Norm.apply(decode(text), *tensors))


def _activation(text: str, x: Tensor) -> Tensor:
    settings = decode(text)
    if not settings["of_rows"]:
        return _Activation.apply(settings, x)
    # A linear layer is traced as a product of matrices, which the marker must meet.
    return _Activation.apply(settings, x.reshape(-1, x.shape[-1])).view(x.shape)


# Gives y, and after a training step of batch norm its new running statistics.
LIBRARY.define(
    f"norm(str settings, {', '.join(f'Tensor? {name}' for name in NORM_INPUTS)}) -> Tensor[]"
)
LIBRARY.impl("norm", _norm, "CompositeImplicitAutograd")
LIBRARY.define("activation(str settings, Tensor x) -> Tensor")
LIBRARY.impl("activation", _activation, "CompositeImplicitAutograd")
