// The gradients of a convolution's filter and bias.
#include "compat/libmiopen/convolution.hpp"

namespace warpsmith::libmiopen {
namespace {

ConvolutionPass described(miopenHandle_t handle, miopenConvolutionDescriptor_t desc,
                          miopenTensorDescriptor_t x, miopenTensorDescriptor_t dw,
                          miopenTensorDescriptor_t dy) {
  return {Direction::kBackwardWeights, handle, desc, argument(x, "x"), argument(dw, "dw"),
          argument(dy, "dy")};
}

}  // namespace

extern "C" {

miopenStatus_t miopenConvolutionBackwardWeightsGetWorkSpaceSize(
    miopenHandle_t handle, miopenTensorDescriptor_t dy_desc, miopenTensorDescriptor_t x_desc,
    miopenConvolutionDescriptor_t conv_desc, miopenTensorDescriptor_t dw_desc, std::size_t* bytes) {
  return api_call([&] {
    *non_null(bytes, "the result") =
        described(handle, conv_desc, x_desc, dw_desc, dy_desc).workspace_bytes();
  });
}

miopenStatus_t miopenFindConvolutionBackwardWeightsAlgorithm(
    miopenHandle_t handle, miopenTensorDescriptor_t dy_desc, const void* /*dy*/,
    miopenTensorDescriptor_t x_desc, const void* /*x*/, miopenConvolutionDescriptor_t conv_desc,
    miopenTensorDescriptor_t dw_desc, void* /*dw*/, int room, int* count,
    miopenConvAlgoPerf_t* results, void* workspace, std::size_t workspace_bytes, bool exhaustive) {
  return api_call([&] {
    described(handle, conv_desc, x_desc, dw_desc, dy_desc)
        .find(for_algorithm(0, workspace, workspace_bytes), exhaustive, room, count, results);
  });
}

miopenStatus_t miopenConvolutionBackwardWeights(
    miopenHandle_t handle, const void* alpha, miopenTensorDescriptor_t dy_desc, const void* dy,
    miopenTensorDescriptor_t x_desc, const void* x, miopenConvolutionDescriptor_t conv_desc,
    miopenConvBwdWeightsAlgorithm_t algorithm, const void* beta, miopenTensorDescriptor_t dw_desc,
    void* dw, void* workspace, std::size_t workspace_bytes) {
  return api_call([&] {
    ConvolutionPass(Direction::kBackwardWeights, handle, conv_desc, argument(x_desc, x, "x"),
                    argument(dw_desc, dw, "dw"), argument(dy_desc, dy, "dy"))
        .run(for_algorithm(algorithm, workspace, workspace_bytes), blend_of(alpha, beta));
  });
}

miopenStatus_t miopenConvolutionBackwardWeightsGetSolutionCount(
    miopenHandle_t handle, miopenTensorDescriptor_t dy_desc, miopenTensorDescriptor_t x_desc,
    miopenConvolutionDescriptor_t conv_desc, miopenTensorDescriptor_t dw_desc, std::size_t* count) {
  return api_call([&] {
    *non_null(count, "the result") =
        described(handle, conv_desc, x_desc, dw_desc, dy_desc).solutions().size();
  });
}

miopenStatus_t miopenConvolutionBackwardWeightsGetSolution(
    miopenHandle_t handle, miopenTensorDescriptor_t dy_desc, miopenTensorDescriptor_t x_desc,
    miopenConvolutionDescriptor_t conv_desc, miopenTensorDescriptor_t dw_desc, std::size_t room,
    std::size_t* count, miopenConvSolution_t* solutions) {
  return api_call([&] {
    described(handle, conv_desc, x_desc, dw_desc, dy_desc).list_solutions(room, count, solutions);
  });
}

miopenStatus_t miopenConvolutionBackwardWeightsGetSolutionWorkspaceSize(
    miopenHandle_t handle, miopenTensorDescriptor_t dy_desc, miopenTensorDescriptor_t x_desc,
    miopenConvolutionDescriptor_t conv_desc, miopenTensorDescriptor_t dw_desc, std::uint64_t id,
    std::size_t* bytes) {
  return api_call([&] {
    *non_null(bytes, "the result") =
        described(handle, conv_desc, x_desc, dw_desc, dy_desc).workspace_bytes(id);
  });
}

miopenStatus_t miopenConvolutionBackwardWeightsCompileSolution(
    miopenHandle_t handle, miopenTensorDescriptor_t dy_desc, miopenTensorDescriptor_t x_desc,
    miopenConvolutionDescriptor_t conv_desc, miopenTensorDescriptor_t dw_desc, std::uint64_t id) {
  return api_call([&] { described(handle, conv_desc, x_desc, dw_desc, dy_desc).compile(id); });
}

miopenStatus_t miopenConvolutionBackwardWeightsImmediate(
    miopenHandle_t handle, miopenTensorDescriptor_t dy_desc, const void* dy,
    miopenTensorDescriptor_t x_desc, const void* x, miopenConvolutionDescriptor_t conv_desc,
    miopenTensorDescriptor_t dw_desc, void* dw, void* workspace, std::size_t workspace_bytes,
    std::uint64_t id) {
  return api_call([&] {
    ConvolutionPass(Direction::kBackwardWeights, handle, conv_desc, argument(x_desc, x, "x"),
                    argument(dw_desc, dw, "dw"), argument(dy_desc, dy, "dy"))
        .run(for_solution(id, workspace, workspace_bytes), {});
  });
}

miopenStatus_t miopenConvolutionBackwardBias(miopenHandle_t handle, const void* alpha,
                                             miopenTensorDescriptor_t dy_desc, const void* dy,
                                             const void* beta, miopenTensorDescriptor_t db_desc,
                                             void* db) {
  return api_call([&] {
    const Argument incoming = argument(dy_desc, dy, "dy");
    const Argument result = argument(db_desc, db, "db");
    require_bias_of(incoming, result);
    enqueue(handle, [=, blend = blend_of(alpha, beta)](Queue& queue) {
      dnn::bias_gradient(queue, incoming, result, blend);
    });
  });
}

}  // extern "C"
}  // namespace warpsmith::libmiopen
