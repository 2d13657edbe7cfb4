#pragma once

#include "tune/solver.hpp"
#include "warpsmith/tensor_ops.hpp"

namespace warpsmith::tensor {

// result = function(the inputs, each scaled) + beta * result. With one input there is no function.
struct Elementwise {
  struct Input {
    TensorDesc desc;
    double scale = 1;
  };

  std::vector<Input> inputs;
  TensorDesc result;
  TensorFunction function = TensorFunction::kAdd;
  double beta = 0;
  int alignment = kFullAlignment;
};

// In canonical form every tensor has the result's rank, at least 1, and an input has a size of 1
// and a stride of 0 wherever it is broadcast.
class ElementwiseProblem final : public Problem {
 public:
  // Throws kBadInput, naming the value and the rule.
  explicit ElementwiseProblem(Elementwise spec);

  const Elementwise& spec() const { return spec_; }
  // An input with the result's shape.
  TensorDesc broadcast(std::size_t input) const;
  // Whether elements only move, and so keep their bits.
  bool copies_bits() const;
  // Otherwise arithmetic is fp32, which holds every value of the other types.
  bool needs_fp64() const;

  std::string text() const override;
  std::vector<Operand> operands() const override;
  bool works_in_place(int result, int input) const override;
  Work work() const override;
  int alignment() const override { return spec_.alignment; }
  std::unique_ptr<Problem> with_alignment(int bytes) const override;
  std::span<const Solver* const> solvers() const override;
  std::vector<std::unique_ptr<Trial>> trials(std::uint64_t seed) const override;

 private:
  Elementwise spec_;
};

std::span<const Solver* const> elementwise_solvers();

}  // namespace warpsmith::tensor
