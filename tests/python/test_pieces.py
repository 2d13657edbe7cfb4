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
