"""What the tests of torch.compile(backend="warpsmith") share."""

import functools

import pytest

from torch_support import assert_alike, nn, outputs_and_gradients, torch, warpsmith

F = torch.nn.functional


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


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
