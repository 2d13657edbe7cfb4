// The options that the headers of this folder take.
#pragma once

#include "core/tensor.hpp"
#include "device/kernel_spec.hpp"

namespace warpsmith {

// -DELEMENT, for kernel/element.h.
inline Define element_define(DataType dtype) { return {"ELEMENT", name_of(dtype)}; }

}  // namespace warpsmith
