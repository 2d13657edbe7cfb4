// Convolution in fp64, which Warpsmith's own operation lacks and PyTorch's gradcheck uses.
#pragma once

#include "compat/cudnn/arguments.hpp"
#include "compat/cudnn/graph/fp64_params.h"
#include "compat/dnn/convolution.hpp"

namespace warpsmith::cudnn {

void convolve_in_fp64(Queue& queue, const dnn::ConvolutionCall& call, Role result, double alpha,
                      double beta);

}  // namespace warpsmith::cudnn
