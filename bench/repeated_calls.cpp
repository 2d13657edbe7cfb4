// The C++ column of bench/interfaces.py, which loads this module so that all interfaces get the
// same tensors.
#include <memory>
#include <vector>

#include "api/access.hpp"
#include "ops/operations.hpp"
#include "warpsmith/context.hpp"

namespace {

struct Planned {
  warpsmith::Plan plan;
  std::shared_ptr<void> workspace;
  std::vector<void*> operands;
};

}  // namespace

// For a line of one problem. The plan is never freed.
extern "C" void* plan_call(const char* device, const char* line, void** operands) {
  const warpsmith::Context context(device);
  const auto operation = warpsmith::ApiAccess::operation(warpsmith::parse_problems(line).at(0));
  const warpsmith::Plan plan = context.plan(operation);
  return new Planned{plan, context.allocate(plan.workspace_bytes()),
                     std::vector<void*>(operands, operands + operation.operands().size())};
}

extern "C" void run_calls(const Planned* call, int count) {
  for (int i = 0; i < count; ++i) {
    call->plan.run(call->operands, call->workspace.get(), call->plan.workspace_bytes());
  }
}
