// Most fast kernels have 32-bit offsets. This solver cuts a problem with a larger tensor into
// slices of its batch, its groups or its images, and gives each to the best solver for that slice.
#pragma once

#include <map>

#include "ops/conv/problem.hpp"

namespace warpsmith::conv {

class Sliced {
 public:
  // With room for a slice's offsets to pass through the padding.
  static constexpr std::int64_t kMostBytes = (std::int64_t{1} << 31) - (1 << 26);

  // A slice's tensors span at most `most_bytes`, as far as cuts can make them.
  static Refusal refusal(const Spec& spec, const DeviceInfo& device, std::int64_t most_bytes);
  Sliced(const Spec& spec, const DeviceInfo& device, std::int64_t most_bytes);

  double estimate_us(const Config& config) const;
  Recipe build(const Config& config) const;

 private:
  struct Slice {
    Spec spec;
    std::array<std::int64_t, 3> offsets{};  // In elements, by kX, kW and kY.
    std::int64_t first_channel = 0;         // Of the result.
  };

  void add(const Slice& slice);
  std::map<int, BufferRef> operands_of(const Slice& slice) const;

  static Slice of_batch(Slice slice, std::int64_t first, std::int64_t count);
  static Slice of_groups(Slice slice, std::int64_t first, std::int64_t count);
  static Slice of_axis(Slice slice, int index, std::int64_t first, std::int64_t count);

  const Spec& spec_;
  const DeviceInfo& device_;
  std::int64_t most_bytes_;
  std::vector<Slice> slices_;
};

}  // namespace warpsmith::conv
