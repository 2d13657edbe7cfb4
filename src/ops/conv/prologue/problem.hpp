#pragma once

#include "matmul/prologue.hpp"
#include "ops/conv/problem.hpp"
#include "ops/flags.hpp"

namespace warpsmith::conv {

// A pass whose input, x or dy, a prologue makes. That of the weight gradient is x.
class PrologueProblem final : public Problem {
 public:
  // Throws kBadInput, naming the value and the rule.
  PrologueProblem(const Spec& spec, const Prologue& prologue);

  const ConvProblem& pass() const { return pass_; }
  const Prologue& prologue() const { return prologue_; }
  mm::View made() const;

  std::string text() const override;
  std::vector<Operand> operands() const override;
  Work work() const override;
  int alignment() const override { return pass_.alignment(); }
  std::unique_ptr<Problem> with_alignment(int bytes) const override;
  std::span<const Solver* const> solvers() const override;
  std::vector<std::unique_ptr<Trial>> trials(std::uint64_t seed) const override;

 private:
  ConvProblem pass_;
  Prologue prologue_;
};

std::span<const Flag> prologue_flags();
// Empty if the line has none.
std::optional<Prologue> read_prologue(const FlagValues& flags);

std::span<const Solver* const> prologue_solvers();
std::vector<const Solver*> engine_prologue_solvers();
const Solver& hopper_prologue_solver();
std::vector<const Solver*> grouped_prologue_solvers();
const Solver& few_channels_expand_prologue_solver();
const Solver& few_channels_contract_prologue_solver();
const Solver& few_channels_correlate_prologue_solver();
const Solver& separate_prologue_solver();

}  // namespace warpsmith::conv
