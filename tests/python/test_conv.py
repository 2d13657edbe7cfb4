import math
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import reference
import warpsmith
from reference import channels_last, integers
from warpsmith import _plans

X, W = integers(1, (2, 3, 6, 7)), integers(2, (4, 3, 3, 3))
Y = reference.forward(X, W).astype(np.float32)


@pytest.mark.parametrize(
    ("x_shape", "w_shape", "settings", "dtype", "layout"),
    [
        ((2, 3, 9), (4, 3, 3), {"padding": 2, "dilation": 2}, np.float32, np.asarray),
        (
            (2, 6, 7, 8),
            (4, 3, 3, 2),
            {"stride": [2, 1], "padding": (1, 0), "groups": 2},
            np.float32,
            np.asarray,
        ),
        ((2, 8, 5, 6), (8, 8, 3, 3), {"padding": 1}, np.float16, channels_last),
        (
            (1, 2, 4, 5, 6),
            (3, 2, 2, 3, 1),
            {"stride": np.array([1, 2, 3])},
            np.float32,
            channels_last,
        ),
        ((0, 3, 5, 5), (4, 3, 3, 3), {}, np.float32, np.asarray),
    ],
)
def test_the_three_passes_match_numpy(x_shape, w_shape, settings, dtype, layout):
    x, w = layout(integers(1, x_shape, dtype)), layout(integers(2, w_shape, dtype))
    y = warpsmith.conv_forward(x, w, **settings)
    assert_array_equal(y, reference.forward(x, w, **settings))
    dy = layout(integers(3, y.shape, dtype))
    dx = warpsmith.conv_backward_data(dy, w, list(x_shape), **settings)
    assert_array_equal(dx, reference.backward_data(dy, w, x_shape, **settings))
    dw = warpsmith.conv_backward_weights(dy, x, w_shape, **settings)
    assert_array_equal(dw, reference.backward_weights(dy, x, w_shape, **settings))
    for result, like in ((y, dy), (dx, x), (dw, w)):
        assert result.dtype == dtype
        assert result.size == 0 or result.strides == like.strides


def test_a_transposed_convolution_is_the_adjoint():
    x, dy = integers(3, (2, 4, 3, 3)), integers(4, (2, 3, 8, 8))
    settings = {"stride": 2, "transposed": True, "output_padding": 1}
    y = warpsmith.conv_forward(x, W, **settings)
    assert_array_equal(y, reference.backward_data(x, W, dy.shape, stride=2))
    dx = warpsmith.conv_backward_data(dy, W, x.shape, **settings)
    assert_array_equal(dx, reference.forward(dy, W, stride=2))
    dw = warpsmith.conv_backward_weights(dy, x, W.shape, **settings)
    assert_array_equal(dw, reference.backward_weights(x, dy, W.shape, stride=2))


def test_a_transposed_convolution_and_its_mirror_image_share_a_plan_but_not_its_operands():
    dy = integers(3, Y.shape)
    expected = reference.backward_weights(dy, X, W.shape)
    assert_array_equal(warpsmith.conv_backward_weights(dy, X, W.shape), expected)
    assert_array_equal(warpsmith.conv_backward_weights(X, dy, W.shape, transposed=True), expected)


def test_the_epilogue():
    bias, residual, out = integers(3, 4), integers(4, Y.shape), integers(5, Y.shape)
    expected = np.maximum(2 * Y + bias[:, None, None] + residual - out, 0)
    result = warpsmith.conv_forward(
        X, W, bias, residual=residual, activation="relu", alpha=2, beta=-1, out=out
    )
    assert result is out
    assert_array_equal(out, expected)


def test_views_are_used_in_place():
    x = integers(1, (2, 5, 6, 15))[:, 1:4, :, 1::2]
    whole = np.full((2, 7, 4, 5), 99, np.float32)
    warpsmith.conv_forward(x, W, out=whole[:, 1:5])
    assert_array_equal(whole[:, 1:5], reference.forward(x, W))
    assert (whole[:, [0, 5, 6]] == 99).all()


def test_a_single_channel_keeps_its_layout():
    x, w = integers(1, (2, 1, 6, 7)), integers(2, (4, 1, 3, 3))
    assert warpsmith.conv_forward(x, w).flags.c_contiguous
    assert warpsmith.conv_forward(channels_last(x), channels_last(w)).strides[1] == 4


class Foreign:
    """An array that has nothing but DLPack."""

    def __init__(self, array):
        self.__dlpack_device__ = array.__dlpack_device__
        self._array = array

    def __dlpack__(self, **options):
        return self._array.__dlpack__(**options)


class ForeignWithNamespace(Foreign):
    def __array_namespace__(self):
        return np


def test_any_producer_of_dlpack():
    assert_array_equal(np.from_dlpack(warpsmith.conv_forward(Foreign(X), Foreign(W))), Y)
    y = warpsmith.conv_forward(ForeignWithNamespace(X), Foreign(W))
    assert isinstance(y, np.ndarray)
    assert_array_equal(y, Y)
    out = np.zeros_like(y)
    warpsmith.conv_forward(Foreign(X), Foreign(W), out=Foreign(out))
    assert_array_equal(out, Y)


def test_a_repeated_call_makes_no_new_plan():
    warpsmith.conv_forward(X, W)
    before = dict(_plans.plans)
    assert_array_equal(warpsmith.conv_forward(-X, W.copy(), stride=[1, 1]), -Y)
    assert _plans.plans == before


def test_threads():
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda scale: warpsmith.conv_forward(X * scale, W), range(8))
    for scale, y in enumerate(results):
        assert_array_equal(y, Y * scale)


def _zeros(shape, dtype=np.float32):
    return np.zeros(shape, dtype)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"stride": 0}, "stride along the height is 0"),
        ({"stride": 1.5}, "stride is 1.5"),
        ({"stride": 1 << 70}, "64 bits"),
        ({"groups": 2}, "group"),
        ({"activation": "tanh"}, "the activation is tanh"),
        ({"beta": 1}, "needs `out`"),
        ({"x": X.tolist()}, "got list"),
        ({"w": Foreign(W)}, "same framework"),
        ({"x": X[:, :, ::-1]}, "-7"),
        ({"x": X[:, :, :2]}, "filter"),
        ({"x": X.astype(">f4")}, ">f4"),
        ({"x": X.astype(np.float64), "w": W.astype(np.float64)}, "fp64"),
        ({"w": W.astype(np.float16)}, "fp16"),
        ({"bias": _zeros(3)}, "bias is fp32 of shape (3,)"),
        ({"bias": _zeros(8)[::2]}, "strides (2,)"),
        ({"residual": _zeros(Y.shape, np.float16)}, "residual is fp16"),
        ({"out": _zeros((2, 4, 4, 4))}, "must be fp32 of shape (2, 4, 4, 5)"),
        ({"out": np.broadcast_to(_zeros(Y.shape), Y.shape)}, "writable"),
        ({"out": X.reshape(-1)[1:161].reshape(Y.shape)}, "y overlaps x"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(warpsmith.BadInputError, match=re.escape(message)):
        warpsmith.conv_forward(**{"x": X, "w": W, **arguments})


def test_a_gradient_of_the_wrong_shape_is_refused():
    with pytest.raises(ValueError, match="must be 2x4x7x7"):
        warpsmith.conv_backward_data(_zeros(Y.shape), W, (2, 3, 9, 9))


def per_channel(vector):
    return vector[..., None, None]


def test_a_norm_a_second_output_and_moments():
    mean, scale, bias = (integers(seed, 4) for seed in (3, 4, 5))
    norm = mean, np.full(4, 3, np.float32), scale, bias
    y, inputs, moments = warpsmith.conv_forward(
        X, W, norm=norm, eps=1, activation="relu6", preactivation=True, moments=True
    )
    assert_array_equal(inputs, (Y - per_channel(mean)) / 2 * per_channel(scale) + per_channel(bias))
    assert_array_equal(y, np.clip(inputs, 0, 6))
    expected = [y.mean((0, 2, 3))[None], y.var((0, 2, 3))[None]]
    np.testing.assert_allclose(moments, expected, rtol=1e-5)


def test_a_large_mean_does_not_spoil_the_variance():
    _, moments = warpsmith.conv_forward(
        X, W, np.full(4, 1e5, np.float32), moments=True, per_image=True
    )
    np.testing.assert_allclose(moments[1], Y.var((2, 3)), rtol=1e-3)


@pytest.mark.parametrize("by_mask", [False, True])
def test_a_relus_gradient_and_a_norms_sums(by_mask):
    saved, residual, coefficients = (
        integers(3, X.shape),
        integers(4, X.shape),
        integers(5, (3, 1, 3)),
    )
    mean, a, b = per_channel(coefficients)
    passes = integers(6, X.shape) > 0 if by_mask else (saved - mean) * a + b > 0
    mask = np.packbits(passes.transpose(0, 2, 3, 1), bitorder="little") if by_mask else None
    fused = {"residual": residual, "saved": saved, "coefficients": coefficients, "mask": mask}
    g, sums = warpsmith.conv_backward_data(Y, W, X.shape, activation="relu", sums=True, **fused)
    assert_array_equal(g, (warpsmith.conv_backward_data(Y, W, X.shape) + residual) * passes)
    assert_array_equal(sums[:, 0], [g.sum((0, 2, 3)), (g * (saved - mean)).sum((0, 2, 3))])


def test_a_linear_layer_with_gelu_both_ways():
    a, b, bias = integers(1, (5, 3)) / 4, integers(2, (3, 4)), integers(3, 4)
    y, inputs = warpsmith.matmul(a, b, bias, activation="gelu", preactivation=True)
    assert_array_equal(inputs, a @ b + bias)
    cdf = (1 + np.vectorize(math.erf)(inputs / 2**0.5)) / 2
    np.testing.assert_allclose(y, inputs * cdf, atol=1e-5)
    g, sums = warpsmith.matmul(a, b, activation="gelu", saved=inputs, sums=True)
    slope = cdf + inputs * np.exp(-(inputs**2) / 2) / (2 * np.pi) ** 0.5
    np.testing.assert_allclose(g, a @ b * slope, atol=1e-5)
    np.testing.assert_allclose(sums[0, 0], g.sum(0), atol=1e-5)


@pytest.mark.parametrize(
    ("fused", "message"),
    [
        ({"activation": "relu"}, "needs `saved` or `mask`"),
        ({"activation": "elu", "saved": X}, "the activation is elu"),
        ({"activation": "silu", "mask": np.zeros(32, np.uint8)}, "a mask needs relu"),
        ({"activation": "relu", "mask": np.zeros(31, np.uint8)}, "mask is uint8 of shape"),
        ({"coefficients": np.zeros((3, 1, 3), np.float32)}, "need the saved tensor"),
        ({"saved": X, "coefficients": np.zeros((3, 2, 3), np.float32)}, "coefficients is fp32"),
    ],
)
def test_a_fusion_that_lacks_a_part_is_refused(fused, message):
    with pytest.raises(warpsmith.BadInputError, match=message):
        warpsmith.conv_backward_data(Y, W, X.shape, **fused)


def test_a_weight_gradient_in_fp32_from_fp16():
    dy, x = Y.astype(np.float16), (X * 101).astype(np.float16)
    dw = warpsmith.conv_backward_weights(dy, x, W.shape, dtype=np.float32)
    assert dw.dtype == np.float32
    assert_array_equal(dw, warpsmith.conv_backward_weights(Y, X * 101, W.shape))


def test_a_prologue_makes_the_input_and_its_mask():
    x, addend = (channels_last(integers(seed, (2, 8, 3, 5)).astype(np.float16)) for seed in (1, 2))
    w, coefficients = integers(3, (8, 8, 1, 1)).astype(np.float16), integers(4, (4, 1, 8))
    mean, a, b, c = per_channel(coefficients)
    before = (x - mean) * a + b + addend
    prologue = warpsmith.Prologue(coefficients[:3], addend, "relu", mask=True)
    y, made, mask = warpsmith.conv_forward(x, w, prologue=prologue)
    assert_array_equal(made, np.maximum(before, 0))
    assert_array_equal(mask, np.packbits(before.transpose(0, 2, 3, 1) > 0, bitorder="little"))
    assert_array_equal(y, warpsmith.conv_forward(made, w))

    prologue = warpsmith.Prologue(coefficients, addend)
    dx, made = warpsmith.conv_backward_data(x, w, x.shape, prologue=prologue)
    assert_array_equal(made, (x - mean) * a + b + c * addend)
    assert_array_equal(dx, warpsmith.conv_backward_data(made, w, x.shape))
    both = warpsmith.conv_backward_data(
        x, w, x.shape, prologue=prologue, x=addend, dw_dtype=np.float32
    )
    assert_array_equal(both[0], dx)
    assert_array_equal(
        both[1][..., 0, 0], np.einsum("nkhw,nchw->kc", made, addend, dtype=np.float32)
    )
    with pytest.raises(warpsmith.BadInputError, match="a prologue needs it dense, channels-last"):
        warpsmith.conv_forward(x.copy(order="C"), w, prologue=warpsmith.Prologue(coefficients[:3]))
