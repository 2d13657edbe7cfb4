"""The order of the passes. Importing it defines our operators."""

from typing import Any

from warpsmith.torch._compile import (
    batching,
    casts,
    concatenation,
    convolutions,
    fusions,
    identities,
    layouts,
    leftovers,
    linear,
    memory,
    padding,
    patterns,
    pooling,
    prologues,
)
from warpsmith.torch._compile.definition import OPERATORS
from warpsmith.torch._compile.graph import Call, values


def pre_grad_custom_pass(graph: Any, device_type: str) -> None:
    patterns.Matcher(graph, device_type).run()


def joint_custom_pre_pass(graph: Any, device_type: str) -> None:
    with layouts.exact_output_strides(graph):
        convolutions.replace_convolutions(graph, device_type)
        if any(node.target in OPERATORS for node in graph.nodes):
            _optimise(graph, device_type)
    graph.lint()
    for call in Call.all(graph, *OPERATORS.values()):
        call.operator.plan_ahead(*values(call.node.args))


def post_grad_custom_post_pass(graph: Any, _device_type: str) -> None:
    concatenation.place_parts(graph)


def _optimise(graph: Any, device_type: str) -> None:
    linear.replace_pointwise_products(graph, device_type)
    casts.narrow_copies(graph)
    padding.fold_padding(graph)
    pooling.replace_overlapping_averages(graph, device_type)
    layouts.Layouts(graph).run()
    identities.remove_identities(graph)
    fusions.fuse(graph)
    leftovers.return_activations(graph)
    # Fusing has brought tensors together that must lie alike.
    layouts.Layouts(graph).run()
    pooling.replace_wide_maxima(graph, device_type)
    pooling.replace_overlapping_max_gradients(graph, device_type)
    prologues.fold_norms(graph)
    leftovers.return_norm_passes(graph)
    memory.keep_less(graph)
    batching.batch_small_copies(graph)
