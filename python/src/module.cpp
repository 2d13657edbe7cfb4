#include "bindings.hpp"
#include "core/interrupt.hpp"
#include "errors.hpp"
#include "warpsmith/version.hpp"

namespace nb = nanobind;

namespace warpsmith::python {

void set_python_error(const Error& error) {
  const char* name = error.kind() == ErrorKind::kBadInput      ? "BadInputError"
                     : error.kind() == ErrorKind::kCheckFailed ? "CheckFailedError"
                                                               : "UnavailableError";
  const nb::object type = nb::module_::import_("warpsmith._errors").attr(name);
  // A compiler's messages need not be UTF-8.
  PyErr_Format(type.ptr(), "%s", error.what());
}

namespace {

void translate_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    set_python_error(error);
  } catch (const Interrupted&) {
    // As a rule, a signal's handler has set its own exception.
    if (PyErr_Occurred() == nullptr) PyErr_SetNone(PyExc_KeyboardInterrupt);
  }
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
