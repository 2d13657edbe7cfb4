// The way between the public handles and what they hold. An operation's public function ends with
// `return ApiAccess::operation(std::make_shared<ItsProblem>(spec));`.
#pragma once

#include <memory>
#include <utility>

#include "api/signature.hpp"
#include "warpsmith/context.hpp"

namespace warpsmith {

struct ApiAccess {
  // Signature's constructor explains `slots` and `names`.
  static Operation operation(std::shared_ptr<const Problem> problem, std::vector<int> slots = {},
                             std::initializer_list<std::string_view> names = {}) {
    Operation operation;
    operation.signature_ = std::make_shared<const Signature>(*problem, std::move(slots), names);
    operation.problem_ = std::move(problem);
    return operation;
  }
  // `problem` has the operands of the operation's own, as one with another alignment does.
  static Operation restated(Operation operation, std::shared_ptr<const Problem> problem) {
    operation.problem_ = std::move(problem);
    return operation;
  }
  static Plan plan(const Operation& operation, std::shared_ptr<const Routine> routine) {
    Plan plan;
    plan.routine_ = std::move(routine);
    plan.signature_ = operation.signature_;
    return plan;
  }
  // Operations with one text share a routine, yet may take its operands in different orders.
  static Plan plan(const Operation& operation, const Plan& of_same_text) {
    return plan(operation, of_same_text.routine_);
  }

  static const std::shared_ptr<const Problem>& problem(const Operation& operation) {
    return operation.problem_;
  }
  static const Routine& routine(const Plan& plan) { return *plan.routine_; }
  static Device& device(const Context& context) { return *context.device_; }
};

// False under NVIDIA_TF32_OVERRIDE=0, with which a user forbids TF32 whatever a program asks for.
bool is_tf32_enabled();

}  // namespace warpsmith
