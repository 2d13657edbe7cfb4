"""torch.compile(backend="warpsmith") on the simulator, against eager PyTorch."""

import copy
import functools
import os
import subprocess
import sys

import pytest

from compile_support import (
    F,
    Model,
    check,
    compiled,
    conv,
    fresh_compiler,  # noqa: F401
    image,
    ours,
    remarks,
    residual_blocks,
    sequence,
)
from torch_support import (
    TOLERANCES,
    assert_alike,
    clean_state,  # noqa: F401
    nn,
    outputs_and_gradients,
    torch,
    warpsmith,
)

pytestmark = pytest.mark.filterwarnings("default")  # Inductor's own are not ours to fail on.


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


def _mean_in_float32(y):
    return y.mean((2, 3), keepdim=True, dtype=torch.float32)


@pytest.mark.parametrize(
    "pool",
    [
        _mean_in_float32,
        lambda y: y.mean((2, 3), keepdim=True),
        lambda y: F.adaptive_avg_pool2d(y, 1),
    ],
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


def test_a_sum_of_branches_ends_in_one_norm_with_its_activation(graphs):
    def forward(x, c0, identity, c1, n1, c2, n2, c3):
        x = c0(x)
        shortcut = identity(x)
        y = 0
        y += n1(c1(x))
        y += n2(c2(x))
        y += shortcut
        return c3(y.relu_())

    norms = [nn.BatchNorm2d(8) for _ in range(3)]
    layers = conv(size=1), norms[0], conv(), norms[1], conv(size=1), norms[2], conv(size=1)
    check(Model(forward, *layers), image())
    forms = {"batch_norm + residual + relu", "conv_backward_data + relu_backward + sums"}
    assert forms <= set(ours())


@pytest.mark.parametrize("other_name", [lambda t: t, torch.Tensor.detach, lambda t: t[:, :4]])
def test_a_sum_in_place_still_changes_a_term_that_is_read_again(graphs, other_name):
    def forward(x, c1, c2, n):
        total = c1(x)
        seen = other_name(total)
        total.add_(n(c2(x)))
        return torch.cat([F.relu(total), seen], 1)

    check(Model(forward, conv(size=1), conv(size=1), nn.BatchNorm2d(8)), image())


def test_a_relu_after_other_work_has_its_gradient_in_the_next_layers_epilogue(graphs):
    model = Model(lambda x, c1, c2: c2(F.relu(c1(x) * x.sigmoid())), conv(size=1), conv())
    check(model, image())
    assert "conv_backward_data + relu_backward" in ours()


def test_an_activation_that_only_inductor_reads_is_not_written(graphs):
    check(Model(lambda x, c: (y := F.gelu(c(x))) * y.mean((2, 3), keepdim=True), conv()), image())
    assert "conv_forward" in ours()


def test_parts_of_a_concatenation_are_read_where_they_lie(graphs):
    def forward(x, c1, c2, c3):
        first = c1(x).tanh()
        return c3(torch.cat([first, c2(first)], 1))

    check(Model(forward, conv(size=1), conv(), conv(16, 8, 1)), image())
    lines = {row.problem for row in warpsmith.torch.report() if "weights" in row.operation}
    assert any("--in_strides" in line and "--out_strides" in line for line in lines)


def test_inductor_lets_results_be_written_into_a_concatenation():
    def forward(x, c1, n1, c2, n2, c3, c4):
        first = F.relu(n1(c1(x)))
        second = F.relu(n2(c2(first)))
        return c4(torch.cat([first, x, second, c3(second)], 1))

    layers = conv(), nn.BatchNorm2d(8), conv(), nn.BatchNorm2d(8), conv(size=1), conv(32, 8, 1)
    last = {"memory_format": torch.channels_last}
    check(Model(forward, *layers).to(**last), image().to(**last))
    rows = [row for row in warpsmith.torch.report() if "x1x160x32" in row.problem.replace(",", "x")]
    assert {"batch_norm + relu", "conv_forward"} <= {row.operation for row in rows}


@pytest.mark.parametrize("is_all_read", [False, True])
def test_a_part_keeps_its_whole_alive_only_if_the_rest_is_needed_too(graphs, is_all_read):
    def forward(x, c1, c2):
        first, second = c1(x).split(8, 1)
        return c2(first) * (c2(second) if is_all_read else second.mean())

    check(
        Model(forward, conv(8, 16, 1), conv(size=1)), image().to(memory_format=torch.channels_last)
    )
    lines = [row.problem for row in warpsmith.torch.report() if "weights" in row.operation]
    assert any("--in_strides" in line for line in lines) == is_all_read


@pytest.fixture
def remakes_all(monkeypatch):
    from warpsmith.torch._compile import memory

    monkeypatch.setattr(memory, "_LEAST_BYTES", 1)
    monkeypatch.setattr(memory, "_MARGIN", 1)


def test_results_are_made_again_after_a_second_forward_pass(graphs, remakes_all):
    blocks, x = residual_blocks(), image()
    plain, fast = (Model(lambda x, f: f(x) + f(2 * x), f) for f in (blocks, compiled(blocks)))
    expected = outputs_and_gradients(plain, x)
    with warpsmith.torch.enable("sim"):
        assert_alike(outputs_and_gradients(fast, x), expected, 5e-5, strides=False)
    assert {"batch_norm again + relu", "batch_norm again + relu6"} <= set(ours())


def test_an_activation_is_computed_again_from_its_input(graphs, remakes_all):
    check(sequence(conv(size=1), nn.SiLU(), conv(size=1)), image())
    assert "conv_forward + silu" in ours()
    (forward,) = (node for node in graphs[0].graph.nodes if "preactivation" in str(node.args[:1]))
    kept = graphs[0].graph.output_node().all_input_nodes
    assert [user.args[1] for user in forward.users if user in kept] == [1]


def test_a_norm_with_no_running_statistics_is_run_again(graphs, remakes_all):
    check(sequence(conv(size=1), nn.GroupNorm(2, 8), conv(size=1)), image())
    assert ours()["group_norm"] == 2


@pytest.mark.parametrize(
    ("ending", "after"), [(lambda: nn.Conv2d(8, 8, 1), ""), (nn.Tanh, " + relu")]
)
def test_a_stem_pools_in_its_norm(graphs, ending, after):
    layers = nn.Conv2d(8, 8, 1, bias=False), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(3, 2, 1)
    check(sequence(*layers, ending()), image())
    assert {"batch_norm + relu + max_pool", f"batch_norm_backward{after} + max_pool"} <= set(ours())
    assert not any("max_pool2d" in str(graph.graph) for graph in graphs)


@pytest.mark.parametrize(("padding", "ceil_mode"), [(0, True), (1, False)])
def test_overlapping_maxima_have_our_backward_pass(graphs, padding, ceil_mode):
    pool = nn.MaxPool2d(3, 2, padding, ceil_mode=ceil_mode)

    def forward(x, c1, c2):
        return c2(torch.cat([pool(c1(x)), x[..., :3, :3]], 1))

    check(
        Model(forward, conv(size=1), conv(16, size=1)),
        image(6).to(memory_format=torch.channels_last),
    )
    assert "pooling_backward" in ours()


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
    layers = nn.Upsample(scale_factor=2), layer(2, 3, 3, padding=1), nn.SiLU(), layer(3, 2, 1)
    model = sequence(*layers)
    check(model, torch.randn(1, 2, *(3, 2, 2)[:axes]))
    assert "conv_forward + silu" in ours()
    assert not any("index" in graph.code for graph in graphs)


@torch.library.custom_op("warpsmith_tests::doubled", mutates_args=())
def _doubled(x: torch.Tensor) -> torch.Tensor:
    return 2 * x


_doubled.register_fake(torch.empty_like)


def test_inductor_does_not_print_every_path_to_an_operator_that_is_new_to_it(monkeypatch):
    from torch._inductor import config, exc

    def forward(x, c):
        for _ in range(10):
            x = c(x) + x
        return _doubled(x)

    printed = []
    monkeypatch.setattr(
        exc.OperatorIssue, "operator_str", lambda *given: printed.append(str(given))
    )
    model, x = Model(forward, conv(size=1)), image().to(memory_format=torch.channels_last)
    with torch.no_grad(), config.patch(force_disable_caches=True):
        expected = model(x)
        with warpsmith.torch.enable("sim"):
            assert_alike([torch.compile(model, backend="warpsmith")(x)], [expected], 5e-5)
    assert len(printed) == 1
    assert len(printed[0]) < 5000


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
        (_second_user_after_an_in_place_step, "batch_norm_coefficients"),
        (_residual_changed_in_place, "changes its other term in place"),
        (_input_changed_before_the_activation, "other work lies between"),
        (_broadcast_residual, "the residual is broadcast"),
        (_views_of_the_result, "batch_norm_coefficients"),
        (_shared_norm, "batch_norm + residual + relu"),
        (_graph_break, "batch_norm + silu"),
        (_checkpoint, "group_norm + silu"),
    ],
)
def test_near_misses_stay_right_and_are_explained(graphs, function, said):
    check(Model(function, conv(), nn.BatchNorm2d(8)), image())
    assert said in f"{remarks()} {list(ours())}"


# Each makes a new value, or changes one in place, from two earlier ones and its own layers.
def test_a_dense_block_measures_each_feature_once(graphs):
    def forward(x, *layers):
        features = [F.avg_pool2d(x, 2)]
        for norm, layer in zip(layers[::2], layers[1::2], strict=True):
            features.append(layer(F.relu(norm(torch.cat(features, 1)))))
        return features[-1]

    layers = [f(width) for width in (8, 16, 24) for f in (nn.BatchNorm2d, conv)]
    check(Model(forward, *layers), image(6).to(memory_format=torch.channels_last) + 20)
    assert ours()["conv_forward + moments"] == 2
    assert remarks().count("reads that twice") == 1


@pytest.mark.parametrize("norm", [nn.BatchNorm2d, functools.partial(nn.GroupNorm, 2)])
def test_a_norm_whose_result_inductor_reads_anyway_leaves_it_the_last_pass(graphs, norm):
    def forward(x, c1, n1, c2, n2, c3, n3, c4):
        y = c3(torch.cat([F.leaky_relu(n1(c1(x)), 0.2), F.silu(n2(c2(x)) + x)], 1))
        return (y + c4(F.relu(n3(y)))).tanh()

    layers = conv(), norm(8), conv(), norm(8), conv(16), norm(8), conv()
    check(Model(forward, *layers), image())
    forms = {name.partition("_")[2]: count for name, count in ours().items()}
    # The first norm writes into the concatenation itself.
    assert (forms["norm_coefficients"], forms["norm_backward_coefficients"]) == (1, 1)


@pytest.mark.parametrize(
    ("pool", "shape", "is_ours"),
    [
        (nn.AvgPool2d(3, 2, 1), (5, 6), True),
        (nn.AvgPool2d((3, 2), 1, (1, 0), count_include_pad=False), (5, 4), True),
        (nn.AvgPool3d(3, 1, 1), (3, 4, 3), True),
        (nn.AvgPool2d(3, 2, ceil_mode=True), (6, 6), False),
        (nn.AvgPool2d(2), (4, 4), False),
    ],
)
def test_averages_over_overlapping_windows_are_ours(graphs, pool, shape, is_ours):
    layer = (nn.Conv2d if len(shape) == 2 else nn.Conv3d)(8, 8, 1)
    check(sequence(layer, pool), torch.randn(2, 8, *shape))
    assert ["avg_pool" not in str(graph.graph) for graph in graphs] == [is_ours] * 2


@pytest.mark.parametrize(
    ("pads", "fill", "is_folded"),
    [((0, 1, 2, 1), 0, True), ((2, 0), 0, True), ((1, 1), 0.5, False), ((1, -1), 0, False)],
)
@pytest.mark.parametrize("groups", [1, 8])
def test_explicit_zeros_become_the_convolutions_padding(graphs, pads, fill, is_folded, groups):
    def forward(x, c1, n1, c2):
        return c2(F.pad(F.relu(n1(c1(x))), pads, value=fill))

    last = conv(stride=2, padding=(0, 1), groups=groups)
    check(Model(forward, conv(), nn.BatchNorm2d(8), last), image())
    assert all("constant_pad" not in str(graph.graph) for graph in graphs) == is_folded


def test_zeros_before_a_cast_become_padding_too(graphs):
    model = Model(lambda x, c: c(F.pad(x, (0, 1, 0, 1)).half()), conv(stride=2, padding=0).half())
    check(model, image(6), TOLERANCES[torch.half])
    assert "constant_pad" not in str(graphs[0].graph)


def test_norms_read_their_parts_of_a_concatenations_gradient_in_place(graphs):
    def forward(x, c1, n1, c2, n2, c3):
        whole = torch.cat([F.relu(n1(c1(x))), F.relu(n2(c2(x)))], 1)
        return c3(whole) * c3(whole.tanh())  # Its gradient is a sum, which joins an epilogue.

    layers = conv(), nn.BatchNorm2d(8), conv(after=4), nn.BatchNorm2d(4), conv(12)
    check(Model(forward, *layers), image().to(memory_format=torch.channels_last))
    norms = [node for node in graphs[1].graph.nodes if "norm_backward" in str(node.target)]
    assert [node.args[3].target for node in norms] == [torch.ops.aten.slice.Tensor] * 2


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_gradients_have_the_very_strides_of_their_filters(graphs, layout):
    model = sequence(conv(size=1), conv(groups=8), conv()).to(memory_format=layout)
    with warpsmith.torch.enable("sim"):
        torch.compile(model, backend="warpsmith")(image().to(memory_format=layout)).sum().backward()
    assert [w.grad.stride() for w in model.parameters()] == [w.stride() for w in model.parameters()]


def test_an_embedding_before_a_group_norm_only_moves_the_means(graphs):
    def forward(x, c1, embed, norm, c2):
        return c2(F.silu(norm(c1(x) + embed(x[:, :, 0, 0])[:, :, None, None])))

    check(Model(forward, conv(), nn.Linear(8, 8), nn.GroupNorm(2, 8), conv()), image())
    assert {"conv_forward + moments", "group_norm_coefficients"} <= set(ours())


def test_inference_leaves_a_norm_of_a_concatenation_to_inductor(graphs):
    def forward(x, c1, norm, c2):
        return c2(F.relu(norm(torch.cat([x, c1(x)], 1))))

    model, x = Model(forward, conv(), nn.BatchNorm2d(16), conv(16)).eval(), image()
    with torch.no_grad():
        expected = model(x)
        with warpsmith.torch.enable("sim"):
            assert_alike([torch.compile(model, backend="warpsmith")(x)], [expected], 5e-5)
    assert [name for name in ours() if "norm" in name] == ["batch_norm_coefficients"]


def test_the_switch_chooses_the_simulated_gpu(graphs):
    from warpsmith import _plans

    model = torch.compile(conv(), backend="warpsmith")
    for device in "sim:h200", "sim:a100":
        with warpsmith.torch.enable(device), torch.no_grad():
            model(image(13))
    (problem,) = {row.problem for row in warpsmith.torch.report()}
    assert {device for line, device in _plans.plans if line == problem} == {"sim:h200", "sim:a100"}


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
