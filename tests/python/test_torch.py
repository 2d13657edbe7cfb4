"""warpsmith.torch on the simulator, whose calls take the same path as a GPU's."""

import csv
import random
import threading

import pytest

from conftest import ROOT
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
    torch,
)

import warpsmith  # isort: skip
from warpsmith import _native  # isort: skip
from warpsmith.torch import _measured, _routing, disable, enable, report  # isort: skip

F = nn.functional
RESULTS = ROOT / "bench/results"
CONV_PASSES = {"conv_forward", "conv_backward_data", "conv_backward_weights", "conv_backward_bias"}


@pytest.fixture
def x():
    return torch.randn(4, 8, 12, 12)


def calls():
    return sum(row.calls for row in report())


def test_the_switch_nests_and_is_restored_after_an_error(x):
    enable("sim")
    x.topk(1)
    with disable():
        x.topk(1)
        with pytest.raises(KeyError), enable("sim"):
            x.topk(1)
            raise KeyError
        x.topk(1)
    other = threading.Thread(target=x.topk, args=[1])
    other.start()
    other.join()
    disable()
    x.topk(1)
    assert calls() == 3
    assert "3 of 3 calls ran on Warpsmith" in str(report(reset=True))
    assert str(report()) == "No call has reached Warpsmith."


@pytest.mark.parametrize("device", ["cpu", "cuda:1", "opencl", "sim:h9000"])
def test_a_bad_device_is_named(device):
    with pytest.raises(warpsmith.BadInputError, match=device.removeprefix("sim:")):
        enable(device)


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_the_gpus_operators_can_be_replaced_and_leave_the_cpu_alone(x):
    with pytest.warns(UserWarning, match="no GPU"), enable("cuda"):
        x.topk(1)
    assert not report()


def random_convolution(rng):
    axes, groups, transposed = rng.randint(1, 3), rng.choice([1, 1, 2]), rng.random() < 0.4

    def each(low, high):
        return tuple(rng.randint(low, high) for _ in range(axes))

    settings = {"stride": each(1, 2), "padding": each(0, 1), "dilation": each(1, 2)}
    if transposed:
        settings["output_padding"] = tuple(rng.randrange(step) for step in settings["stride"])
    kind = getattr(nn, f"Conv{'Transpose' * transposed}{axes}d")
    channels = groups * rng.randint(1, 3)
    module = kind(channels, 2 * groups, each(1, 3), groups=groups, **settings)
    x = torch.randn(rng.randint(1, 2), channels, *each(5, 7))
    if rng.random() < 0.5:
        x = x.movedim(1, -1).contiguous().movedim(-1, 1)
    if rng.random() < 0.3:
        x = torch.cat([x, x], -1)[..., 1::2]
    if rng.random() < 0.3:
        module.weight.data = module.weight.data.movedim(1, -1).contiguous().movedim(-1, 1)
    return module, x


def test_random_convolutions_have_pytorchs_values_and_strides():
    rng = random.Random(7)
    for _ in range(40):
        check_against_pytorch(*random_convolution(rng))
    assert ran_on("warpsmith") == CONV_PASSES
    assert ran_on("pytorch") == set()


def test_a_network_and_its_double_backward(x):
    network = small_network()
    check_against_pytorch(network, x, 1e-4)
    expected = gradient_penalty(network, x)
    with enable("sim"):
        assert_alike(gradient_penalty(network, x), expected, 1e-3)
    assert ran_on("warpsmith") > CONV_PASSES | {"batch_norm_training", "batch_norm_backward"}
    assert ran_on("pytorch") == set()


def test_autocast_in_channels_last(x):
    layout = {"memory_format": torch.channels_last}
    with torch.autocast("cpu", torch.bfloat16, cache_enabled=False):
        check_against_pytorch(
            small_network()[:2].to(**layout), x.to(**layout), TOLERANCES[torch.bfloat16]
        )
    assert all("bfp16" in row.problem and "NHWC" in row.problem for row in report())
    assert len(report()) == 5


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_compiled_model(x):
    network = small_network()
    expected = outputs_and_gradients(network, x)
    with enable("sim"):
        got = outputs_and_gradients(torch.compile(network, backend="aot_eager"), x)
    assert_alike(got, expected, 1e-4)
    assert ran_on("warpsmith") > CONV_PASSES | {"batch_norm_training", "batch_norm_backward"}


@pytest.mark.skipif(not hasattr(torch.jit, "trace"), reason="this PyTorch has no tracing")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_traced_model(x):
    traced = torch.jit.trace(small_network()[0], x, check_trace=False)
    with enable("sim"):
        got = traced(x)
    assert_alike([got], [traced(x)], 1e-4)
    assert calls() == 1


def test_dynamo_does_not_trace_the_kernel_of_a_call_that_it_skipped(x):
    graphs, weight = [], x[:2]

    def backend(graph, _inputs):
        graphs.append(graph)
        return graph

    skipped = torch.compiler.disable(lambda x: F.conv2d(x, weight), recursive=False)
    with enable("sim"):
        got = torch.compile(lambda x: skipped(x) + 1, backend=backend)(x)
    assert_alike([got], [F.conv2d(x, weight) + 1], 1e-4)
    assert (len(graphs), calls()) == (1, 1)


def test_per_sample_gradients(x):
    slopes = torch.func.vmap(torch.func.grad(lambda w, x: F.conv2d(x, w).square().sum()), (None, 0))
    with enable("sim"):
        got = slopes(x[:2, :, :3, :3], x)
    assert_alike([got], [slopes(x[:2, :, :3, :3], x)], 1e-4)
    assert ran_on("warpsmith") == {"conv_forward", "conv_backward_weights"}


@pytest.mark.parametrize(
    ("module", "shape"),
    [
        (nn.BatchNorm2d(8, momentum=None), (4, 8, 12, 12)),
        (nn.BatchNorm2d(8, affine=False), (4, 8, 12, 12)),
        (nn.BatchNorm2d(8, track_running_stats=False), (4, 8, 12, 12)),
        (nn.BatchNorm2d(8).bfloat16(), (4, 8, 12, 12)),
        (nn.BatchNorm1d(8), (12, 8)),
        (nn.InstanceNorm2d(8, affine=True, track_running_stats=True), (4, 8, 12, 12)),
    ],
    ids=str,
)
def test_batch_norm(module, shape):
    dtype = next(module.parameters(), torch.ones(1)).dtype
    check_against_pytorch(module, (torch.randn(shape) + 1).to(dtype))
    assert ran_on("warpsmith") == {"batch_norm_training", "batch_norm_backward"}


def test_pytorch_can_finish_what_we_began(x):
    module = nn.BatchNorm2d(8)
    module(x + 1)
    check_against_pytorch(module.eval(), x)
    assert ran_on("warpsmith") == {"batch_norm_inference"}
    assert ran_on("pytorch") == {"batch_norm_backward"}


def test_top_k():
    x = torch.randperm(600).view(20, 30).float()
    check_against_pytorch(lambda x: x.t().topk(3, 0, largest=False).values, x)
    with enable("sim"):
        got = x.topk(3)
    assert_alike(got, x.topk(3), 0)
    assert ran_on("pytorch") == set()


@pytest.mark.parametrize(
    ("module", "passes"),
    [
        (nn.Sequential(nn.Softplus(), nn.Hardshrink(0.7), nn.ReLU(inplace=True)), 4),
        (nn.ReLU6(), 2),
        (nn.LeakyReLU(0.2), 2),
        (nn.GELU(), 2),
        (nn.ELU(0.5), 2),
        (nn.SiLU(), 2),
        (nn.Tanh(), 1),
        (nn.Softmax(1), 2),
        (nn.LogSoftmax(-1), 2),
        (nn.MaxPool2d(3, 2, 1), 2),
        (nn.MaxPool3d(2), 2),
        (nn.AvgPool2d(3, 2, 1, count_include_pad=False), 2),
        (nn.AdaptiveAvgPool2d((3, 4)), 2),
        (nn.Linear(12, 5), 3),
        (lambda x: x @ x.mT, 3),
        (lambda x: torch.addmm(x[0, 0], x[0, 1], x[0, 2], beta=0.5, alpha=2), 3),
    ],
    ids=lambda value: type(value).__name__,
)
def test_the_simulators_other_layers(module, passes, x):
    check_against_pytorch(module, x * 3)
    assert (calls(), ran_on("pytorch")) == (passes, set())


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (lambda x: F.conv2d(x.double(), x[:2].double()), "fp64"),
        (lambda x: F.conv2d(x[:0], x[:2]).sum(0), "empty"),
        (lambda x: F.max_pool2d(x, 5, ceil_mode=True), "ceil_mode"),
        (lambda x: F.adaptive_avg_pool2d(x, 5), "differ in size"),
        (lambda x: F.gelu(x, approximate="tanh"), "no such function"),
    ],
)
def test_what_we_lack_goes_to_pytorch(call, reason, x):
    expected = call(x)
    with enable("sim"):
        assert torch.equal(call(x), expected)
    assert ran_on("warpsmith") == set()
    assert reason in report()[0].detail


@pytest.mark.parametrize(
    "call",
    [
        lambda x: F.conv2d(x, x[:, :3]),
        lambda x: F.conv2d(x, x[0, 0]),
        lambda x: F.conv2d(x, x.half()),
        lambda x: F.conv2d(x, x, torch.ones(1)),
        lambda x: F.conv2d(x, x, stride=0),
        lambda x: F.batch_norm(x, None, None, torch.ones(8).double(), training=True),
        lambda x: F.avg_pool2d(x, 3, padding=2),
        lambda x: x.topk(13),
        lambda x: x.softmax(4),
        lambda x: x[0, 0] @ x[0, :, 0],
    ],
)
def test_bad_calls_get_pytorchs_own_errors(call, x):
    with pytest.raises((RuntimeError, IndexError)) as expected:
        call(x)
    with enable("sim"), pytest.raises(expected.type) as got:
        call(x)
    assert str(got.value) == str(expected.value)


def test_the_tf32_switch(x):
    for allowed in (True, False):
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=allowed):
            check_against_pytorch(small_network()[0], x, 3e-3 if allowed else None)
        assert ["--tf32 1" in row.problem for row in report(reset=True)] == [allowed] * 3


def test_warming_up_leaves_the_calls_to_pytorch_and_makes_their_plans():
    x = torch.randn(3, 77)
    with enable("sim"):
        with warpsmith.torch.warm_up():
            x.topk(3)
        (row,) = report(reset=True)
        assert row.ran_on == "pytorch"
        assert (row.problem, "sim") in warpsmith._plans.plans
        x.topk(3)
    assert ran_on("warpsmith") == {"topk"}


@pytest.fixture
def as_on_a_gpu(monkeypatch):
    monkeypatch.setattr(_routing, "is_real", lambda device: True)
    monkeypatch.setattr(_routing.planner, "decisions", {})


def test_the_benchmark_switch_searches(as_on_a_gpu, monkeypatch, x):
    searched = []

    def search(context, operation, seconds):
        searched.append(operation.text)
        return context.plan(operation)

    monkeypatch.setattr(_native.Context, "search", search)
    for benchmark in (False, True):
        with torch.backends.cudnn.flags(enabled=True, benchmark=benchmark, allow_tf32=False):
            check_against_pytorch(small_network()[0], x)
        assert len(searched) == 3 * benchmark


def test_a_pass_that_was_measured_slower_goes_to_pytorch(as_on_a_gpu, monkeypatch, tmp_path, x):
    def row(batch, direction, ours_us):
        problem = f"-n {batch} -c 8 -H 12 -W 12 -k 8 -y 3 -x 3 -u 1 -v 1 -g 1"
        return f"{problem},fp32-nchw,{direction},10,{ours_us}\n"

    near, nearer, far = row(8, "wrw", 12), row(2, "fwd", 9) + row(16, "fwd", 12), row(32, "bwd", 12)
    header = "problem,variant,direction,peer_us,ours_us\n"
    (tmp_path / "conv.csv").write_text(header + near + nearer + far)
    monkeypatch.setattr(_measured, "RESULTS", tmp_path)
    check_against_pytorch(small_network()[3], x)
    assert ran_on("pytorch") == {"conv_backward_weights"}
    assert ran_on("warpsmith") == CONV_PASSES - {"conv_backward_weights"}


def test_each_shipped_measurement_decides_its_own_case():
    slower = {}
    for path in (path for name in _measured._FILES for path in RESULTS.rglob(name)):
        for row in csv.DictReader(path.read_text().splitlines()):
            if case := _measured._FILES[path.name](row):
                is_slower = float(row["ours_us"] or "inf") > _measured.NOISE * float(row["peer_us"])
                slower.setdefault(case, set()).add(is_slower)
    assert len(slower) > 100
    for case, verdicts in slower.items():
        assert bool(_measured.evidence_against(case)) in verdicts
