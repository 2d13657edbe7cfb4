"""The timing model's outputs, through the command and the package."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from conftest import BUILD, ROOT

CONV = "convfp16 -n 2 -c 64 -H 8 -W 8 -k 64 -y 3 -x 3 -p 1 -q 1 -F 1"
NHWC = "--in_layout NHWC --fil_layout NHWC --out_layout NHWC"
TOPK = "topk --shape 64x256 -k 4"
SMALL_CONFIG = ROOT / "fuzz/seeds/machine/gpgpusim"
PROGRAM = """
#include <cstdio>
__global__ void twice(const float* x, float* y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (threadIdx.x < 96) y[i] = 2 * x[i];
}
int main() {
  float *x, *y, ms;
  cudaEvent_t before, after;
  cudaMalloc(&x, 1 << 20), cudaMalloc(&y, 1 << 20);
  cudaEventCreate(&before), cudaEventCreate(&after);
  cudaEventRecord(before);
  for (int i = 0; i < 2; ++i) twice<<<2048, 128>>>(x, y);
  cudaEventRecord(after), cudaEventSynchronize(after);
  cudaEventElapsedTime(&ms, before, after);
  printf("events %.9f", ms);
}
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    if not shutil.which("nvcc"):
        pytest.skip("nvcc is not on PATH")
    folder = tmp_path_factory.mktemp("timing")
    (folder / "twice.cu").write_text(PROGRAM)
    command = "nvcc -cudart shared -lineinfo -arch=compute_80 twice.cu -o twice"
    subprocess.run(command.split(), cwd=folder, check=True)
    return folder / "twice"


def launches(result):
    return json.loads(result.stdout.splitlines()[-1])["timing"]


def statistic(result, name):
    return re.findall(rf"^\s*{re.escape(name)}\s*=\s*(.*)", result.stdout, re.MULTILINE)


def test_a_program_gets_statistics_json_and_a_table(cli, program):
    result = cli("sim --timing --json --", program)
    first, second = launches(result)
    cycles = [first["cycles"], second["cycles"]]
    assert statistic(result, "kernel_name") == ["_Z5twicePKfPf"] * 2
    assert statistic(result, "kernel_launch_uid") == ["1", "2"]
    assert statistic(result, "gpu_sim_cycle") == [str(each) for each in cycles]
    assert statistic(result, "gpu_tot_sim_cycle")[1] == str(sum(cycles))
    assert statistic(result, "gpu_tot_issued_cta") == ["2048", "4096"]
    assert float(statistic(result, "gpu_ipc")[0]) == pytest.approx(first["ipc"], abs=1e-3)
    sectors = 2048 * 96 * 4 // 32
    assert statistic(result, "gpgpu_n_load_insn")[0] == str(2048 * 96)
    assert statistic(result, "L2_cache_stats_breakdown[GLOBAL_ACC_W][TOTAL_ACCESS]")[0] == str(
        sectors
    )
    assert first["dram_reads"] >= sectors and second["dram_reads"] == 0
    assert re.search(rf"^ +{sum(cycles)} +[\d.]+ +2 .* twice$", result.stderr, re.MULTILINE)
    assert re.search(r"of stalls at \S*twice.cu:5, for global memory", result.stderr)
    milliseconds = float(re.search(r"events ([\d.]+)", result.stdout)[1])
    seconds = first["simulated_seconds"] + second["simulated_seconds"]
    assert milliseconds == pytest.approx(1000 * seconds, rel=1e-3)


def test_cold_caches_and_sampling(cli, program):
    result = cli("sim --timing --cold-caches --no-statistics --json --", program)
    first, second = launches(result)
    assert first["cycles"] == second["cycles"] and not first["sampled"]
    assert "gpu_sim_cycle" not in result.stdout
    result = cli("sim --timing --gpu h100-2sm --sample 1000 --json --", program)
    assert launches(result)[0]["sampled"] and "extrapolated" in result.stderr
    assert statistic(result, "warpsmith_sampled_blocks")


def test_the_timeline_has_every_block_within_its_kernel(cli, program):
    cli("sim --timeline trace.json --", program)
    spans = [event for event in json.loads(Path("trace.json").read_text()) if event["ph"] == "X"]
    assert [span["name"] for span in spans if span["cat"] == "kernel"] == ["twice"] * 2
    assert len(spans) == 2 + 2 * 2048
    ends = {}
    for span in sorted(spans, key=lambda span: (span["ts"], span["dur"])):
        assert span["ts"] >= ends.get(span["tid"], 0) - 1e-6
        ends[span["tid"]] = span["ts"] + span["dur"]
    assert max(ends.values()) == pytest.approx(ends[spans[0]["tid"]])


def test_a_config_is_found_in_the_working_directory(cli, program):
    shutil.copy(SMALL_CONFIG, "gpgpusim.config")
    result = cli("sim --timing --json -- sh -c 'cd /; $0; $0'", program)
    assert [each["simulated_gpu"].split("/")[1] for each in launches(result)] == [
        "gpgpusim.config"
    ] * 4
    assert result.stderr.count("-visualizer_enabled") == 1
    assert "gpgpusim" not in cli("sim --timing --gpu a100 --", program).stderr
    assert "gpgpusim" not in cli("sim --", program).stderr
    Path("functional").write_text("-config gpgpusim.config -gpgpu_ptx_sim_mode 1")
    assert "gpu_sim_cycle" not in cli("sim --config functional --", program).stdout


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("sim --config absent -- true", "'absent' does not exist"),
        ("sim --config bad -- true", "bad:2: -gpgpu_n_mem is '0'"),
        ("sim --config bad --gpu a100 -- true", "give one"),
        ("sim --timing --gpu v100 -- true", "'v100' is unknown"),
        ("sim --timing --sample -1 -- true", "--sample is -1"),
        ("sim --cold-caches -- true", "need --timing"),
        ("sim --timeline absent/trace.json -- true", "cannot be written"),
        (f"{TOPK} --timing --device cuda", "are for the simulator"),
        (f"{TOPK} --config bad", "bad:2: "),
    ],
)
def test_bad_requests_are_refused(cli, line, message):
    Path("bad").write_text("-gpgpu_n_clusters 2\n-gpgpu_n_mem 0\n")
    assert message in cli(line, status=2).stderr


@pytest.mark.parametrize(
    "line", [f"{CONV} {NHWC} -t 1", TOPK, "softmax -n 4 -c 100 -H 1 -W 1 -F 1"]
)
def test_an_operation_is_timed_without_its_checks(cli, line):
    (row,) = cli(f"{line} --timing --json").objects()
    assert 1 <= len(row["timing"]) <= 2 and row.get("time_us") is None
    seconds = sum(launch["simulated_seconds"] for launch in row["timing"])
    assert row["simulated_time_us"] == pytest.approx(1e6 * seconds)
    text = cli(f"{line} --timing").stdout
    assert f" {row['timing'][0]['cycles']} " in text and "GPU Kernel" not in text
    (listed,) = cli("run - --timing --no-verify --json", stdin=row["problem"]).objects()
    assert listed["simulated_time_us"] == pytest.approx(row["simulated_time_us"], rel=0.1)


def test_the_plain_simulator_is_the_one_that_sim_was_given(cli):
    result = cli(
        "sim --timing --gpu a100 --json --",
        BUILD / "bin/warpsmith",
        *TOPK.split(),
        "--device",
        "sim",
    )
    assert {each["simulated_gpu"] for each in launches(result)} == {"NVIDIA A100-SXM4-80GB"}


def test_solvers_suit_the_machine(cli):
    (row,) = cli(f"{CONV} {NHWC} --json --config", SMALL_CONFIG).objects()
    assert row["solver"].startswith("portable") and row["verified"]
    Path("cramped").write_text("shared_bytes_per_sm = 100 KiB")
    (row,) = cli(f"{CONV} {NHWC} --json --config cramped").objects()
    assert row["solver"].startswith("mma") and row["verified"]
    Path("roomy").write_text("shared_bytes_per_sm = 1 MiB")
    (row,) = cli(f"{CONV} {NHWC} --json --config roomy").objects()
    assert row["solver"].startswith("hopper") and row["verified"]
    Path("narrow").write_text("threads_per_sm = 256")
    (row,) = cli(f"{CONV} {NHWC} --json --config narrow").objects()
    assert row["verified"] and all(launch["block"][0] <= 256 for launch in row["timing"])


def test_tuning_ranks_by_cycles(cli):
    problem = "topk --shape 64x256 -k 16"  # No two solvers tie within a record's rounding.
    result = cli("tune - --device sim --timing --json", stdin=problem)
    (row,) = result.objects()
    cycles = [each["cycles"] for each in row["ranking"]]
    assert len(cycles) > 1 and cycles == sorted(cycles) and "time_us" not in row
    (chosen,) = cli(f"{problem} --timing --json").objects()
    assert (chosen["solver"], chosen["config"]) == (row["solver"], row["config"])
    assert sum(launch["cycles"] for launch in chosen["timing"]) == pytest.approx(
        cycles[0], rel=0.05
    )


def test_the_package_reports_at_exit(tmp_path):
    script = "import numpy, warpsmith; warpsmith.topk(numpy.ones((64, 256), 'float32'), 4)"
    settings = {"WARPSMITH_SIM_TIMING": "1", "WARPSMITH_SIM_TIMELINE": "trace.json"}
    environment = {**os.environ, **settings, "PYTHONPATH": str(BUILD / "python")}
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and done.stdout == ""
    assert "Simulated timing on NVIDIA H100" in done.stderr
    assert any(
        event.get("cat") == "block" for event in json.loads((tmp_path / "trace.json").read_text())
    )


def test_what_describe_writes_is_the_same_gpu(cli):
    Path("written").write_text(cli("sim --describe --set sm_count=7 --config", SMALL_CONFIG).stdout)
    again = cli("sim --describe --gpu ./written").stdout
    assert "sm_count = 7\n" in again
    assert again.splitlines()[1:] == Path("written").read_text().splitlines()[1:]
