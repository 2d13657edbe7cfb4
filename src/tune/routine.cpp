#include "tune/routine.hpp"

#include <algorithm>
#include <bit>
#include <cstdio>
#include <utility>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/tensor.hpp"
#include "device/trace.hpp"
#include "tune/check_numerics.hpp"
#include "tune/vetting.hpp"

namespace warpsmith {

Routine::Routine(Device& device, const std::shared_ptr<const Problem>& problem,
                 const ChooseOptions& options)
    : Routine(find_incomplete_solutions(device, *problem, options), device, problem) {}

Routine::Routine(std::vector<Choice> choices, Device& device,
                 std::shared_ptr<const Problem> problem, bool is_lasting)
    : device_(&device), problem_(std::move(problem)), operands_(problem_->operands()) {
  Vetting vetting(device, *problem_);
  std::vector<std::pair<std::string, Error>> unusable;
  bool met_a_wrong_one = false;
  for (Choice& choice : choices) {
    const Candidate& candidate = choice.candidate;
    std::unique_ptr<Executable> executable;
    try {
      executable =
          std::make_unique<Executable>(device, *problem_, complete(device, *problem_, choice));
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kUnavailable) throw;
      unusable.emplace_back(candidate.text(), error);
      continue;
    }
    // Only now is it known that the fault was theirs, and not that of a missing compiler, say.
    for (const auto& [name, error] : std::exchange(unusable, {})) {
      warn("passing over {} for {}: {}", name, problem_->text(), error.what());
    }
    if (const Refusal fault = vetting.fault_of(choice, *executable)) {
      warn("passing over {}, which is wrong for {}: {}", candidate.text(), problem_->text(),
           *fault);
      met_a_wrong_one = true;
      continue;
    }
    if (is_logged(LogLevel::kInfo)) {
      log(LogLevel::kInfo, "chose {} ({}) for {}", candidate.text(), name_of(choice.basis),
          problem_->text());
    }
    if (is_lasting) executable->join_launches();
    choice_ = std::move(choice);
    executable_ = std::move(executable);
    return;
  }
  if (!met_a_wrong_one) throw Error(unusable.at(0).second);
  throw check_failed("no solution verified for {}", problem_->text());
}

void Routine::run(const Call& call) const {
  const int alignment = alignment_of(call);
  if (alignment < problem_->alignment()) {
    // Whether a call is refused should not depend on where its tensors happen to lie.
    executable_->check_workspace(call);
    return fallback(alignment).run(call);
  }
  if (settings().log_commands) {
    fmt::print(stderr, "Warpsmith: Command [LogCmd] ./bin/MIOpenDriver {}\n", problem_->text());
  }
  std::optional<TraceSpan> span;
  if (is_tracing()) span.emplace(problem_->text(), choice_.candidate.text(), call.stream);
  const bool checks_numerics = settings().check_numerics != 0;
  if (checks_numerics) check_numerics(*device_, *problem_, call, CallSide::kInputs);
  try {
    executable_->run(call);
  } catch (const Error& error) {
    throw Error(error.kind(), fmt::format("{}\n  in {}, by {}", error.what(), problem_->text(),
                                          choice_.candidate.text()));
  }
  if (checks_numerics) check_numerics(*device_, *problem_, call, CallSide::kOutputs);
}

int Routine::alignment_of(const Call& call) const {
  if (call.operands.size() > operands_.size()) {
    throw bad_input("the call has {} operands; the operation takes at most {}",
                    call.operands.size(), operands_.size());
  }
  std::uintptr_t all_bits = kFullAlignment;
  for (std::size_t i = 0; i < operands_.size(); ++i) {
    const auto& [name, tensor, access] = operands_[i];
    if (access == Access::kUnused || element_count(tensor) == 0) continue;
    const void* pointer = i < call.operands.size() ? call.operands[i] : nullptr;
    if (pointer == nullptr) {
      throw bad_input("the operand {} is null or missing; the operation needs it", name);
    }
    const auto address = reinterpret_cast<std::uintptr_t>(pointer);
    if (address % size_of(tensor.dtype) != 0) {
      throw bad_input("{} is at {}; it must be aligned to its {}-byte elements", name, pointer,
                      size_of(tensor.dtype));
    }
    all_bits |= address;
  }
  return 1 << std::countr_zero(all_bits);
}

const Routine& Routine::fallback(int alignment) const {
  const std::lock_guard lock(fallback_mutex_);
  auto& routine = fallbacks_.at(std::countr_zero(static_cast<unsigned>(alignment)));
  if (!routine) {
    routine = std::make_unique<const Routine>(
        *device_, problem_->with_alignment(alignment),
        ChooseOptions{.plan = {.workspace_limit = workspace_bytes()}, .is_fallback = true});
  }
  return *routine;
}

}  // namespace warpsmith
