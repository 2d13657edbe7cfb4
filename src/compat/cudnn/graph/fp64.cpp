#include "compat/cudnn/graph/fp64.hpp"

#include <algorithm>

#include "core/tensor.hpp"

namespace warpsmith::cudnn {

void convolve_in_fp64(Queue& queue, const dnn::ConvolutionCall& call, Role result, double alpha,
                      double beta) {
  const auto pad = [](const Sizes& values, auto& to, std::int64_t rest) {
    std::fill(std::ranges::copy(values, to).out, std::end(to), rest);
  };
  const std::array tensors{call.x, call.correlated_filter(), call.y};
  Fp64Params params{.alpha = alpha,
                    .beta = beta,
                    .groups = call.settings.groups,
                    .count = element_count(tensors.at(result).desc),
                    .result = result};
  for (const Role role : {kX, kW, kY}) {
    pad(tensors.at(role).desc.shape, params.shapes[role], 1);
    pad(tensors.at(role).desc.strides, params.strides[role], 0);
  }
  pad(call.settings.stride, params.stride, 1);
  pad(call.settings.padding, params.padding, 0);
  pad(call.settings.dilation, params.dilation, 1);
  queue.launch({"compat/cudnn/graph/fp64.cu", "fp64_convolution"}, params.count,
               {tensors[kX].data, tensors[kW].data, tensors[kY].data}, params);
}

}  // namespace warpsmith::cudnn
