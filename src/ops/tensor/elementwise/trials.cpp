// The reference of the elementwise operations, and the data on which they are checked.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

#include "core/tensor.hpp"
#include "ops/tensor/elementwise/problem.hpp"
#include "ops/tensor/host_tensor.hpp"
#include "tune/trial.hpp"

namespace warpsmith::tensor {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// Ties, subnormals and the ends of each type's range.
constexpr std::array kEdges{
    0.0,       0.5,      1.5,        2.5,        127.5,     128.5,     255.5,    32767.5,  32768.5,
    65504.0,   65520.0,  0x1p31,     0x1p63,     0x1.002p0, 0x1.006p0, 0x1.01p0, 0x1.03p0, 0x1p-25,
    0x1.8p-24, 0x1p-130, 0x1p24 + 1, 0x1p31 - 1, 1e30,      kInfinity, kNan};

// What a right result rounds from.
struct Interval {
  double low, high;
  bool is_anything = false;  // An intermediate result overflows.
};

class ElementwiseTrial final : public Trial {
 public:
  ElementwiseTrial(const ElementwiseProblem& problem, bool has_edges, std::uint64_t seed)
      : problem_(problem), operands_(problem.operands()), has_edges_(has_edges), seed_(seed) {}

  std::string name() const override { return has_edges_ ? "edge values" : "rounding"; }
  bool is_typical() const override { return !has_edges_; }

  void fill(Device& device, std::span<void* const> operands) const override {
    std::mt19937_64 seeds(seed_);
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      if (operands_[i].access == Access::kWrite) continue;
      HostTensor tensor(device, operands[i], operands_[i].desc);
      tensor.fill(seeds(), [&](std::int64_t index, std::uint64_t bits) {
        if (has_edges_ && problem_.copies_bits()) {
          tensor.set_bits(index, bits);
        } else if (has_edges_) {
          tensor.set(index, kEdges[bits / 2 % kEdges.size()] * (bits % 2 == 0 ? 1 : -1));
        } else {
          // Wide enough that integers differ, and narrow enough that few saturate.
          tensor.set(index, static_cast<double>(bits >> 11) * 0x1p-46 - 32);
        }
      });
      tensor.copy_to_device();
    }
  }

  void compute_reference(Device& device, std::span<void* const> operands) override {
    given_.clear();
    for (std::size_t i = 0; i < problem_.spec().inputs.size(); ++i) {
      given_.emplace_back(device, operands[i], problem_.broadcast(i));
    }
    if (problem_.spec().beta != 0) {
      given_.emplace_back(device, operands[operands_.size() - 1], problem_.spec().result);
    }
  }

  Finding judge(Device& device, std::span<void* const> operands,
                const Arithmetic& /*arithmetic*/) const override {
    const Operand& written = operands_.back();
    const HostTensor result(device, operands[operands_.size() - 1], written.desc);
    const bool copies_bits = problem_.copies_bits(), in_fp64 = problem_.needs_fp64();
    const DataType dtype = written.desc.dtype;
    const std::optional<std::int64_t> wrong = result.find_first([&](std::int64_t index) {
      if (copies_bits) return result.bits(index) != given_[0].bits(index);
      const Interval wanted = interval_at(index, in_fp64);
      const double low = rounded(dtype, wanted.low), got = result.get(index);
      const bool is_right =
          std::isnan(low) ? std::isnan(got) : low <= got && got <= rounded(dtype, wanted.high);
      return !is_right && !wanted.is_anything;
    });
    if (!wrong) return {};
    return {.passed = false,
            .detail =
                fmt::format("{} is {}; it should be {}", result.element_name(written.name, *wrong),
                            result.get(*wrong), rounded(dtype, interval_at(*wrong, in_fp64).low))};
  }

 private:
  // x87 takes hundreds of cycles for a step on a NaN or an infinity, so only fp64 is judged by it.
  Interval interval_at(std::int64_t index, bool in_fp64) const {
    return in_fp64 ? interval_in<long double>(index) : interval_in<double>(index);
  }

  // Each step that can round may add one unit of its own result.
  template <class Exact>
  Interval interval_in(std::int64_t index) const {
    constexpr bool kInFp64 = std::is_same_v<Exact, long double>;
    const Elementwise& spec = problem_.spec();
    const Exact unit = kInFp64 ? 0x1p-53 : 0x1p-24, tiny = kInFp64 ? 0x1p-1074 : 0x1p-149;
    const Exact largest =
        kInFp64 ? std::numeric_limits<double>::max() : std::numeric_limits<float>::max();
    bool overflows = false;
    const auto error_of = [&](Exact value) {
      overflows |= std::isfinite(value) && std::abs(value) > largest;
      return std::abs(value) * unit + tiny;
    };
    const auto term = [&](std::size_t i, double scale) {
      const Exact value = scale * Exact{given_[i].get(index)};
      return std::pair{value, scale == 1 ? 0 : error_of(value)};
    };

    auto [value, error] = term(0, spec.inputs[0].scale);
    if (spec.inputs.size() == 2) {
      const auto [other, other_error] = term(1, spec.inputs[1].scale);
      if (spec.function == TensorFunction::kAdd) {
        value += other;
        error += other_error + error_of(value);
      } else if (spec.function == TensorFunction::kMultiply) {
        error = error * std::abs(other) + other_error * (std::abs(value) + error);
        value *= other;
        error += error_of(value);
      } else {
        // Both may round to the same number, so either's error may count.
        error = std::max(std::isfinite(value) ? error : 0, std::isfinite(other) ? other_error : 0);
        const bool wants_less = spec.function == TensorFunction::kMin;
        if (std::isnan(other) || (wants_less ? other < value : other > value)) value = other;
      }
    }
    if (spec.beta != 0) {
      const auto [old, old_error] = term(spec.inputs.size(), spec.beta);
      value += old;
      error += old_error + error_of(value);
    }
    // The errors have errors of their own.
    error = std::isfinite(value) ? error * (1 + 8 * unit) : 0;
    return {static_cast<double>(value - error), static_cast<double>(value + error), overflows};
  }

  const ElementwiseProblem& problem_;
  std::vector<Operand> operands_;
  bool has_edges_;
  std::uint64_t seed_;
  std::vector<HostTensor> given_;  // The inputs, then the old result if it is read.
};

}  // namespace

std::vector<std::unique_ptr<Trial>> ElementwiseProblem::trials(std::uint64_t seed) const {
  std::vector<std::unique_ptr<Trial>> trials;
  for (const bool has_edges : {false, true}) {
    trials.push_back(std::make_unique<ElementwiseTrial>(*this, has_edges, seed));
  }
  return trials;
}

}  // namespace warpsmith::tensor
