"""torch.compile(backend="warpsmith") on the simulator, against eager PyTorch."""

import copy
import functools
import os
import random
import subprocess
import sys

import pytest

from torch_support import (
    TOLERANCES,
    assert_alike,
    clean_state,  # noqa: F401
    nn,
    outputs_and_gradients,
    torch,
    warpsmith,
)

F = torch.nn.functional
pytestmark = pytest.mark.filterwarnings("default")  # Inductor's own are not ours to fail on.


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


@pytest.fixture
def graphs(monkeypatch):
    """Runs the graphs node by node, in place of Inductor's C++, which is slow to build."""
    from torch._inductor import compile_fx, decomposition, lowering

    seen = []

    def interpret(module, _inputs, **_options):
        seen.append(module)
        targets = {node.target for node in module.graph.nodes}
        too_late = targets & decomposition.decompositions.keys() - lowering.lowerings.keys()
        assert not too_late, "Inductor takes these only in their decomposed forms"
        return torch._functorch.aot_autograd.make_boxed_func(module.forward)

    partial = functools.partial(compile_fx.compile_fx, inner_compile=interpret)
    monkeypatch.setattr(compile_fx, "compile_fx", partial)
    with torch._functorch.config.patch(enable_autograd_cache=False):
        yield seen


def ours():
    """How often each fused form ran."""
    counts = {}
    for row in warpsmith.torch.report():
        if row.ran_on == "warpsmith":
            counts[row.operation] = counts.get(row.operation, 0) + row.calls
    return counts


def remarks():
    return " | ".join(row.detail for row in warpsmith.torch.report())


class Model(nn.Module):
    def __init__(self, function, *layers):
        super().__init__()
        self.function, self.layers = function, nn.ModuleList(layers)
        for name, tensor in self.state_dict().items():
            if tensor.dim() == 1:
                tensor.uniform_(0.5, 1.5) if name.endswith(("weight", "var")) else tensor.normal_()

    def forward(self, x):
        return self.function(x, *self.layers)


def sequence(*layers):
    return Model(lambda x, *layers: functools.reduce(lambda y, f: f(y), layers, x), *layers)


def compiled(module, **options):
    """Compiles at each call, since a deep copy of a compiled module would share its layers."""
    return Model(lambda x, inner: torch.compile(inner, backend="warpsmith", **options)(x), module)


def check(module, x, tolerance=5e-5, **options):
    wrapped = compiled(module, **options)
    expected = outputs_and_gradients(module, x)
    with warpsmith.torch.enable("sim"):
        got = outputs_and_gradients(wrapped, x)
    assert_alike(got[:1], expected[:1], tolerance)
    assert_alike(got[1:], expected[1:], tolerance, strides=False)


def conv(before=8, after=8, size=3, **options):
    return nn.Conv2d(before, after, size, **{"padding": size // 2, "bias": False, **options})


def image(size=5, channels=8):
    return torch.randn(2, channels, size, size)


def residual_blocks():
    def forward(x, c1, n1, c2, n2, c3, n3, c4):
        x = F.relu(n1(c1(x)), inplace=True)
        y = n3(c3(F.relu6(n2(c2(x)))))
        y += x
        return c4(y.relu_())

    return Model(forward, *(f() for f in (conv, lambda: nn.BatchNorm2d(8)) * 3), conv(size=1))


def test_a_residual_block_trains_with_one_pass_for_each_norm(graphs):
    check(residual_blocks(), image())
    assert ours() == {
        "conv_forward + moments": 3,
        "batch_norm + relu": 1,
        "batch_norm + relu6": 1,
        "batch_norm + residual + relu": 1,
        "conv_forward": 1,
        "conv_backward_data + relu_backward + sums": 1,
        "conv_backward_data + relu6_backward + sums": 1,
        "conv_backward_data + residual + relu_backward + sums": 1,
        "conv_backward_data": 1,
        "conv_backward_weights": 4,
        "batch_norm_backward": 3,
    }


@pytest.mark.parametrize(
    "pool", [lambda y: y.mean((2, 3), keepdim=True), lambda y: F.adaptive_avg_pool2d(y, 1)]
)
def test_squeeze_and_excite_never_writes_the_norms_result(graphs, pool):
    def forward(x, c1, n1, c2, c3):
        y = F.silu(n1(c1(x)))
        return c3(y * c2(pool(y)).sigmoid())

    check(Model(forward, conv(), nn.BatchNorm2d(8), conv(size=1), conv(size=1)), image())
    forms = {
        "batch_norm + silu + gate": 1,
        "norm_squeeze": 2,
        "batch_norm_backward + silu + gate": 1,
    }
    assert forms.items() <= ours().items()


def test_a_shortcuts_norm_joins_the_other(graphs):
    def forward(x, c1, n1, c2, n2, c3):
        return c3(F.relu(n1(c1(x)) + n2(c2(x))))

    check(
        Model(forward, conv(), nn.BatchNorm2d(8), conv(size=1), nn.BatchNorm2d(8), conv()), image()
    )
    assert {"batch_norm + residual + relu + residual's norm", "batch_norm_coefficients"} <= set(
        ours()
    )


@pytest.mark.parametrize(
    ("ending", "after"), [(lambda: nn.Conv2d(8, 8, 1), ""), (nn.Tanh, " + relu")]
)
def test_a_stem_pools_in_its_norm(graphs, ending, after):
    layers = nn.Conv2d(8, 8, 1, bias=False), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(3, 2, 1)
    check(sequence(*layers, ending()), image())
    assert {"batch_norm + relu + max_pool", f"batch_norm_backward{after} + max_pool"} <= set(ours())
    assert not any("max_pool2d" in str(graph.graph) for graph in graphs)


def test_narrowing_layers_apply_the_norms_before_them(graphs):
    def forward(x, c0, n0, expand, n1, project, n2, last):
        x = n0(c0(x))
        y = n2(project(F.relu6(n1(expand(x)))))
        return last(F.relu(x + y))

    sizes = [(8, 8), (8, 24), (24, 8)]
    layers = [f for a, b in sizes for f in (conv(a, b, 1), nn.BatchNorm2d(b))]
    model = Model(forward, *layers, conv(size=1)).half()
    check(model, image(6).half(), 2e-2)
    assert {name: count for name, count in ours().items() if "before" in name} == {
        "conv_forward + moments + batch_norm before + relu6 before": 1,
        "conv_forward + batch_norm before + residual before + relu before": 1,
        "conv_backward_data + residual + sums + batch_norm_backward before"
        " + conv_backward_weights": 1,
        "conv_backward_data + batch_norm_backward before + conv_backward_weights": 1,
    }


@pytest.mark.parametrize("activation", [nn.ReLU6, nn.SiLU])
def test_a_depthwise_layer_applies_the_norms_on_both_sides(graphs, activation):
    first, depthwise = conv(8, 16, 1), conv(16, 16, groups=16, stride=2)
    layers = [f for layer in (first, depthwise) for f in (layer, nn.BatchNorm2d(16), activation())]
    check(sequence(*layers, conv(16, 24)).half(), image(6).half(), 2e-2)
    assert any(
        name.endswith("before + conv_backward_weights") and "sums" in name for name in ours()
    )
    is_remade = "conv_forward + moments + batch_norm before + relu6 before" in ours()
    assert is_remade == (activation is nn.ReLU6)


def test_inference_folds_the_norms_and_sees_changed_weights(graphs):
    model, x = residual_blocks().eval(), image()
    fast = torch.compile(model, backend="warpsmith")
    with torch.no_grad():
        for _ in range(2):
            expected = model(x)
            with warpsmith.torch.enable("sim"):
                assert_alike([fast(x)], [expected], 5e-5)
            for tensor in model.state_dict().values():
                tensor.copy_(tensor * 2)
    assert len(graphs) == 1
    assert ours() == {
        "conv_forward + batch_norm + relu": 2,
        "conv_forward + batch_norm + relu6": 2,
        "conv_forward + batch_norm + residual + relu": 2,
        "conv_forward": 2,
    }


@pytest.mark.parametrize(
    ("layers", "shape", "form"),
    [
        (
            lambda: [nn.Conv1d(4, 8, 3), nn.GroupNorm(2, 8), nn.SiLU(), nn.Conv1d(8, 4, 1)],
            (2, 4, 9),
            "group_norm + silu",
        ),
        (
            lambda: [
                nn.Conv3d(2, 4, 2, bias=False),
                nn.InstanceNorm3d(4),
                nn.LeakyReLU(0.2),
                nn.ConvTranspose3d(4, 2, 2, 2),
            ],
            (2, 2, 3, 3, 4),
            "conv_backward_data + leaky_relu_backward + sums",
        ),
        (
            lambda: [conv(bias=True), nn.GELU("tanh"), conv(stride=2), nn.Hardswish()],
            (2, 8, 5, 5),
            "conv_backward_data + gelu_tanh_backward + sums",
        ),
    ],
)
def test_other_norms_activations_and_dimensions(graphs, layers, shape, form):
    check(sequence(*layers()), torch.randn(shape))
    assert form in ours()


@pytest.mark.parametrize("layer", [nn.Conv2d, nn.Conv3d])
def test_an_upsample_is_folded_into_the_next_convolution(graphs, layer):
    axes = 2 if layer is nn.Conv2d else 3
    model = sequence(nn.Upsample(scale_factor=2), layer(2, 3, 3, padding=1), nn.SiLU())
    check(model, torch.randn(1, 2, *(3, 2, 2)[:axes]))
    assert "conv_forward + silu" in ours()
    assert not any("index" in graph.code for graph in graphs)


@pytest.mark.parametrize("between", [nn.Identity, nn.ReLU])
def test_inference_keeps_both_of_two_norms_in_a_row(graphs, between):
    model = sequence(conv(), nn.BatchNorm2d(8), between(), nn.BatchNorm2d(8)).eval()
    x = image()
    with torch.no_grad():
        expected = model(x)
        with warpsmith.torch.enable("sim"):
            assert_alike([torch.compile(model, backend="warpsmith")(x)], [expected], 5e-5)
    assert "already has a norm" in remarks()


@pytest.mark.parametrize("training", [False, True])
def test_a_norm_whose_residual_is_its_own_input(graphs, training):
    def forward(x, c, first, second):
        y = first(c(x)) if training else c(x)
        return F.relu(second(y) + y)

    model, x = Model(forward, conv(), nn.BatchNorm2d(8), nn.BatchNorm2d(8)).train(training), image()
    with torch.no_grad():
        expected = model(x)
        with warpsmith.torch.enable("sim"):
            assert_alike([torch.compile(model, backend="warpsmith")(x)], [expected], 5e-5)


def test_autocast_with_a_layer_norm_and_linear_layers(graphs):
    def forward(x, depthwise, norm, expand, contract):
        with torch.autocast("cpu", torch.bfloat16):
            y = norm(depthwise(x).permute(0, 2, 3, 1))
            return x + contract(F.gelu(expand(y))).permute(0, 3, 1, 2)

    layers = conv(groups=8), nn.LayerNorm(8), nn.Linear(8, 16), nn.Linear(16, 8)
    check(Model(forward, *layers), image(4), TOLERANCES[torch.bfloat16])
    assert {"layer_norm", "matmul + gelu", "matmul + gelu_backward + sums"} <= set(ours())


def _second_user(x, c, n):
    y = n(c(x))
    return F.relu(y) * y


def _second_user_after_an_in_place_step(x, c, n):
    y = n(c(x))
    y.relu_()
    return y * y


def _residual_changed_in_place(x, c, n):
    skip = x * 2
    view = skip[:, :4]
    skip += n(c(x))
    return F.relu(skip)[:, :4] + view


def _input_changed_before_the_activation(x, c, n):
    skip = c(x)
    y = n(skip.detach())
    skip.data.mul_(1)
    return F.relu(y + skip)


def _broadcast_residual(x, c, n):
    return F.relu(n(c(x)) + x.mean((2, 3), keepdim=True))


def _views_of_the_result(x, c, n):
    y = F.relu(n(c(x)))
    return y.view(2, -1)[:, :50] + y.as_strided((2, 50), (200, 2))


def _shared_norm(x, c, n):
    return F.relu(n(c(x)) + n(x * 3))


def _graph_break(x, c, n):
    y = c(x)
    torch._dynamo.graph_break()
    y = n(y)
    return y * torch.sigmoid(y)


def _checkpoint(x, c, n):
    block = lambda x: c(F.silu(F.group_norm(c(x), 2, n.weight, n.bias)))  # noqa: E731
    return torch.utils.checkpoint.checkpoint(block, x, use_reentrant=False)


@pytest.mark.parametrize(
    ("function", "said"),
    [
        (_second_user, "the input of the relu after it has another user"),
        (_second_user_after_an_in_place_step, "batch_norm + relu"),
        (_residual_changed_in_place, "changes its other term in place"),
        (_input_changed_before_the_activation, "other work lies between"),
        (_broadcast_residual, "the residual is broadcast"),
        (_views_of_the_result, "batch_norm + relu"),
        (_shared_norm, "batch_norm + residual + relu"),
        (_graph_break, "batch_norm + silu"),
        (_checkpoint, "group_norm + silu"),
    ],
)
def test_near_misses_stay_right_and_are_explained(graphs, function, said):
    check(Model(function, conv(), nn.BatchNorm2d(8)), image())
    assert said in f"{remarks()} {list(ours())}"


# Each makes a new value, or changes one in place, from two earlier ones and its own layers.
_STEPS = [
    lambda a, b, c, n: n(c(a)),
    lambda a, b, c, n: F.relu(n(c(a)) + b),
    lambda a, b, c, n: F.leaky_relu(b + n(c(a)), 0.3, inplace=True),
    lambda a, b, c, n: F.silu(n(a).add_(b)),
    lambda a, b, c, n: F.relu6(F.group_norm(c(a), 2, n.weight, n.bias)),
    lambda a, b, c, n: F.gelu(c(a) + b),
    lambda a, b, c, n: c(a).relu_(),
    lambda a, b, c, n: c(a) + c(b),
    lambda a, b, c, n: F.relu(a),
    lambda a, b, c, n: a * b.mean((2, 3), keepdim=True).sigmoid(),
    lambda a, b, c, n: torch.cat([a[:, 4:], b[:, :4]], 1),
    lambda a, b, c, n: a.transpose(2, 3),
    lambda a, b, c, n: a.contiguous().view(2, 2, 4, 4, 4).transpose(1, 2).reshape(b.shape),
    lambda a, b, c, n: F.layer_norm(c(a).permute(0, 2, 3, 1), [8], n.weight).permute(0, 3, 1, 2),
    lambda a, b, c, n: F.interpolate(F.max_pool2d(F.relu(n(c(a))), 3, 2, 1), scale_factor=2.0),
    lambda a, b, c, n: c(F.interpolate(F.avg_pool2d(a, 2), scale_factor=2.0)),
]


@pytest.mark.parametrize("seed", range(int(os.environ.get("RANDOM_GRAPHS", 3))))
def test_random_graphs_agree_with_eager_pytorch(graphs, seed):
    draw = random.Random(seed)
    steps = [
        (draw.choice(_STEPS), max(i - draw.choice([0, 0, 1]), 0), draw.randint(0, i))
        for i in range(7)
    ]
    second_output = draw.randint(1, 6)

    def forward(x, *layers):
        values = [x]
        for place, (step, a, b) in enumerate(steps):
            values.append(step(values[a], values[b], *layers[2 * place : 2 * place + 2]))
        return values[-1] + values[-2], values[second_output][:, 1:]

    def results(call, model):
        x = given.detach().requires_grad_()
        outputs = call(x)
        sum((each * each.detach().cos()).sum() for each in outputs).backward()
        gradients = [each.grad for each in (x, *model.parameters()) if each.grad is not None]
        return outputs, [torch.cat([each.flatten() for each in gradients]), *model.buffers()]

    layers = [
        f() for _ in steps for f in (conv, lambda: nn.BatchNorm2d(8).train(draw.random() < 0.8))
    ]
    layout = draw.choice([torch.contiguous_format, torch.channels_last])
    model, given = Model(forward, *layers), image(4).to(memory_format=layout)
    twin = copy.deepcopy(model)
    expected = results(twin, twin)
    with warpsmith.torch.enable("sim"):
        got = results(torch.compile(model, backend="warpsmith"), model)
    for ours, theirs in zip(got, expected, strict=True):
        assert_alike(ours, theirs, 2e-4, strides=False)


@pytest.mark.parametrize("seed", range(int(os.environ.get("RANDOM_GRAPHS", 3))))
def test_random_graphs_agree_in_inference(graphs, seed):
    """With no backward pass to keep values for, far more joins each epilogue."""
    draw = random.Random(seed)
    choices = [*_STEPS, *[lambda a, b, c, n: n(a), lambda a, b, c, n: F.relu(n(a) + b)] * 4]
    steps = [(draw.choice(choices), draw.randint(0, i)) for i in range(7)]

    def forward(x, *layers):
        values = [x]
        for place, (step, other) in enumerate(steps):
            values.append(step(values[-1], values[other], *layers[2 * place : 2 * place + 2]))
        return values[-1]

    layers = [f() for _ in steps for f in (conv, lambda: nn.BatchNorm2d(8))]
    model, x = Model(forward, *layers).eval(), image(4)
    with torch.no_grad():
        expected = model(x)
        with warpsmith.torch.enable("sim"):
            assert_alike([torch.compile(model, backend="warpsmith")(x)], [expected], 2e-4)


def test_frozen_layers_get_no_gradient_work(graphs):
    model = sequence(conv(), nn.BatchNorm2d(8).eval(), nn.ReLU(), conv(), nn.BatchNorm2d(8).eval())
    model.layers[:2].requires_grad_(False)
    twin, x = copy.deepcopy(model), image()
    twin(x).square().sum().backward()
    with warpsmith.torch.enable("sim"):
        torch.compile(model, backend="warpsmith")(x).square().sum().backward()
    gradients = [[p.grad for p in m.layers[3:].parameters()] for m in (model, twin)]
    assert_alike(*gradients, 5e-5)
    assert ours()["conv_forward + batch_norm + relu"] == ours()["conv_backward_weights"] == 1
    assert not any("backward_data" in form for form in ours())


def test_a_bias_before_a_batch_norm_gets_its_exact_gradient_of_zero(graphs):
    model = sequence(conv(bias=True), nn.BatchNorm2d(8))
    with warpsmith.torch.enable("sim"):
        torch.compile(model, backend="warpsmith")(image()).pow(3).sum().backward()
    assert model.layers[0].bias.grad.tolist() == [0] * 8


def test_what_we_lack_is_left_to_inductor(graphs):
    check(sequence(nn.LayerNorm(5), conv(), nn.BatchNorm2d(8)).double(), image().double(), 1e-12)
    assert not ours()
    assert "compiled: a tensor is torch.float64" in remarks()


def test_dynamic_shapes_through_inductor_itself():
    model = residual_blocks()
    model.function, block = lambda *arguments: block(*arguments).flatten(1), model.function
    fast, twin = torch.compile(model, backend="warpsmith", dynamic=True), copy.deepcopy(model)
    for stance, shape in ("default", (2, 8, 5, 6)), ("fail_on_recompile", (3, 8, 4, 7)):
        x = torch.randn(shape)
        twin(x).square().sum().backward()
        with warpsmith.torch.enable("sim"), torch.compiler.set_stance(stance):
            fast(x).square().sum().backward()
        results = [[*(p.grad for p in m.parameters()), *m.buffers()] for m in (model, twin)]
        assert_alike(*results, 5e-5)
    assert ours()["conv_forward + moments"] == 6


def test_ddp_splits_the_graph_between_its_buckets(graphs, tmp_path):
    def forward(x, blocks, widen, mix):
        return mix(widen(blocks(x).mean((2, 3))))

    # The second linear layer fills a bucket, and the smallest that DDP takes is 1 MiB.
    model = Model(forward, residual_blocks(), nn.Linear(8, 512), nn.Linear(512, 512))
    twin, x = copy.deepcopy(model), image()
    twin(x).square().sum().backward()
    torch.distributed.init_process_group("gloo", f"file://{tmp_path}/store", rank=0, world_size=1)
    try:
        wrapped = nn.parallel.DistributedDataParallel(model, bucket_cap_mb=1)
        with warpsmith.torch.enable("sim"):
            torch.compile(wrapped, backend="warpsmith")(x).square().sum().backward()
    finally:
        torch.distributed.destroy_process_group()
    assert_alike(*([p.grad for p in each.parameters()] for each in (model, twin)), 2e-4)
    assert len(graphs) > 2
    assert ours()["conv_forward + moments"] == 3


def test_a_graph_from_inductors_cache_runs_and_is_reported():
    model, x = (
        sequence(nn.Conv1d(2, 2, 1), nn.BatchNorm1d(2), nn.ReLU()).eval(),
        torch.randn(1, 2, 3),
    )
    counters = torch._dynamo.utils.counters
    with torch.no_grad():
        expected = model(x)
        for _ in range(2):
            torch.compiler.reset()
            warpsmith.torch.report(reset=True)
            hits = counters["inductor"]["fxgraph_cache_hit"]
            with warpsmith.torch.enable("sim"):
                assert_alike([torch.compile(model, backend="warpsmith")(x)], [expected], 5e-5)
    assert counters["inductor"]["fxgraph_cache_hit"] == hits + 1
    assert ours() == {"conv_forward + batch_norm + relu": 1}


_PLAIN_COMPILE = """
import sys, torch, warpsmith.torch
from torch import nn
warpsmith.torch.enable("sim")
assert "torch._inductor" not in sys.modules
model = nn.Sequential(nn.Conv1d(2, 2, 1), nn.BatchNorm1d(2), nn.ReLU()).eval()
with torch.no_grad():
    torch.compile(model)(torch.ones(1, 2, 3))
print(warpsmith.torch.report()[0].operation)
warpsmith.torch.disable()
assert torch._inductor.config.pre_grad_custom_pass is None
"""


def test_a_plain_compile_gets_the_same_under_the_switch():
    ran = subprocess.run(
        [sys.executable, "-c", _PLAIN_COMPILE],
        capture_output=True,
        text=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
    )
    assert (ran.returncode, ran.stdout) == (0, "conv_forward + batch_norm + relu\n"), ran.stderr
