"""What the tests of warpsmith.torch share."""

import copy

import pytest

torch = pytest.importorskip("torch")
import warpsmith.torch  # noqa: E402

nn = torch.nn

# As a share of the largest expected value.
TOLERANCES = {torch.float32: 2e-5, torch.float16: 4e-3, torch.bfloat16: 3e-2}


@pytest.fixture(autouse=True)
def clean_state():
    torch.manual_seed(0)
    warpsmith.torch.report(reset=True)
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False), warpsmith.torch.disable():
        yield


def switched_on(device):
    return warpsmith.torch.enable("cuda" if torch.device(device).type == "cuda" else "sim")


def calls():
    return sum(row.calls for row in warpsmith.torch.report())


def ran_on(where):
    return {row.operation for row in warpsmith.torch.report() if row.ran_on == where}


def outputs_and_gradients(module, x):
    """Of a copy of the module: its output, the gradients of x and its parameters, its buffers."""
    module, x = copy.deepcopy(module), x.detach().requires_grad_()
    y = module(x)
    dy = torch.randn(y.shape, generator=torch.Generator().manual_seed(1)).to(y)
    parameters = list(module.parameters()) if isinstance(module, nn.Module) else []
    buffers = list(module.buffers()) if isinstance(module, nn.Module) else []
    return [y, *torch.autograd.grad(y, [x, *parameters], dy), *buffers]


def assert_alike(got, expected, tolerance, strides=True):
    assert len(got) == len(expected)
    for place, (ours, theirs) in enumerate(zip(got, expected, strict=True)):
        context = place, ours.stride(), theirs.stride(), *warpsmith.torch.report()[-8:]
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), context
        if strides:
            steps = zip(ours.shape, ours.stride(), theirs.stride(), strict=True)
            assert all(a == b for size, a, b in steps if size > 1), context
        error = (ours.double() - theirs.double()).abs().max().item()
        assert error <= tolerance * theirs.abs().max().item(), context


def check_against_pytorch(module, x, tolerance=None):
    expected = outputs_and_gradients(module, x)
    with switched_on(x.device):
        got = outputs_and_gradients(module, x)
    assert_alike(got, expected, tolerance or TOLERANCES[x.dtype])


def small_network():
    """Smooth, so that rounding cannot move a value across a corner."""
    return nn.Sequential(
        nn.Conv2d(8, 8, 3, padding=1, bias=False),
        nn.BatchNorm2d(8),
        nn.Softplus(),
        nn.Conv2d(8, 8, 3, padding=1),
    )


def gradient_penalty(module, x):
    module, x = copy.deepcopy(module), x.detach().requires_grad_()
    (slope,) = torch.autograd.grad(module(x).square().sum(), x, create_graph=True)
    return torch.autograd.grad(slope.square().sum(), [x, *module.parameters()])
