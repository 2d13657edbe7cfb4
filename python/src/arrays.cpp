// Tensor descriptions, and arrays that come and go by DLPack.
#include <nanobind/ndarray.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "bindings.hpp"
#include "core/error.hpp"
#include "core/tensor.hpp"
#include "plan.hpp"
#include "view.hpp"

namespace nb = nanobind;

namespace warpsmith::python {
namespace {

using Sizes = std::vector<std::int64_t>;
using Code = nb::dlpack::dtype_code;

constexpr std::pair<DataType, Code> kCodes[] = {
    {DataType::kFp32, Code::Float}, {DataType::kFp16, Code::Float}, {DataType::kBf16, Code::Bfloat},
    {DataType::kFp64, Code::Float}, {DataType::kUint8, Code::UInt}, {DataType::kInt8, Code::Int},
    {DataType::kInt16, Code::Int},  {DataType::kInt32, Code::Int},  {DataType::kInt64, Code::Int}};

nb::dlpack::dtype to_dlpack(DataType dtype) {
  const Code code = std::ranges::find(kCodes, dtype, &std::pair<DataType, Code>::first)->second;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

std::optional<DataType> from_dlpack(nb::dlpack::dtype dtype) {
  for (const auto& [ours, code] : kCodes) {
    if (to_dlpack(ours) == dtype) return ours;
  }
  return std::nullopt;
}

DataType type_named(std::string_view name) {
  if (const std::optional<DataType> dtype = parse_data_type(name)) return *dtype;
  throw bad_input("an array's type is {}, which is not offered", name);
}

nb::tuple to_tuple(const Sizes& sizes) { return nb::tuple(nb::cast(sizes)); }

// DLPack's own structs.
struct DlTensor {
  void* data;
  std::int32_t device_type, device_id, ndim;
  nb::dlpack::dtype dtype;
  std::int64_t *shape, *strides;
  std::uint64_t byte_offset;

  void* start() const { return static_cast<char*>(data) + byte_offset; }
};
struct DlVersionedTensor {
  std::uint32_t major, minor;
  void *manager, *deleter;
  std::uint64_t flags;
};

View view_of_export(const nb::ndarray<nb::ro>& array) {
  const std::optional<DataType> dtype = from_dlpack(array.dtype());
  if (!dtype) {
    throw bad_input("an array's type, of DLPack code {} with {} bits, is not offered",
                    array.dtype().code, array.dtype().bits);
  }
  return {const_cast<void*>(array.data()),
          {*dtype, Sizes(array.shape_ptr(), array.shape_ptr() + array.ndim()),
           Sizes(array.stride_ptr(), array.stride_ptr() + array.ndim())},
          {array.device_type(), array.device_id()},
          nb::capsule(new nb::ndarray<nb::ro>(array),
                      [](void* held) noexcept { delete static_cast<nb::ndarray<nb::ro>*>(held); })};
}

// A capsule from before DLPack 1.0 cannot say, and immutable arrays give just those.
bool allows_writes(nb::handle capsule) {
  constexpr const char* kName = "dltensor_versioned";
  constexpr std::uint64_t kReadOnlyOrCopied = 3;
  if (PyCapsule_IsValid(capsule.ptr(), kName) == 0) return false;
  const auto* tensor = static_cast<DlVersionedTensor*>(PyCapsule_GetPointer(capsule.ptr(), kName));
  return (tensor->flags & kReadOnlyOrCopied) == 0;
}

nb::ndarray<nb::array_api> allocate(const Context& context, const TensorDesc& desc,
                                    DlpackDevice device) {
  using Memory = std::shared_ptr<void>;
  auto memory = std::make_unique<Memory>(context.allocate(std::max(span_bytes(desc), 1L)));
  void* data = memory->get();
  const nb::capsule owner(memory.release(),
                          [](void* held) noexcept { delete static_cast<Memory*>(held); });
  const std::vector<std::size_t> shape(desc.shape.begin(), desc.shape.end());
  return nb::ndarray<nb::array_api>(data, shape.size(), shape.data(), owner, desc.strides.data(),
                                    to_dlpack(desc.dtype), device.first, device.second);
}

TensorDesc validated(TensorDesc desc) {
  // No element is reached by such a stride, and frameworks leave anything there.
  for (std::size_t i = 0; i < std::min(desc.shape.size(), desc.strides.size()); ++i) {
    if (desc.shape[i] <= 1) desc.strides[i] = std::max(desc.strides[i], 0L);
  }
  validate(desc, "an array");
  return desc;
}

}  // namespace

struct Exchange::Table {
  std::uint32_t major, minor;
  const Table* older;
  void *allocate, *export_owned, *import_owned;
  int (*show)(void* array, DlTensor* tensor);

  bool shows(nb::handle array, DlTensor& tensor) const {
    if (show(array.ptr(), &tensor) == 0) return true;
    PyErr_Clear();
    return false;
  }
};

std::optional<Exchange> Exchange::of(nb::handle capsule) {
  constexpr const char* kName = "dlpack_exchange_api";
  if (PyCapsule_IsValid(capsule.ptr(), kName) == 0) return std::nullopt;
  const auto* table = static_cast<const Table*>(PyCapsule_GetPointer(capsule.ptr(), kName));
  while (table != nullptr && table->major != 1) table = table->older;
  if (table == nullptr || table->show == nullptr) return std::nullopt;
  return Exchange(table);
}

std::optional<View> Exchange::view(nb::handle array) const {
  DlTensor tensor{};
  if (!table_->shows(array, tensor)) return std::nullopt;
  const std::optional<DataType> dtype = from_dlpack(tensor.dtype);
  if (!dtype) return std::nullopt;
  return View{tensor.start(),
              {*dtype, Sizes(tensor.shape, tensor.shape + tensor.ndim),
               Sizes(tensor.strides, tensor.strides + tensor.ndim)},
              {tensor.device_type, tensor.device_id}};
}

std::optional<void*> Exchange::address(nb::handle array) const {
  DlTensor tensor{};
  return table_->shows(array, tensor) ? std::optional(tensor.start()) : std::nullopt;
}

void bind_arrays(nb::module_& module) {
  nb::class_<TensorDesc>(module, "TensorDesc")
      .def("__init__",
           [](TensorDesc* self, std::string_view dtype, const Sizes& shape, const Sizes& strides) {
             new (self) TensorDesc(validated({type_named(dtype), shape, strides}));
           })
      .def_prop_ro("dtype", [](const TensorDesc& self) { return name_of(self.dtype); })
      .def_prop_ro("shape", [](const TensorDesc& self) { return to_tuple(self.shape); })
      .def_prop_ro("strides", [](const TensorDesc& self) { return to_tuple(self.strides); })
      .def_prop_ro("span", span_bytes)
      .def_prop_ro("is_dense",
                   [](const TensorDesc& self) {
                     return span_bytes(self) == element_count(self) * size_of(self.dtype) &&
                            !may_overlap_itself(self);
                   })
      .def("has_elements_of", have_same_elements);
  nb::class_<View>(module, "View")
      .def("__init__",
           [](View* self, std::uintptr_t address, std::string_view dtype, Sizes shape,
              Sizes strides, DlpackDevice device) {
             new (self) View{to_pointer(address),
                             {type_named(dtype), std::move(shape), std::move(strides)},
                             device};
           })
      .def_prop_ro("address",
                   [](const View& self) { return reinterpret_cast<std::uintptr_t>(self.data); })
      .def_prop_ro("desc", [](const View& self) { return validated(self.desc); })
      .def_ro("device", &View::device);
  module.def("view_of_export", view_of_export, nb::arg().noconvert());
  module.def("allows_writes", allows_writes);
  module.def("allocate", allocate);
}

}  // namespace warpsmith::python
