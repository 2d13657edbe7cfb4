#include "ops/conv/solvers/sliced.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "core/tensor.hpp"
#include "ops/conv/layout.hpp"
#include "tune/delegate.hpp"
#include "tune/planner.hpp"

namespace warpsmith::conv {
namespace {

constexpr std::size_t kMostSlices = 256;

std::int64_t span_of(const Spec& spec, OperandIndex tensor) {
  return span_bytes(describe(spec, tensor));
}

OperandIndex larger_image(const Spec& spec) {
  return span_of(spec, kX) > span_of(spec, kY) ? kX : kY;
}

}  // namespace

Refusal Sliced::refusal(const Spec& spec, const DeviceInfo& device, std::int64_t most_bytes) {
  if (const std::int64_t bytes = span_of(spec, larger_image(spec)); bytes <= most_bytes) {
    return fmt::format("x and y span up to {} bytes; it cuts those over {}", bytes, most_bytes);
  }
  if (spec.epilogue.mask || spec.epilogue.coefficients) {
    return "the epilogue has a mask or coefficients, which are not cut";
  }
  const std::size_t slices = Sliced(spec, device, most_bytes).slices_.size();
  if (slices == 1) return "no cut that leaves each sum exact in fp32 makes the tensors smaller";
  if (slices > kMostSlices) return fmt::format("it would take over {} slices", kMostSlices);
  return {};
}

Sliced::Sliced(const Spec& spec, const DeviceInfo& device, std::int64_t most_bytes)
    : spec_(spec), device_(device), most_bytes_(most_bytes) {
  Slice whole{spec};
  // A pass over the whole result finds these.
  whole.spec.epilogue.moments = whole.spec.epilogue.sums = false;
  add(whole);
}

// Halves the larger tensor's outermost dimension until it is small enough.
void Sliced::add(const Slice& slice) {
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
    for (const std::int64_t offset :
         {part.offsets[kX], part.offsets[kW], part.offsets[kY], part.first_channel}) {
      part.spec.alignment = std::gcd(part.spec.alignment, offset * size_of(spec.dtype));
    }
    return part;
  };
  // A multiple of 8 keeps the second half aligned.
  const std::int64_t half = count < 32 ? count / 2 : round_up(count / 2, 8);
  const std::array halves{cut(0, half), cut(half, count - half)};
  const auto is_all_padding = [&](const Slice& part) {
    return dim >= 2 && part.spec.axes[dim - 2].in < 1;
  };
  if (span_bytes(desc) <= most_bytes_ || count == 1 || slices_.size() > kMostSlices ||
      (cuts_sum && spec.dtype != DataType::kFp32) || std::ranges::any_of(halves, is_all_padding)) {
    slices_.push_back(slice);
  } else {
    for (const Slice& part : halves) add(part);
  }
}

Sliced::Slice Sliced::of_batch(Slice slice, std::int64_t first, std::int64_t count) {
  slice.offsets[kX] += first * slice.spec.x.outer;
  slice.offsets[kY] += first * slice.spec.y.outer;
  slice.spec.batch = count;
  return slice;
}

Sliced::Slice Sliced::of_groups(Slice slice, std::int64_t first, std::int64_t count) {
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
Sliced::Slice Sliced::of_axis(Slice slice, int index, std::int64_t first, std::int64_t count) {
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

std::map<int, BufferRef> Sliced::operands_of(const Slice& slice) const {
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

double Sliced::estimate_us(const Config& /*config*/) const {
  double total = 0;
  for (const Slice& slice : slices_) {
    const ConvProblem problem(slice.spec);
    const auto [solver, config] = Delegate(problem, device_);
    total += solver->estimate_us(problem, device_, config);
  }
  return total;
}

Recipe Sliced::build(const Config& /*config*/) const {
  Recipe whole;
  for (const Slice& slice : slices_) {
    const ConvProblem problem(slice.spec);
    const auto [solver, config] = Delegate(problem, device_);
    Recipe part = solver->recipe(problem, device_, config);
    whole.arithmetic.truncates |= part.arithmetic.truncates;
    // The slices run in turn, so they share one workspace.
    whole.workspace_bytes = std::max(whole.workspace_bytes, std::exchange(part.workspace_bytes, 0));
    append_recipe(whole, std::move(part), operands_of(slice));
  }
  return whole;
}

const Solver& sliced_solver() {
  static const PlannerSolver<ConvProblem, Sliced, std::int64_t> kSolver(
      {"sliced", 1070, Family::kOther}, Sliced::kMostBytes);
  return kSolver;
}

}  // namespace warpsmith::conv
