"""torch.compile(backend="warpsmith") on the simulator, against eager PyTorch."""

import copy
import functools

import pytest

from compile_support import (
    F,
    Model,
    check,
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


def test_a_residual_may_follow_the_activation_or_its_derivative(graphs):
    model = Model(lambda x, c1, c2: c2(F.leaky_relu(y := c1(x))) + y, conv(bias=True), conv())
    check(model, image())
    assert "conv_backward_data + leaky_relu_backward + residual + sums" in ours()
    model, x = Model(lambda x, c, n: F.silu(n(c(x))) + x, conv(), nn.BatchNorm2d(8)).eval(), image()
    with torch.no_grad():
        expected = model(x)
        with warpsmith.torch.enable("sim"):
            assert_alike([torch.compile(model, backend="warpsmith")(x)], [expected], 5e-5)
    assert "conv_forward + batch_norm + silu + residual" in ours()


def test_a_relu_after_other_work_has_its_gradient_in_the_next_layers_epilogue(graphs):
    model = Model(lambda x, c1, c2: c2(F.relu(c1(x) * x.sigmoid())), conv(size=1), conv())
    check(model, image())
    assert "conv_backward_data + relu_backward" in ours()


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
