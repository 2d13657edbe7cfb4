"""norm_forward() and norm_backward() mean what PyTorch's norms mean."""

import re

import pytest

import warpsmith as ws

torch = pytest.importorskip("torch")
F = torch.nn.functional
close = torch.testing.assert_close


def normal(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def gradients(function, dy, *inputs):
    leaves = [each.double().requires_grad_() for each in inputs]
    y = function(*leaves)
    return [each.float() for each in (y.detach(), *torch.autograd.grad(y, leaves, dy.double()))]


@pytest.mark.parametrize(
    ("kind", "options", "shape", "model"),
    [
        ("group", {"groups": 2}, [6], lambda x, s, b: F.group_norm(x, 2, s, b)),
        ("instance", {}, [6], lambda x, s, b: F.instance_norm(x, weight=s, bias=b)),
        ("layer", {"dims": (-2, -1)}, [6, 4], lambda x, s, b: F.layer_norm(x, (6, 4), s, b)),
        ("layer", {"dims": 1}, [6], lambda x, s, b: F.layer_norm(x.mT, (6,), s, b).mT),
        ("rms", {}, [4], lambda x, s, b: F.rms_norm(x, (4,), s, 1e-5) + b),
    ],
)
def test_each_kind(kind, options, shape, model):
    x, dy = normal(3, 6, 4) + 2, normal(3, 6, 4, seed=1)
    scale, bias = normal(2, *shape, seed=2)
    options = {**options, "activation": "silu"}
    y, mean, inverse_std, *_ = ws.norm_forward(x, kind, scale, bias, **options)
    ours = ws.norm_backward(x, dy, kind, scale, bias, mean, inverse_std, **options)
    wanted = gradients(lambda *inputs: F.silu(model(*inputs)), dy, x, scale, bias)
    close([y, *ours[:3]], wanted, atol=2e-5, rtol=1e-5)


def test_a_residual_block_with_what_a_convolution_would_give():
    x, dy, residual = (normal(2, 3, 5, 8, seed=i).permute(0, 3, 1, 2) for i in range(3))
    scale, bias, old_mean, old_variance = normal(4, 8, seed=3)
    new_mean, new_variance = old_mean.double(), old_variance.double()

    def model(x, scale, bias, residual):
        return F.relu(F.batch_norm(x, new_mean, new_variance, scale, bias, True) + residual)

    wanted = gradients(model, dy, x, scale, bias, residual)
    variance, mean = torch.var_mean(x, (0, 2, 3), correction=0)
    result = ws.norm_forward(
        *(x, "batch", scale, bias),
        activation="relu",
        residual=residual,
        moments=torch.stack([mean, variance])[:, None],
        running_mean=old_mean,
        running_variance=old_variance,
        in_place=False,
        mask=True,
        coefficients=True,
    )
    close(
        [result.y, result.running_mean, result.running_variance],
        [wanted[0], new_mean.float(), new_variance.float()],
    )
    close(result.coefficients[:, 0], torch.stack([mean, scale * result.inverse_std, bias]))
    bits = (result.y > 0).permute(0, 2, 3, 1).reshape(-1, 8) << torch.arange(8)
    assert result.mask.tolist() == bits.sum(1).tolist()

    saved = "batch", scale, bias, result.mean, result.inverse_std
    ours = ws.norm_backward(x, dy, *saved, activation="relu", mask=result.mask, dresidual=True)
    close(list(ours[:4]), wanted[1:])
    g = ours.dresidual
    sums = torch.stack([g, g * (x - mean[:, None, None])]).sum((1, 3, 4))[:, None]
    close(list(ws.norm_backward(x, g, *saved, sums=sums)[:3]), wanted[1:4])


def moments_of(x):
    return torch.stack(torch.var_mean(x, (0, 2, 3), correction=0)[::-1])[:, None]


def test_coefficients_alone_describe_both_passes():
    x, g = normal(2, 2, 8, 3, 5)
    scale, bias = normal(2, 8, seed=3)
    y, dx, dscale, _ = gradients(
        lambda x, s, b: F.batch_norm(x, None, None, s, b, True), g, x, scale, bias
    )
    result = ws.norm_forward(x, "batch", scale, bias, moments=moments_of(x), apply=False)
    mean, a, b = result.coefficients[..., None, None]
    close([result.y, (x - mean) * a + b], [None, y])
    sums = torch.stack([g, g * (x - mean)]).sum((1, 3, 4))[:, None]
    ours = ws.norm_backward(x, g, "batch", scale, bias, *result[1:3], sums=sums, apply=False)
    mean, a, b, c = ours.coefficients[..., None, None]
    close([ours.dx, (x - mean) * a + b + c * g, ours.dscale], [None, dx, dscale])


def test_a_stem():
    x, dy = normal(2, 9, 8, 8).permute(0, 3, 1, 2), normal(2, 8, 5, 4, seed=1)
    scale, bias = normal(2, 8, seed=3)

    def model(x, scale, bias):
        return F.max_pool2d(F.batch_norm(x, None, None, scale, bias, True).relu(), 3, 2, 1)

    options = {"activation": "relu", "pool": (3, 2, 1)}
    result = ws.norm_forward(x, "batch", scale, bias, moments=moments_of(x), **options)
    selection = {"selected": result.selected, "indices": result.indices}
    ours = ws.norm_backward(x, dy, "batch", scale, bias, *result[1:3], **selection, **options)
    close([result.y, *ours[:3]], gradients(model, dy, x, scale, bias))


def test_evaluation_mode_with_16_bit_parameters():
    x, dy = normal(2, 4, 8, 3).half()
    scale, mean, variance = (normal(3, 8, seed=1).abs() + 0.5).half()
    running = {"running_mean": mean, "running_variance": variance}
    result = ws.norm_forward(x, "batch", scale, training=False, **running)
    ours = ws.norm_backward(x, dy, "batch", scale, **running)
    wanted = gradients(
        lambda x, s: F.batch_norm(x, mean.double(), variance.double(), s), dy, x, scale
    )
    close([result.y, ours.dx, ours.dscale], [each.half() for each in wanted])
    assert (result.mean, ours.dbias) == (None, None)


def test_the_result_may_be_wider():
    x = normal(5, 32).bfloat16()
    close(ws.norm_forward(x, "layer", dtype=torch.float32).y, F.layer_norm(x.float(), (32,)))


X = normal(2, 4, 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ws.norm_forward(X, "local"), "one of batch, group"),
        (lambda: ws.norm_forward(X, "layer", dims=(1, -2)), "different dimensions"),
        (lambda: ws.norm_forward(X, "layer", normal(4)), "shape (3,)"),
        (lambda: ws.norm_forward(X, "layer", residual=X), "only for batch, group and instance"),
        (lambda: ws.norm_forward(X, "batch", training=False), "needs running_mean"),
        (lambda: ws.norm_forward(X, "group", residual=X.mT.contiguous().mT), "residual is fp32"),
        (lambda: ws.norm_backward(X, X, "group"), "mean is None"),
        (lambda: ws.norm_backward(X, X, "batch", dmeans=X[..., 0]), "that needs `gate`"),
        (lambda: ws.norm_forward(X[None], "batch", pool=(0, 1, 0)), "must be a window"),
        (lambda: ws.norm_forward(X[None], "batch", pool=(2, 2, 0)), "only for a norm with moments"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ws.BadInputError, match=re.escape(message)):
        call()
