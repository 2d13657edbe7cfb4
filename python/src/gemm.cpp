#include "warpsmith/gemm.hpp"

#include "bindings.hpp"

namespace nb = nanobind;

namespace warpsmith::python {

void bind_gemm(nb::module_& module) {
  nb::class_<Gemm>(module, "Gemm")
      .def(nb::init<float, float, bool, bool, bool, ActivationFunction, Fusion>());
  module.def("matmul", matmul);
}

}  // namespace warpsmith::python
