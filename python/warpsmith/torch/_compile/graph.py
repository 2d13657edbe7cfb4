"""Reading and editing the functional graph that has both the forward and the backward pass."""

import itertools
import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch._subclasses import FakeTensor
from torch.utils.checkpoint import CheckpointPolicy

from warpsmith.torch._compile import strides
from warpsmith.torch._compile.definition import OPERATORS, Operator, decode
from warpsmith.torch._compile.strides import Tensor

Node = Any
Refusal = str | None

aten = torch.ops.aten
RESHAPES = aten.view.default, aten._unsafe_view.default
CAST = torch.ops.prims.convert_element_type.default

_REDUCTIONS = aten.sum.dim_IntList, aten.mean.dim, aten.amax.default
_TYPES = torch.float32, torch.float16, torch.bfloat16
# What describes a node's own value, and so is not handed on to the nodes that replace it.
_OWN_META = "val", "tensor_meta", "eager_input_vals", "unbacked_bindings"


def refusal_of(tensors: Sequence[Tensor], device_type: str) -> Refusal:
    """Why no operation of ours takes these."""
    for tensor in tensors:
        if not isinstance(tensor, FakeTensor) or tensor.layout is not torch.strided:
            return "a tensor is not a plain one"
        if tensor.device.type != device_type:
            return f"a tensor is on {tensor.device.type}"
        if tensor.dtype not in _TYPES:
            return f"a tensor is {tensor.dtype}"
        if not strides.has_known_shape(tensor):
            return "a size depends on data"
        if strides.hint(tensor.numel()) == 0:
            return "a tensor is empty"
    return None


def value(node: Node) -> Any:
    return node.meta.get("val")


def values(arguments: Any) -> Any:
    return torch.fx.node.map_arg(arguments, value)


def is_call_of(node: Any, *targets: Any) -> bool:
    return isinstance(node, torch.fx.Node) and node.op == "call_function" and node.target in targets


def is_view(node: Node) -> bool:
    if is_call_of(node, operator.getitem):
        return is_view(node.args[0])
    return is_call_of(node, *RESHAPES) or bool(getattr(node.target, "is_view", False))


def base_of(node: Node) -> Node:
    """The node whose memory it is."""
    return base_of(node.args[0]) if is_view(node) else node


def is_checkpointed(*nodes: Node) -> bool:
    return any(node.meta.get("recompute") is not None for node in nodes)


def recompute(node: Node) -> None:
    """Has the backward pass compute it again if it needs it, as a checkpoint would."""
    if not is_checkpointed(node):
        node.meta |= {"recompute": CheckpointPolicy.PREFER_RECOMPUTE, "ac_graph_id": math.inf}


def readers(node: Node) -> list[Node]:
    """Its users, and in the place of a view that view's."""
    return [each for user in node.users for each in (readers(user) if is_view(user) else [user])]


def is_elementwise(node: Node) -> bool:
    tags = getattr(node.target, "tags", ())
    return is_call_of(node, aten.cat.default) or torch.Tag.pointwise in tags


def is_fusible(node: Node) -> bool:
    """Whether Inductor's kernel for it can compute its inputs as it reads them."""
    return is_elementwise(node) or is_call_of(node, CAST, *_REDUCTIONS)


def is_sum_over_all_but_channels(node: Node, rank: int) -> bool:
    if not is_call_of(node, aten.sum.dim_IntList) or not node.args[1]:
        return False
    return sorted(dim % rank for dim in node.args[1]) == [0, *range(2, rank)]


def is_zero(node: Node) -> bool:
    if is_call_of(node, aten.full.default):
        return bool(node.args[1] == 0)
    return is_call_of(node, aten.scalar_tensor.default) and node.args[0] == 0


def evaluate(node: Node) -> None:
    """Brings the node's traced value up to date with its arguments."""
    arguments, keywords = values((node.args, node.kwargs))
    inputs = (value(each) for each in node.graph.nodes)
    with next(each for each in inputs if isinstance(each, FakeTensor)).fake_mode:
        node.meta["val"] = node.target(*arguments, **keywords)
    node.meta.pop("tensor_meta", None)


def insert(before: Node, target: Any, *arguments: Any, **keywords: Any) -> Node:
    """The new node belongs to the pass, the checkpoint and the source line that `before` does."""
    with before.graph.inserting_before(before):
        node = before.graph.call_function(target, arguments, keywords)
    node.meta = {key: each for key, each in before.meta.items() if key not in _OWN_META}
    evaluate(node)
    return node


def insert_empty(before: Node, like: Tensor, shape: Sequence[Any] = ()) -> Node:
    """If its sizes are not all fixed, `shape` has a node for each of the others."""
    sizes, steps = list(shape or like.shape), [1] * like.dim()
    for inner, dim in itertools.pairwise(reversed(strides.order_of(like))):
        factors = steps[inner], sizes[inner]
        is_fixed = all(isinstance(each, int) for each in factors)
        steps[dim] = math.prod(factors) if is_fixed else insert(before, operator.mul, *factors)
    place = {"dtype": like.dtype, "device": like.device}
    return insert(before, aten.empty_strided.default, sizes, steps, **place)


def shape_of(node: Node, before: Node) -> list[Any]:
    return [
        size if isinstance(size, int) else insert(before, aten.sym_size.int, node, dim)
        for dim, size in enumerate(value(node).shape)
    ]


def replace(node: Node, replacement: Node) -> None:
    node.replace_all_uses_with(replacement)
    node.graph.erase_node(node)


class Call:
    """A node of one of our operators, by the names of its tensors, options and results."""

    def __init__(self, node: Node) -> None:
        self.node, self.operator = node, OPERATORS[node.target]
        self.settings = dict(decode(node.args[0]))
        self.options = dict(self.settings["options"])
        self.tensors = dict(zip(self.operator.inputs, node.args[2:], strict=True))

    @classmethod
    def insert(
        cls,
        before: Node,
        op: Operator,
        settings: dict[str, Any],
        shape: Sequence[Any],
        **tensors: Node,
    ) -> "Call":
        return cls(insert(before, op.target, *op.arguments(settings, shape, tensors)))

    @classmethod
    def all(cls, graph: Any, *operators: Operator) -> Iterator["Call"]:
        targets = [each.target for each in operators]
        for node in list(graph.nodes):
            if not node._erased and is_call_of(node, *targets):
                yield cls(node)

    @classmethod
    def making(cls, node: Node, *operators: Operator, result: str = "y") -> "Call | None":
        """The call of which the node is that result."""
        targets = [each.target for each in operators]
        if not is_call_of(node, operator.getitem) or not is_call_of(node.args[0], *targets):
            return None
        call = cls(node.args[0])
        return call if call._names()[node.args[1]] == result else None

    def __getitem__(self, name: str) -> Node:
        return self.tensors[name]

    def used_results(self) -> dict[str, Node]:
        names = self._names()
        return {names[user.args[1]]: user for user in self.node.users}

    def result(self, name: str = "y") -> Node:
        if (node := self.used_results().get(name)) is None:
            with self.node.graph.inserting_after(self.node):
                place = self._names().index(name)
                node = self.node.graph.call_function(operator.getitem, (self.node, place))
            node.meta = self.node.meta | {"val": value(self.node)[place]}
        return node

    def update(self, options: dict[str, Any] | None = None, **tensors: Node) -> None:
        """Each result that is in use must remain."""
        used = self.used_results()
        self.tensors |= tensors
        self.options |= options or {}
        self.settings["options"] = self.options
        self.node.args = self.operator.arguments(self.settings, self.node.args[1], self.tensors)
        evaluate(self.node)
        names = self._names()
        for name, user in used.items():
            user.args = self.node, names.index(name)
            user.meta["val"] = value(self.node)[names.index(name)]
            user.meta.pop("tensor_meta", None)

    def fuse(self, parts: Sequence[str], options: dict[str, Any], **tensors: Node) -> None:
        """update(), with the names under which report() lists what has joined the call."""
        self.settings["fused"] = [*self.settings.get("fused", ()), *parts]
        self.update(options, **tensors)

    def explain(self, near_miss: str) -> None:
        earlier = self.settings.get("unfused")
        self.settings["unfused"] = f"{earlier}; {near_miss}" if earlier else near_miss
        self.update()

    def move_before(self, node: Node) -> None:
        """None of its results may be used earlier than that."""
        for each in self.node, *self.node.users:
            node.prepend(each)

    def erase(self) -> None:
        for user in list(self.node.users):
            self.node.graph.erase_node(user)
        self.node.graph.erase_node(self.node)

    def _names(self) -> list[str]:
        return self.operator.result_names(*self.node.args)


def take_place_of(node: Node, call: Call) -> None:
    """Its users were traced with the old strides, which the layout pass must know."""
    result = call.result()
    result.meta["val"] = value(node)
    replace(node, result)
