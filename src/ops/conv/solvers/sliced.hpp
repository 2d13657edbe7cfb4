// The solvers that cut a problem into slices, and give each to the best solver for that slice.
#pragma once

#include <map>

#include "ops/conv/problem.hpp"
#include "tune/delegate.hpp"

namespace warpsmith::conv {

struct Slice {
  Spec spec;
  std::array<std::int64_t, 3> offsets{};  // In elements, by kX, kW and kY.
  std::int64_t first_channel = 0;         // Of the result.
};

// A planner (tune/planner.hpp) but for the cutting.
class Slices {
 public:
  double estimate_us(const Config& config) const;
  Recipe build(const Config& config) const;

 protected:
  Slices(const Spec& spec, const DeviceInfo& device) : spec_(spec), device_(device) {}

  static Refusal epilogue_refusal(const Spec& spec);
  Slice whole() const;

  std::vector<Slice> slices_;

 private:
  // Calls visit(slice, problem, delegate) for each in turn.
  template <class Visit>
  void for_each_slice(Visit visit) const;
  std::map<int, BufferRef> operands_of(const Slice& slice) const;

  const Spec& spec_;
  const DeviceInfo& device_;
};

// Most fast kernels have 32-bit offsets. This cuts the batch, the groups or the images.
class SmallSlices : public Slices {
 public:
  // With room for a slice's offsets to pass through the padding.
  static constexpr std::int64_t kMostBytes = (std::int64_t{1} << 31) - (1 << 26);

  // A slice's tensors span at most `most_bytes`, as far as cuts can make them.
  static Refusal refusal(const Spec& spec, const DeviceInfo& device, std::int64_t most_bytes);
  SmallSlices(const Spec& spec, const DeviceInfo& device, std::int64_t most_bytes);

 private:
  void add(const Slice& slice, std::int64_t most_bytes);
};

// TMA ends a box with zeros only at a tensor's edge, so a group of any width is a tensor here.
class GroupSlices : public Slices {
 public:
  static Refusal refusal(const Spec& spec, const DeviceInfo& device);
  GroupSlices(const Spec& spec, const DeviceInfo& device);
};

}  // namespace warpsmith::conv
