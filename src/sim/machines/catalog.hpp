// The GPUs that can be simulated: those that are shipped, and those that files describe.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sim/core/gpu_model.hpp"
#include "sim/ptx/target.hpp"

namespace warpsmith::sim {

// A name such as "h100", which the empty name also is; a suffix sets the number of SMs, as in
// "h100-4sm". Any other name is the path of a description, or of another simulator's config.
GpuModel find_gpu_model(std::string_view name);

struct GpuFile {
  GpuModel model;
  bool asks_for_timing = true;       // False for a config in functional mode.
  std::vector<std::string> ignored;  // Its options that mean nothing here.
  bool is_foreign = false;  // It is or builds on such a config, so programs have an H100's limits.
};
GpuFile read_gpu_file(const std::string& path, int depth = 0);
bool is_shipped_gpu(std::string_view name);
// The name of one that runs such PTX; empty if none does.
std::string_view shipped_gpu_for(ptx::CodeTarget target);

}  // namespace warpsmith::sim
