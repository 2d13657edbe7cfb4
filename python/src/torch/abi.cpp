#include "torch/abi.hpp"

#include <dlfcn.h>

#include "core/tensor.hpp"

namespace warpsmith::python::aten {
namespace {

Abi loaded;

}  // namespace

const Abi& abi() { return loaded; }

void* Abi::symbol(const std::string& name) const { return dlsym(library_, name.c_str()); }

bool Abi::load(const std::string& library) {
  Abi& found = loaded;
  found.library_ = dlopen(library.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (found.library_ == nullptr) return false;
  const auto has = [&]<class Function>(Function*& function, const char* name) {
    function = found.find<Function>(name);
    return function != nullptr;
  };
  has(found.current_cuda_stream, "aoti_torch_get_current_cuda_stream");
  has(found.uses_names, "_ZN2at9NamesMode10is_enabledEv");
  has(found.use_names, "_ZN2at9NamesMode11set_enabledEb");
  has(found.has_names, "_ZN2at4impl9has_namesEPKN3c1010TensorImplE");
  if (!has(found.delete_boxed, "torch_delete_stable_ivalue")) {
    // Before it had that function, the ABI said that these come from `new`.
    found.delete_boxed = [](Boxed* boxed) {
      delete boxed;
      return Status{0};
    };
  }
  return has(found.library_init_impl, "aoti_torch_library_init_impl") &&
         has(found.library_impl, "torch_library_impl") &&
         has(found.delete_library, "aoti_torch_delete_library_object") &&
         has(found.call_dispatcher, "torch_call_dispatcher") &&
         has(found.list_size, "torch_list_size") && has(found.list_item, "torch_list_get_item") &&
         has(found.delete_list, "torch_delete_list") &&
         has(found.is_defined, "aoti_torch_is_defined") && has(found.dim, "aoti_torch_get_dim") &&
         has(found.sizes, "aoti_torch_get_sizes") && has(found.strides, "aoti_torch_get_strides") &&
         has(found.dtype, "aoti_torch_get_dtype") &&
         has(found.device_index, "aoti_torch_get_device_index") &&
         has(found.const_data, "torch_get_const_data_ptr") &&
         has(found.mutable_data, "torch_get_mutable_data_ptr") &&
         has(found.empty_strided, "aoti_torch_empty_strided") &&
         has(found.new_undefined, "aoti_torch_new_uninitialized_tensor") &&
         has(found.delete_tensor, "aoti_torch_delete_tensor_object") &&
         has(found.cpu_code, "aoti_torch_device_type_cpu") &&
         has(found.cuda_code, "aoti_torch_device_type_cuda");
}

std::int32_t Abi::type_code(DataType type) const {
  std::string name(name_of(type));
  if (name.starts_with("fp")) name.replace(0, 2, "float");
  if (name.starts_with("bf")) name.replace(0, 2, "bfloat");
  return find<std::int32_t()>("aoti_torch_dtype_" + name)();
}

}  // namespace warpsmith::python::aten
