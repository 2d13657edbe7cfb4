"""Random networks for the tests of torch.compile(backend="warpsmith")."""

import copy
import os

from compile_support import F, Model, conv
from torch_support import nn, torch, warpsmith

SEEDS = range(int(os.environ.get("RANDOM_GRAPHS", 3)))


def _merge(*parts, weight, copies=None):
    return F.conv2d(
        torch.cat(parts, 1), torch.cat([weight / 2] * (copies or len(parts)), 1), padding=1
    )


def _dense(a, weight):
    parts = [a]
    for count in 1, 2:
        joined = torch.cat([weight[:4] / 2] * count, 1)[:, : 4 + 4 * count]
        parts.append(F.leaky_relu(F.conv2d(torch.cat(parts, 1), joined, padding=1), 0.2))
    return _merge(*parts, weight=weight, copies=2)


def _column(vector):
    return vector.view(-1, 1, 1)


STEPS = [
    lambda a, b, c, n: n(c(a)),
    lambda a, b, c, n: F.relu(n(c(a)) + b),
    lambda a, b, c, n: F.leaky_relu(b + n(c(a)), 0.3, inplace=True),
    lambda a, b, c, n: F.silu(n(a).add_(b)),
    lambda a, b, c, n: F.relu6(F.group_norm(c(a), 2, n.weight, n.bias)),
    lambda a, b, c, n: F.gelu(c(a) + b),
    lambda a, b, c, n: c(a).relu_(),
    lambda a, b, c, n: c(a) + c(b),
    lambda a, b, c, n: F.relu(a),
    lambda a, b, c, n: a * b.mean((2, 3), keepdim=True).sigmoid(),
    lambda a, b, c, n: torch.cat([a[:, 4:], b[:, :4]], 1),
    lambda a, b, c, n: a.transpose(2, 3),
    lambda a, b, c, n: a.contiguous().view(2, 2, 4, 4, 4).transpose(1, 2).reshape(b.shape),
    lambda a, b, c, n: F.layer_norm(c(a).permute(0, 2, 3, 1), [8], n.weight).permute(0, 3, 1, 2),
    lambda a, b, c, n: F.interpolate(F.max_pool2d(F.relu(n(c(a))), 3, 2, 1), scale_factor=2.0),
    lambda a, b, c, n: c(F.interpolate(F.avg_pool2d(a, 2), scale_factor=2.0)),
    lambda a, b, c, n: F.avg_pool2d(c(a), 3, 1, 1, count_include_pad=False),
    lambda a, b, c, n: c(F.relu(n(a))) + a,
    lambda a, b, c, n: F.silu(F.group_norm(c(a) + b[..., :1, :1], 4, n.weight, n.bias)),
    lambda a, b, c, n: F.conv2d(F.pad(a, (0, 2, 2, 0)), c.weight),
    lambda a, b, c, n: F.relu((y := n(c(a))) * y.mean((2, 3), keepdim=True).sigmoid() + b),
    lambda a, b, c, n: n(torch.cat([F.conv2d(t, c.weight[:4], padding=1) for t in (a, b)], 1)),
    lambda a, b, c, n: (y := F.silu(n(c(a)))) * y.mean((2, 3), keepdim=True).sigmoid(),
    lambda a, b, c, n: F.relu(n(F.conv2d(a, c.weight[..., 1:2, 1:2])) + b),
    lambda a, b, c, n: F.relu6(n(F.conv2d(a, c.weight[:, :1], padding=1, groups=8))),
    lambda a, b, c, n: F.relu((0 + c(b)).add_(n(c(a)))),
    lambda a, b, c, n: _merge(a, c(a), weight=c.weight),
    lambda a, b, c, n: F.conv2d(n(c(a))[:, 4:], c.weight[:, 4:], padding=1),
    lambda a, b, c, n: _merge(y := F.relu(n(c(a))), c(y), b, weight=c.weight),
    lambda a, b, c, n: F.interpolate(F.max_pool2d(c(a), 4, 1, 1), 4, mode="bilinear").relu_() + b,
    lambda a, b, c, n: _merge(b, F.interpolate(c(a)[..., 1:], a.shape[2:]), weight=c.weight),
    lambda a, b, c, n: (y := c(a)) * y.mean((-1, -2), keepdim=True).sigmoid(),
    lambda a, b, c, n: F.silu(n(c(a))) + b,
    lambda a, b, c, n: c(F.leaky_relu(y := c(a) + b, 0.1)) + y,
    lambda a, b, c, n: _dense(a, c.weight) * 0.2 + b,
    lambda a, b, c, n: F.relu(c(a) * _column(n.running_var) + _column(n.running_mean) + b),
    lambda a, b, c, n: _column(n.weight) * (F.conv2d(a, c.weight, n.bias, padding=1) - 1) / 3,
    lambda a, b, c, n: F.batch_norm(c(a), n.running_mean, n.running_var).relu_(),
    lambda a, b, c, n: F.leaky_relu(y := c(a) + b, -0.5) * y.sigmoid(),
]


def draw_network(draw, choices):
    steps = [
        (draw.choice(choices), max(i - draw.choice([0, 0, 1]), 0), draw.randint(0, i))
        for i in range(7)
    ]
    second_output = draw.randint(1, 6)

    def forward(x, *layers):
        values = [x]
        for place, (step, a, b) in enumerate(steps):
            values.append(step(values[a], values[b], *layers[2 * place : 2 * place + 2]))
        return values[-1] + values[-2], values[second_output][:, 1:]

    layers = [
        f() for _ in steps for f in (conv, lambda: nn.BatchNorm2d(8).train(draw.random() < 0.8))
    ]
    return Model(forward, *layers)


def results(model, given, is_compiled):
    """Of a copy: its outputs, and then its gradients and buffers."""
    model, x = copy.deepcopy(model), given.detach().requires_grad_()
    with (
        warpsmith.torch.enable("cuda" if x.is_cuda else "sim")
        if is_compiled
        else warpsmith.torch.disable()
    ):
        outputs = (torch.compile(model, backend="warpsmith") if is_compiled else model)(x)
        sum((each * each.detach().cos()).sum() for each in outputs).backward()
    gradients = [each.grad for each in (x, *model.parameters()) if each.grad is not None]
    return [*outputs, torch.cat([each.flatten() for each in gradients]), *model.buffers()]
