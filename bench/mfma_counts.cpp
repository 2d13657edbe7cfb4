// mfma_counts MODEL < LIST: counts, on the simulator, the main loop of the default config of each
// problem, and prints a CSV table. `bench/run amd counts` chooses the problems and judges the
// counts.
#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <iostream>

#include "core/error.hpp"
#include "core/tensor.hpp"
#include "ops/operations.hpp"
#include "sim/amdgpu/counts/counts.hpp"
#include "tune/choose.hpp"
#include "tune/executable.hpp"

namespace warpsmith {
namespace {

// Only the first block runs: every block has the same loop, and the first the longest.
sim::amdgpu::KernelCounts count_first_block(Device& device, const Problem& problem, Recipe recipe) {
  std::erase_if(recipe.launches,
                [](const Launch& launch) { return launch.kernel.entry != "mfma_gemm"; });
  recipe.launches.at(0).shape.grid = {1};
  const Executable executable(device, problem, recipe);
  // Zeros in give zeros out, so all the tensors can share one buffer.
  static DeviceBuffer zeros;
  std::int64_t bytes = executable.workspace_bytes();
  for (const Operand& operand : problem.operands())
    bytes = std::max(bytes, span_bytes(operand.desc));
  if (bytes > zeros.bytes()) {
    zeros = DeviceBuffer(device, bytes, "zeros");
    device.fill(zeros.data(), 0, bytes, nullptr);
  }
  const std::vector<void*> pointers(problem.operands().size(), zeros.data());
  const auto run = [&] { executable.run({pointers, zeros.data(), zeros.bytes()}); };
  return sim::amdgpu::count_work(run).at(0);
}

// The counts are left empty where the default uses no matrix cores.
void print_row(Device& device, const Problem& problem) {
  const Candidate best = list_candidates(problem, device.info()).front();
  fmt::print("\"{}\",\"{}\",", problem.text(), best.text());
  if (!best.solver->identity().name.starts_with("mfma")) {
    fmt::print(",,,,,\n");
    return;
  }
  const auto kernel =
      count_first_block(device, problem, best.solver->recipe(problem, device.info(), best.config));
  const sim::amdgpu::WorkCounts& loop = kernel.main_loop;
  fmt::print("{},{},{:g},{},{},{}\n", kernel.occupancy.registers,
             kernel.occupancy.spilled_registers, kernel.occupancy.waves_per_simd,
             loop.lds_conflict_cycles, loop.mfma_cycles, loop.issue_cycles);
  std::fflush(stdout);
}

}  // namespace
}  // namespace warpsmith

int main(int count, char** words) try {
  using namespace warpsmith;
  if (count != 2) throw bad_input("usage: mfma_counts MODEL < LIST");
  Device& device = open_device(fmt::format("sim:{}", words[1]));
  fmt::print(
      "problem,config,registers,spills,waves_per_simd,lds_conflict_cycles,mfma_cycles,"
      "issue_cycles\n");
  for (std::string line; std::getline(std::cin, line);) {
    for (const auto& problem : parse_problems(line)) print_row(device, *problem);
  }
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 3;
}
