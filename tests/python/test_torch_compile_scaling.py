"""Constant factors and shifts beside a convolution, under torch.compile(backend="warpsmith")."""

import pytest

from compile_support import (
    F,
    Model,
    check,
    conv,
    fresh_compiler,  # noqa: F401
    image,
    ours,
    sequence,
)
from random_networks import results
from torch_support import assert_alike, clean_state, nn, torch, warpsmith  # noqa: F401

pytestmark = [pytest.mark.filterwarnings("default"), pytest.mark.usefixtures("graphs")]


class FrozenNorm(nn.Module):
    """As detectors write it."""

    def __init__(self, factor=1.0):
        super().__init__()
        self.register_buffer("scale", torch.linspace(0.5, 1.5, 8).view(1, -1, 1, 1) * factor)
        self.register_buffer("shift", torch.linspace(-1, 1, 8).view(1, -1, 1, 1) * factor)

    def forward(self, x):
        return x * self.scale + self.shift


class EvaluatedNorm(nn.Module):
    def __init__(self):
        super().__init__()
        for name in "running_mean", "running_var", "weight", "bias":
            self.register_buffer(name, torch.ones(8))

    def forward(self, x):
        return F.batch_norm(x, self.running_mean, self.running_var, self.weight, self.bias)


@pytest.mark.parametrize("norm", [FrozenNorm, EvaluatedNorm])
def test_a_frozen_norm_costs_no_pass_either_way(norm):
    def forward(x, c1, n1, c2, n2, c3):
        return c3(F.relu(n2(c2(F.relu(n1(c1(x))))) + x))

    layers = conv(size=1, bias=True), norm(), conv(size=1), norm(), conv(size=1)
    check(Model(forward, *layers), image())
    assert ours() == {
        "conv_forward + scale + shift + relu": 1,
        "conv_forward + scale + shift + residual + relu": 1,
        "conv_forward": 1,
        "conv_backward_data + relu_backward": 1,
        "conv_backward_data + scale + relu_backward + sums": 1,
        "conv_backward_data + scale + residual": 1,
        "conv_backward_weights": 1,
        "conv_backward_weights + scale": 2,
    }


def test_a_branchs_factor_is_the_products_alpha():
    layers = conv(bias=True), conv(bias=True), conv(size=1)
    check(Model(lambda x, c1, c2, c3: c3(c2(F.relu(c1(x))) * 0.1 + x), *layers), image())
    assert {"conv_forward + scale + residual", "conv_backward_weights + scale"} <= set(ours())


def test_autocast_narrows_a_frozen_norm_only_where_the_next_layer_would():
    def forward(x, c1, n1, c2, n2):
        with torch.autocast("cpu", torch.bfloat16):
            return F.relu(n2(c2(F.relu(n1(c1(x))))))

    check(Model(forward, conv(size=1), FrozenNorm(), conv(size=1), FrozenNorm()), image(), 3e-2)
    assert {"conv_forward + scale + shift + relu", "conv_forward"} <= set(ours())


def test_a_tiny_factor_does_not_flush_a_float16_filter():
    model = sequence(conv(size=1), FrozenNorm(2e-7)).half()
    x = image().half().requires_grad_()
    dy = torch.full_like(x, 3e4)
    expected = torch.autograd.grad(model(x), x, dy)
    with warpsmith.torch.enable("sim"):
        got = torch.autograd.grad(torch.compile(model, backend="warpsmith")(x), x, dy)
    assert_alike(got, expected, 2e-3, strides=False)


def test_a_linear_layer_over_channels_takes_its_factor_and_residual_in_inference():
    def forward(x, first, linear, norm):
        x = first(x)
        return norm.scale * linear(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2) + x

    model = Model(forward, conv(size=1), nn.Linear(8, 8), FrozenNorm()).half()
    x = image().half().to(memory_format=torch.channels_last)
    with torch.no_grad():
        expected = model(x)
        with warpsmith.torch.enable("sim"):
            assert_alike([torch.compile(model, backend="warpsmith")(x)], [expected], 2e-3)
    assert "conv_forward + scale + shift + residual" in ours()


def _checkpointed(layer, x):
    return torch.utils.checkpoint.checkpoint(layer, x, use_reentrant=False)


SPELLINGS = {
    "in_place": lambda x, c, t, v: c(x).mul_(v).add_(0.5).relu_(),
    "nested": lambda x, c, t, v: (c(y := c(x) * 0.5) * 0.3 + y) * 0.2,
    "transposed": lambda x, c, t, v: t(x) * v + 1,
    "reversed": lambda x, c, t, v: v / (c(x).abs() + 1) + (v - c(x)),
    "boolean": lambda x, c, t, v: c(x) * (v > 1),
    "one_pixel": lambda x, c, t, v: c(x[:1, :, :1, :1]) * v + v,
    "checkpoint": lambda x, c, t, v: _checkpointed(c, x) * v + 2,
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_other_spellings_keep_their_results(name):
    def forward(x, first, transposed, norm, last):
        return (last(SPELLINGS[name](x, first, transposed, norm.scale)),)

    layers = conv(size=1, bias=True), nn.ConvTranspose2d(8, 8, 1), FrozenNorm(), conv(size=1)
    model, x = Model(forward, *layers), image()
    assert_alike(results(model, x, True), results(model, x, False), 1e-4, strides=False)
