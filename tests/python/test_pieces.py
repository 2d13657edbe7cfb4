"""Strict fp32 on the tensor cores is as accurate as FFMA, over the whole range of the type."""

import numpy as np
import pytest

CHANNELS, PIXELS = 64, 40
SOLVERS = {1: "hopper_igemm_pieces", 4: "hopper_wgrad_pieces"}


@pytest.mark.parametrize("direction", SOLVERS)
@pytest.mark.parametrize(
    ("left", "right"),
    [(1, 1), (1e-36, 1e30), (1e30, 1e-38), (1e-42, 1e35), (3.4e38, 1e-3), (1e-20, 1e-20)],
)
def test_errors_are_those_of_a_few_roundings(cli, tmp_path, monkeypatch, direction, left, right):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(1)
    # Positive terms, whose errors add up if they are biased.
    x = (left * random.uniform(0.5, 1, (CHANNELS, PIXELS))).astype(np.float32)
    other = right * random.uniform(0.5, 1, (CHANNELS, CHANNELS if direction == 1 else PIXELS))
    other = other.astype(np.float32)
    x.tofile("x.bin")
    other.tofile("other.bin")
    cli(
        f"conv -n 1 -c {CHANNELS} -k {CHANNELS} -H 1 -W {PIXELS} -y 1 -x 1 -F {direction} -i 1 "
        f"-V 0 -o 1 -S {SOLVERS[direction]} -d x.bin {'-e' if direction == 1 else '-D'} other.bin"
    )
    (dump,) = tmp_path.glob("dump_fwd_out*" if direction == 1 else "dump_bwd_dwei*")
    exact = other.astype(float) @ (x if direction == 1 else x.T).astype(float)
    # The smallest subnormal is the unit of a tiny factor, and of a tiny result.
    unit = 2.0**-24 * exact + 2.0**-149 * (1 + max(left, right) * 8)
    assert (abs(np.fromfile(dump, np.float32) - exact.ravel()) <= 8 * unit.ravel()).all()


def products(cli, tmp_path, left, right):
    """Each of `left` times each of `right`, as sums of one term."""
    x = np.zeros((16, len(left)), np.float32)
    w = np.zeros((len(right), 16), np.float32)
    x[0], w[:, 0] = left, right
    x.tofile("x.bin")
    w.tofile("w.bin")
    cli(
        f"conv -n 1 -c 16 -k {len(right)} -H 1 -W {len(left)} -y 1 -x 1 -F 1 -i 1 -V 0 -o 1 "
        f"-S {SOLVERS[1]} -d x.bin -e w.bin"
    )
    (dump,) = tmp_path.glob("dump_fwd_out*")
    return np.fromfile(dump, np.float32).reshape(len(right), len(left))


def test_one_product_is_within_two_units_and_has_no_bias(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(2)
    left, right = (random.uniform(1, 2, 256).astype(np.float32) for _ in range(2))
    exact = np.outer(right.astype(float), left)
    units = (products(cli, tmp_path, left, right) - exact) / np.spacing(exact.astype(np.float32))
    assert abs(units).max() < 2
    assert abs(units.mean()) < 0.05


def test_the_ends_of_the_range_are_cut_exactly(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bits = [0, 1, 0x7F, 0x80, 0x181, 0xFFFF, 0x10000, 0x7FFFFF, 0x800000, 0x7F7F7FFF, 0x7F7FFFFF]
    ends = np.array(bits, np.uint32).view(np.float32)
    ends = np.concatenate([ends, -ends, np.float32([np.inf, -np.inf, np.nan])])
    plain = np.resize(np.float32([1, -1, 0, np.inf, -np.inf]), 16)
    for left, right in (ends, plain), (plain, ends):
        with np.errstate(invalid="ignore"):
            expected = np.outer(right, left)
        np.testing.assert_array_equal(products(cli, tmp_path, left, right), expected)
