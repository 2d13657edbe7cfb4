"""The Python package on the simulated AMD GPUs."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import reference
import warpsmith
from conftest import BUILD
from reference import channels_last, integers

pytestmark = pytest.mark.skipif(
    not (BUILD / "rocm" / "lib").is_dir(), reason="`tools/setup test` has installed no toolchain"
)


@pytest.mark.parametrize("model", ["mi100", "mi200", "mi300"])
def test_convolution_gemm_and_topk_match_numpy(model, monkeypatch):
    monkeypatch.setenv("WARPSMITH_DEVICE", f"sim:{model}")
    x = channels_last(integers(1, (2, 16, 6, 7), np.float16))
    w = channels_last(integers(2, (24, 16, 3, 3), np.float16))
    y = warpsmith.conv_forward(x, w, padding=1)
    assert_array_equal(y, reference.forward(x, w, padding=1))
    a, b = integers(3, (40, 72)), integers(4, (72, 36))
    assert_array_equal(warpsmith.matmul(a, b), a @ b)
    rows = np.random.default_rng(5).permutation(600).astype(np.float32).reshape(2, 300)
    values, indices = warpsmith.topk(rows, 4)
    assert_array_equal(indices, np.argsort(-rows)[:, :4])
    assert_array_equal(values, -np.sort(-rows)[:, :4])


def test_the_cache_can_be_filled_for_a_real_card(cli):
    line = "gemm -m 40 -n 40 -k 40"
    rows = cli("tune --compile-only --json --device sim:mi200 -", stdin=line).objects()
    assert [row["kernels"] > 0 for row in rows] == [True, True]
    assert rows[1]["device"] == "a real AMD Instinct MI210"


def test_counts_are_refused_on_nvidias_models(cli):
    done = cli("gemm -m 8 -n 8 -k 8", status=2, WARPSMITH_SIM_COUNTS="1")
    assert "counts are of AMD's GPUs" in done.stderr


def test_the_matrix_cores_run_and_are_counted():
    program = (
        "import numpy, warpsmith; a = numpy.ones((256, 256), 'float16'); "
        "assert (warpsmith.matmul(a, a) == 256).all()"
    )
    variables = {
        "WARPSMITH_DEVICE": "sim:mi300",
        "WARPSMITH_SIM_COUNTS": "1",
        "PYTHONPATH": str(BUILD / "python"),
    }
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, env=os.environ | variables
    )
    assert done.returncode == 0, done.stderr
    assert "mfma_gemm: 1 launch" in done.stderr
    counts = re.findall(r"MFMA instructions +(\d+)", done.stderr)
    assert sum(map(int, counts)) == 256**3 // (32 * 32 * 8)
