// The queries for algorithms and workspaces. They run nothing: every algorithm is Warpsmith's own
// choice of kernel.
#include <algorithm>
#include <climits>

#include "compat/cudnn/convolution.hpp"

namespace warpsmith::cudnn {
namespace {

struct Query {
  Operation operation;
  int algorithms;
  cudnnMathType_t math;
};

Query forward(cudnnHandle_t handle, cudnnTensorDescriptor_t x, cudnnFilterDescriptor_t w,
              cudnnConvolutionDescriptor_t desc, cudnnTensorDescriptor_t y) {
  live(handle, "the handle");
  const auto call = convolution_call(live(desc, "convDesc"), argument(x, "x"), argument(w, "w"),
                                     argument(y, "y"));
  return {conv_forward(call.settings, call.x.desc, call.w.desc, call.y.desc), kForwardAlgorithms,
          live(desc, "convDesc").math};
}

Query backward_data(cudnnHandle_t handle, cudnnFilterDescriptor_t w, cudnnTensorDescriptor_t dy,
                    cudnnConvolutionDescriptor_t desc, cudnnTensorDescriptor_t dx) {
  live(handle, "the handle");
  const auto call = convolution_call(live(desc, "convDesc"), argument(dx, "dx"), argument(w, "w"),
                                     argument(dy, "dy"));
  return {conv_backward_data(call.settings, call.x.desc, call.w.desc, call.y.desc), kDataAlgorithms,
          live(desc, "convDesc").math};
}

Query backward_filter(cudnnHandle_t handle, cudnnTensorDescriptor_t x, cudnnTensorDescriptor_t dy,
                      cudnnConvolutionDescriptor_t desc, cudnnFilterDescriptor_t dw) {
  live(handle, "the handle");
  const auto call = convolution_call(live(desc, "convDesc"), argument(x, "x"), argument(dw, "dw"),
                                     argument(dy, "dy"));
  return {conv_backward_weights(call.settings, call.x.desc, call.w.desc, call.y.desc),
          kFilterAlgorithms, live(desc, "convDesc").math};
}

// A "Find" call has times, which here are the cost model's; a "Get" call has none.
enum class Times { kNone, kEstimated };

template <class Result>
void rank(const Query& query, Times times, int wanted, int* count, Result* results) {
  require_within(wanted, times == Times::kNone ? 0 : 1, INT_MAX, "requestedAlgoCount");
  non_null(results, "perfResults");
  *non_null(count, "returnedAlgoCount") = std::min(wanted, query.algorithms);
  const double milliseconds =
      times == Times::kNone ? -1
                            : stand_in::context().solutions(query.operation).at(0).time_us / 1e3;
  for (int i = 0; i < *count; ++i) {
    results[i] = {.algo = static_cast<decltype(Result::algo)>(i),
                  .status = CUDNN_STATUS_SUCCESS,
                  .time = static_cast<float>(milliseconds),
                  .memory = workspace_bytes_of(i),
                  .determinism = CUDNN_DETERMINISTIC,
                  .mathType = query.math};
  }
}

void write_workspace(const Query& query, int algorithm, std::size_t* bytes) {
  require_algorithm(algorithm, query.algorithms);
  *non_null(bytes, "sizeInBytes") = workspace_bytes_of(algorithm);
}

void write_count(cudnnHandle_t handle, int algorithms, int* count) {
  live(handle, "the handle");
  *non_null(count, "count") = algorithms + 2;  // cuDNN may list two with both math types.
}

}  // namespace

extern "C" {

cudnnStatus_t cudnnGetConvolutionForwardAlgorithmMaxCount(cudnnHandle_t handle, int* count) {
  return api_call([&] { write_count(handle, kForwardAlgorithms, count); });
}

cudnnStatus_t cudnnGetConvolutionForwardAlgorithm_v7(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x, cudnnFilterDescriptor_t w,
    cudnnConvolutionDescriptor_t desc, cudnnTensorDescriptor_t y, int wanted, int* count,
    cudnnConvolutionFwdAlgoPerf_t* results) {
  return api_call(
      [&] { rank(forward(handle, x, w, desc, y), Times::kNone, wanted, count, results); });
}

cudnnStatus_t cudnnFindConvolutionForwardAlgorithm(cudnnHandle_t handle, cudnnTensorDescriptor_t x,
                                                   cudnnFilterDescriptor_t w,
                                                   cudnnConvolutionDescriptor_t desc,
                                                   cudnnTensorDescriptor_t y, int wanted,
                                                   int* count,
                                                   cudnnConvolutionFwdAlgoPerf_t* results) {
  return api_call(
      [&] { rank(forward(handle, x, w, desc, y), Times::kEstimated, wanted, count, results); });
}

cudnnStatus_t cudnnFindConvolutionForwardAlgorithmEx(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x, const void* /*data*/,
    cudnnFilterDescriptor_t w, const void* /*data*/, cudnnConvolutionDescriptor_t desc,
    cudnnTensorDescriptor_t y, void* /*data*/, int wanted, int* count,
    cudnnConvolutionFwdAlgoPerf_t* results, void* /*workspace*/, std::size_t /*workspace_bytes*/) {
  return api_call(
      [&] { rank(forward(handle, x, w, desc, y), Times::kEstimated, wanted, count, results); });
}

cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x, cudnnFilterDescriptor_t w,
    cudnnConvolutionDescriptor_t desc, cudnnTensorDescriptor_t y,
    cudnnConvolutionFwdAlgo_t algorithm, std::size_t* bytes) {
  return api_call([&] { write_workspace(forward(handle, x, w, desc, y), algorithm, bytes); });
}

cudnnStatus_t cudnnGetConvolutionBackwardDataAlgorithmMaxCount(cudnnHandle_t handle, int* count) {
  return api_call([&] { write_count(handle, kDataAlgorithms, count); });
}

cudnnStatus_t cudnnGetConvolutionBackwardDataAlgorithm_v7(
    cudnnHandle_t handle, cudnnFilterDescriptor_t w, cudnnTensorDescriptor_t dy,
    cudnnConvolutionDescriptor_t desc, cudnnTensorDescriptor_t dx, int wanted, int* count,
    cudnnConvolutionBwdDataAlgoPerf_t* results) {
  return api_call(
      [&] { rank(backward_data(handle, w, dy, desc, dx), Times::kNone, wanted, count, results); });
}

cudnnStatus_t cudnnFindConvolutionBackwardDataAlgorithm(
    cudnnHandle_t handle, cudnnFilterDescriptor_t w, cudnnTensorDescriptor_t dy,
    cudnnConvolutionDescriptor_t desc, cudnnTensorDescriptor_t dx, int wanted, int* count,
    cudnnConvolutionBwdDataAlgoPerf_t* results) {
  return api_call([&] {
    rank(backward_data(handle, w, dy, desc, dx), Times::kEstimated, wanted, count, results);
  });
}

cudnnStatus_t cudnnFindConvolutionBackwardDataAlgorithmEx(
    cudnnHandle_t handle, cudnnFilterDescriptor_t w, const void* /*data*/,
    cudnnTensorDescriptor_t dy, const void* /*data*/, cudnnConvolutionDescriptor_t desc,
    cudnnTensorDescriptor_t dx, void* /*data*/, int wanted, int* count,
    cudnnConvolutionBwdDataAlgoPerf_t* results, void* /*workspace*/,
    std::size_t /*workspace_bytes*/) {
  return api_call([&] {
    rank(backward_data(handle, w, dy, desc, dx), Times::kEstimated, wanted, count, results);
  });
}

cudnnStatus_t cudnnGetConvolutionBackwardDataWorkspaceSize(
    cudnnHandle_t handle, cudnnFilterDescriptor_t w, cudnnTensorDescriptor_t dy,
    cudnnConvolutionDescriptor_t desc, cudnnTensorDescriptor_t dx,
    cudnnConvolutionBwdDataAlgo_t algorithm, std::size_t* bytes) {
  return api_call(
      [&] { write_workspace(backward_data(handle, w, dy, desc, dx), algorithm, bytes); });
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterAlgorithmMaxCount(cudnnHandle_t handle, int* count) {
  return api_call([&] { write_count(handle, kFilterAlgorithms, count); });
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterAlgorithm_v7(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x, cudnnTensorDescriptor_t dy,
    cudnnConvolutionDescriptor_t desc, cudnnFilterDescriptor_t dw, int wanted, int* count,
    cudnnConvolutionBwdFilterAlgoPerf_t* results) {
  return api_call([&] {
    rank(backward_filter(handle, x, dy, desc, dw), Times::kNone, wanted, count, results);
  });
}

cudnnStatus_t cudnnFindConvolutionBackwardFilterAlgorithm(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x, cudnnTensorDescriptor_t dy,
    cudnnConvolutionDescriptor_t desc, cudnnFilterDescriptor_t dw, int wanted, int* count,
    cudnnConvolutionBwdFilterAlgoPerf_t* results) {
  return api_call([&] {
    rank(backward_filter(handle, x, dy, desc, dw), Times::kEstimated, wanted, count, results);
  });
}

cudnnStatus_t cudnnFindConvolutionBackwardFilterAlgorithmEx(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x, const void* /*data*/,
    cudnnTensorDescriptor_t dy, const void* /*data*/, cudnnConvolutionDescriptor_t desc,
    cudnnFilterDescriptor_t dw, void* /*data*/, int wanted, int* count,
    cudnnConvolutionBwdFilterAlgoPerf_t* results, void* /*workspace*/,
    std::size_t /*workspace_bytes*/) {
  return api_call([&] {
    rank(backward_filter(handle, x, dy, desc, dw), Times::kEstimated, wanted, count, results);
  });
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterWorkspaceSize(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x, cudnnTensorDescriptor_t dy,
    cudnnConvolutionDescriptor_t desc, cudnnFilterDescriptor_t dw,
    cudnnConvolutionBwdFilterAlgo_t algorithm, std::size_t* bytes) {
  return api_call(
      [&] { write_workspace(backward_filter(handle, x, dy, desc, dw), algorithm, bytes); });
}

}  // extern "C"
}  // namespace warpsmith::cudnn
