"""Sort, k-th value, median and ragged top-k, in Python and as commands, against NumPy."""

import numpy as np
import pytest

import warpsmith


def awkward(shape):
    numbers = np.array([-np.nan, -np.inf, -1, -0.0, 0, 2, 3, np.inf], "f4")
    return np.random.default_rng(0).choice(numbers, shape)


@pytest.mark.parametrize("dim", [0, -1])
def test_sort_is_stable_with_nan_highest(dim):
    x = awkward((20, 30))
    order = np.argsort(x, dim, kind="stable")
    values, indices = warpsmith.sort(x, dim)
    np.testing.assert_array_equal(indices, order)
    assert values.tobytes() == np.take_along_axis(x, order, dim).tobytes()


def test_descending_argsort_keeps_ties_in_order():
    indices = warpsmith.argsort(np.array([1, np.nan, 1, 2], "f4"), -1, True, index_dtype=np.int32)
    assert (indices.dtype, indices.tolist()) == (np.int32, [1, 3, 0, 2])


def test_kthvalue_is_a_place_of_the_sort():
    x = awkward((3, 30, 2))
    values, indices = warpsmith.kthvalue(x, 17, 1)
    np.testing.assert_array_equal(indices, np.argsort(x, 1, kind="stable")[:, 16])
    np.testing.assert_array_equal(values, np.sort(x, 1)[:, 16])
    assert warpsmith.kthvalue(x, 17, -2, keepdim=True).values.shape == (3, 1, 2)
    assert warpsmith.kthvalue(np.array(7, "f4"), 1) == (7, 0)


def test_median_is_the_lower_middle_or_the_first_nan():
    x = np.array([[4, 1, 3, 2], [1, np.nan, 0, np.nan], [5, 5, 5, 5]], "f4")
    values, indices = warpsmith.median(x)
    np.testing.assert_array_equal(values, [2, np.nan, 5])
    assert indices.tolist() == [3, 1, 1]


def test_one_plan_serves_every_length():
    x = np.tile(np.array([3, 9, 1, 7, 8], "f4"), (4, 1))
    lengths = np.array([0, 2, 4, 99])
    values, indices = warpsmith.topk(x, 3, lengths=lengths)
    assert indices.tolist() == [[-1, -1, -1], [1, 0, -1], [1, 3, 0], [1, 4, 3]]
    assert values[1].tolist() == [9, 3, -np.inf]
    lengths[:] = [1, -5, 3, 5]
    values, indices = warpsmith.topk(
        x, 3, lengths=lengths, index_dtype="int32", return_values=False
    )
    assert (values, indices.dtype) == (None, np.int32)
    assert indices.tolist() == [[0, -1, -1], [-1, -1, -1], [1, 0, 2], [1, 4, 3]]


def test_nothing_to_sort():
    assert warpsmith.sort(np.ones((3, 0), "f4")).indices.shape == (3, 0)
    assert warpsmith.median(np.ones((0, 4), "f4")).values.shape == (0,)
    assert warpsmith.topk(np.ones((2, 4), "f4"), 0, lengths=np.ones(2, "i4")).values.shape == (2, 0)


def test_refusals():
    x = np.ones((2, 3), "f4")
    for call, message in [
        (lambda: warpsmith.kthvalue(x, 0), "k is 0; it must be from 1 to 3"),
        (lambda: warpsmith.kthvalue(x, 1, 2), "dim is 2"),
        (lambda: warpsmith.median(x[:, :0]), "a median needs an element"),
        (lambda: warpsmith.argsort(x, index_dtype="int16"), "index_dtype is int16"),
        (lambda: warpsmith.topk(x, 1, lengths=np.ones(3, "i4")), r"it must have \[2\]"),
        (lambda: warpsmith.topk(x, 1, lengths=np.ones(2)), "lengths is fp64"),
        (lambda: warpsmith.topk(x, 3, return_values=False, out=(x, None)), "must be None"),
    ]:
        with pytest.raises(warpsmith.BadInputError, match=message):
            call()


def test_commands(cli):
    x = awkward((20, 30))
    order = np.argsort(x, kind="stable")
    np.save("x.npy", x)
    np.save("n.npy", np.ones(20, "i8"))
    for line, expected in [
        ("sort", order),
        ("kthvalue -k 3", order[:, 2:3]),
        ("topk -k 2 --lengths n.npy", [[0, -1]] * 20),
    ]:
        assert "Verifies OK" in cli(f"{line} --input x.npy --indices i.npy").stdout
        np.testing.assert_array_equal(np.load("i.npy"), expected)
    assert cli("median --shape 3x4 --data nans --json").objects()[0]["verdict"] == "ok"
