#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "api/access.hpp"
#include "bindings.hpp"
#include "core/settings.hpp"
#include "ops/operations.hpp"
#include "plan.hpp"
#include "tune/routine.hpp"
#include "warpsmith/warpsmith.hpp"
#include "without_gil.hpp"

namespace nb = nanobind;

namespace warpsmith::python {
namespace {

void translate_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const char* name = error.kind() == ErrorKind::kBadInput      ? "BadInputError"
                       : error.kind() == ErrorKind::kCheckFailed ? "CheckFailedError"
                                                                 : "UnavailableError";
    const nb::object type = nb::module_::import_("warpsmith._errors").attr(name);
    // A compiler's messages need not be UTF-8.
    PyErr_Format(type.ptr(), "%s", error.what());
  }
}

std::vector<Operation> parse(std::string_view line) {
  std::vector<Operation> operations;
  for (auto& problem : parse_problems(line)) {
    operations.push_back(ApiAccess::operation(std::move(problem)));
  }
  return operations;
}

// As Context::plan, but searching on a miss, unless the settings name another find mode.
PlanOnDevice search(const Context& context, const Operation& operation, double seconds) {
  const ChooseOptions options{
      .plan = {.find_mode = settings().find_mode.value_or(FindMode::kHybrid)},
      .max_search_seconds = seconds};
  auto routine = std::make_shared<const Routine>(ApiAccess::device(context),
                                                 ApiAccess::problem(operation), options);
  return {context, ApiAccess::plan(operation, std::move(routine))};
}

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
      .def_prop_ro("operands", [](const Operation& self) {
        return std::vector(self.operands().begin(), self.operands().end());
      });
  module.def("parse", parse);

  nb::class_<PlanOnDevice>(module, "Plan")
      .def_prop_ro("solver", [](const PlanOnDevice& self) { return self.plan.solution().name; })
      .def_prop_ro("workspace_bytes",
                   [](const PlanOnDevice& self) { return self.plan.workspace_bytes(); })
      .def("bound_to", [](const PlanOnDevice& self, const Operation& operation) {
        return PlanOnDevice{self.context, ApiAccess::plan(operation, self.plan)};
      });

  nb::class_<Context>(module, "Context")
      .def(nb::init<std::string_view>(), ReleasesGil())
      .def(
          "plan",
          [](const Context& self, const Operation& operation) {
            return PlanOnDevice{self, self.plan(operation)};
          },
          ReleasesGil())
      .def("search", search, ReleasesGil());
}

}  // namespace
}  // namespace warpsmith::python

// NOLINTNEXTLINE(bugprone-*): the macro's own code.
NB_MODULE(_native, module) {
  using namespace warpsmith::python;
  // PyTorch keeps the kernels that warpsmith.torch gave it, and so their plans, past the end.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate_error);
  module.def("version", warpsmith::version);
  guard_fork_and_exit();
  bind_plans(module);
  bind_arrays(module);
  bind_call(module);
  bind_conv(module);
  bind_gemm(module);
  bind_nn(module);
  bind_norm(module);
  bind_tensor_ops(module);
  bind_topk(module);
  bind_torch(module);
}
