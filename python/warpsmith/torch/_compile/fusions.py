"""Joins neighbouring operators of the functional graph, so that a tensor crosses memory once.

A node is absorbed only where nothing else reads it. Each step leaves a graph that is right, so a
near miss costs speed alone, and report() gives its reason.
"""

from collections.abc import Callable
from typing import Any

import torch

from warpsmith.torch._compile import (
    casts,
    coefficients,
    excitation,
    moments,
    pooling,
    scaling,
    strides,
)
from warpsmith.torch._compile.graph import (
    CAST,
    Call,
    Node,
    aten,
    insert,
    is_call_of,
    is_fusible,
    is_sum_over_all_but_channels,
    is_zero,
    readers,
    replace,
    value,
)
from warpsmith.torch._compile.operators import (
    ACTIVATION,
    ACTIVATION_BACKWARD,
    CONV_BACKWARD_DATA,
    CONV_FORWARD,
    MATMUL,
    NORM_BACKWARD,
    NORM_FORWARD,
)

# One bit an element gives their derivatives.
_MASKED = "relu", "relu6", "leaky_relu"
_NORM_VECTORS = {
    "norm_mean": "running_mean",
    "norm_variance": "running_variance",
    "norm_scale": "scale",
    "norm_bias": "bias",
}


def fuse(graph: Any) -> None:
    casts.absorb_casts(graph)
    for call in Call.all(graph, NORM_BACKWARD):
        _keep_mask_for_residual(call)
    scaling.fold_scaling(graph)
    for call in Call.all(graph, NORM_FORWARD):
        _fold_into_convolution(call)
    _fold_sums(graph, _takes_early_residual)
    for call in Call.all(graph, ACTIVATION):
        _fold_activation(call)
    _fold_sums(graph, _takes_late_residual)
    for call in Call.all(graph, NORM_FORWARD):
        moments.supply_moments(call)
        pooling.fold_max_pooling(call)
    for call in Call.all(graph, NORM_BACKWARD):
        _drop_vanishing_sums(call)
        _take_sums_from_convolution(call)
    for call in Call.all(graph, NORM_FORWARD):
        _fold_norm_of_residual(call)
        excitation.fold_forward(call)
    for call in Call.all(graph, NORM_BACKWARD):
        excitation.fold_backward(call)
    for node in graph.find_nodes(op="call_function", target=aten.where.self):
        _mark_relu_gradient(node)
    for call in Call.all(graph, ACTIVATION_BACKWARD):
        _fold_activation_gradient(call)
    for node in graph.find_nodes(op="call_function", target=aten.relu.default):
        _fold_relu(node)
    _fold_sums(graph, _takes_late_residual)
    for call in Call.all(graph, CONV_BACKWARD_DATA, MATMUL):
        _take_bias_gradient(call)
    graph.eliminate_dead_code()


def _is_plain(call: Call) -> bool:
    """Whether its epilogue has nothing yet that a residual or an activation must come before."""
    return not {"activation", "moments", "sums"} & call.options.keys()


def _activation_options(norm: Call) -> dict[str, Any]:
    name = norm.options["activation"]
    options = {} if name == "identity" else {"activation": name}
    return options | ({"slope": norm.options["alpha"]} if "alpha" in norm.options else {})


def _forward_of(backward: Call) -> Call | None:
    return Call.making(backward["inverse_std"], NORM_FORWARD, result="inverse_std")


def _keep_mask_for_residual(norm: Call) -> None:
    forward = _forward_of(norm)
    if forward and norm["residual"] is not None and norm.options["activation"] in _MASKED:
        forward.update({"mask": True})
        norm.update(residual=None, mask=forward.result("mask"))


def _fold_into_convolution(norm: Call) -> None:
    """Batch norm by its running statistics, which are read anew at each call."""
    x = norm["x"]
    conv = Call.making(x, CONV_FORWARD)
    if conv is None or norm.options["training"]:
        return
    if conv["norm_mean"] is not None:
        return norm.explain("the convolution's epilogue already has a norm")
    if len(x.users) > 1 or norm["residual"] is x:
        return norm.explain("the convolution's result has another user")
    if (norm["scale"] is None) != (norm["bias"] is None) or value(norm.result()).dtype != value(
        x
    ).dtype:
        return norm.explain("an epilogue takes a scale and a bias together, and keeps the type")
    vectors = {ours: norm[theirs] for ours, theirs in _NORM_VECTORS.items()}
    conv.move_before(norm.node)
    conv.fuse(
        ["batch_norm", *norm.settings["fused"]],
        {"eps": norm.options["epsilon"], **_activation_options(norm)},
        residual=norm["residual"],
        **vectors,
    )
    norm.result().replace_all_uses_with(x)
    norm.erase()


def _takes_early_residual(conv: Call) -> bool:
    return _is_plain(conv) and conv["residual"] is None


def _takes_late_residual(conv: Call) -> bool:
    ends_there = not {"preactivation", "moments", "sums"} & conv.options.keys()
    return "activation" in conv.options and ends_there and conv["residual"] is None


def _fold_sums(graph: Any, can_take: Callable[[Call], bool]) -> None:
    for node in graph.find_nodes(op="call_function", target=aten.add.Tensor):
        _fold_sum(node, can_take)


def _fold_sum(node: Node, can_take: Callable[[Call], bool]) -> None:
    """A residual connection, or in the backward pass the gradients of a tensor's two users."""
    terms = node.args
    if node.kwargs or terms[0] is terms[1] or not all(isinstance(t, torch.fx.Node) for t in terms):
        return
    if not all(_is_alike(value(term), value(node)) for term in terms):
        return
    candidates = []
    for term, other in terms, terms[::-1]:
        conv = Call.making(term, CONV_FORWARD, CONV_BACKWARD_DATA)
        if conv and len(term.users) == 1 and can_take(conv):
            candidates.append((conv, term, other))
    if not candidates:
        return
    # With a stride, most of a gradient is zeros that no product passes through. Of equals the
    # later takes the sum, since the earlier would have to keep its input until then.
    candidates.sort(key=lambda each: each[0].node, reverse=True)
    conv, term, other = min(candidates, key=lambda each: max(each[0].options["stride"]))
    conv.move_before(node)
    options = {"late_residual": True} if "activation" in conv.options else {}
    conv.fuse(["residual"], options, residual=other)
    replace(node, term)


def _is_alike(a: Any, b: Any) -> bool:
    return isinstance(a, torch.Tensor) and a.dtype == b.dtype and strides.have_one_shape(a, b)


def _product_making(node: Node, *convolutions: Any) -> Call | None:
    """A matrix product becomes ours only here, where it gains an epilogue."""
    if is_call_of(node, aten.mm.default, aten.addmm.default) and not node.kwargs:
        *bias, a, b = node.args
        if value(node).itemsize != 2 or any(value(each).dim() != 1 for each in bias):
            return None
        if bias and not strides.have_one_shape(value(bias[0]), value(node)[0]):
            return None
        tensors = {"a": a, "b": b, "bias": next(iter(bias), None)}
        product = Call.insert(node, MATMUL, {"options": {}}, (), **tensors)
        casts.absorb_cast_of_bias(product)
        replace(node, product.result())
        return product
    return Call.making(node, *convolutions)


def _fold_activation(activation: Call) -> None:
    # Where x is needed too, readers that compute the activation themselves save writing it.
    if len(activation["x"].users) > 1 and all(map(is_fusible, readers(activation.result()))):
        return
    product = _product_making(activation["x"], CONV_FORWARD)
    if product is None or not _is_plain(product):
        return
    x, y = product.result(), activation.result()
    others = [user for user in x.users if user is not activation.node]
    options = activation.options | ({"preactivation": True} if others else {})
    product.fuse([activation.options["activation"]], options)
    for user in others:
        user.replace_input_with(x, product.result("preactivation"))
    y.replace_all_uses_with(x)
    activation.erase()


def _drop_vanishing_sums(norm: Call) -> None:
    """A norm that takes off each channel's mean leaves a bias before it no gradient."""
    dx = norm.used_results().get("dx")
    if dx is None or norm["mean"] is None or norm.options["kind"] not in ("batch", "instance"):
        return
    for user in list(dx.users):
        shape = value(user).shape if is_sum_over_all_but_channels(user, value(dx).dim()) else None
        if shape is not None and all(isinstance(size, int) for size in shape):
            place = {"dtype": value(user).dtype, "device": value(user).device}
            replace(user, insert(user, aten.full.default, list(shape), 0, **place))


def _take_sums_from_convolution(norm: Call) -> None:
    forward, dy = _forward_of(norm), norm["dy"]
    if forward is None or norm.options["kind"] not in moments.OVER_CHANNELS:
        return
    conv, options = Call.making(dy, CONV_BACKWARD_DATA), _activation_options(norm)
    if conv is None or not _is_plain(conv) or value(dy).dtype != value(norm["x"]).dtype:
        return norm.explain("its gradient is not a convolution's alone, so it reads that twice")
    if options and len(dy.users) > 1:
        return norm.explain("the gradient of its result has another user")
    if norm["residual"] is not None:
        return norm.explain("behind a residual, only a ReLU's derivative fits an epilogue")
    forward.update({"coefficients": True})
    conv.fuse(
        [*(f"{name}_backward" for name in options.values() if isinstance(name, str)), "sums"],
        options | {"sums": True, "per_image": norm.options["kind"] != "batch"},
        saved=norm["selected"] or norm["x"],
        coefficients=forward.result("coefficients"),
        mask=norm["mask"],
    )
    if dresidual := norm.used_results().get("dresidual"):
        replace(dresidual, dy)
    norm.settings["fused"] = ["max_pool"] if "pool" in norm.options else []
    norm.options.pop("alpha", None)
    norm.update({"activation": "identity", "dresidual": False}, mask=None, sums=conv.result("sums"))


def _fold_norm_of_residual(norm: Call) -> None:
    """A shortcut with a norm of its own, whose result is then never written."""
    residual = norm["residual"]
    other = Call.making(residual, NORM_FORWARD)
    if other is None or other["moments"] is None or len(residual.users) > 1:
        return
    if norm["x"] is residual:
        return
    is_plain = other["residual"] is None and not other.settings["fused"]
    has_same_images = (other.options["kind"] == "batch") == (norm.options["kind"] == "batch")
    if not is_plain or not has_same_images or not _is_alike(value(other["x"]), value(residual)):
        return
    other.update({"coefficients": True})
    table = other.result("coefficients")
    norm.fuse(["residual's norm"], {}, residual=other["x"], residual_coefficients=table)
    residual.graph.erase_node(residual)
    coefficients.keep_only_coefficients(other)
    # Its own coefficients have gained a row, which no epilogue takes.
    if own := norm.used_results().get("coefficients"):
        for user in list(own.users):
            user.replace_input_with(own, insert(user, aten.slice.Tensor, own, 0, 0, 3))


def _mark_relu_gradient(node: Node) -> None:
    """Of a ReLU that follows Inductor's own work, and feeds a convolution."""
    blocked, zero, dy = node.args
    if not is_call_of(blocked, aten.le.Scalar) or blocked.args[1] != 0 or not is_zero(zero):
        return
    y = blocked.args[0]
    is_alike = _is_alike(value(y), value(node)) and _is_alike(value(dy), value(node))
    if is_alike and is_call_of(y, aten.relu.default) and Call.making(dy, CONV_BACKWARD_DATA):
        settings = {"options": {"activation": "relu"}}
        replace(node, Call.insert(node, ACTIVATION_BACKWARD, settings, (), x=y, dy=dy).result())


def _fold_activation_gradient(activation: Call) -> None:
    if len(activation["dy"].users) > 1:
        return
    product = _product_making(activation["dy"], CONV_BACKWARD_DATA)
    if product is None or not _is_plain(product):
        return
    name = f"{activation.options['activation']}_backward"
    product.move_before(activation.node)
    product.fuse([name], activation.options, saved=activation["x"])
    activation.result().replace_all_uses_with(product.result())
    activation.erase()


def _fold_relu(node: Node) -> None:
    """One that came to follow a convolution only as the steps between them were folded."""
    conv = Call.making(node.args[0], CONV_FORWARD)
    if conv and _is_plain(conv) and len(node.args[0].users) == 1:
        conv.fuse(["relu"], {"activation": "relu"})
        replace(node, conv.result())


def _take_bias_gradient(product: Call) -> None:
    """That of the layer before it, which is the sum of its result."""
    gradient = product.used_results().get("y")
    if gradient is None or product.options.get("per_image"):
        return
    if product.operator is MATMUL and product["saved"] is None:
        return
    for user in list(gradient.users):
        if is_sum_over_all_but_channels(user, value(gradient).dim()):
            if "sums" not in product.options:
                product.fuse(["sums"], {"sums": True})
            first = insert(user, aten.select.int, product.result("sums"), 0, 0)
            cast = insert(user, CAST, first, value(user).dtype)
            shape = [
                -1 if dim == (value(user).dim() > 1) else 1 for dim in range(value(user).dim())
            ]
            replace(user, insert(user, aten.view.default, cast, shape))
