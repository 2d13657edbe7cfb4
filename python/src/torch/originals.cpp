#include "torch/originals.hpp"

#include <algorithm>

namespace warpsmith::python::aten {
namespace {

using Ints = const std::int64_t*;

// The C ABI has only `convolution`, which dispatches to this operator, so its C++ function is
// called. The symbol spells out the whole signature; these structs have its types' layouts.
struct ArrayRef {
  Ints data;
  std::size_t size;
};
struct OptionalTensor {
  void* impl;
  bool has_value;
};
struct ReturnedTensor {
  void* impl;
  ~ReturnedTensor() {}  // NOLINT(modernize-use-equals-default): it makes the return go by memory.
};

Original convolution() {
  auto* const kernel =
      abi()
          .find<ReturnedTensor(TensorHandle, TensorHandle, const OptionalTensor&, ArrayRef,
                               ArrayRef, ArrayRef, bool, ArrayRef, std::int64_t, bool, bool, bool,
                               bool)>(
              "_ZN2at25compositeexplicitautograd12_convolutionERKNS_6TensorES3_RKSt8optionalIS1_"
              "EN3c108ArrayRefIlEESA_SA_bSA_lbbbb");
  if (kernel == nullptr) return {};
  return [kernel](const Arguments& given, std::span<OwnedTensor> results) {
    const auto list = [&](int i) { return ArrayRef{given.list(i).data(), given.list(i).size()}; };
    const auto flag = [&](int i) { return given.integer(i) != 0; };
    const bool has_bias = given.tensor(2) != nullptr;
    const ReturnedTensor y =
        kernel(given.tensor(0), given.tensor(1),
               {has_bias ? impl_of(given.tensor(2)) : nullptr, has_bias}, list(3), list(4), list(5),
               flag(6), list(7), given.integer(8), flag(9), flag(10), flag(11), flag(12));
    TensorHandle handle = nullptr;
    abi().new_undefined(&handle);  // An undefined tensor holds no reference to give up.
    impl_of(handle) = y.impl;
    results[0].reset(handle);
    return true;
  };
}

bool adopt(Status status, std::span<const TensorHandle> handles, std::span<OwnedTensor> results) {
  for (std::size_t i = 0; i < handles.size(); ++i) results[i].reset(handles[i]);
  return status == 0;
}

Original convolution_backward(const std::string& backend) {
  using Length = std::int64_t;
  auto* const kernel =
      abi()
          .find<Status(TensorHandle, TensorHandle, TensorHandle, Ints*, Length, Ints, Length, Ints,
                       Length, Ints, Length, std::int32_t, Ints, Length, std::int64_t,
                       const std::int32_t*, Length, TensorHandle*, TensorHandle*, TensorHandle*)>(
              "aoti_torch_" + backend + "_convolution_backward");
  if (kernel == nullptr) return {};
  return [kernel](const Arguments& given, std::span<OwnedTensor> results) {
    const auto data = [&](int i) { return given.list(i).data(); };
    const auto size = [&](int i) { return std::ssize(given.list(i)); };
    Ints bias_sizes = data(3);
    std::array<std::int32_t, Arguments::kLongestList> wanted{};
    std::ranges::copy(given.list(10), wanted.begin());
    std::array<TensorHandle, 3> made{};
    const Status status =
        kernel(given.tensor(0), given.tensor(1), given.tensor(2),
               size(3) > 0 ? &bias_sizes : nullptr, size(3), data(4), size(4), data(5), size(5),
               data(6), size(6), static_cast<std::int32_t>(given.integer(7)), data(8), size(8),
               given.integer(9), wanted.data(), size(10), &made[0], &made[1], &made[2]);
    return adopt(status, made, results);
  };
}

Original top_k(const std::string& backend) {
  auto* const kernel =
      abi()
          .find<Status(TensorHandle, std::int64_t, std::int64_t, std::int32_t, std::int32_t,
                       TensorHandle*, TensorHandle*)>("aoti_torch_" + backend + "_topk");
  if (kernel == nullptr) return {};
  return [kernel](const Arguments& given, std::span<OwnedTensor> results) {
    std::array<TensorHandle, 2> made{};
    const Status status = kernel(given.tensor(0), given.integer(1), given.integer(2),
                                 static_cast<std::int32_t>(given.integer(3)),
                                 static_cast<std::int32_t>(given.integer(4)), &made[0], &made[1]);
    return adopt(status, made, results);
  };
}

}  // namespace

Original find_original(std::string_view name, const std::string& backend) {
  if (name == "_convolution") return convolution();
  if (name == "convolution_backward") return convolution_backward(backend);
  if (name == "topk") return top_k(backend);
  return {};
}

}  // namespace warpsmith::python::aten
