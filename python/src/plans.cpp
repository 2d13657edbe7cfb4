// Operations, and the plans that run them.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "api/access.hpp"
#include "bindings.hpp"
#include "core/settings.hpp"
#include "ops/operations.hpp"
#include "plan.hpp"
#include "tune/at_hand.hpp"
#include "tune/rivals.hpp"
#include "tune/routine.hpp"
#include "tune/vetting.hpp"
#include "without_gil.hpp"

namespace nb = nanobind;

namespace warpsmith::python {
namespace {

std::vector<Operation> parse(std::string_view line) {
  std::vector<Operation> operations;
  for (auto& problem : parse_problems(line)) {
    operations.push_back(ApiAccess::operation(std::move(problem)));
  }
  return operations;
}

void run(const PlanOnDevice& self, const std::vector<std::uintptr_t>& addresses,
         std::uintptr_t workspace, std::optional<std::uintptr_t> stream) {
  std::vector<void*> operands(addresses.size());
  std::ranges::transform(addresses, operands.begin(), to_pointer);
  self.plan.run(operands, to_pointer(workspace), self.plan.workspace_bytes(),
                to_pointer(stream.value_or(0)));
  if (!stream) self.context.synchronize();
}

PlanOnDevice plan(const Context& context, const Operation& operation, const std::string& solver) {
  return {context, context.plan(operation, {.solver = solver})};
}

std::vector<std::string> rivals(const Context& context, const Operation& operation, int most) {
  std::vector<std::string> names;
  for (const Candidate& rival :
       rivals_of_choice(ApiAccess::device(context), *ApiAccess::problem(operation), most)) {
    names.push_back(rival.text());
  }
  return names;
}

// A plan that has been chosen and not yet compiled.
struct Draft {
  Context context;
  Operation operation;
  std::vector<Choice> choices;
  std::vector<KernelSpec> kernels;  // Of the first choice.

  Draft(const Context& context, const Operation& operation, std::vector<Choice> ranked)
      : context(context), operation(operation), choices(std::move(ranked)) {
    const Candidate& first = choices.front().candidate;
    Recipe recipe =
        first.solver->recipe(*ApiAccess::problem(operation), device().info(), first.config);
    for (Launch& launch : recipe.launches) kernels.push_back(std::move(launch.kernel));
  }

  std::optional<Draft> adapted_to(const Operation& other) const {
    std::optional<Choice> choice =
        adopt(device(), *ApiAccess::problem(other), choices[0].candidate);
    if (!choice) return std::nullopt;
    Draft adapted(context, other, {std::move(*choice)});
    const auto is_loaded = [&](const KernelSpec& kernel) { return is_at_hand(device(), kernel); };
    if (!std::ranges::all_of(adapted.kernels, is_loaded)) return std::nullopt;
    return adapted;
  }

  Device& device() const { return ApiAccess::device(context); }
  void load(std::size_t kernel) const { load_kernel(device(), kernels.at(kernel)); }

  PlanOnDevice plan(bool is_lasting) const {
    auto routine = std::make_shared<const Routine>(choices, device(), ApiAccess::problem(operation),
                                                   is_lasting);
    return {context, ApiAccess::plan(operation, std::move(routine))};
  }
};

// Not if planning would also search or verify, which takes other kernels and the device's time.
bool can_draft(const Device& device) {
  const bool searches = settings().find_mode.value_or(FindMode::kFast) != FindMode::kFast ||
                        settings().find_enforce != FindEnforce::kNone;
  return !searches && !settings().verify && is_proven(device.info());
}

std::optional<Draft> draft(const Context& context, const Operation& operation) {
  Device& device = ApiAccess::device(context);
  if (!can_draft(device)) return std::nullopt;
  return Draft(context, operation,
               find_incomplete_solutions(device, *ApiAccess::problem(operation), {}));
}

std::optional<std::pair<Draft, bool>> substitute(const Context& context,
                                                 const Operation& operation) {
  if (!can_draft(ApiAccess::device(context))) return std::nullopt;
  std::optional<Substitute> found =
      best_at_hand(ApiAccess::device(context), *ApiAccess::problem(operation));
  if (!found) return std::nullopt;
  return std::pair(Draft(context, operation, {std::move(found->choice)}), found->is_near_best);
}

std::vector<std::string> kernel_names(const Draft& draft) {
  std::vector<std::string> names(draft.kernels.size());
  std::ranges::transform(draft.kernels, names.begin(), kernel_key);
  return names;
}

}  // namespace

void bind_plans(nb::module_& module) {
  nb::enum_<Access>(module, "Access")
      .value("unused", Access::kUnused)
      .value("read", Access::kRead)
      .value("write", Access::kWrite)
      .value("update", Access::kUpdate);
  nb::class_<Operand>(module, "Operand")
      .def_ro("name", &Operand::name)
      .def_ro("desc", &Operand::desc)
      .def_ro("access", &Operand::access);
  nb::class_<Operation>(module, "Operation")
      .def_prop_ro("text", &Operation::text)
      .def_prop_ro("operands",
                   [](const Operation& self) {
                     return std::vector(self.operands().begin(), self.operands().end());
                   })
      .def_prop_ro("work",
                   [](const Operation& self) {
                     const auto [flops, read, written] = ApiAccess::problem(self)->work();
                     return flops + static_cast<double>(read + written);
                   })
      .def("with_alignment", [](const Operation& self, int bytes) {
        return ApiAccess::restated(self, ApiAccess::problem(self)->with_alignment(bytes));
      });
  module.def("parse", parse);
  module.def("kernels_at_hand", kernels_at_hand);

  nb::class_<PlanOnDevice>(module, "Plan")
      .def_prop_ro("solver", [](const PlanOnDevice& self) { return self.plan.solution().name; })
      .def_prop_ro("workspace_bytes",
                   [](const PlanOnDevice& self) { return self.plan.workspace_bytes(); })
      .def("bound_to",
           [](const PlanOnDevice& self, const Operation& operation) {
             return PlanOnDevice{self.context, ApiAccess::plan(operation, self.plan)};
           })
      .def("run", run, nb::arg(), nb::arg(), nb::arg().none(), ReleasesGil());

  nb::class_<Draft>(module, "Draft")
      .def_prop_ro("kernels", kernel_names)
      .def("load", &Draft::load, ReleasesGil())
      .def("adapted_to", &Draft::adapted_to, ReleasesGil())
      .def("plan", &Draft::plan, nb::arg("is_lasting") = true, ReleasesGil());

  nb::class_<Context>(module, "Context")
      .def(nb::init<std::string_view>(), ReleasesGil())
      .def("plan", plan, nb::arg("operation"), nb::arg("solver") = "", ReleasesGil())
      .def("draft", draft, ReleasesGil())
      .def("substitute", substitute, ReleasesGil())
      .def("rivals", rivals, ReleasesGil());
}

}  // namespace warpsmith::python
