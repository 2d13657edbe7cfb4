"""GEMM and the tensor operations against NumPy, and their commands."""

import re

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_array_equal

import warpsmith as ws


def integers(*shape, dtype=np.float32, seed=0):
    return np.random.default_rng([seed, *shape]).integers(-4, 5, shape).astype(dtype)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((5, 7), (7, 3)),
        ((2, 5, 7), (7, 3)),
        ((1, 5, 7), (2, 7, 3)),
        ((7,), (2, 7, 3)),
        ((5, 7), (7,)),
        ((7,), (7,)),
        ((5, 0), (0, 3)),
        ((0, 5, 7), (1, 7, 3)),
    ],
)
def test_matmul_has_numpys_shapes(left, right):
    a, b = integers(*left), integers(*right, seed=1)
    assert_array_equal(ws.matmul(a, b), np.asarray(a @ b), strict=True)


def test_matmul_scales_widens_and_writes_through_strides():
    a, b = integers(16, 24, dtype=np.float16).T, integers(16, 8, dtype=np.float16)
    bias, whole = integers(8), integers(8, 30)
    expected = whole.copy()
    expected.T[:24] = 2 * (a @ b) + bias - whole.T[:24]
    out = whole.T[:24]
    assert ws.matmul(a, b, bias, alpha=2, beta=-1, out=out) is out
    assert_array_equal(whole, expected)


def test_a_zero_scale_hides_nans_as_in_blas():
    nans, out = np.full((3, 3), np.nan, np.float32), integers(3, 3)
    assert_array_equal(ws.matmul(nans, nans, alpha=0, beta=2, out=out.copy()), 2 * out)
    assert_array_equal(ws.matmul(out, out, out=nans), out @ out)


def test_transform_changes_layout_and_type():
    x = integers(2, 20, 5, 6) / 3
    y = ws.transform(x, dtype=np.float16, channels_last=True)
    assert_array_equal(y, x.astype(np.float16), strict=True)
    assert y.transpose(0, 2, 3, 1).flags.c_contiguous
    edges = np.array([-1, 0.5, 1.5, 2.5, 254.6, 1e9, np.nan], np.float32)
    assert ws.transform(edges, dtype="uint8").tolist() == [0, 0, 2, 2, 255, 255, 0]
    assert ws.transform(np.array(2**62 + 1)) == 2**62 + 1


def test_elementwise_operations_broadcast_and_work_in_place():
    x, bias = integers(2, 3, 5, 7), integers(3, 1, 1)
    y = x.copy()
    ws.transform(bias, alpha=2, beta=1, out=y)
    assert_array_equal(y, x + 2 * bias)
    ws.tensor_op(y, bias, "max", alpha_b=-1, out=y)
    assert_array_equal(y, np.maximum(x + 2 * bias, -bias))
    column, row = integers(4, 1), integers(5)
    assert_array_equal(ws.tensor_op(column, row, "multiply"), column * row)


def test_im2col_is_the_windows_and_col2im_its_adjoint():
    x, options = integers(2, 3, 7, 8), {"stride": (2, 1), "padding": 1, "dilation": (1, 2)}
    padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = sliding_window_view(padded, (3, 3), (2, 3))[:, :, ::2, :, :, ::2]
    columns = ws.im2col(x, (3, 2), **options)
    assert_array_equal(columns, windows.transpose(0, 1, 4, 5, 2, 3).reshape(2, 18, -1))
    other = integers(*columns.shape)
    assert np.vdot(ws.col2im(other, (7, 8), (3, 2), **options), x) == np.vdot(other, columns)


SQUARE = integers(4, 4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ws.matmul(SQUARE, SQUARE[:3]), "shapes [4, 4], [3, 4] and [4, 4]"),
        (lambda: ws.matmul(SQUARE, SQUARE.astype(np.float16)), "a is fp32 and b is fp16"),
        (lambda: ws.matmul(SQUARE, SQUARE, dtype="fp16"), "c is fp16 and a is fp32"),
        (lambda: ws.matmul(SQUARE, SQUARE, SQUARE[:, 0]), "of shape (4,) and strides (1,)"),
        (lambda: ws.matmul(SQUARE, SQUARE, beta=1), "needs `out`"),
        (lambda: ws.matmul(SQUARE, SQUARE, alpha="two"), "alpha is 'two'"),
        (lambda: ws.matmul(SQUARE, SQUARE, out=SQUARE), "c overlaps a"),
        (lambda: ws.matmul(SQUARE[None, None], SQUARE), "a has 4 dimensions"),
        (lambda: ws.transform(SQUARE, out=SQUARE.T), "y overlaps x"),
        (lambda: ws.transform(SQUARE, alpha=1e39), "the scale of x is 1e+39"),
        (lambda: ws.transform(SQUARE, dtype="complex64"), "complex64"),
        (lambda: ws.tensor_op(SQUARE, SQUARE[:3]), "b has shape [3, 4] and c has [4, 4]"),
        (lambda: ws.tensor_op(SQUARE, SQUARE, "xor"), "function is 'xor'"),
        (lambda: ws.im2col(SQUARE[None], 5), "has 4 elements with its padding"),
        (lambda: ws.im2col(SQUARE[None], 2, stride=0), "the stride has 0"),
        (lambda: ws.col2im(SQUARE[None], 9, 2), "they must have [1, 4, 8]"),
        (lambda: ws.col2im(SQUARE[None], 9, 3), "a window has 3 elements"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ws.BadInputError, match=re.escape(message)):
        call()


def test_the_gemm_command_has_miopendrivers_flags_and_lines(cli):
    output = cli("gemm -m 5 -k 7 -n 3 -b 2 -u 0 -v 0 -C 0 -A 1 -B 0 -F 1 -V 1 -t 1").stdout
    assert re.search(r"^Simulator Host Time Gemm Elapsed: \d+\.\d+ ms$", output, re.M)
    assert "Forward GEMM Verifies on CPU and the simulator" in output
    (row,) = cli("gemmfp16 -m 8 -n 8 -k 8 -C 1 -u 1 --lda 16 --json").objects()
    assert row["problem"] == "gemmfp16 -m 8 -n 8 -k 8 -u 1 -v 0 -C 1 --lda 16"
    assert "verified" not in row


def test_lists_and_logs_take_the_lines(cli):
    lines = (
        "MIOpen(HIP): Command [Log] ./bin/MIOpenDriver gemm -m 5 -k 7 -n 3\r\n"
        "\ntransform -x 2x20x5x6 -y FP16,nhwc\ncol2im -x 2x3x7x8 -k 3x2\n"
    )
    assert "3 of 3 problems are fine" in cli("run -", stdin=lines).stdout


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("gemm -k 8 --lda 7", "--lda is 7; it must be from 8"),
        ("gemm -b 2 --stride_c 0", "must not overlap"),
        ("gemmfp16 --tf32 1", "it applies to fp32"),
        ("gemm -b 2000000000 -m 2000000000 -k 2000000000", "is too large"),
        ("gemm --a_strides 1x2", "it must have 3 numbers"),
        ("transform -x 4x4,half", "'half'; each part must be"),
        ("transform -x 1x1x1x1x1x1x1x1x1", "9 dimensions; the most is 8"),
        ("im2col -x 1x1x9x9x9 -k 1000000000 -p 1000000000", "is too large"),
    ],
)
def test_bad_lines_are_named(cli, line, message):
    assert message in cli(line, status=2).stderr
