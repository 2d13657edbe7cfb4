"""warpsmith.torch on the simulator, whose calls take the same path as a GPU's."""

import random
import threading

import pytest

from torch_support import (
    TOLERANCES,
    assert_alike,
    calls,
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
from warpsmith import _plans, _pytorch_private  # isort: skip
from warpsmith.torch import _dispatcher, _operator, disable, enable, report  # isort: skip

F = nn.functional
NAN = torch.nan
CONV_PASSES = {"conv_forward", "conv_backward_data", "conv_backward_weights", "conv_backward_bias"}


@pytest.fixture
def x():
    return torch.randn(4, 8, 12, 12)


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


@pytest.mark.parametrize(
    ("module", "name"),
    [
        (nn.GroupNorm(2, 8), "group_norm"),
        (nn.GroupNorm(4, 8, affine=False).bfloat16(), "group_norm"),
        (nn.LayerNorm([6, 4]), "layer_norm"),
        (nn.LayerNorm(4, bias=False).half(), "layer_norm"),
    ],
    ids=str,
)
def test_other_norms(module, name):
    dtype = next(module.parameters(), torch.ones(1).bfloat16()).dtype
    for parameter in module.parameters():
        nn.init.normal_(parameter)
    x = (torch.randn(3, 8, 6, 4) + 1).to(dtype)
    check_against_pytorch(module, x)
    check_against_pytorch(module, x.contiguous(memory_format=torch.channels_last))
    assert ran_on("warpsmith") == {name, f"{name}_backward"}


def test_evaluation_mode(x):
    module = nn.BatchNorm2d(8)
    module(x + 1)
    check_against_pytorch(module.eval(), x)
    assert ran_on("warpsmith") == {"batch_norm_inference", "batch_norm_backward"}


@pytest.mark.parametrize("training", [True, False])
def test_pytorch_can_finish_what_we_began(x, training):
    module = nn.BatchNorm2d(8).train(training)
    expected = torch.autograd.grad(module(x).square().sum(), module.weight)
    with enable("sim"):
        loss = module(x).square().sum()
    assert_alike(torch.autograd.grad(loss, module.weight), expected, 1e-4)


def test_top_k():
    x = torch.randperm(600).view(20, 30).float()
    check_against_pytorch(lambda x: x.t().topk(3, 0, largest=False).values, x)
    with enable("sim"):
        got = x.topk(3)
    assert_alike(got, x.topk(3), 0)
    assert ran_on("pytorch") == set()


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("sort", lambda x: x.t().sort(0, descending=True)),
        ("sort", lambda x: (x.argsort(dim=1, stable=True),)),
        ("kthvalue", lambda x: x.kthvalue(7, keepdim=True)),
        ("median", lambda x: x.median(1)),
        ("median", lambda x: (x[:2, ::2].median(),)),
    ],
)
def test_other_selections(name, call):
    x = torch.randperm(600).view(20, 30).float()
    with enable("sim"):
        got = call(x)
    assert_alike(got, call(x), 0)
    assert [each.stride() for each in got] == [each.stride() for each in call(x)]
    assert name in ran_on("warpsmith")
    assert ran_on("pytorch") == set()


@pytest.mark.filterwarnings("ignore:Named tensors")
def test_selections_keep_names():
    x = torch.rand(20, 30, names=("N", "C"))
    with enable("sim"):
        results = x.kthvalue(7), x.kthvalue(7, 1, True), x.median("N")
    assert [each.values.names for each in results] == [("N",), ("N", "C"), ("C",)]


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
        (nn.MaxPool2d(5, ceil_mode=True), 2),
        (nn.AvgPool2d(3, 2, 1, ceil_mode=True), 2),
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
        (lambda x: F.max_pool2d(x, 3, dilation=2), "dilation"),
        (lambda x: F.max_pool2d(x, 13, 4, ceil_mode=True), "at least the window"),
        (lambda x: F.adaptive_avg_pool2d(x, 5), "differ in size"),
        (lambda x: F.hardtanh(x), "no such function"),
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


def test_warming_up_leaves_the_calls_to_pytorch_and_compiles_their_kernels():
    x = torch.randn(3, 77)
    with enable("sim"):
        with warpsmith.torch.warm_up():
            x.topk(3)
        (row,) = report(reset=True)
        assert row.ran_on == "pytorch"
        assert _plans._workers.loads and not _plans.unfinished()
        x.topk(3)
    assert ran_on("warpsmith") == {"topk"}


def test_a_settled_call_does_not_reach_python(x, monkeypatch):
    if not _dispatcher._has_abi():
        pytest.skip("this PyTorch's C ABI has no lists")
    network, double = small_network(), small_network()[1:].double()
    del network[2], double[1]

    def step():
        return [
            *outputs_and_gradients(network, x),
            *outputs_and_gradients(double, x.double()),
            *x.topk(2),
            x.topk(0).values.sum(),
        ]

    with enable("sim"):
        expected, counts = step(), report(reset=True)
        monkeypatch.setattr(_operator.Operator, "call", None)
        assert_alike(step(), expected, 0)
    assert report() == counts
    assert ran_on("pytorch") > {"conv_forward", "conv_backward", "batch_norm", "topk"}


def test_an_error_keeps_its_type_on_the_way_through_the_c_abi(x, monkeypatch):
    def fail(*_):
        raise torch.OutOfMemoryError("no memory")

    monkeypatch.setattr(_operator.Operator, "call", fail)
    with enable("sim"), pytest.raises(torch.OutOfMemoryError, match="no memory"):
        x[:3].topk(5)


def in_both(call):
    torch.manual_seed(0)
    expected = call()
    torch.manual_seed(0)
    with enable("sim"):
        return call(), expected


class OnlyConvolves(torch.Tensor):
    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        if function not in (F.conv2d, torch.conv2d):
            return NotImplemented
        with torch._C.DisableTorchFunctionSubclass():
            return function(*args, **(kwargs or {}))


def gradient_of_a_subclass():
    w = torch.randn(2, 8, 3, 3, requires_grad=True)
    F.conv2d(torch.randn(1, 8, 5, 5).as_subclass(OnlyConvolves), w).sum().backward()
    return w.grad


def gradient(function, x):
    y = function(x.requires_grad_())
    return torch.autograd.grad(y, x, torch.ones(y.shape))[0]


def aliased_statistics():
    zeros, ones = torch.zeros(8), torch.ones(8)
    return F.batch_norm(torch.randn(4, 8), zeros, ones, ones, zeros, True) + zeros


def two_steps_in_bfloat16():
    module, x = nn.BatchNorm1d(8).bfloat16(), torch.randn(12, 8).bfloat16()
    return gradient(lambda x: (module(x) + module(x)).float(), x) * 0 + module.running_mean._version


def under_a_default_device():
    x, w = torch.randn(1, 8, 5, 5), torch.randn(2, 8, 3, 3)
    with torch.device("meta"):
        return F.conv2d(x, w)


@pytest.mark.parametrize(
    "call",
    [
        gradient_of_a_subclass,
        aliased_statistics,
        two_steps_in_bfloat16,
        under_a_default_device,
        lambda: gradient(F.relu, torch.randn(2, 4, 4, 3).permute(0, 3, 1, 2)),
        lambda: gradient(F.silu, torch.randn(2, 4, 4, 3).permute(0, 3, 1, 2)),
        lambda: gradient(lambda x: F.max_pool2d(x, 2), torch.tensor([[[[NAN, 1], [NAN, 2]]]])),
        lambda: torch._neg_view(torch.randn(4, 8)).topk(2).values,
        lambda: torch.addmm(torch.full((4, 4), NAN), torch.eye(4), torch.eye(4), beta=0),
        lambda: torch.randn(65)[1:].view(4, 16).topk(3).values,
    ],
)
def test_corners_are_as_in_pytorch(call):
    for _ in range(2):  # The second call may be served in C++.
        got, expected = in_both(call)
        assert_alike([got], [expected], 1e-2)


@pytest.mark.parametrize("shape", [(3, 1), (64, 16), (4, 3, 100)])
def test_an_infinity_makes_the_running_mean_infinite(shape):
    def running_means():
        means = torch.zeros(3, shape[1])
        for mean, place in zip(means, (0, shape[0] // 2, -1), strict=True):
            x = torch.ones(shape)
            x[place].view(-1)[0] = torch.inf
            F.batch_norm(x, mean, torch.ones(shape[1]), training=True)
        return means

    torch.testing.assert_close(*in_both(running_means))


def test_elus_gradient_passes_a_nan():
    torch.testing.assert_close(*in_both(lambda: gradient(F.elu, torch.tensor([NAN, -1.0]))))


@pytest.mark.skipif(not hasattr(torch.Tensor, "has_names"), reason="this PyTorch has no names")
@pytest.mark.filterwarnings("ignore:Named tensors")
@pytest.mark.skipif(not _dispatcher._has_abi(), reason="this PyTorch's C ABI has no lists")
def test_named_tensors_keep_their_names():
    x, y = -torch.ones(2, 3, names=("a", "b")), torch.ones(3, 4, names=("b", "c"))
    in_both(lambda: x.rename(None).relu())  # Settles the same signature with no names.
    got, expected = in_both(lambda: [x.relu(), x.softmax("b"), x.mm(y), x.clone().relu_()])
    assert [each.names for each in got] == [each.names for each in expected]
    assert_alike(*([each.rename(None) for each in side] for side in (got, expected)), 0)


def test_a_setting_that_keeps_changing_does_not_plan_for_ever():
    module, x, before = nn.BatchNorm1d(5, momentum=None), torch.randn(7, 5), len(_plans.plans)
    with enable("sim"):
        for _ in range(30):
            module(x)
    assert len(_plans.plans) - before <= 4 and len(report()) <= 5
    assert torch.allclose(module.running_mean, x.mean(0), atol=1e-5)


@pytest.mark.filterwarnings("ignore:PyTorch has no GPU")
def test_enabling_does_not_start_cuda(monkeypatch):
    was_started = torch.cuda.is_initialized()
    monkeypatch.setattr(torch.cuda, "is_available", None)  # It starts the driver.
    with enable("cuda"):
        assert torch.cuda.is_initialized() == was_started


def test_a_missing_private_name_leaves_the_calls_to_pytorch(monkeypatch):
    find = _pytorch_private._find
    monkeypatch.setattr(_pytorch_private, "_find", lambda p: None if "select" in p else find(p))
    with pytest.warns(UserWarning, match="_select_conv_backend"), enable("sim"):
        assert F.conv1d(torch.ones(1, 1, 11), torch.ones(1, 1, 11)).item() == 11
    assert ran_on("pytorch") == {"conv_forward"}
