#pragma once

#include <functional>
#include <memory>

#include "sim/core/integers.hpp"
#include "sim/harness.hpp"
#include "sim/timing/result.hpp"

namespace warpsmith::sim::timing {

// Every kernel takes (int* data, int n).
const std::string& kernels_ptx();

// An eighth of an H100, so that small grids fill it.
inline Settings small_gpu() {
  Settings settings;
  Hardware& hardware = settings.hardware;
  hardware.sm_count = 16;
  hardware.l2_bytes = 4 << 20;
  hardware.l2_slices = 10;
  hardware.l2_read_bytes_per_cycle = 900;
  hardware.l2_write_bytes_per_cycle = 500;
  hardware.dram_gigabytes_per_second = 300;
  hardware.launch_cycles = 0;
  return settings;
}

class Rig : public Bench {
 public:
  static constexpr int kWords = 1 << 22;

  explicit Rig(const Settings& settings = small_gpu(), std::string_view checks = "none",
               int threads = 0)
      : Bench(kernels_ptx(), checks, threads),
        big(static_cast<int*>(
            machine.memory().allocate(kWords * sizeof(int), MemoryKind::kManaged, "big"))) {
    machine.set_timing(std::make_shared<Settings>(settings));
  }

  LaunchTiming time(std::string_view kernel, const Launch& launch, int n = 0) {
    const LaunchResult result = run(kernel, launch, n, big);
    if (!result.reports.empty()) throw std::runtime_error(result.reports[0].message);
    return *result.timing;
  }
  double cycles(std::string_view kernel, const Launch& launch, int n = 0) {
    return static_cast<double>(time(kernel, launch, n).cycles);
  }
  // What one more trip of its loop costs.
  double cycles_per_trip(std::string_view kernel, const Launch& launch) {
    constexpr int kTrips = 64;
    cycles(kernel, launch, 2 * kTrips);
    return (cycles(kernel, launch, 2 * kTrips) - cycles(kernel, launch, kTrips)) / kTrips;
  }

  int* big;
};

inline double stalls_of(const LaunchTiming& timing, Stall why) {
  return static_cast<double>(timing.stalls[static_cast<int>(why)]);
}

}  // namespace warpsmith::sim::timing
