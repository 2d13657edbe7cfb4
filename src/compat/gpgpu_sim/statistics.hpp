// The statistics that GPGPU-Sim prints after each kernel, in the forms that scripts match.
#pragma once

#include <string>

#include "sim/statistics/timed_launch.hpp"

namespace warpsmith::gpgpu_sim {

class GpgpuLines {
 public:
  // Most counters run on from the launches before. `host_seconds` is since the first began.
  std::string after(const sim::TimedLaunch& launch, double host_seconds);

 private:
  sim::timing::LaunchTiming total_;
  double occupied_cycles_ = 0;
  std::int64_t launches_ = 0;
};

}  // namespace warpsmith::gpgpu_sim
