// The steps that the vendors' libraries define and Warpsmith's operations lack: negative strides,
// dropped NaNs, and gradients that are found from a layer's output.
#pragma once

#include "compat/dnn/pointwise_params.h"
#include "compat/dnn/queue.hpp"

namespace warpsmith::dnn {

// Blends function(scale_a * a, scale_b * b) into the result.
struct Pointwise {
  PointwiseFunction function;
  float coefficient = 0;
  Blend blend;
  float scale_a = 1;
  float scale_b = 1;
};

// The tensors have one rank. An input may be the result, and its sizes of 1
// are broadcast. A function of one input is given it twice.
void pointwise(Queue& queue, const Pointwise& step, const Tensor& a, const Tensor& b,
               const Tensor& result);

inline void fill(Queue& queue, const Tensor& tensor, float value) {
  pointwise(queue, {kConstant, value}, tensor, tensor, tensor);
}

// With a factor of 0 the tensor is not read.
inline void scale(Queue& queue, const Tensor& tensor, float factor) {
  if (factor == 0) return fill(queue, tensor, 0);
  if (factor != 1) queue.transform(tensor, tensor, {factor});
}

}  // namespace warpsmith::dnn
