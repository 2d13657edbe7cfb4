"""PyTorch's CUDA build, CuPy and Numba under `warpsmith sim`. `make test-frameworks` runs these."""

import json
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
BUILD = HERE.parents[1] / "build"


def simulate(environment, program, options="--gpu rtx5090 --check all", status=0):
    script, *arguments = program.split()
    command = [BUILD / "bin/warpsmith", "sim", "--json", *options.split(), "--"]
    command += [BUILD / environment / "bin/python", HERE / "programs" / script, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def run_torch(cases, *options, **keywords):
    return simulate("conda-torch", f"torch_cases.py {cases}", *options, **keywords)


@pytest.mark.parametrize(
    "cases",
    [
        "convolutions fused_convolution mixed_precision",
        "recurrence gradcheck",
        "graph memory_statistics",
        "compiled",
    ],
)
def test_pytorch_agrees_with_the_cpu_under_every_check(cases):
    assert run_torch(cases)["reports"] == []


def test_transformers_agree_with_the_cpu():
    run_torch(
        "transformer attention", f"--gpu rtx5090 --check --suppress {HERE}/pytorch.suppressions"
    )


def test_timing_lists_pytorchs_kernels():
    timing = run_torch("convolutions", "--gpu rtx5090 --timing --no-statistics")["timing"]
    assert "max_pool_forward_nchw" in json.dumps(timing)


def test_an_overrun_that_a_pool_would_hide_is_found_by_default():
    summary = run_torch("overrun", "--gpu rtx5090", status=1)
    assert summary["program_status"] == 0
    found = [(report["defect"], report["sites"][0]["kernel"]) for report in summary["reports"]]
    assert found == [("out-of-bounds", "set100(float*)"), ("out-of-bounds", "set128(float*)")]


def test_freeing_a_tensor_hides_no_race_between_streams():
    [report] = run_torch("unordered_streams", status=1)["reports"]
    assert report["defect"] == "stream-race"


def test_newer_ptx_does_not_run_as_an_h100():
    [refusal] = run_torch("convolutions", "", status=2)["refusals"]
    assert refusal.endswith("use --gpu rtx5090")


def test_cupy_agrees_with_numpy():
    assert simulate("cupy-numba", "cupy_cases.py", "--gpu rtx5090")["launches"] > 0


@pytest.mark.parametrize("gpu", ["h100", "rtx5090"])
def test_numba_agrees_with_numpy(gpu):
    assert simulate("cupy-numba", "numba_cases.py", f"--gpu {gpu} --check all")["launches"] == 1
