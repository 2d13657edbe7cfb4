// What MIOpen's handle and descriptors hold.
#pragma once

#include <array>
#include <memory>
#include <optional>

#include "compat/libmiopen/scratch.hpp"
#include "warpsmith/conv.hpp"
#include "warpsmith/miopen/miopen.h"
#include "warpsmith/nn.hpp"

namespace warpsmith::dnn {
class Plans;
}

// NOLINTBEGIN(readability-identifier-naming): programs spell these names out.
struct miopenHandle {
  warpsmith::dnn::Plans* plans = nullptr;  // Of its device, which all its handles share.
  miopenAcceleratorQueue_t stream = nullptr;
  warpsmith::libmiopen::Scratch scratch;
};

// The shape is empty until the descriptor is set.
struct miopenTensorDescriptor {
  miopenDataType_t type = miopenFloat;
  std::vector<std::int64_t> shape, strides;
};

struct miopenConvolutionDescriptor {
  // Each list is whole, but for those that MIOpen lacks or has not been given.
  warpsmith::Convolution settings{.stride = {1, 1}, .padding = {0, 0}, .dilation = {1, 1}};
  std::optional<miopenConvolutionFindMode_t> find_mode;
  std::array<int, 4> attributes{-1, 0, 1, 0};  // None changes a result.
};

struct miopenActivationDescriptor {
  miopenActivationMode_t mode = miopenActivationPASTHRU;
  double alpha = 0, beta = 0, gamma = 0;
};

struct miopenPoolingDescriptor {
  miopenPoolingMode_t mode = miopenPoolingMax;
  std::vector<std::int64_t> window, padding, stride;
  miopenIndexType_t index_type = miopenIndexUint8;
  miopenPoolingWorkspaceIndexMode_t index_mode = miopenPoolingWorkspaceIndexMask;
};

struct miopenLRNDescriptor {
  miopenLRNMode_t mode = miopenLRNWithinChannel;
  unsigned size = 0;  // Until it is set.
  double alpha = 0, beta = 0, k = 0;
};
// NOLINTEND(readability-identifier-naming)
