"""The layers against NumPy, and their gradients against differences of NumPy's results."""

import math
import re

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

import warpsmith as ws


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def gradient_of(function, x, dy):
    x = x.astype(np.float64)
    steps = 1e-6 * np.eye(x.size).reshape(-1, *x.shape)
    changes = [np.sum((function(x + step) - function(x - step)) * dy) / 2e-6 for step in steps]
    return np.reshape(changes, x.shape)


def check(model, x, forward, backward):
    y = forward(x)
    assert_allclose(y, model(x.astype(np.float64)), rtol=1e-5, atol=1e-6)
    dy = normal(*y.shape, seed=1)
    assert_allclose(backward(x, y, dy), gradient_of(model, x, dy), rtol=1e-4, atol=1e-5)


ACTIVATIONS = {
    "identity": lambda x: x,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "tanh": lambda x: 0.5 * np.tanh(1.5 * x),
    "relu": lambda x: np.maximum(x, 0),
    "softplus": lambda x: np.logaddexp(x, 0),
    "abs": np.abs,
    "power": lambda x: (1.5 + 0.5 * x) ** 3,
    "clipped_relu": lambda x: np.clip(x, 0, 1.5),
    "leaky_relu": lambda x: np.where(x > 0, x, 1.5 * x),
    "elu": lambda x: np.where(x > 0, x, 1.5 * np.expm1(x)),
    "silu": lambda x: x / (1 + np.exp(-x)),
    "gelu": lambda x: x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2,
}


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations(name):
    options = {"alpha": 1.5, "beta": 0.5, "gamma": 3}
    check(
        ACTIVATIONS[name],
        2 * normal(5, 7),
        lambda x: ws.activation_forward(x, name, **options),
        lambda x, y, dy: ws.activation_backward(x, dy, name, **options),
    )
    assert np.isnan(ws.activation_forward(np.full(3, np.nan, np.float32), name)).all()


@pytest.mark.parametrize(("dim", "log"), [(0, False), (-1, False), (1, True)])
def test_softmax(dim, log):
    def model(x):
        logs = x - np.logaddexp.reduce(x, dim, keepdims=True)
        return logs if log else np.exp(logs)

    check(
        model,
        normal(3, 5, 7),
        lambda x: ws.softmax_forward(x, dim, log=log),
        lambda x, y, dy: ws.softmax_backward(y, dy, dim, log=log),
    )


def test_softmax_of_masked_and_infinite_rows():
    inf, nan = np.inf, np.nan
    x = np.array([[-inf, 3, 3], [-inf] * 3, [0, inf, 0], [0, nan, 0]], np.float32)
    assert_array_equal(ws.softmax_forward(x), [[0, 0.5, 0.5], *[[nan] * 3] * 3])


@pytest.mark.parametrize(
    ("mode", "padding", "reduce"),
    [
        ("max", -np.inf, np.max),
        ("average", np.nan, np.nanmean),
        ("average_with_padding", 0, np.mean),
    ],
)
def test_pooling(mode, padding, reduce):
    def model(x):
        padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (0, 0)], constant_values=padding)
        return reduce(sliding_window_view(padded, (3, 2), (2, 3))[:, :, ::2], (4, 5))

    options = {"stride": (2, 1), "padding": (1, 0)}
    check(
        model,
        normal(1, 3, 6, 5),
        lambda x: ws.pooling_forward(x, mode, (3, 2), **options),
        lambda x, y, dy: ws.pooling_backward(x, y, dy, mode, (3, 2), **options),
    )


def test_a_maximum_takes_nan_and_the_first_of_equals():
    x = np.array([[[1, 1, 0, np.nan]]], np.float32)
    y = ws.pooling_forward(x, "max", 2)
    assert_array_equal(y, [[[1, np.nan]]])
    assert_array_equal(ws.pooling_backward(x, y, np.ones_like(y), "max", 2), [[[1, 0, 0, 1]]])


def test_padding_takes_no_gradient_from_a_window_of_minus_infinity():
    x = np.array([[[-np.inf, -np.inf, -np.inf, np.nan, 5, np.nan, 7, 2]]], np.float32)
    options = {"stride": 2, "padding": 1}
    y = ws.pooling_forward(x, "max", 3, **options)
    assert_array_equal(y, [[[-np.inf, np.nan, np.nan, np.nan]]])
    dx = ws.pooling_backward(x, y, np.array([[[1, 2, 4, 8]]], np.float32), "max", 3, **options)
    assert_array_equal(dx, [[[1, 0, 0, 6, 0, 8, 0, 0]]])


def test_a_nan_stays_in_its_channel_where_vectors_straddle_planes():
    x = normal(40, 8, 7, 7).astype(np.float16)
    x[:, 5] = 1000
    ones = np.ones(8, np.float32)
    clean = ws.batch_norm_training(x, ones, ones)
    assert (clean.y[:, 5] == 1).all()
    x[3, 2, 6, 6] = np.nan
    y = ws.batch_norm_training(x, ones, ones).y
    assert np.isnan(y[:, 2]).all()
    assert_array_equal(np.delete(y, 2, 1), np.delete(clean.y, 2, 1))


def test_lrn():
    def model(x):
        squares = np.pad(x * x, [(0, 0), (1, 2), (0, 0)])
        return x / (2 + 0.5 * sliding_window_view(squares, 4, 1).mean(-1)) ** 0.75

    check(
        model,
        normal(2, 10, 3),
        lambda x: ws.lrn_forward(x, 4, alpha=0.5, k=2),
        lambda x, y, dy: ws.lrn_backward(x, dy, 4, alpha=0.5, k=2),
    )


def test_batch_norm():
    x, dy = normal(4, 3, 8) + 2, normal(4, 3, 8, seed=1)
    scale, bias = normal(2, 3, seed=2)

    def model(x, scale=scale, bias=bias):
        centred = x - x.mean((0, 2), keepdims=True)
        return (
            centred / np.sqrt(x.var((0, 2), keepdims=True) + 1e-5) * scale[:, None] + bias[:, None]
        )

    running_mean, running_variance = np.ones((2, 3), np.float32)
    y, mean, inverse_std = ws.batch_norm_training(x, scale, bias, running_mean, running_variance)
    assert_allclose(y, model(x), atol=1e-5)
    assert_allclose(running_mean, 0.9 + 0.1 * x.mean((0, 2)), rtol=1e-5)
    assert_allclose(running_variance, 0.9 + 0.1 * x.var((0, 2), ddof=1), rtol=1e-5)
    assert_array_equal(ws.batch_norm_training(x, scale, bias).y, y)
    assert_allclose(ws.batch_norm_inference(x, scale, bias, mean, x.var((0, 2))), y, atol=1e-5)
    dx, dscale, dbias = ws.batch_norm_backward(x, dy, scale, mean, inverse_std)
    assert_allclose(dx, gradient_of(model, x, dy), atol=1e-5)
    assert_allclose(dscale, gradient_of(lambda s: model(x, scale=s), scale, dy), atol=1e-4)
    assert_allclose(dbias, dy.sum((0, 2)), atol=1e-5)


def test_results_keep_the_layout_and_pointers_need_no_alignment():
    x = normal(2 * 4 * 4 * 8 + 1)[1:].reshape(2, 4, 4, 8).transpose(0, 3, 1, 2)
    y = ws.activation_forward(x, "relu")
    assert y.strides == x.strides
    assert_array_equal(y, np.maximum(x, 0))
    assert ws.activation_forward(np.array(-2, np.float32), "abs") == 2
    assert ws.softmax_forward(np.zeros((0, 4), np.float32)).shape == (0, 4)


X, ONES = normal(2, 3, 4), np.ones(3, np.float32)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ws.activation_forward(X, "swish"), "one of identity"),
        (lambda: ws.activation_forward(X.astype(np.float64), "relu"), "x is fp64"),
        (lambda: ws.activation_backward(X, X[0], "relu"), "dy has shape [3, 4]"),
        (lambda: ws.softmax_forward(X, 3), "from -3 to 2"),
        (lambda: ws.softmax_forward(X, 0.5), "a whole number"),
        (lambda: ws.pooling_forward(X, "max", (2, 2)), "window has 2 values"),
        (lambda: ws.lrn_forward(X, 17), "from 1 to 16"),
        (lambda: ws.batch_norm_training(X, ONES[:2], ONES), "shape (3,)"),
        (lambda: ws.batch_norm_training(X, ONES, ONES, ONES), "pass both"),
        (lambda: ws.batch_norm_training(X, ONES, ONES, ONES, ONES), "running_mean overlaps"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ws.BadInputError, match=re.escape(message)):
        call()


@pytest.mark.parametrize(
    ("line", "timed", "verified"),
    [
        ("activ -n 1 -H 3 -W 3", "Avg Time Forward Activation", "Backward Activation"),
        ("softmax -n 3 -c 5 -H 1 -W 1 -F 1", "Time Forward Softmax", "Forward Softmax"),
        ("pool -M 0 --input 1x3x5x5,75x25x5x1", "Time Backward Pooling", "Forward Pooling"),
        ("lrn -n 1 -H 3 -W 3 -m cross -N 4", "Time Forward LRN", "Backward LRN"),
        ("bnorm -n 2 -H 4 -W 4 -m 1 -b 1", "Batch Normalization", "Backwards Prop Batch Norm"),
    ],
)
def test_the_driver(cli, line, timed, verified):
    out = cli(f"{line} -t 1", program="MIOpenDriver").stdout
    assert out.startswith(f"MIOpenDriver {line} -t 1\n")
    assert re.search(rf"{timed} Elapsed: \d+\.\d+ ms", out)
    assert f"\n{verified} Verifies on CPU and " in out
    assert all(row["verified"] for row in cli(f"{line} --json").objects())
    cli("run -", stdin=f"./bin/MIOpenDriver {line}\n")
