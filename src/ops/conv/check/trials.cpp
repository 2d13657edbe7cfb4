#include "ops/conv/check/trials.hpp"

#include <algorithm>

#include "core/math.hpp"
#include "core/tensor.hpp"
#include "matmul/check/result_check.hpp"
#include "ops/conv/check/reference.hpp"
#include "ops/conv/layout.hpp"
#include "ops/conv/problem.hpp"
#include "tune/numeric/sums.hpp"

namespace warpsmith::conv {
namespace {

using numeric::Bounds;
using numeric::Cell;
using numeric::Site;
using numeric::Target;

class ConvTrial : public Trial {
 public:
  ConvTrial(const Spec& spec, const TrialOptions& options)
      : spec_(spec),
        options_(options),
        check_(named_operands(), tensor_view(spec, spec.result()), spec.epilogue) {}

  void fill(Device& device, std::span<void* const> operands) const final {
    const Site site(device, options_.always_device);
    const auto target = [&](OperandIndex operand) {
      return Target{site, operands[operand], describe(spec_, operand),
                    options_.seed * kOperandCount + operand};
    };
    for (const OperandIndex tensor : {kX, kW, kY}) {
      if (tensor == spec_.result() || (tensor == kX && options_.x_is_ones)) continue;
      fill_factor(target(tensor), tensor);
    }
    check_.fill(site, operands, options_.seed, adds_integers());
  }

  void compute_reference(Device& device, std::span<void* const> operands) final {
    std::vector<void*> pointers(operands.begin(), operands.end());
    if (options_.x_is_ones) pointers[kX] = nullptr;
    check_.compute_reference(Site(device, options_.always_device), factors_for_reference(spec_),
                             pointers, is_typical());
  }

  Finding judge(Device& device, std::span<void* const> operands,
                const Arithmetic& arithmetic) const final {
    return check_.judge(Site(device, options_.always_device), operands, bounds(arithmetic));
  }

  bool applies_to(const Arithmetic& arithmetic) const override {
    return arithmetic.transform_error <= 1;
  }

 protected:
  virtual void fill_factor(const Target& target, OperandIndex tensor) const = 0;
  virtual bool adds_integers() const { return false; }
  virtual Bounds bounds(const Arithmetic& arithmetic) const = 0;

  const Spec& spec() const { return spec_; }
  double terms() const { return std::max(static_cast<double>(sum_length(spec_)), 1.0); }
  int factors() const { return options_.x_is_ones ? 1 : 2; }

 private:
  std::vector<Operand> named_operands() const {
    std::vector<Operand> operands = operands_of(spec_);
    if (options_.x_is_ones) operands[kW].name = "db";
    return operands;
  }

  Spec spec_;
  TrialOptions options_;
  mm::ResultCheck check_;
};

// Small integers whose sums are exact in any order, so that one wrong term shows.
class IndexingTrial final : public ConvTrial {
 public:
  using ConvTrial::ConvTrial;
  std::string name() const override { return "indexing"; }

 private:
  void fill_factor(const Target& target, OperandIndex /*tensor*/) const override {
    fill_exact_factor(target, terms(), factors());
  }
  bool adds_integers() const override { return true; }
  Bounds bounds(const Arithmetic& /*arithmetic*/) const override { return {}; }
};

// The same integers, with a few infinities and NaNs in the tensor that the filter slides over. A
// solver that multiplies what lies outside a window by zero, and does not leave it out, fails.
class WindowTrial final : public ConvTrial {
 public:
  using ConvTrial::ConvTrial;
  std::string name() const override { return "window"; }

 private:
  void fill_factor(const Target& target, OperandIndex tensor) const override {
    fill_exact_factor(target, terms(), factors());
    if (tensor != (spec().pass == Pass::kBackwardData ? kY : kX)) return;
    // About a third of the sums meet one. Tiles overhang at the edges, so most are put there.
    const double density = 0.1 / terms();
    numeric::scatter_non_finite({target.site, target.data, target.desc, ~target.seed}, density);
    for (std::size_t dim = 2; dim < target.desc.shape.size(); ++dim) {
      const std::int64_t size = target.desc.shape[dim];
      if (size == 1) continue;
      Target edge = target;
      edge.desc.shape[dim] = 1;
      for (const std::int64_t position : {std::int64_t{0}, size - 1}) {
        edge.data = static_cast<std::byte*>(target.data) +
                    position * target.desc.strides[dim] * size_of(spec().dtype);
        edge.seed += kOperandCount * dim;
        scatter_non_finite(edge, density * size);
      }
    }
  }
  bool adds_integers() const override { return true; }
  Bounds bounds(const Arithmetic& /*arithmetic*/) const override { return {}; }
};

// One factor is one-hot, so that each sum is a copy of an element of the other, with all its bits.
class PrecisionTrial final : public ConvTrial {
 public:
  PrecisionTrial(const Spec& spec, const TrialOptions& options, OperandIndex hot)
      : ConvTrial(spec, options), hot_(hot) {}
  std::string name() const override {
    return "precision with one-hot " + std::string(operand_name(spec(), hot_));
  }

 private:
  // No sum meets two hot elements.
  std::array<Cell, 5> cells() const {
    const Spec& s = spec();
    const Dims shape = shape_of(s, hot_);
    std::array<Cell, 5> cells{};
    for (int index = 0; index < 3; ++index) {
      const Axis& axis = s.axes[index];
      const bool whole = hot_ == kW || s.pass == Pass::kBackwardWeights;
      const std::int64_t reach = hot_ == kX ? axis.window() : ceil_div(axis.window(), axis.stride);
      // Pixels that share no window need not share a channel.
      cells[2 + index] = {whole ? shape[2 + index] : reach, reach == 1};
    }
    if (s.pass == Pass::kBackwardWeights) cells[0].size = s.batch;
    if (s.pass == Pass::kForward) cells[1].size = s.c;
    if (s.pass == Pass::kBackwardData) cells[hot_ == kW ? 0 : 1].size = s.k;
    return cells;
  }

  void fill_factor(const Target& target, OperandIndex tensor) const override {
    if (tensor == hot_) {
      fill_one_hot(target, cells());
    } else {
      fill_normal(target, 1);
    }
  }

  Bounds bounds(const Arithmetic& /*arithmetic*/) const override {
    return numeric::copy_bounds(spec().tf32);
  }

  OperandIndex hot_;
};

// Random reals. Errors are measured against S, the root of the sum of the terms' squares.
class RoundingTrial final : public ConvTrial {
 public:
  using ConvTrial::ConvTrial;
  std::string name() const override { return "rounding"; }
  bool applies_to(const Arithmetic& /*arithmetic*/) const override { return true; }
  bool is_typical() const override { return true; }

 private:
  void fill_factor(const Target& target, OperandIndex /*tensor*/) const override {
    fill_typical_factor(target, terms(), factors());
  }

  Bounds bounds(const Arithmetic& arithmetic) const override {
    return numeric::sum_bounds(terms(), spec().tf32, arithmetic);
  }
};

}  // namespace

std::vector<std::unique_ptr<Trial>> make_trials(const Spec& spec, const TrialOptions& options) {
  std::vector<std::unique_ptr<Trial>> trials;
  trials.push_back(std::make_unique<IndexingTrial>(spec, options));
  for (const OperandIndex hot : {kX, kW, kY}) {
    if (hot == spec.result() || options.x_is_ones || may_overlap_itself(describe(spec, hot))) {
      continue;
    }
    trials.push_back(std::make_unique<PrecisionTrial>(spec, options, hot));
  }
  // What an activation or a statistic makes of an infinity is no matter of windows.
  if (!options.x_is_ones && spec.batch > 0 &&
      spec.epilogue.activation == ActivationFunction::kIdentity &&
      !spec.epilogue.has_statistics()) {
    trials.push_back(std::make_unique<WindowTrial>(spec, options));
  }
  trials.push_back(std::make_unique<RoundingTrial>(spec, options));
  return trials;
}

}  // namespace warpsmith::conv
