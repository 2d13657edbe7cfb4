// The reference of im2col and col2im. It walks the columns for both, so col2im scatters here,
// where its kernel gathers.
#include <fmt/core.h>

#include <cmath>

#include "core/parallel.hpp"
#include "core/tensor.hpp"
#include "ops/tensor/host_tensor.hpp"
#include "ops/tensor/im2col/problem.hpp"
#include "tune/trial.hpp"

namespace warpsmith::tensor {
namespace {

class Im2colTrial final : public Trial {
 public:
  Im2colTrial(const Im2colProblem& problem, bool has_integers, std::uint64_t seed)
      : problem_(problem),
        operands_(problem.operands()),
        read_(problem.spec().to_image ? 1 : 0),
        has_integers_(has_integers),
        seed_(seed) {}

  std::string name() const override { return has_integers_ ? "indexing" : "rounding"; }
  bool is_typical() const override { return !has_integers_; }

  void fill(Device& device, std::span<void* const> operands) const override {
    HostTensor input(device, operands[read_], operands_[read_].desc);
    input.fill(seed_, [&](std::int64_t index, std::uint64_t bits) {
      const double value = static_cast<double>(bits >> 11) * 0x1p-50 - 4;
      input.set(index, has_integers_ ? std::round(value) : value);
    });
    input.copy_to_device();
  }

  void compute_reference(Device& device, std::span<void* const> operands) override {
    const HostTensor input(device, operands[read_], operands_[read_].desc);
    const bool to_image = problem_.spec().to_image;
    sums_.assign(element_count(operands_[1 - read_].desc), {});
    // Each channel of an image has sums of its own.
    std::int64_t plane_size = 1;
    for (const WindowAxis& axis : problem_.axes()) plane_size *= axis.out * axis.taps;
    const std::int64_t count = element_count(problem_.spec().columns);
    parallel_for(count == 0 ? 0 : count / plane_size, [&](std::int64_t plane) {
      for (std::int64_t i = plane * plane_size; i < (plane + 1) * plane_size; ++i) {
        const std::int64_t pixel = image_index(i);
        if (pixel < 0) continue;
        Sum& sum = sums_[to_image ? pixel : i];
        const double term = input.get(to_image ? i : pixel);
        sum.value += term;
        sum.size += std::abs(term);
        if (sum.terms++ > 0 && !has_integers_) sum.error += (sum.size + sum.error) * 0x1p-24;
      }
    });
  }

  Finding judge(Device& device, std::span<void* const> operands,
                const Arithmetic& /*arithmetic*/) const override {
    const Operand& written = operands_[1 - read_];
    const HostTensor result(device, operands[1 - read_], written.desc);
    const std::optional<std::int64_t> wrong = result.find_first([&](std::int64_t index) {
      const Sum& sum = sums_[index];
      const double got = result.get(index);
      const bool is_right = rounded(written.desc.dtype, sum.value - sum.error) <= got &&
                            got <= rounded(written.desc.dtype, sum.value + sum.error);
      return !is_right;
    });
    if (!wrong) return {};
    return {.passed = false,
            .detail =
                fmt::format("{} is {}; it should be {}", result.element_name(written.name, *wrong),
                            result.get(*wrong), sums_[*wrong].value)};
  }

 private:
  struct Sum {
    double value = 0;
    double size = 0;   // Of the terms so far,
    double error = 0;  // and the most that adding them in this order in fp32 can lose.
    std::int64_t terms = 0;
  };

  // Of an element of the columns, both in row-major order; -1 in the padding.
  std::int64_t image_index(std::int64_t index) const {
    const std::array<WindowAxis, 3>& axes = problem_.axes();
    std::array<std::int64_t, 3> place{};
    for (int i = 2; i >= 0; index /= axes[i--].out) {
      place[i] = index % axes[i].out * axes[i].stride - axes[i].pad;
    }
    for (int i = 2; i >= 0; index /= axes[i--].taps) {
      place[i] += index % axes[i].taps * axes[i].dilation;
    }
    for (int i = 0; i < 3; ++i) {
      if (place[i] < 0 || place[i] >= axes[i].in) return -1;
      index = index * axes[i].in + place[i];
    }
    return index;
  }

  const Im2colProblem& problem_;
  std::vector<Operand> operands_;
  int read_;  // The operand that is.
  bool has_integers_;
  std::uint64_t seed_;
  std::vector<Sum> sums_;
};

}  // namespace

std::vector<std::unique_ptr<Trial>> Im2colProblem::trials(std::uint64_t seed) const {
  std::vector<std::unique_ptr<Trial>> trials;
  if (spec_.to_image) trials.push_back(std::make_unique<Im2colTrial>(*this, true, seed));
  trials.push_back(std::make_unique<Im2colTrial>(*this, false, seed));
  return trials;
}

}  // namespace warpsmith::tensor
