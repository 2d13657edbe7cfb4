#pragma once

#include "ops/topk/layout.h"
#include "ops/topk/spec.hpp"
#include "tune/solver.hpp"

namespace warpsmith::topk {

// A Spec that has been checked, in canonical form: dimensions of size 1 are gone, the others are in
// the order of x's strides, and neighbours that number rows are merged where all the tensors
// allow it.
class TopkProblem final : public Problem {
 public:
  // Throws kBadInput, naming the value and the rule.
  explicit TopkProblem(const Spec& spec);

  const Spec& spec() const { return spec_; }
  const Layout& layout() const { return layout_; }
  DataType dtype() const { return spec_.x.dtype; }
  bool is_empty() const { return layout_.rows == 0 || layout_.k == 0; }
  bool is_ragged() const { return spec_.lengths_dtype.has_value(); }
  // The results in each row.
  std::int64_t written() const { return layout_.k - layout_.first; }

  std::string text() const override;
  std::vector<Operand> operands() const override;
  Work work() const override;
  int alignment() const override { return spec_.alignment; }
  std::unique_ptr<Problem> with_alignment(int bytes) const override;
  std::span<const Solver* const> solvers() const override;
  std::vector<std::unique_ptr<Trial>> trials(std::uint64_t seed) const override;

 private:
  Spec spec_;
  Layout layout_;
};

}  // namespace warpsmith::topk
