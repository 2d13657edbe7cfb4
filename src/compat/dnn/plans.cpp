#include "compat/dnn/plans.hpp"

#include <fmt/format.h>

#include "api/access.hpp"
#include "core/error.hpp"

namespace warpsmith::dnn {
namespace {

// A plan holds its alpha and beta, which a training loop may change in every step.
constexpr std::size_t kMostPlans = 4096;

}  // namespace

Plan Plans::find(const Operation& operation, PlanOptions options) {
  std::string key =
      fmt::format("{}\n{}\n{}", operation.text(), options.solver, options.workspace_limit);
  {
    const std::scoped_lock lock(mutex_);
    if (const auto found = plans_.find(key); found != plans_.end())
      return ApiAccess::plan(operation, found->second);
  }
  options.find_mode = FindMode::kFast;
  Plan plan = context_.plan(operation, options);
  const std::scoped_lock lock(mutex_);
  if (plans_.size() == kMostPlans) plans_.clear();
  plans_.emplace(std::move(key), plan);
  return plan;
}

Plan Plans::search(const Operation& operation, const PlanOptions& options) {
  if (options.find_mode == FindMode::kFast) return find(operation, options);
  Plan plan = context_.plan(operation, options);
  const std::scoped_lock lock(mutex_);
  plans_.clear();
  solutions_.clear();
  return plan;
}

std::vector<Solution> Plans::solutions(const Operation& operation) {
  std::string key = operation.text();
  const std::scoped_lock lock(mutex_);
  if (const auto found = solutions_.find(key); found != solutions_.end()) return found->second;
  std::vector<Solution> all = context_.solutions(operation);
  if (all.empty()) throw bad_input("the settings leave no solver for {}", key);
  if (solutions_.size() == kMostPlans) solutions_.clear();
  return solutions_.emplace(std::move(key), std::move(all)).first->second;
}

}  // namespace warpsmith::dnn
