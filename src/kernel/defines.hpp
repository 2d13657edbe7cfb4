// The options that the headers of this folder take.
#pragma once

#include <fmt/ranges.h>

#include <array>
#include <bit>

#include "core/tensor.hpp"
#include "device/kernel_spec.hpp"

namespace warpsmith {

// -DELEMENT, for kernel/element.h.
inline Define element_define(DataType dtype) { return {"ELEMENT", name_of(dtype)}; }

// A struct of ints, not enums, that host and kernel share, as the list that initializes it there:
//   constexpr Shape kShape{SHAPE};
template <class Shape>
Define struct_define(std::string name, const Shape& shape) {
  static_assert(std::has_unique_object_representations_v<Shape>);
  const auto fields = std::bit_cast<std::array<int, sizeof(Shape) / sizeof(int)>>(shape);
  return {std::move(name), fmt::to_string(fmt::join(fields, ","))};
}

}  // namespace warpsmith
