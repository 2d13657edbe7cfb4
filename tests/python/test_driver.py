import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import reference

SMALL = "conv -n 2 -c 3 -H 6 -W 7 -k 4 -y 3 -x 2"
X_SHAPE, W_SHAPE, Y_SHAPE = (2, 3, 6, 7), (4, 3, 3, 2), (2, 4, 4, 6)
NUMBER = r"[-+.e\d]+"


def assert_lines(text, patterns):
    lines = text.splitlines()
    assert len(lines) == len(patterns), text
    for line, pattern in zip(lines, patterns, strict=True):
        assert re.fullmatch(pattern, line), text


def test_the_lines_and_their_order(cli):
    def timed(direction, stats):
        return [
            rf"Wall-clock Time {direction} Conv\. Elapsed: {NUMBER} ms, "
            rf"Auxiliary API calls: {NUMBER} ms \(GWSS: {NUMBER}\)",
            rf"MIOpen {direction} Conv\. Algorithm: \d, Solution: 1\d\d\d/\w+",
            rf"Simulator Host Time {direction} Conv\. Elapsed: \d+\.\d+ ms \(average\)",
            "stats: name, n, c, ho, wo, x, y, k, "
            "flopCnt, bytesRead, bytesWritten, GFLOPs, GB/s, timeMs",
            rf"stats: {stats}, \d+, \d+, \d+\.\d+",
        ]

    def verified(name):
        return rf"{name} Verifies OK on CPU reference \({NUMBER} < 1\)"

    flags = f"{SMALL} -t 1 -w 1 -i 2"
    # x has 1008 bytes, w 288 and y 768.
    assert_lines(
        cli(flags, program="MIOpenDriver").stdout,
        [
            f"MIOpenDriver {flags}",
            "PRNG seed: 12345678",
            r"Device: sim \(simulated .*\)",
            *timed("Forward", "fwd-conv3x2u1, 2, 3, 4, 6, 3, 2, 4,  6912, 1296, 768"),
            verified("Forward Convolution"),
            *timed("Backward Data", "bwdd-conv3x2u1, 2, 3, 3, 2, 4, 4, 6,  6912, 1056, 1008"),
            *timed("Backward Weights", "bwdw-conv3x2u1, 2, 3, 4, 6, 3, 2, 4,  6912, 1776, 288"),
            verified("Backward Convolution Data"),
            verified("Backward Convolution Weights"),
        ],
    )


def test_3d_counts_are_true(cli):
    out = cli(f"{SMALL} -_ 3 -! 5 -@ 2 '-#' 3 -F 1 -t 1 -V 0").stdout
    assert "stats: fwd-conv2x3x2u3, 2, 3, 2, 4, 6, 2, 3, 2, 4,  27648, 5616, 1536," in out
    assert "Verifies" not in out


def load(name, shape, dtype=np.float32):
    return np.fromfile(f"dump_{name}.bin", dtype).reshape(shape)


def test_raw_files_in_and_dumps_out(cli):
    x, w, dy, bias = map(reference.integers, range(4), (X_SHAPE, W_SHAPE, Y_SHAPE, 4))
    np.moveaxis(x, 1, -1).tofile("x")
    for name, array in (("w", w), ("dy", dy), ("b", bias)):
        array.tofile(name)
    out = cli(f"{SMALL} -I NHWC -d x -e w -D dy -a b -b 1 -o 1 -i 2").stdout
    assert "Backward Convolution Bias Verifies OK" in out
    assert Path("dump_in.bin").read_bytes() == Path("x").read_bytes()
    assert_array_equal(load("fwd_out_gpu", Y_SHAPE), reference.forward(x, w) + bias[:, None, None])
    dx = np.moveaxis(load("bwd_din_gpu", (2, 6, 7, 3)), -1, 1)
    assert_array_equal(dx, reference.backward_data(dy, w, X_SHAPE))
    assert_array_equal(load("bwd_dwei_gpu", W_SHAPE), reference.backward_weights(dy, x, W_SHAPE))
    assert_array_equal(load("bwd_db_gpu", 4), dy.sum((0, 2, 3)))


def test_dumps_of_random_data_agree_across_transposed_passes(cli):
    cli("conv -m trans -n 2 -c 4 -H 4 -W 6 -k 3 -y 3 -x 2 -o 1 -V 0")
    x, w, dy = load("in", Y_SHAPE), load("wei", W_SHAPE), load("dout", X_SHAPE)
    for name, expected in (
        ("fwd_out_gpu", reference.backward_data(x, w, X_SHAPE)),
        ("bwd_din_gpu", reference.forward(dy, w)),
        ("bwd_dwei_gpu", reference.backward_weights(x, dy, W_SHAPE)),
    ):
        assert expected.std() > 0.1
        np.testing.assert_allclose(load(name, expected.shape), expected, atol=1e-5)


def test_the_seed_chooses_the_data(cli):
    def data(**variables):
        cli(f"{SMALL} -F 1 -o 1 -V 0", **variables)
        return Path("dump_in.bin").read_bytes()

    assert data() == data() != data(MIOPEN_DEBUG_DRIVER_PRNG_SEED="7")


def test_immediate_mode(cli):
    out = cli(f"{SMALL} -F 1 -t 1 -V 0 -S 0").stdout
    listed = re.findall(
        rf"^- id: (\d+) algo: \d, time: {NUMBER} ms, ws: \d+, name: (\w+)$", out, re.M
    )
    assert f"Forward Conv solutions available: {len(listed)}\n" in out
    assert "Solution: {}/{}\n".format(*listed[0]) in out
    for choice in listed[-1]:
        assert (
            "Solution: {}/{}\n".format(*listed[-1])
            in cli(f"{SMALL} -F 1 -t 1 -V 0 -S {choice}").stdout
        )
    assert listed[0][1] in cli(f"{SMALL} -F 1 -S ConvAsm1x1U", status=2).stderr


def test_wall_options(cli):
    assert "Info: '--wall 1' is ignored" in cli(f"{SMALL} -F 1 -V 0 -w 1").stdout
    assert "Warm-up: Wall-clock Total Time: " in cli(f"{SMALL} -F 1 -V 0 -w 2 -t 1").stdout


def test_json_has_no_gpu_time_from_the_simulator(cli):
    rows = cli(f"{SMALL} -F 3 -t 1 --json").objects()
    assert [row["verified"] for row in rows] == [True, True]
    assert all("time_us" not in row and row["host_time_us"] > 0 for row in rows)


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("frobnicate", 2, "'frobnicate'"),
        ("convint8 -n 1", 2, "convint8"),
        ("conv --bogus 1", 2, "--bogus"),
        ("conv -n 1x", 2, "'1x'"),
        ("conv -n", 2, "needs a value"),
        ("conv -i 0", 2, "--iter is 0"),
        ("conv -S -x", 2, "'-x'"),
        ("conv -c 3 -g 2", 2, "2"),
        ("conv -H 2 -y 3", 2, "filter"),
        ("conv -Z 1 -L 4", 2, "vectorised"),
        (f"{SMALL} -d short", 2, "short has 5 bytes; 252 elements of fp32 need 1008"),
        (f"{SMALL} -d /dev/zero", 2, "1008"),
        (f"{SMALL} -e absent", 2, "absent"),
        (f"{SMALL} -a short", 2, "-b 1"),
        (f"{SMALL} --device cuda:99", 3, "cuda"),
        ("conv -n 60000 -c 512 -H 1024 -W 1024 -k 1 -y 1 -x 1 -F 1", 3, "cannot allocate"),
    ],
)
def test_refusals(cli, line, status, message):
    Path("short").write_text("12345")
    assert message in cli(line, status=status).stderr


def test_help_and_version(cli):
    assert "--in_channels" in cli("conv -h").stdout
    assert re.search(r"version: \d+\.\d+\.\d+", cli("--version").stdout)
    for command in re.findall(r"^  (\w+)", cli("--help").stdout, re.M):
        assert "Usage: warpsmith" in cli(f"{command} --help").stdout


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("MIOPEN_DEBUG_FIND_ONLY_SOLVER", "ConvAsm1x1U"),
        ("MIOPEN_FIND_MODE", "unknown to us"),
        ("MIOPEN_LOG_LEVEL", "8"),
    ],
)
def test_miopens_variables_steer_only_the_driver(cli, variable, value):
    setting = {variable: value}
    assert variable in cli(SMALL, status=2, **setting).stderr
    cli("topk --shape 4x6 -k 2", **setting)
    cli("run --dry-run -", stdin=SMALL, **setting)


def test_verify_says_that_it_did_not_judge_a_file(cli):
    Path("x.bin").write_bytes(bytes(1008))
    assert "does not judge the results on x.bin" in cli(f"{SMALL} -F 1 -d x.bin").stdout
    (row,) = cli(f"{SMALL} -F 1 -d x.bin --json").objects()
    assert row["files_not_judged"] == "x.bin"
    assert "judge" not in cli(f"{SMALL} -F 1 -d x.bin -V 0").stdout + cli(f"{SMALL} -F 1").stdout


def test_tune_and_selftest_take_the_simulator_only_by_name(cli):
    no_gpu = {"WARPSMITH_DEVICE": "", "CUDA_VISIBLE_DEVICES": "", "HIP_VISIBLE_DEVICES": "-1"}
    Path("list").write_text("activ -n 1 -c 2 -H 4 -W 4 -F 1")
    for line in ["tune list", "selftest --quick"]:
        assert "--device sim" in cli(line, status=3, **no_gpu).stderr
    assert [path.name for path in Path().iterdir()] == ["list"]
    for option in ["--compile-only", "--device sim", "--timing"]:
        cli(f"tune list {option}", **no_gpu)
