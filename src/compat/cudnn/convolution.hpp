// A convolution as cuDNN's calls describe it.
#pragma once

#include "compat/cudnn/arguments.hpp"
#include "compat/dnn/convolution.hpp"

namespace warpsmith::cudnn {

// Throws unless x, w and the settings fit each other.
Sizes output_shape(const cudnnConvolutionStruct& settings, const Argument& x, const Argument& w);

// Throws unless they all fit each other.
dnn::ConvolutionCall convolution_call(const cudnnConvolutionStruct& given, const Argument& x,
                                      const Argument& w, const Argument& y);

// Each pass's algorithms are numbered from 0, and all of them run the same kernels.
inline constexpr int kForwardAlgorithms = CUDNN_CONVOLUTION_FWD_ALGO_COUNT;
inline constexpr int kDataAlgorithms = CUDNN_CONVOLUTION_BWD_DATA_ALGO_COUNT;
inline constexpr int kFilterAlgorithms = CUDNN_CONVOLUTION_BWD_FILTER_ALGO_COUNT;
void require_algorithm(int algorithm, int count);

// On a GPU only algorithm 0 never needs a workspace. The others ask for one and spoil it, so that
// one which is missing, too small, freed or shared between streams is found.
std::size_t workspace_bytes_of(int algorithm);
class Workspace {
 public:
  Workspace(int algorithm, void* data, std::size_t bytes);
  void spoil(Queue& queue) const { queue.fill(data_, 0xFF, bytes_); }

 private:
  void* data_;
  std::size_t bytes_;
};

}  // namespace warpsmith::cudnn
