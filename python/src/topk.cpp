#include "warpsmith/topk.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "bindings.hpp"
#include "warpsmith/sample.hpp"

namespace nb = nanobind;

namespace warpsmith::python {

void bind_topk(nb::module_& module) {
  const auto given = nb::arg();
  const auto optional = nb::arg().none();
  nb::class_<TopK>(module, "TopK").def(nb::init<std::int64_t, std::int64_t, bool, bool>());
  module.def("top_k_output_shape", top_k_output_shape);
  module.def("top_k", top_k, given, given, optional, given, optional);
  nb::class_<Sort>(module, "Sort").def(nb::init<std::int64_t, bool>());
  module.def("sort", sort, given, given, optional, given);
  module.def("kth_value", kth_value);
  module.def("median", median);

  nb::enum_<FilterOrder>(module, "FilterOrder")
      .value("vllm", FilterOrder::kVllm)
      .value("sglang", FilterOrder::kSglang);
  nb::class_<Sampling>(module, "Sampling")
      .def(nb::init<float, std::int64_t, float, float, FilterOrder>());
  using Maybe = std::optional<TensorDesc>;
  nb::class_<SamplingTensors>(module, "SamplingTensors")
      .def(nb::init<TensorDesc, TensorDesc, Maybe, Maybe, Maybe, Maybe, Maybe, Maybe>(), given,
           given, optional, optional, optional, optional, optional, optional);
  module.def("sample", sample);
}

}  // namespace warpsmith::python
