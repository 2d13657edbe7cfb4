// Counts, on the simulator, the main loop of the default config of each ResNet-50 training layer
// with 128 channels or more, in fp16 and both layouts. Prints a CSV table, and fails if a kernel
// spills, has a bank conflict there, or issues for more than half of its MFMAs' cycles.
// `bench/run amd counts` saves the table.
#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <span>

#include "core/error.hpp"
#include "core/files.hpp"
#include "core/tensor.hpp"
#include "core/text.hpp"
#include "ops/conv/problem.hpp"
#include "ops/operations.hpp"
#include "sim/amdgpu/counts/counts.hpp"
#include "tune/choose.hpp"
#include "tune/executable.hpp"

namespace warpsmith {
namespace {

Problems layers_of(const std::string& suite) {
  constexpr std::string_view kStart = "MIOpenDriver conv";
  const std::string text = read_file(suite, 1 << 24);
  Problems layers;
  std::string_view group;
  for (const std::string_view line : split(text, '\n')) {
    if (line.starts_with("## ")) group = trim(line.substr(3));
    if (group != "resnet50-train" || !line.starts_with(kStart)) continue;
    for (const char* layout : {"NHWC", "NCHW"}) {
      for (const auto& problem : parse_problems(
               fmt::format("convfp16{0} --in_layout {1} --fil_layout {1} --out_layout {1}",
                           line.substr(kStart.size()), layout))) {
        const conv::Spec& spec = dynamic_cast<const conv::ConvProblem&>(*problem).spec();
        if (std::min(spec.c, spec.k) >= 128) layers.push_back(problem);
      }
    }
  }
  if (layers.empty()) throw bad_input("{} has no such layers in a group resnet50-train", suite);
  return layers;
}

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

bool passes(const std::string& model, const Problem& problem) {
  Device& device = open_device("sim:" + model);
  const Candidate best = list_candidates(problem, device.info()).front();
  fmt::print("{},\"{}\",\"{}\",", model, problem.text(), best.text());
  if (!best.solver->identity().name.starts_with("mfma")) {
    fmt::print(",,,,,,\n");
    return false;
  }
  const auto kernel =
      count_first_block(device, problem, best.solver->recipe(problem, device.info(), best.config));
  const sim::amdgpu::WorkCounts& loop = kernel.main_loop;
  fmt::print("{},{},{:g},{},{},{},{:.3f}\n", kernel.occupancy.registers,
             kernel.occupancy.spilled_registers, kernel.occupancy.waves_per_simd,
             loop.lds_conflict_cycles, loop.mfma_cycles, loop.issue_cycles,
             1.0 * loop.issue_cycles / loop.mfma_cycles);
  std::fflush(stdout);
  return kernel.occupancy.spilled_registers == 0 && loop.lds_conflict_cycles == 0 &&
         2 * loop.issue_cycles <= loop.mfma_cycles;
}

}  // namespace
}  // namespace warpsmith

int main(int count, char** words) try {
  using namespace warpsmith;
  if (count < 3) throw bad_input("usage: mfma_counts SUITE MODEL...");
  const Problems layers = layers_of(words[1]);
  fmt::print(
      "model,problem,config,registers,spills,waves_per_simd,lds_conflict_cycles,mfma_cycles,"
      "issue_cycles,issue_share\n");
  int failures = 0;
  for (const char* model : std::span(words, count).subspan(2)) {
    for (const auto& layer : layers) failures += !passes(model, *layer);
  }
  fmt::print(stderr, "{} of {} failed\n", failures, layers.size() * (count - 2));
  return failures == 0 ? 0 : 1;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 3;
}
