// The solver of kernels/boxes.cu, which takes every norm with no pooling.
#pragma once

#include "ops/nn/norm/launch.hpp"

namespace warpsmith::nn {

class BoxPlanner {
 public:
  static Refusal refusal(const NormProblem& problem, const DeviceInfo& device);
  BoxPlanner(const NormProblem& problem, const DeviceInfo& device);

  double estimate_us(const Config& config) const;
  Recipe build(const Config& config) const;
  // Writes a forward pass's mask, from the statistics that an earlier launch saved.
  Launch mask_launch() const;

 private:
  Launch launch(const char* entry, std::int64_t blocks) const;

  const NormProblem& problem_;
  const DeviceInfo& device_;
  BoxParams params_{};
};

}  // namespace warpsmith::nn
