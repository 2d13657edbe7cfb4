#include "ops/conv/solvers/sliced.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "core/tensor.hpp"
#include "ops/conv/layout.hpp"
#include "tune/planner.hpp"

namespace warpsmith::conv {
namespace {

constexpr std::size_t kMostSlices = 256;
constexpr double kOverlapUs = 0.5;  // A slice starts while the one before it ends.

std::int64_t span_of(const Spec& spec, OperandIndex tensor) {
  return span_bytes(describe(spec, tensor));
}

OperandIndex larger_image(const Spec& spec) {
  return span_of(spec, kX) > span_of(spec, kY) ? kX : kY;
}

Slice of_batch(Slice slice, std::int64_t first, std::int64_t count) {
  slice.offsets[kX] += first * slice.spec.x.outer;
  slice.offsets[kY] += first * slice.spec.y.outer;
  slice.spec.batch = count;
  return slice;
}

Slice of_groups(Slice slice, std::int64_t first, std::int64_t count) {
  Spec& spec = slice.spec;
  slice.offsets[kX] += first * spec.c * spec.x.channel;
  slice.offsets[kW] += first * spec.k * spec.w.outer;
  slice.offsets[kY] += first * spec.k * spec.y.channel;
  if (spec.epilogue.uses_channels())
    slice.first_channel += first * (spec.result() == kY ? spec.k : spec.c);
  spec.groups = count;
  return slice;
}

// `first` and `count` are of dx in backward data, and otherwise of y. The other tensor's slice has
// all that those meet.
Slice of_axis(Slice slice, int index, std::int64_t first, std::int64_t count) {
  Axis& axis = slice.spec.axes[index];
  const std::int64_t last = first + count - 1;
  std::int64_t first_in = first, last_in = last, first_out = first, last_out = last;
  if (slice.spec.pass == Pass::kBackwardData) {
    first_out = std::clamp<std::int64_t>(
        floor_div(first + axis.pad - axis.window() + 1, axis.stride), 0, axis.out - 1);
    last_out = std::clamp((last + axis.pad) / axis.stride, first_out, axis.out - 1);
  } else {
    first_in = std::max<std::int64_t>(first * axis.stride - axis.pad, 0);
    last_in = std::min(last * axis.stride - axis.pad + axis.window(), axis.in) - 1;
  }
  slice.offsets[kX] += first_in * slice.spec.x.spatial[index];
  slice.offsets[kY] += first_out * slice.spec.y.spatial[index];
  axis.pad += first_in - first_out * axis.stride;
  axis.in = last_in - first_in + 1;
  axis.out = last_out - first_out + 1;
  return slice;
}

Slice realigned(Slice slice) {
  const auto [x, w, y] = slice.offsets;
  for (const std::int64_t offset : {x, w, y, slice.first_channel}) {
    slice.spec.alignment = std::gcd(slice.spec.alignment, offset * size_of(slice.spec.dtype));
  }
  return slice;
}

}  // namespace

Refusal SmallSlices::refusal(const Spec& spec, const DeviceInfo& device, std::int64_t most_bytes) {
  if (const std::int64_t bytes = span_of(spec, larger_image(spec)); bytes <= most_bytes) {
    return fmt::format("x and y span up to {} bytes; it cuts those over {}", bytes, most_bytes);
  }
  if (Refusal refusal = epilogue_refusal(spec)) return refusal;
  const std::size_t slices = SmallSlices(spec, device, most_bytes).slices_.size();
  if (slices == 1) return "no cut that leaves each sum exact in fp32 makes the tensors smaller";
  if (slices > kMostSlices) return fmt::format("it would take over {} slices", kMostSlices);
  return {};
}

SmallSlices::SmallSlices(const Spec& spec, const DeviceInfo& device, std::int64_t most_bytes)
    : Slices(spec, device) {
  add(whole(), most_bytes);
}

// Halves the larger tensor's outermost dimension until it is small enough.
void SmallSlices::add(const Slice& slice, std::int64_t most_bytes) {
  const Spec& spec = slice.spec;
  const OperandIndex image = larger_image(spec);
  const TensorDesc desc = describe(spec, image);
  int dim = 0;
  for (int d = 1; d < 5; ++d) {
    if (desc.strides[d] * (desc.shape[d] - 1) > desc.strides[dim] * (desc.shape[dim] - 1)) dim = d;
  }
  const bool counts_x = spec.pass == Pass::kBackwardData;
  const std::int64_t count = dim == 0   ? spec.batch
                             : dim == 1 ? spec.groups
                             : counts_x ? spec.axes[dim - 2].in
                                        : spec.axes[dim - 2].out;
  // The slices of a weight gradient's sum add up in dw, which must not round them.
  const bool cuts_sum = spec.pass == Pass::kBackwardWeights && dim != 1;
  const auto cut = [&](std::int64_t first, std::int64_t length) {
    Slice part = dim == 0   ? of_batch(slice, first, length)
                 : dim == 1 ? of_groups(slice, first, length)
                            : of_axis(slice, dim - 2, first, length);
    if (cuts_sum && first > 0) part.spec.epilogue.beta = 1;
    return realigned(part);
  };
  // A multiple of 8 keeps the second half aligned.
  const std::int64_t half = count < 32 ? count / 2 : round_up(count / 2, 8);
  const std::array halves{cut(0, half), cut(half, count - half)};
  const auto is_all_padding = [&](const Slice& part) {
    return dim >= 2 && part.spec.axes[dim - 2].in < 1;
  };
  if (span_bytes(desc) <= most_bytes || count == 1 || slices_.size() > kMostSlices ||
      (cuts_sum && describe(spec, kW).dtype != DataType::kFp32) ||
      std::ranges::any_of(halves, is_all_padding)) {
    slices_.push_back(slice);
  } else {
    for (const Slice& part : halves) add(part, most_bytes);
  }
}

Refusal GroupSlices::refusal(const Spec& spec, const DeviceInfo& device) {
  constexpr std::int64_t kMostGroups = 16, kLeastWidth = 24;
  if (!device.is_hopper() || spec.is_strict()) return "it serves only Hopper's tensor cores";
  if (spec.groups < 2 || spec.groups > kMostGroups) {
    return fmt::format("there are {} groups; there must be 2 to {}", spec.groups, kMostGroups);
  }
  if (std::min(spec.c, spec.k) < kLeastWidth) {
    return fmt::format("a group has {} and {} channels; the least is {}", spec.c, spec.k,
                       kLeastWidth);
  }
  return epilogue_refusal(spec);
}

GroupSlices::GroupSlices(const Spec& spec, const DeviceInfo& device) : Slices(spec, device) {
  for (std::int64_t group = 0; group < spec.groups; ++group) {
    slices_.push_back(realigned(of_groups(whole(), group, 1)));
  }
}

Refusal Slices::epilogue_refusal(const Spec& spec) {
  if (!spec.epilogue.mask && !spec.epilogue.coefficients) return {};
  return "the epilogue has a mask or coefficients, which are not cut";
}

Slice Slices::whole() const {
  Slice slice{spec_};
  // A pass over the whole result finds these.
  slice.spec.epilogue.moments = slice.spec.epilogue.sums = false;
  return slice;
}

template <class Visit>
void Slices::for_each_slice(Visit visit) const {
  std::optional<Delegate> delegate;
  for (std::size_t i = 0; i < slices_.size(); ++i) {
    const ConvProblem problem(slices_[i].spec);
    if (i == 0 || slices_[i].spec != slices_[i - 1].spec) delegate.emplace(problem, device_);
    visit(slices_[i], problem, *delegate);
  }
}

std::map<int, BufferRef> Slices::operands_of(const Slice& slice) const {
  std::map<int, BufferRef> moved;
  const std::vector<Operand> operands = ConvProblem(spec_).operands();
  for (int i = 0; i < std::ssize(operands); ++i) {
    const TensorDesc& desc = operands[i].desc;
    if (operands[i].access == Access::kUnused) continue;
    // The epilogue's operands are vectors by channel, or tensors like the result.
    const std::int64_t offset = i <= kY                  ? slice.offsets[i]
                                : desc.shape.size() == 1 ? slice.first_channel
                                                         : slice.offsets[spec_.result()];
    moved[i] = {i, offset * size_of(desc.dtype)};
  }
  return moved;
}

double Slices::estimate_us(const Config& /*config*/) const {
  double total = 0;
  for_each_slice([&](const Slice&, const Problem& problem, const Delegate& best) {
    total += best.solver->estimate_us(problem, device_, best.config) - kOverlapUs;
  });
  return total + kOverlapUs;
}

Recipe Slices::build(const Config& /*config*/) const {
  Recipe recipe;
  for_each_slice([&](const Slice& slice, const Problem& problem, const Delegate& best) {
    Recipe part = best.solver->recipe(problem, device_, best.config);
    recipe.arithmetic.truncates |= part.arithmetic.truncates;
    // The slices run in turn, so they share one workspace.
    recipe.workspace_bytes =
        std::max(recipe.workspace_bytes, std::exchange(part.workspace_bytes, 0));
    append_recipe(recipe, std::move(part), operands_of(slice));
  });
  return recipe;
}

const Solver& sliced_solver() {
  static const PlannerSolver<ConvProblem, SmallSlices, std::int64_t> kSolver(
      {"sliced", 1070, Family::kOther}, SmallSlices::kMostBytes);
  return kSolver;
}

const Solver& by_groups_solver() {
  static const PlannerSolver<ConvProblem, GroupSlices> kSolver({"by_groups", 1071, Family::kOther});
  return kSolver;
}

}  // namespace warpsmith::conv
