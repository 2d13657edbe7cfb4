#pragma once

#include <string>

namespace warpsmith::sim::ptx {

// The GPUs that some code was compiled for.
struct CodeTarget {
  enum class Reach { kAllLater, kFamily, kExact };  // As sm_100, sm_100f and sm_100a.

  bool runs_on(int gpu_capability) const {
    if (reach == Reach::kExact) return capability == gpu_capability;
    return capability <= gpu_capability &&
           (reach == Reach::kAllLater || capability / 10 == gpu_capability / 10);
  }

  std::string name() const {
    return "sm_" + std::to_string(capability) +
           (reach == Reach::kExact    ? "a"
            : reach == Reach::kFamily ? "f"
                                      : "");
  }

  auto operator<=>(const CodeTarget&) const = default;

  int capability = 0;
  Reach reach = Reach::kAllLater;
};

}  // namespace warpsmith::sim::ptx
