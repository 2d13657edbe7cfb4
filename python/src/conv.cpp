#include "warpsmith/conv.hpp"

#include <nanobind/stl/vector.h>

#include "bindings.hpp"
#include "warpsmith/prologue.hpp"

namespace nb = nanobind;

namespace warpsmith::python {

namespace {

template <class... More>
void bind_image_passes(nb::module_& module) {
  using Pass = Operation (*)(const Convolution&, const TensorDesc&, const TensorDesc&,
                             const TensorDesc&, const ConvEpilogue&, More...);
  module.def("conv_forward", Pass{conv_forward});
  module.def("conv_backward_data", Pass{conv_backward_data});
}

}  // namespace

void bind_conv(nb::module_& module) {
  using Sizes = std::vector<std::int64_t>;
  nb::class_<Convolution>(module, "Convolution")
      .def(nb::init<Sizes, Sizes, Sizes, Sizes, Sizes, std::int64_t, bool, bool>());
  nb::class_<Fusion>(module, "Fusion")
      .def(nb::init<>())
      .def_rw("slope", &Fusion::slope)
      .def_rw("fp32_bias", &Fusion::fp32_bias)
      .def_rw("norm", &Fusion::norm)
      .def_rw("norm_affine", &Fusion::norm_affine)
      .def_rw("fp32_norm", &Fusion::fp32_norm)
      .def_rw("epsilon", &Fusion::epsilon)
      .def_rw("preactivation", &Fusion::preactivation)
      .def_rw("saved", &Fusion::saved)
      .def_rw("coefficients", &Fusion::coefficients)
      .def_rw("mask", &Fusion::mask)
      .def_rw("moments", &Fusion::moments)
      .def_rw("sums", &Fusion::sums)
      .def_rw("per_image", &Fusion::per_image)
      .def_rw("late_residual", &Fusion::late_residual);
  nb::class_<ConvEpilogue>(module, "ConvEpilogue")
      .def(nb::init<float, float, bool>())
      .def(nb::init<float, float, bool, bool, ActivationFunction, Fusion>());
  module.def("conv_output_shape", conv_output_shape);
  nb::class_<Prologue>(module, "Prologue")
      .def(nb::init<bool, bool, ActivationFunction, float, bool, bool>());
  bind_image_passes<>(module);
  bind_image_passes<const Prologue&>(module);
  module.def("conv_backward_both", [](const Convolution& convolution, const TensorDesc& dx,
                                      const TensorDesc& w, const TensorDesc& dy,
                                      const TensorDesc& dw, const ConvEpilogue& epilogue,
                                      const Prologue& prologue, bool x_from_saved) {
    return conv_backward_both(convolution, dx, w, dy, dw.dtype, epilogue, prologue, x_from_saved);
  });
  module.def("conv_backward_weights", conv_backward_weights);
  module.def("conv_backward_bias", conv_backward_bias);
}

}  // namespace warpsmith::python
