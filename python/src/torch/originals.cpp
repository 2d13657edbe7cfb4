#include "torch/originals.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <optional>
#include <tuple>

namespace warpsmith::python::aten {
namespace {

using Ints = const std::int64_t*;

// Where the C ABI lacks an operator, its C++ function is called. A symbol spells out all the
// parameters; these structs have their types' layouts.
struct Tensor {
  void* impl;
  ~Tensor() {}  // NOLINT(modernize-use-equals-default): it makes a return go by memory.
};
using In = const Tensor&;
using OptionalIn = const std::optional<Tensor>&;
struct ArrayRef {
  Ints data;
  std::size_t size;
};
using Wanted = std::array<bool, 3>;

template <class T>
T argument(const Arguments& given, std::size_t i) {
  if constexpr (std::is_same_v<T, Tensor>) {
    return {impl_of(given.tensor(i))};
  } else if constexpr (std::is_same_v<T, std::optional<Tensor>>) {
    return given.tensor(i) == nullptr ? T() : argument<Tensor>(given, i);
  } else if constexpr (std::is_same_v<T, ArrayRef>) {
    return {given.list(i).data(), given.list(i).size()};
  } else if constexpr (std::is_same_v<T, Wanted>) {
    return {given.list(i)[0] != 0, given.list(i)[1] != 0, given.list(i)[2] != 0};
  } else if constexpr (std::is_same_v<T, double>) {
    return std::bit_cast<double>(given.integer(i));
  } else {
    return static_cast<T>(given.integer(i));
  }
}

template <class T>
bool is_present(const Arguments& given, std::size_t i) {
  if constexpr (std::is_same_v<T, Wanted>) return given.list(i).size() == Wanted().size();
  return !std::is_same_v<T, In> || given.tensor(i) != nullptr;
}

OwnedTensor owned(const Tensor& returned) {
  TensorHandle handle = nullptr;
  abi().new_undefined(&handle);  // An undefined tensor holds no reference to give up.
  impl_of(handle) = returned.impl;
  return OwnedTensor(handle);
}

// `Results` is a Tensor or a tuple of them.
template <class Results, class... Parameters>
Original exported(std::string_view space, std::string_view name, std::string_view parameters) {
  auto* const kernel = abi().find<Results(Parameters...)>(
      fmt::format("_ZN2at{}{}{}{}E{}", space.size(), space, name.size(), name, parameters));
  if (kernel == nullptr) return {};
  return [kernel](const Arguments& given, std::span<OwnedTensor> results) {
    return [&]<std::size_t... kIndex>(std::index_sequence<kIndex...>) {
      if (!(is_present<Parameters>(given, kIndex) && ...)) return false;
      auto next = results.begin();
      const auto take = [&](const auto&... returned) { ((*next++ = owned(returned)), ...); };
      const Results made = kernel(argument<std::remove_cvref_t<Parameters>>(given, kIndex)...);
      if constexpr (std::is_same_v<Results, Tensor>) {
        take(made);
      } else {
        std::apply(take, made);
      }
      return true;
    }(std::index_sequence_for<Parameters...>());
  };
}

Original norm(std::string_view name, std::string_view backend) {
  using Three = std::tuple<Tensor, Tensor, Tensor>;
  using Four = std::tuple<Tensor, Tensor, Tensor, Tensor>;
  using Maybe = OptionalIn;
  using Int = std::int64_t;
  if (name == "native_batch_norm") {
    return exported<Three, In, Maybe, Maybe, Maybe, Maybe, bool, double, double>(
        backend, name, "RKNS_6TensorERKSt8optionalIS1_ES7_S7_S7_bdd");
  }
  if (name == "native_batch_norm_backward") {
    return exported<Three, In, In, Maybe, Maybe, Maybe, Maybe, Maybe, bool, double, Wanted>(
        backend, name, "RKNS_6TensorES3_RKSt8optionalIS1_ES7_S7_S7_S7_bdSt5arrayIbLm3EE");
  }
  if (name == "cudnn_batch_norm") {
    return exported<Four, In, In, Maybe, Maybe, Maybe, bool, double, double>(
        backend, name, "RKNS_6TensorES3_RKSt8optionalIS1_ES7_S7_bdd");
  }
  if (name == "cudnn_batch_norm_backward") {
    return exported<Three, In, In, In, Maybe, Maybe, Maybe, Maybe, double, In>(
        backend, name, "RKNS_6TensorES3_S3_RKSt8optionalIS1_ES7_S7_S7_dS3_");
  }
  if (name == "native_group_norm") {
    return exported<Three, In, Maybe, Maybe, Int, Int, Int, Int, double>(
        backend, name, "RKNS_6TensorERKSt8optionalIS1_ES7_lllld");
  }
  if (name == "native_group_norm_backward") {
    return exported<Three, In, In, In, In, Maybe, Int, Int, Int, Int, Wanted>(
        backend, name, "RKNS_6TensorES3_S3_S3_RKSt8optionalIS1_EllllSt5arrayIbLm3EE");
  }
  if (name == "native_layer_norm") {
    return exported<Three, In, ArrayRef, Maybe, Maybe, double>(
        backend, name, "RKNS_6TensorEN3c108ArrayRefIlEERKSt8optionalIS1_ESA_d");
  }
  if (name == "native_layer_norm_backward") {
    return exported<Three, In, In, ArrayRef, In, In, Maybe, Maybe, Wanted>(
        backend, name,
        "RKNS_6TensorES3_N3c108ArrayRefIlEES3_S3_RKSt8optionalIS1_ESA_St5arrayIbLm3EE");
  }
  return {};
}

// The C ABI has only `convolution`, which dispatches to this operator.
Original convolution() {
  return exported<Tensor, In, In, OptionalIn, ArrayRef, ArrayRef, ArrayRef, bool, ArrayRef,
                  std::int64_t, bool, bool, bool, bool>(
      "compositeexplicitautograd", "_convolution",
      "RKNS_6TensorES3_RKSt8optionalIS1_EN3c108ArrayRefIlEESA_SA_bSA_lbbbb");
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
  return norm(name, backend);
}

}  // namespace warpsmith::python::aten
