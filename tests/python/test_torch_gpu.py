"""warpsmith.torch with what only a GPU has. Skipped without one."""

import copy

import pytest

from torch_support import (
    TOLERANCES,
    assert_alike,
    check_against_pytorch,
    clean_state,  # noqa: F401
    gradient_penalty,
    nn,
    outputs_and_gradients,
    ran_on,
    small_network,
    switched_on,
    torch,
)

import warpsmith.torch  # isort: skip
from warpsmith import _plans  # isort: skip
from warpsmith.torch import _target  # isort: skip

GPU = "cuda"
PASSES = {
    *("conv_forward", "conv_backward_data", "conv_backward_weights", "conv_backward_bias"),
    *("batch_norm_training", "batch_norm_backward"),
}

pytestmark = [
    pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch has no GPU"),
    pytest.mark.filterwarnings("default"),  # What other packages warn of is not ours to fail on.
]


@pytest.fixture(autouse=True)
def waiting_for_the_compiler(monkeypatch):
    monkeypatch.setattr(_target.Target, "must_wait", lambda _: True)
    monkeypatch.setattr(_target.Target, "is_measured", lambda _: True)


@pytest.fixture
def network():
    return small_network().to(GPU)


@pytest.fixture
def x():
    return torch.randn(4, 8, 12, 12, device=GPU)


def test_float32_through_cudnns_operators(network, x):
    check_against_pytorch(network, x, 1e-4)
    assert ran_on("warpsmith") == PASSES


@pytest.mark.parametrize("cudnn", [True, False])
def test_evaluation_mode(network, x, cudnn):
    with torch.backends.cudnn.flags(enabled=cudnn, allow_tf32=False):
        check_against_pytorch(network.eval(), x, 1e-4)
    assert "batch_norm_inference" in ran_on("warpsmith")


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(
    ("module", "name"),
    [
        (nn.GroupNorm(2, 8), "group_norm"),
        (nn.LayerNorm(12), "layer_norm"),
        (nn.RMSNorm([12, 12]), "rms_norm"),
    ],
    ids=str,
)
def test_other_norms(module, name, dtype, x):
    module = copy.deepcopy(module).to(GPU, dtype)
    for parameter in module.parameters():
        nn.init.normal_(parameter)
    check_against_pytorch(module, x.to(dtype))
    check_against_pytorch(module, (x / 1000).to(dtype))  # Where epsilon matters.
    assert ran_on("warpsmith") == {name, f"{name}_backward"}


def test_double_backward(network, x):
    expected = gradient_penalty(network, x)
    with switched_on(GPU):
        assert_alike(gradient_penalty(network, x), expected, 1e-3)
    assert ran_on("pytorch") == set()


def test_the_current_stream(network, x):
    expected, late = outputs_and_gradients(network, x), torch.zeros_like(x)
    with switched_on(GPU):
        outputs_and_gradients(network, x)
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            # On any other stream the calls would overtake the copy, and see zeros.
            torch.cuda._sleep(200_000_000)
            got = outputs_and_gradients(network, late.copy_(x))
        torch.cuda.synchronize()
    assert_alike(got, expected, 1e-4)


def test_a_graph_captures_new_shapes_and_does_not_search(network, monkeypatch):
    monkeypatch.undo()
    x = torch.zeros(3, 8, 12, 12, device=GPU)

    def step():
        y = network(x)
        return [y, *torch.autograd.grad(y.square().sum(), network.parameters())]

    graph = torch.cuda.CUDAGraph()
    with (
        switched_on(GPU),
        torch.backends.cudnn.flags(enabled=True, benchmark=True, allow_tf32=False),
        torch.cuda.graph(graph),
    ):
        got = [each.detach() for each in step()]
    x.normal_()
    graph.replay()
    assert_alike(got, step(), 1e-4)
    assert ran_on("warpsmith") == PASSES


def test_cudnn_can_finish_what_we_began(network, x):
    expected = torch.autograd.grad(network(x).square().sum(), network.parameters())
    with switched_on(GPU):
        loss = network(x).square().sum()
    assert_alike(torch.autograd.grad(loss, network.parameters()), expected, 1e-4)


def test_rocms_batch_norm():
    """Its operators are in every build, so any GPU can run ours in their place."""
    drawn = [torch.randn(shape, device="cuda") for shape in [(4, 6, 5, 5)] * 2 + [(6,)] * 2]

    def step(operator):
        dy, *leaves = (each.clone().requires_grad_() for each in drawn)
        running = torch.zeros(6, device="cuda"), torch.ones(6, device="cuda")
        results = operator(*leaves, *running, True, 0.1, 1e-5)
        return results, running, torch.autograd.grad(results[0], leaves, dy)

    with switched_on(GPU):
        ours = step(torch.miopen_batch_norm)
    torch.testing.assert_close(ours, step(torch.native_batch_norm), atol=1e-4, rtol=1e-4)


def test_top_k():
    x = torch.randperm(6000, device=GPU).view(3, 2000).float()
    with switched_on(GPU):
        got = x.topk(7)
    assert_alike(got, x.topk(7), 0)
    assert ran_on("warpsmith") == {"topk"}


@pytest.mark.parametrize("layout", ["contiguous_format", "channels_last"])
@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_autocast(network, x, dtype, layout):
    dtype, layout = getattr(torch, dtype), getattr(torch, layout)
    with torch.autocast(GPU, dtype, cache_enabled=False):
        check_against_pytorch(
            network.to(memory_format=layout), x.to(memory_format=layout), TOLERANCES[dtype]
        )
    assert ran_on("warpsmith") == PASSES, warpsmith.torch.report()


def test_transposed(x):
    check_against_pytorch(nn.ConvTranspose2d(8, 8, 3, 2, 1, 1).to(GPU), x)
    assert ran_on("pytorch") == set()


@pytest.mark.parametrize("cudnn", [True, False])
@pytest.mark.parametrize("norm", [nn.BatchNorm2d(8), nn.GroupNorm(2, 8), nn.LayerNorm(12)])
def test_declined_norms_repeat_as_pytorchs(norm, cudnn, x):
    with torch.backends.cudnn.flags(enabled=cudnn):
        for _ in range(2):  # The second goes from C++ to PyTorch's own function.
            check_against_pytorch(norm.to(GPU).double(), x.double(), 1e-12)
    assert ran_on("warpsmith") == set()


def test_the_tf32_switch(network, x):
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=True):
        check_against_pytorch(network[0], x, 3e-3)
    assert ["--tf32 1" in row.problem for row in warpsmith.torch.report()] == [True] * 3


def test_the_benchmark_switch_times_both_sides(network, monkeypatch):
    monkeypatch.undo()
    x = torch.randn(5, 8, 12, 12, device=GPU)
    with torch.backends.cudnn.flags(enabled=True, benchmark=True, allow_tf32=False):
        for _ in range(4):
            with warpsmith.torch.warm_up():
                check_against_pytorch(network[0], x, 1e-4)
    timings = warpsmith.torch.report().timings
    assert len(timings) == 2
    assert all(0 < each.warpsmith_us < 1e4 and 0 < each.pytorch_us < 1e4 for each in timings)


def test_a_checkpoint_may_begin_on_pytorch_and_end_on_ours(monkeypatch):
    """In evaluation mode PyTorch's batch norm saves statistics, and ours does not."""
    from torch.utils.checkpoint import checkpoint

    monkeypatch.undo()
    norm = nn.BatchNorm2d(6).to(GPU, torch.bfloat16).eval()
    x = torch.randn(2, 6, 5, 5).to(norm.weight).requires_grad_()
    expected = torch.autograd.grad(norm(x).sum(), [x, norm.weight])
    with switched_on(GPU):
        with warpsmith.torch.warm_up():
            y = checkpoint(norm, x, use_reentrant=False)
        got = torch.autograd.grad(y.sum(), [x, norm.weight])
    assert_alike(got, expected, TOLERANCES[torch.bfloat16])
    assert "batch_norm_inference" in ran_on("warpsmith") & ran_on("pytorch")


def test_a_synchronize_during_a_warm_up(monkeypatch):
    monkeypatch.undo()
    w = torch.randn(128, 128, 3, 3, device=GPU, dtype=torch.bfloat16, requires_grad=True)
    with switched_on(GPU), warpsmith.torch.warm_up():
        for size in range(8, 12):
            torch.conv2d(w.new_ones(32, 128, size, size), w, padding=1).sum().backward()
        while _plans.unfinished():
            torch.cuda.synchronize()
    assert ran_on("pytorch") >= {"conv_forward", "conv_backward_weights"}


def test_running_out_of_memory_is_pytorchs_own_error():
    x, w = torch.ones(64, 8, 256, 256, device=GPU), torch.ones(64, 8, 1, 1, device=GPU)
    with switched_on(GPU):
        torch.conv2d(x, w)
        torch.cuda.empty_cache()
        torch.cuda.set_per_process_memory_fraction(0.001)
        try:
            with pytest.raises(torch.OutOfMemoryError):
                torch.conv2d(x, w)
        finally:
            torch.cuda.set_per_process_memory_fraction(1.0)


@pytest.mark.parametrize("layers", [1, 4])
def test_compile(network, x, layers):
    """Inductor asserts the strides of our results, and runs batch norm in kernels of its own."""
    network = network[:layers]
    expected = outputs_and_gradients(network, x)
    with switched_on(GPU):
        got = outputs_and_gradients(torch.compile(copy.deepcopy(network)), x)
    assert_alike(got, expected, 1e-4, strides=False)
    assert {"conv_forward", "conv_backward_data", "conv_backward_weights"} <= ran_on("warpsmith")
