// PyTorch's own kernels, for calls that we decline. The dispatcher would lead back to ours.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "torch/arguments.hpp"

namespace warpsmith::python::aten {

// False if the kernel failed and PyTorch kept the exception; Python's way will raise it.
using Original = std::function<bool(const Arguments&, std::span<OwnedTensor> results)>;

// Empty where only Python can reach the kernel. `backend` is "cuda" or "cpu".
Original find_original(std::string_view name, const std::string& backend);

}  // namespace warpsmith::python::aten
