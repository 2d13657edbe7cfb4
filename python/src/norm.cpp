#include "warpsmith/norm.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings.hpp"
#include "core/error.hpp"
#include "core/tensor.hpp"

namespace nb = nanobind;

namespace warpsmith::python {
namespace {

template <DataType Norm::* kMember>
std::string type_in(const Norm& norm) {
  return std::string(name_of(norm.*kMember));
}

template <DataType Norm::* kMember>
void set_type_in(Norm& norm, const std::string& name) {
  const std::optional<DataType> type = parse_data_type(name);
  if (!type) throw bad_input("'{:.64}' is no element type", name);
  norm.*kMember = *type;
}

}  // namespace

void bind_norm(nb::module_& module) {
  nb::enum_<NormKind>(module, "NormKind")
      .value("batch", NormKind::kBatch)
      .value("group", NormKind::kGroup)
      .value("instance", NormKind::kInstance)
      .value("layer", NormKind::kLayer)
      .value("rms", NormKind::kRms);
  nb::class_<NormPooling>(module, "NormPooling")
      .def(nb::init<std::int64_t, std::int64_t, std::int64_t>());
  nb::class_<Norm>(module, "Norm")
      .def(nb::init<>())
      .def_rw("kind", &Norm::kind)
      .def_rw("groups", &Norm::groups)
      .def_rw("dims", &Norm::dims)
      .def_rw("epsilon", &Norm::epsilon)
      .def_rw("scale", &Norm::scale)
      .def_rw("bias", &Norm::bias)
      .def_prop_rw("parameter_type", type_in<&Norm::parameter_type>,
                   set_type_in<&Norm::parameter_type>)
      .def_prop_rw("statistics_type", type_in<&Norm::statistics_type>,
                   set_type_in<&Norm::statistics_type>)
      .def_rw("activation", &Norm::activation)
      .def_rw("evaluation", &Norm::evaluation)
      .def_rw("residual", &Norm::residual)
      .def_rw("mask", &Norm::mask)
      .def_rw("gate", &Norm::gate)
      .def_rw("pooling", &Norm::pooling);
  nb::class_<NormForward>(module, "NormForward")
      .def(nb::init<float, bool, bool, bool>())
      .def_rw("apply", &NormForward::apply)
      .def_rw("selection", &NormForward::selection)
      .def_rw("residual_coefficients", &NormForward::residual_coefficients);
  nb::class_<NormBackward>(module, "NormBackward")
      .def(nb::init<bool, bool, bool, bool>())
      .def_rw("apply", &NormBackward::apply);

  module.def("norm_statistics_shape", norm_statistics_shape);
  module.def("norm_output_shape", norm_output_shape);
  module.def("norm_parameter_shape", norm_parameter_shape);
  module.def("norm_forward", norm_forward);
  module.def("norm_backward", norm_backward);
  module.def("norm_squeeze", norm_squeeze, nb::arg(), nb::arg(), nb::arg().none());
}

}  // namespace warpsmith::python
