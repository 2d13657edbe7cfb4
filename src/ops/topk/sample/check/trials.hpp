#pragma once

#include <memory>
#include <vector>

#include "ops/topk/check/data.h"
#include "ops/topk/sample/problem.hpp"
#include "tune/trial.hpp"

namespace warpsmith::sampler {

// The logits are top-k's kinds of data.
void fill_logits(Device& device, const SampleProblem& problem, void* logits, DataKind kind,
                 std::uint64_t seed);
// One of the arrays that a draw reads. With kNormal it holds a server's usual settings; with other
// kinds the rows mix every mode, and some values are out of range.
void fill_column(Device& device, const SampleProblem& problem, std::span<void* const> operands,
                 OperandIndex operand, DataKind kind, std::uint64_t seed);

// What is wrong with a call's outputs, and where; empty if nothing is.
std::string complaint_about(Device& device, const SampleProblem& problem,
                            std::span<void* const> operands);

// One for each kind of data. They refer to the problem.
std::vector<std::unique_ptr<Trial>> make_trials(const SampleProblem& problem, std::uint64_t seed);

}  // namespace warpsmith::sampler
