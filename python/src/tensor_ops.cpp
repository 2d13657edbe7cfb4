#include "warpsmith/tensor_ops.hpp"

#include <nanobind/stl/vector.h>

#include "bindings.hpp"

namespace nb = nanobind;

namespace warpsmith::python {

void bind_tensor_ops(nb::module_& module) {
  using Sizes = std::vector<std::int64_t>;
  nb::enum_<TensorFunction>(module, "TensorFunction")
      .value("add", TensorFunction::kAdd)
      .value("multiply", TensorFunction::kMultiply)
      .value("min", TensorFunction::kMin)
      .value("max", TensorFunction::kMax);
  nb::class_<TensorOp>(module, "TensorOp").def(nb::init<TensorFunction, double, double, double>());
  nb::class_<Patches>(module, "Patches").def(nb::init<Sizes, Sizes, Sizes, Sizes, Sizes>());

  module.def("tensor_transform", tensor_transform);
  module.def("tensor_op", tensor_op);
  module.def("im2col_output_shape", im2col_output_shape);
  module.def("im2col", im2col);
  module.def("col2im", col2im);
}

}  // namespace warpsmith::python
