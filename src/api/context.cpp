#include "warpsmith/context.hpp"

#include <cstdlib>

#include "api/access.hpp"
#include "core/error.hpp"
#include "tune/routine.hpp"

namespace warpsmith {
namespace {

Solution to_solution(const Choice& choice) {
  const SolverIdentity solver = choice.candidate.solver->identity();
  return {solver.id,      std::string(solver.name), choice.candidate.config.text(),
          choice.time_us, choice.verified(),        choice.workspace_bytes};
}

std::int64_t checked_size(std::int64_t bytes) {
  if (bytes < 0) throw bad_input("the size is {} bytes; it must not be negative", bytes);
  return bytes;
}

}  // namespace

bool is_tf32_enabled() {
  const char* setting = std::getenv("NVIDIA_TF32_OVERRIDE");
  return setting == nullptr || std::string_view(setting) != "0";
}

std::string Operation::text() const { return problem_->text(); }
std::span<const Operand> Operation::operands() const { return signature_->operands(); }

Solution Plan::solution() const { return to_solution(routine_->choice()); }
std::int64_t Plan::workspace_bytes() const { return routine_->workspace_bytes(); }

void Plan::run(std::span<void* const> operands, void* workspace, std::int64_t workspace_bytes,
               Stream stream) const {
  Signature::Pointers pointers;
  routine_->run({signature_->bind(operands, pointers), workspace, workspace_bytes, stream});
}

Context::Context(std::string_view device) : device_(&open_device(device)) {}

std::string Context::device_name() const { return describe(device_->info()); }
bool Context::is_simulated() const { return device_->info().simulated(); }

Plan Context::plan(const Operation& operation, const PlanOptions& options) const {
  return ApiAccess::plan(operation,
                         std::make_shared<const Routine>(*device_, ApiAccess::problem(operation),
                                                         ChooseOptions{.plan = options}));
}

std::vector<Solution> Context::solutions(const Operation& operation,
                                         const PlanOptions& options) const {
  std::vector<Solution> solutions;
  for (const Choice& choice :
       list_solutions(*device_, *ApiAccess::problem(operation), {.plan = options})) {
    solutions.push_back(to_solution(choice));
  }
  return solutions;
}

std::shared_ptr<void> Context::allocate(std::int64_t bytes) const {
  return {device_->allocate(checked_size(bytes), "Context::allocate"),
          [device = device_](void* pointer) { device->release(pointer); }};
}

void Context::copy_to_device(void* to, const void* from, std::int64_t bytes) const {
  device_->copy_to_device(to, from, checked_size(bytes));
}

void Context::copy_to_host(void* to, const void* from, std::int64_t bytes) const {
  device_->copy_to_host(to, from, checked_size(bytes));
}

void Context::synchronize(Stream stream) const { device_->synchronize(stream); }

}  // namespace warpsmith
