"""The kernels of Python's frameworks under `warpsmith sim`, with no variable set."""

import importlib.util
import json
import sys
from pathlib import Path

import pytest

from conftest import ROOT


def needs(package):
    return pytest.mark.skipif(not importlib.util.find_spec(package), reason=f"needs {package}")


SCRIPT = """
import torch, triton, triton.language as tl

@triton.jit
def copy(x, y):
    at = tl.arange(0, 128)
    tl.store(y + at, tl.load(x + at, mask=at < 100))

@triton.jit
def transpose(x, y, n):
    tiles = tl.make_tensor_descriptor(x, [n, n], [n, 1], [32, 32])
    results = tl.make_tensor_descriptor(y, [n, n], [n, 1], [32, 32])
    i, j = tl.program_id(0) * 32, tl.program_id(1) * 32
    results.store([j, i], tiles.load([i, j]).T)

triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda"))
x = torch.randn(48, 48).bfloat16()
y = torch.empty_like(x, device="cuda")
transpose[(2, 2)](x.cuda(), y, 48)
assert torch.equal(y.cpu(), x.T)

copy[(1,)](torch.ones(100).cuda(), torch.empty(100, device="cuda"))
"""


@needs("triton")
def test_the_example_passes_every_check(cli, tmp_path):
    example = ROOT / "examples/test_triton_kernel.py"
    command = f"sim --check all --json -- {sys.executable} -m pytest -p no:cacheprovider"
    result = cli(command, example, TRITON_CACHE_DIR=str(tmp_path / "users"))
    summary = json.loads(result.stdout.splitlines()[-1])
    assert (summary["launches"], summary["reports"]) == (3, [])
    assert not (tmp_path / "users").exists()


@needs("triton")
def test_descriptors_work_and_a_missing_mask_is_found_at_its_line(cli):
    Path("script.py").write_text(SCRIPT)
    result = cli(f"sim --check all --json -- {sys.executable} script.py", status=1)
    summary = json.loads(result.stdout.splitlines()[-1])
    assert summary["launches"] == 2
    [report] = summary["reports"]
    assert report["defect"] == "out-of-bounds"
    [place] = report["sites"][0]["source"]
    assert (Path(place["file"]).name, place["line"]) == ("script.py", 7)


TUNED = """
import torch, triton, triton.language as tl

@triton.autotune([triton.Config({"BLOCK": size}) for size in (64, 256)], key=[])
@triton.jit
def double(x, y, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + at, tl.load(x + at) * 2 + 1)

x, y = torch.randn(512), torch.empty(512, device="cuda")
double[lambda config: (512 // config["BLOCK"],)](x.cuda(), y)
assert torch.equal(y.cpu(), x * 2 + 1)
for own_kernel in y.sum, y.exp:
    try:
        own_kernel()
    except RuntimeError:
        pass
"""


@needs("triton")
def test_the_autotuner_runs_each_config_once_and_a_wheels_own_kernels_get_one_message(cli):
    Path("script.py").write_text(TUNED)
    result = cli(f"sim --gpu rtx5090 --json -- {sys.executable} script.py", status=2)
    summary = json.loads(result.stdout.splitlines()[-1])
    assert (summary["launches"], summary["program_status"]) == (3, 0)
    [refusal] = summary["refusals"]
    assert "install conda-forge's build" in refusal


@needs("cupy")
def test_cupy_computes_and_its_pool_hides_no_overrun(cli):
    Path("script.py").write_text("""
import cupy
x = cupy.arange(100, dtype="float32")
assert (x * 2).sum() == 9900
code = 'extern "C" __global__ void clear(float* x) { x[threadIdx.x] = 0; }'
cupy.RawKernel(code, "clear")((1,), (101,), (x,))
""")
    result = cli(f"sim --check all --json -- {sys.executable} script.py", status=1)
    [report] = json.loads(result.stdout.splitlines()[-1])["reports"]
    assert (report["defect"], report["sites"][0]["kernel"]) == ("out-of-bounds", "clear")


@needs("cuda")
def test_the_stripped_runtime_of_nvidias_bindings_is_replaced(cli):
    script = "from cuda.bindings import runtime; print(runtime.cudaGetDeviceCount()[1])"
    assert cli(f"sim -- {sys.executable} -c '{script}'").stdout == "1\n"


def test_the_users_own_sitecustomize_still_runs(cli, tmp_path):
    Path("sitecustomize.py").write_text("mark = 7")
    script = "import sitecustomize; print(sitecustomize.mark)"
    assert cli(f"sim -- {sys.executable} -c '{script}'", PYTHONPATH=str(tmp_path)).stdout == "7\n"
