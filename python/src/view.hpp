// Arrays of any framework, as the library sees them.
#pragma once

#include <nanobind/nanobind.h>

#include <optional>
#include <utility>

#include "warpsmith/tensor.hpp"

namespace warpsmith::python {

using DlpackDevice = std::pair<int, int>;  // The kind and the index.

struct View {
  void* data = nullptr;
  TensorDesc desc;  // As the framework gave it: not yet valid.
  DlpackDevice device;
  nanobind::object owner;  // Keeps the memory alive, where the array itself may not.
};

// The C function with which a framework shows an array of its own, at no cost (DLPack 1.2).
class Exchange {
 public:
  // Takes an array type's __dlpack_c_exchange_api__. Empty for a version that we do not know.
  static std::optional<Exchange> of(nanobind::handle capsule);
  // Empty if the framework refuses, or we have no such element type.
  std::optional<View> view(nanobind::handle array) const;
  std::optional<void*> address(nanobind::handle array) const;

 private:
  struct Table;
  explicit Exchange(const Table* table) : table_(table) {}
  const Table* table_;
};

}  // namespace warpsmith::python
