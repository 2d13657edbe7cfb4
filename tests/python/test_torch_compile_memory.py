"""What compiled graphs write and keep: parts of tensors, and results that are made again."""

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
    residual_blocks,
    sequence,
)
from torch_support import (
    assert_alike,
    clean_state,  # noqa: F401
    nn,
    outputs_and_gradients,
    torch,
    warpsmith,
)

pytestmark = pytest.mark.filterwarnings("default")  # Inductor's own are not ours to fail on.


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


def test_norms_read_their_parts_of_a_concatenations_gradient_in_place(graphs):
    def forward(x, c1, n1, c2, n2, c3):
        whole = torch.cat([F.relu(n1(c1(x))), F.relu(n2(c2(x)))], 1)
        return c3(whole) * c3(whole.tanh())  # Its gradient is a sum, which joins an epilogue.

    layers = conv(), nn.BatchNorm2d(8), conv(after=4), nn.BatchNorm2d(4), conv(12)
    check(Model(forward, *layers), image().to(memory_format=torch.channels_last))
    norms = [node for node in graphs[1].graph.nodes if "norm_backward" in str(node.target)]
    assert [node.args[3].target for node in norms] == [torch.ops.aten.slice.Tensor] * 2


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_dense_block_grows_in_one_buffer(dynamic):
    def forward(x, first, *layers):
        parts = [first(x)]
        for layer in layers:
            parts.append(F.leaky_relu(layer(torch.cat(parts, 1)), 0.2))
        return parts[-1]

    layers, last = (
        [conv(8 * count) for count in (1, 1, 2, 3)],
        {"memory_format": torch.channels_last},
    )
    check(Model(forward, *layers).to(**last), image().to(**last), dynamic=dynamic)
    lines = [row.problem for row in warpsmith.torch.report() if " -c 16 " in row.problem]
    reading = [line for line in lines if "-F 2" not in line]
    assert len(reading) == 2
    assert all("--in_strides 600x1x120x24" in line for line in reading), reading
