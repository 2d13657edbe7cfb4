// The data sets on which a GEMM is checked: the three passes of docs/verification.md.
#include <algorithm>

#include "core/tensor.hpp"
#include "matmul/check/result_check.hpp"
#include "ops/gemm/problem.hpp"
#include "tune/numeric/sums.hpp"

namespace warpsmith::gemm {
namespace {

enum class Pass { kIndexing, kOneHotA, kOneHotB, kRounding };

mm::model::Matrix matrix_of(const TensorDesc& tensor, int first, int second) {
  const auto index = [&](int dim) {
    const auto size = static_cast<u64>(tensor.shape[dim]);
    return mm::model::Index{{{1, 0, 0}, {1, 0, 0}, {1, 0, 0}, {size, tensor.strides[dim], 0}},
                            size};
  };
  return {.first = index(first),
          .second = index(second),
          .group_stride = tensor.strides[0],
          .extent = {1, 1, 1}};
}

mm::Factors factors_for_reference(const Spec& spec) {
  const TensorDesc a = describe(spec, kA), b = describe(spec, kB);
  return {{kA, kB},
          {a, b},
          {.a = matrix_of(a, 1, 2),
           .b = matrix_of(b, 2, 1),
           .sums = matrix_of(numeric::without_gaps(describe(spec, kC)), 1, 2),
           .groups = static_cast<u64>(spec.batch),
           .type = static_cast<numeric::Type>(spec.dtype)}};
}

class GemmTrial final : public Trial {
 public:
  GemmTrial(const GemmProblem& problem, Pass pass, std::uint64_t seed)
      : spec_(problem.spec()),
        pass_(pass),
        seed_(seed),
        check_(problem.operands(), result_view(spec_), spec_.epilogue) {}

  std::string name() const override {
    constexpr std::array kNames{"indexing", "precision with one-hot a", "precision with one-hot b",
                                "rounding"};
    return kNames.at(static_cast<std::size_t>(pass_));
  }
  bool is_typical() const override { return pass_ == Pass::kRounding; }

  void fill(Device& device, std::span<void* const> operands) const override {
    const numeric::Site site(device);
    const auto target = [&](OperandIndex operand) {
      return numeric::Target{site, operands[operand], describe(spec_, operand),
                             seed_ * mm::kOperandCount + operand};
    };
    for (const OperandIndex factor : {kA, kB}) fill_factor(target(factor), factor);
    check_.fill(site, operands, seed_, pass_ == Pass::kIndexing);
  }

  void compute_reference(Device& device, std::span<void* const> operands) override {
    check_.compute_reference(numeric::Site(device), factors_for_reference(spec_), operands,
                             is_typical());
  }

  Finding judge(Device& device, std::span<void* const> operands,
                const Arithmetic& arithmetic) const override {
    const numeric::Bounds bounds = pass_ == Pass::kIndexing ? numeric::Bounds{}
                                   : is_typical()
                                       ? numeric::sum_bounds(terms(), spec_.tf32, arithmetic)
                                       : numeric::copy_bounds(spec_.tf32);
    return check_.judge(numeric::Site(device), operands, bounds);
  }

 private:
  double terms() const { return static_cast<double>(std::max<std::int64_t>(spec_.k, 1)); }

  void fill_factor(numeric::Target target, OperandIndex factor) const {
    if (pass_ == Pass::kIndexing) return fill_exact_factor(target, terms(), 2);
    if (pass_ == Pass::kRounding) return fill_typical_factor(target, terms(), 2);
    if ((pass_ == Pass::kOneHotA) != (factor == kA)) return fill_normal(target, 1);
    std::array<numeric::Cell, 3> cells{};
    cells[factor == kA ? 2 : 1].size = spec_.k;
    if (target.desc.strides[0] == 0) target.desc.shape[0] = std::min<std::int64_t>(spec_.batch, 1);
    fill_one_hot(target, cells);
  }

  Spec spec_;
  Pass pass_;
  std::uint64_t seed_;
  mm::ResultCheck check_;
};

// One matrix that the whole batch shares can be one-hot; one that otherwise overlaps cannot.
bool can_be_one_hot(TensorDesc factor) {
  if (element_count(factor) == 0) return false;
  if (factor.strides[0] == 0) factor.shape[0] = 1;
  return !may_overlap_itself(factor);
}

}  // namespace

std::vector<std::unique_ptr<Trial>> GemmProblem::trials(std::uint64_t seed) const {
  std::vector<std::unique_ptr<Trial>> trials;
  const auto add = [&](Pass pass) {
    trials.push_back(std::make_unique<GemmTrial>(*this, pass, seed));
  };
  add(Pass::kIndexing);
  if (can_be_one_hot(describe(spec_, kA))) add(Pass::kOneHotA);
  if (can_be_one_hot(describe(spec_, kB))) add(Pass::kOneHotB);
  add(Pass::kRounding);
  return trials;
}

}  // namespace warpsmith::gemm
