"""The pass before autograd. It replaces a norm, with the residual and the activation that follow
it, by one operator, and marks the activations of convolutions and linear layers.

Dynamo's graph is not functional, so each step checks that nothing else can see what it skips.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch._subclasses import FakeTensor
from torch.multiprocessing.reductions import StorageWeakRef

from warpsmith._arrays import type_name
from warpsmith.torch._compile import autograd, resizing, spellings, strides, upsampling
from warpsmith.torch._compile.definition import encode
from warpsmith.torch._compile.graph import Refusal, refusal_of
from warpsmith.torch._compile.spellings import Activation, Node
from warpsmith.torch._compile.strides import Tensor
from warpsmith.torch._report import tally

_VECTORS = "scale", "bias", "running_mean", "running_variance"
# Our backward passes are first derivatives in reverse mode, of plain tensors.
_TRANSFORMS = "functorch", "dual_level", "vmap", "jvp", "_grad_increment_nesting"


def _value(node: Any) -> Tensor:
    """None unless it is a plain tensor."""
    value = node.meta.get("example_value") if isinstance(node, torch.fx.Node) else None
    return value if isinstance(value, FakeTensor) else None


def _storages(node: Node) -> set[StorageWeakRef]:
    held = node.meta.get("example_value")
    items = held if isinstance(held, list | tuple) else [held]
    return {StorageWeakRef(t.untyped_storage()) for t in items if isinstance(t, FakeTensor)}


def _is_private(node: Node) -> bool:
    """Whether nothing but its one user can see its memory, under this name or an earlier one."""
    if node.op not in ("call_function", "call_method") or len(node.users) > 1:
        return False
    aliases = [each for each in node.all_input_nodes if _storages(each) & _storages(node)]
    return all(map(_is_private, aliases))


def _may_change(node: Node) -> list[Node]:
    """Those of its inputs that it is not known only to read."""
    if spellings.is_convolution(node):
        return []
    norm = spellings.as_norm(node)
    return [each for each in node.all_input_nodes if not norm or each is not norm.arguments["x"]]


def _is_frozen(norm: spellings.Norm) -> bool:
    """A batch norm that only passes a gradient on. scaling.py folds both of its passes away."""
    x, vectors = norm.arguments["x"], map(norm.arguments.get, _VECTORS)
    learns = [getattr(_value(each), "requires_grad", False) for each in (x, *vectors)]
    is_after_layer = spellings.is_convolution(x) and len(x.users) == 1
    is_fixed = norm.kind == "batch" and not norm.arguments["training"] and not any(learns[1:])
    return is_after_layer and is_fixed and learns[0]


@dataclass
class _Chain:
    """Nodes that one operator will replace."""

    nodes: list[Node]
    residual: Node = None
    activation: Activation | None = None
    unfused: str = ""
    # What the operator reads when it runs, which is at the place of the last node.
    reads: list[Node] = field(default_factory=list)

    @property
    def last(self) -> Node:
        return self.nodes[-1]


class Matcher:
    def __init__(self, graph: Any, device_type: str) -> None:
        self._graph, self._device_type = graph, device_type

    def run(self) -> None:
        targets = [node.target for node in self._graph.nodes if node.op == "call_function"]
        names = [
            f"{getattr(each, '__module__', '')}.{getattr(each, '__name__', '')}" for each in targets
        ]
        if torch.autograd.grad in targets or any(t in n for n in names for t in _TRANSFORMS):
            return
        for node in list(self._graph.nodes):
            if spellings.adds_zero(node):
                self._skip_zero(node)
        for node in list(self._graph.nodes):
            if node._erased:
                continue
            upsampling.fold_upsampling(node, self._device_type)
            if norm := spellings.as_norm(node):
                if _is_frozen(norm):
                    continue
                if refusal := self._refusal(norm, node):
                    tally(f"{norm.kind}_norm", "", "pytorch", f"compiled: {refusal}").add()
                else:
                    self._replace_norm(norm, node)
            elif self._feeds_an_epilogue(node):
                self._mark_activation(node)
        for node in list(self._graph.nodes):
            resizing.replace_interpolation(node, self._device_type)

    def _skip_zero(self, total: Node) -> None:
        """Neither kind of layer keeps its result, so that may be changed in place of the sum."""
        (term,) = total.all_input_nodes
        is_itself = spellings.name_of(total) != "add" and total.args[0] is term
        is_layer = spellings.as_norm(term) or spellings.is_convolution(term)
        if not is_itself and (len(term.users) > 1 or not is_layer):
            return
        before, after = _value(term), _value(total)
        if before is None or after is None or before.requires_grad != after.requires_grad:
            return
        term.meta["example_value"] = after  # Later steps are known by the sum's memory.
        total.replace_all_uses_with(term)
        self._graph.erase_node(total)

    def _refusal(self, norm: spellings.Norm, node: Node) -> Refusal:
        arguments = norm.arguments
        x, y = _value(arguments["x"]), _value(node)
        vectors = [_value(arguments[name]) for name in _VECTORS if arguments.get(name) is not None]
        if any(each is None for each in (x, y, *vectors)):
            return "a tensor is of a subclass"
        if refusal := refusal_of([x, y, *vectors], self._device_type):
            return refusal
        types = {each.dtype for each in vectors}
        if len(types) > 1 or not types <= {x.dtype, torch.float32}:
            return "its parameters are neither all float32 nor all of its input's type"
        numbers = [
            value for name, value in arguments.items() if name not in ("x", "shape", *_VECTORS)
        ]
        if any(isinstance(each, torch.fx.Node) for each in numbers):
            return "one of its settings is not a constant"
        if not 2 <= x.dim() <= 5:
            return "its input does not have 2 to 5 dimensions"
        if norm.kind == "instance" and arguments.get("running_mean") is not None:
            return "instance norm with running statistics"
        if norm.kind in ("layer", "rms"):
            source = arguments["x"]
            while spellings.is_rearrangement(source):
                source = source.args[0]
            if not (spellings.is_convolution(source) or spellings.is_linear(source)):
                return "Inductor can fuse it with what makes its input"
        return None

    def _replace_norm(self, norm: spellings.Norm, node: Node) -> None:
        arguments = norm.arguments
        tensors = {name: arguments.get(name) for name in ("x", *_VECTORS)}
        chain = _Chain([node], reads=[each for each in tensors.values() if each is not None])
        if norm.kind not in ("layer", "rms"):
            self._extend_by_residual(chain)
        self._extend_by_activation(chain)
        x, y = _value(arguments["x"]), _value(chain.last)

        epsilon = arguments["epsilon"]
        options: dict[str, Any] = {
            "kind": norm.kind,
            "epsilon": torch.finfo(torch.float32).eps if epsilon is None else float(epsilon),
            "training": bool(arguments["training"]),
            "activation": chain.activation.name if chain.activation else "identity",
            "dtype": type_name(y.dtype),
        }
        if chain.activation and chain.activation.slope is not None:
            options["alpha"] = chain.activation.slope
        if norm.kind == "batch":
            options["momentum"] = float(arguments["momentum"])
        if norm.kind == "group":
            options["groups"] = arguments["groups"]
        if "shape" in arguments:
            rank = len(arguments["shape"]) if isinstance(arguments["shape"], tuple | list) else 1
            options["dims"] = tuple(range(-rank, 0))
        fused = ["residual"] * (chain.residual is not None)
        fused += [chain.activation.name] if chain.activation else []
        settings = {"options": options, "label": f"{norm.kind}_norm", "fused": fused}
        if chain.unfused:
            settings["unfused"] = chain.unfused

        def build(call: Callable[..., Node]) -> Node:
            inputs = tensors | {"residual": chain.residual}
            names = autograd.NORM_INPUTS
            results = call(
                torch.ops.warpsmith.norm.default, encode(settings), *map(inputs.get, names)
            )
            if options["training"] and tensors["running_mean"] is not None:
                for place, name in enumerate(("running_mean", "running_variance"), 1):
                    call(
                        torch.ops.aten.copy_.default,
                        inputs[name],
                        call(operator.getitem, results, place),
                    )
            result = call(operator.getitem, results, 0)
            order = strides.order_of(y)
            if strides.is_dense_in(x, order):
                return result
            # The model may take a view of it, so until the layout pass it lies as PyTorch's.
            permuted = call(torch.ops.aten.permute.default, result, list(order))
            dense = call(torch.ops.aten.contiguous.default, permuted)
            return call(
                torch.ops.aten.permute.default, dense, [order.index(d) for d in range(y.dim())]
            )

        self._replace(chain, build)

    def _feeds_an_epilogue(self, node: Node) -> bool:
        """Whether it is new from a convolution or a linear layer, maybe with a residual."""
        value = _value(node)
        if value is None or refusal_of([value], self._device_type):
            return False
        if total := spellings.as_sum(node):
            terms = [total.first] if total.in_place else [total.first, total.second]
            return any(spellings.is_convolution(term) and len(term.users) == 1 for term in terms)
        # In float32, the product is better left to cuBLAS.
        return spellings.is_convolution(node) or (spellings.is_linear(node) and value.itemsize == 2)

    def _mark_activation(self, node: Node) -> None:
        chain = _Chain([node])
        self._extend_by_activation(chain)
        is_shared = chain.activation is None
        if is_shared:
            self._extend_by_shared_activation(chain)
        if chain.activation is None:
            return
        options: dict[str, Any] = {"activation": chain.activation.name}
        if chain.activation.slope is not None:
            options["slope"] = chain.activation.slope
        text = encode({"options": options, "of_rows": spellings.is_linear(node)})
        later_users = [] if is_shared else [u for u in node.users if u not in chain.nodes]
        del chain.nodes[0]
        result = self._replace(
            chain, lambda call: call(torch.ops.warpsmith.activation.default, text, node)
        )
        for user in later_users:
            user.replace_input_with(node, result)

    def _extend_by_shared_activation(self, chain: _Chain) -> None:
        """Its input has other users, for whom the epilogue writes that as well."""
        for user in sorted(chain.last.users):
            activation = spellings.as_activation(user, chain.last)
            if activation and not activation.in_place:
                chain.nodes.append(user)
                chain.activation = activation
                return

    def _extend_by_residual(self, chain: _Chain) -> None:
        y = chain.last
        user = min(y.users, default=None)
        total = user and spellings.as_sum(user)
        if not total or total.first is total.second:
            return
        other = total.second if total.first is y else total.first
        ours, theirs = _value(y), _value(other)
        changes_other = total.in_place and total.first is not y
        if changes_other and not _is_private(other):
            chain.unfused = "the sum after it changes its other term in place"
        elif theirs is None or theirs.dtype != ours.dtype or theirs.device != ours.device:
            chain.unfused = "the residual is of another type"
        elif not strides.have_one_shape(ours, theirs):
            chain.unfused = "the residual is broadcast"
        elif self._take(chain, [user], total.in_place and not changes_other):
            chain.residual = other
            chain.reads.append(other)

    def _extend_by_activation(self, chain: _Chain) -> None:
        y = chain.last
        nodes = list(spellings.as_written_out_silu(y) or ())
        if nodes:
            activation: Activation | None = Activation("silu")
        else:
            found = [(user, spellings.as_activation(user, y)) for user in sorted(y.users)]
            user, activation = next((each for each in found if each[1]), (None, None))
            nodes = [user]
        if activation and self._take(chain, nodes, activation.in_place):
            chain.activation = activation

    def _take(self, chain: _Chain, nodes: list[Node], in_place: bool) -> bool:
        """Adds the nodes to the chain, or notes why that would change the program."""
        others = [user for user in chain.last.users if user not in nodes]
        # After an in-place step, the value's other users see that step's result.
        if any(not in_place or user < nodes[0] for user in others):
            chain.unfused = (
                f"the input of the {spellings.name_of(nodes[-1])} after it has another user"
            )
            return False
        if any(len(node.users) > 1 for node in chain.nodes[:-1]) and not in_place:
            chain.unfused = "an earlier name for its result is still in use"
            return False
        if _value(nodes[-1]) is None or _value(nodes[-1]).dtype != _value(chain.last).dtype:
            chain.unfused = f"the {spellings.name_of(nodes[-1])} after it changes the type"
            return False
        earlier_users = [
            user for node in chain.nodes[:-1] for user in node.users if user not in chain.nodes
        ]
        if any(user < nodes[-1] for user in earlier_users) or not self._can_delay(chain, nodes):
            chain.unfused = f"other work lies between it and the {spellings.name_of(nodes[-1])}"
            return False
        chain.nodes += nodes
        return True

    def _can_delay(self, chain: _Chain, nodes: list[Node]) -> bool:
        """Whether what runs before the last of `nodes` leaves the chain's inputs alone."""
        read = set().union(*map(_storages, chain.reads))
        between = chain.last.next
        while between is not nodes[-1]:
            if between not in nodes and between.op != "placeholder":
                if between.op == "call_function" and between.target is torch._C._set_grad_enabled:
                    return False
                if any(read & _storages(each) for each in _may_change(between)):
                    return False
            between = between.next
        return True

    def _replace(self, chain: _Chain, build: Callable[[Callable[..., Node]], Node]) -> Node:
        def call(target: Any, *arguments: Any) -> Node:
            node = self._graph.call_function(target, arguments)
            node.meta = {k: v for k, v in chain.nodes[0].meta.items() if k != "example_value"}
            return node

        with self._graph.inserting_before(chain.last):
            result = build(call)
        result.meta["example_value"] = _value(chain.last)
        for node in reversed(chain.nodes):
            node.replace_all_uses_with(result)
            self._graph.erase_node(node)
        return result
