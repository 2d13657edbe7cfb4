"""Random graphs, compiled on the simulator. RANDOM_GRAPHS sets how many."""

import random

import pytest

from compile_support import F, Model, conv, fresh_compiler, image  # noqa: F401
from random_networks import SEEDS, STEPS, draw_network, results
from torch_support import TOLERANCES, assert_alike, clean_state, nn, torch, warpsmith  # noqa: F401

pytestmark = [pytest.mark.filterwarnings("default"), pytest.mark.usefixtures("graphs")]


def _pointwise(x, c):
    return F.conv2d(x, c.weight[..., 1:2, 1:2].clone(memory_format=torch.channels_last))


def _depthwise(x, c):
    return F.conv2d(x, c.weight[:, :1], padding=1, groups=8)


_STEPS_WITH_PROLOGUES = [
    lambda a, b, c, n: F.relu(n(_pointwise(a, c))),
    lambda a, b, c, n: F.relu(n(_pointwise(a, c)) + b),
    lambda a, b, c, n: n(_pointwise(a, c)) + b,
    lambda a, b, c, n: F.leaky_relu(n(_pointwise(a, c) + b), 0.3),
    lambda a, b, c, n: F.relu6(n(_depthwise(a, c))),
    lambda a, b, c, n: F.relu(n(_depthwise(a, c)) + b),
    lambda a, b, c, n: _pointwise(a, c) + _depthwise(b, c),
]


@pytest.mark.parametrize("seed", SEEDS)
def test_random_graphs_agree_with_eager_pytorch(seed, monkeypatch):
    from warpsmith.torch._compile import memory

    monkeypatch.setattr(memory, "_LEAST_BYTES", 1)
    draw = random.Random(seed)
    model = draw_network(draw, STEPS)
    x = image(4).to(memory_format=draw.choice([torch.contiguous_format, torch.channels_last]))
    assert_alike(results(model, x, True), results(model, x, False), 2e-4, strides=False)


@pytest.mark.parametrize("seed", SEEDS)
def test_prologues_change_no_result(seed, monkeypatch):
    """They need 16 bits, in which eager PyTorch rounds too many values across a corner."""
    from warpsmith.torch._compile import leftovers, prologues

    model = draw_network(random.Random(seed), _STEPS_WITH_PROLOGUES).half()
    x = image(4).half().to(memory_format=torch.channels_last)
    monkeypatch.setattr(leftovers, "return_norm_passes", lambda _: None)
    fused = results(model, x, True)
    assert any("before" in row.operation for row in warpsmith.torch.report())
    torch.compiler.reset()
    monkeypatch.setattr(prologues, "fold_norms", lambda _: None)
    assert_alike(fused, results(model, x, True), TOLERANCES[torch.half], strides=False)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_graphs_agree_in_inference(seed):
    """With no backward pass to keep values for, far more joins each epilogue."""
    draw = random.Random(seed)
    choices = [*STEPS, *[lambda a, b, c, n: n(a), lambda a, b, c, n: F.relu(n(a) + b)] * 4]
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
