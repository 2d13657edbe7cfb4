#include "warpsmith/nn.hpp"

#include <nanobind/stl/vector.h>

#include "bindings.hpp"
#include "kernel/activation.hpp"

namespace nb = nanobind;

namespace warpsmith::python {

void bind_nn(nb::module_& module) {
  using Sizes = std::vector<std::int64_t>;
  nb::enum_<ActivationFunction> functions(module, "ActivationFunction");
  for (std::size_t i = 0; i < kActivationFunctionNames.size(); ++i) {
    functions.value(std::string(kActivationFunctionNames[i]).c_str(),
                    static_cast<ActivationFunction>(i));
  }
  nb::class_<Activation>(module, "Activation")
      .def(nb::init<ActivationFunction, float, float, float>());
  nb::enum_<PoolingMode>(module, "PoolingMode")
      .value("max", PoolingMode::kMax)
      .value("average", PoolingMode::kAverage)
      .value("average_with_padding", PoolingMode::kAverageWithPadding);
  nb::class_<Pooling>(module, "Pooling")
      .def(nb::init<PoolingMode, Sizes, Sizes, Sizes, bool, bool>());
  nb::enum_<ResizeMode>(module, "ResizeMode")
      .value("nearest", ResizeMode::kNearest)
      .value("linear", ResizeMode::kLinear)
      .value("linear_corners", ResizeMode::kLinearCorners);
  nb::class_<Softmax>(module, "Softmax").def(nb::init<std::int64_t, bool>());
  nb::class_<Lrn>(module, "Lrn").def(nb::init<std::int64_t, float, float, float, bool>());

  module.def("activation_forward", activation_forward);
  module.def("activation_backward", activation_backward);
  module.def("softmax_forward", softmax_forward);
  module.def("softmax_backward", softmax_backward);
  module.def("pooling_output_shape", pooling_output_shape);
  module.def("pooling_forward", pooling_forward);
  module.def("pooling_backward", pooling_backward);
  module.def("lrn_forward", lrn_forward);
  module.def("lrn_backward", lrn_backward);
  module.def("resize_forward", resize_forward);
  module.def("resize_backward", resize_backward);
}

}  // namespace warpsmith::python
