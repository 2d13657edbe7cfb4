// PyTorch's stable C ABI, found at run time so that nothing links against PyTorch.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "warpsmith/tensor.hpp"

namespace warpsmith::python::aten {

// An argument or a result on a kernel's stack. An optional one is null or points to a Boxed.
using Boxed = std::uint64_t;
using BoxedKernel = void (*)(Boxed* stack, std::uint64_t arguments, std::uint64_t results);
using Status = std::int32_t;  // 0 for success. PyTorch logs a failure, and keeps the exception.

struct OpaqueTensor;
struct OpaqueList;
struct OpaqueLibrary;
using TensorHandle = OpaqueTensor*;

// The version whose conventions we follow: 2.10, the first with lists.
inline constexpr std::uint64_t kAbiVersion = std::uint64_t{2} << 56 | std::uint64_t{10} << 48;

class Abi {
 public:
  // `library` is the path of one that is loaded and depends on PyTorch's. False if it has no such
  // ABI; abi() may be used only after a success.
  static bool load(const std::string& library);

  // Null if there is no such symbol.
  template <class Function>
  Function* find(const std::string& name) const {
    return reinterpret_cast<Function*>(symbol(name));
  }
  std::int32_t type_code(DataType dtype) const;

  Status (*library_init_impl)(const char*, const char*, const char*, std::uint32_t,
                              OpaqueLibrary**);
  Status (*library_impl)(OpaqueLibrary*, const char*, BoxedKernel, std::uint64_t);
  Status (*delete_library)(OpaqueLibrary*);
  Status (*call_dispatcher)(const char*, const char*, Boxed*, std::uint64_t);

  Status (*list_size)(OpaqueList*, std::size_t*);
  Status (*list_item)(OpaqueList*, std::size_t, Boxed*);
  Status (*delete_list)(OpaqueList*);
  Status (*delete_boxed)(Boxed*);

  Status (*is_defined)(TensorHandle, bool*);
  Status (*dim)(TensorHandle, std::int64_t*);
  Status (*sizes)(TensorHandle, std::int64_t**);
  Status (*strides)(TensorHandle, std::int64_t**);
  Status (*dtype)(TensorHandle, std::int32_t*);
  Status (*device_index)(TensorHandle, std::int32_t*);
  Status (*const_data)(TensorHandle, void**);
  // Unlike const_data, it ends the sharing of a lazy clone.
  Status (*mutable_data)(TensorHandle, void**);

  Status (*empty_strided)(std::int64_t, const std::int64_t*, const std::int64_t*, std::int32_t,
                          std::int32_t, std::int32_t, TensorHandle*);
  Status (*new_undefined)(TensorHandle*);
  Status (*delete_tensor)(TensorHandle);

  std::int32_t (*cpu_code)();
  std::int32_t (*cuda_code)();
  Status (*current_cuda_stream)(std::int32_t, void**);  // Null in a build with no GPU support.

  // Not of the C ABI, and null in the versions that have no named tensors.
  bool (*uses_names)();
  void (*use_names)(bool);
  bool (*has_names)(const void* impl);

 private:
  void* symbol(const std::string& name) const;
  void* library_;
};

const Abi& abi();

// A handle is the address of a tensor, which is one pointer.
inline void*& impl_of(TensorHandle tensor) { return *reinterpret_cast<void**>(tensor); }

struct TensorDeleter {
  void operator()(TensorHandle tensor) const { abi().delete_tensor(tensor); }
};
using OwnedTensor = std::unique_ptr<OpaqueTensor, TensorDeleter>;

}  // namespace warpsmith::python::aten
