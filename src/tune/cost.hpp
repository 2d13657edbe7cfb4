// What cost models are made of: constants that bench/fit.py refits, and the terms that they share.
#pragma once

#include <cstdint>
#include <source_location>
#include <span>

#include "device/device_info.hpp"

namespace warpsmith {

// A positive constant of a cost model, declared at namespace scope and on one line:
//   const Fitted kStepClocks{14.1};
// The fitter knows it by that line, whose number it rewrites. Which configs a solver accepts must
// not depend on one.
class Fitted {
 public:
  explicit Fitted(double value, std::source_location place = std::source_location::current());
  Fitted(const Fitted&) = delete;
  Fitted& operator=(const Fitted&) = delete;

  operator double() const { return value_; }

  // For the fitter alone, while no other thread plans.
  static std::span<const Fitted* const> all();
  const std::source_location& place() const { return place_; }
  void try_value(double value) const { value_ = value; }

 private:
  mutable double value_;
  std::source_location place_;
};

namespace cost {

// What a launch adds to its kernel's own time, where a model has no fitted figure.
inline constexpr double kLaunchUs = 2;

// The time of activities that overlap, but never perfectly: a soft maximum.
double overlapped(double a, double b, double c = 0);
// The same for a pipeline that keeps each of them fed, which comes nearer to the maximum.
double pipelined(double a, double b);

double clocks_per_us(const DeviceInfo& device);
inline double memory_us(const DeviceInfo& device, double bytes) {
  return bytes / device.memory_bytes_per_us;
}

// What a block takes of an SM.
struct BlockUse {
  std::int64_t shared_bytes = 0;
  std::int64_t threads = 0;
  std::int64_t registers = 0;  // Of each thread; 0 if `most` stands for them.
  std::int64_t most = 32;      // The kernel's launch bound.
};

// The blocks that an SM holds at once; 0 if not even one fits.
std::int64_t resident_blocks(const DeviceInfo& device, const BlockUse& block);

// The SMs that clusters of this many blocks can fill, a multiple of it.
std::int64_t usable_sms(const DeviceInfo& device, std::int64_t cluster);
// The blocks of a grid that its busiest SM runs.
std::int64_t blocks_per_sm(const DeviceInfo& device, std::int64_t blocks, std::int64_t cluster = 1);

}  // namespace cost
}  // namespace warpsmith
