// The gradient of a convolution's input.
#include "compat/libmiopen/convolution.hpp"

namespace warpsmith::libmiopen {
namespace {

ConvolutionPass described(miopenHandle_t handle, miopenConvolutionDescriptor_t desc,
                          miopenTensorDescriptor_t dx, miopenTensorDescriptor_t w,
                          miopenTensorDescriptor_t dy) {
  return {Direction::kBackwardData, handle,           desc,
          argument(dx, "dx"),       argument(w, "w"), argument(dy, "dy")};
}

}  // namespace

extern "C" {

miopenStatus_t miopenConvolutionBackwardDataGetWorkSpaceSize(
    miopenHandle_t handle, miopenTensorDescriptor_t dy_desc, miopenTensorDescriptor_t w_desc,
    miopenConvolutionDescriptor_t conv_desc, miopenTensorDescriptor_t dx_desc, std::size_t* bytes) {
  return api_call([&] {
    *non_null(bytes, "the result") =
        described(handle, conv_desc, dx_desc, w_desc, dy_desc).workspace_bytes();
  });
}

miopenStatus_t miopenFindConvolutionBackwardDataAlgorithm(
    miopenHandle_t handle, miopenTensorDescriptor_t dy_desc, const void* /*dy*/,
    miopenTensorDescriptor_t w_desc, const void* /*w*/, miopenConvolutionDescriptor_t conv_desc,
    miopenTensorDescriptor_t dx_desc, void* /*dx*/, int room, int* count,
    miopenConvAlgoPerf_t* results, void* workspace, std::size_t workspace_bytes, bool exhaustive) {
  return api_call([&] {
    described(handle, conv_desc, dx_desc, w_desc, dy_desc)
        .find(for_algorithm(0, workspace, workspace_bytes), exhaustive, room, count, results);
  });
}

miopenStatus_t miopenConvolutionBackwardData(
    miopenHandle_t handle, const void* alpha, miopenTensorDescriptor_t dy_desc, const void* dy,
    miopenTensorDescriptor_t w_desc, const void* w, miopenConvolutionDescriptor_t conv_desc,
    miopenConvBwdDataAlgorithm_t algorithm, const void* beta, miopenTensorDescriptor_t dx_desc,
    void* dx, void* workspace, std::size_t workspace_bytes) {
  return api_call([&] {
    ConvolutionPass(Direction::kBackwardData, handle, conv_desc, argument(dx_desc, dx, "dx"),
                    argument(w_desc, w, "w"), argument(dy_desc, dy, "dy"))
        .run(for_algorithm(algorithm, workspace, workspace_bytes), blend_of(alpha, beta));
  });
}

miopenStatus_t miopenConvolutionBackwardDataGetSolutionCount(
    miopenHandle_t handle, miopenTensorDescriptor_t dy_desc, miopenTensorDescriptor_t w_desc,
    miopenConvolutionDescriptor_t conv_desc, miopenTensorDescriptor_t dx_desc, std::size_t* count) {
  return api_call([&] {
    *non_null(count, "the result") =
        described(handle, conv_desc, dx_desc, w_desc, dy_desc).solutions().size();
  });
}

miopenStatus_t miopenConvolutionBackwardDataGetSolution(
    miopenHandle_t handle, miopenTensorDescriptor_t dy_desc, miopenTensorDescriptor_t w_desc,
    miopenConvolutionDescriptor_t conv_desc, miopenTensorDescriptor_t dx_desc, std::size_t room,
    std::size_t* count, miopenConvSolution_t* solutions) {
  return api_call([&] {
    described(handle, conv_desc, dx_desc, w_desc, dy_desc).list_solutions(room, count, solutions);
  });
}

miopenStatus_t miopenConvolutionBackwardDataGetSolutionWorkspaceSize(
    miopenHandle_t handle, miopenTensorDescriptor_t dy_desc, miopenTensorDescriptor_t w_desc,
    miopenConvolutionDescriptor_t conv_desc, miopenTensorDescriptor_t dx_desc, std::uint64_t id,
    std::size_t* bytes) {
  return api_call([&] {
    *non_null(bytes, "the result") =
        described(handle, conv_desc, dx_desc, w_desc, dy_desc).workspace_bytes(id);
  });
}

miopenStatus_t miopenConvolutionBackwardDataCompileSolution(
    miopenHandle_t handle, miopenTensorDescriptor_t dy_desc, miopenTensorDescriptor_t w_desc,
    miopenConvolutionDescriptor_t conv_desc, miopenTensorDescriptor_t dx_desc, std::uint64_t id) {
  return api_call([&] { described(handle, conv_desc, dx_desc, w_desc, dy_desc).compile(id); });
}

miopenStatus_t miopenConvolutionBackwardDataImmediate(
    miopenHandle_t handle, miopenTensorDescriptor_t dy_desc, const void* dy,
    miopenTensorDescriptor_t w_desc, const void* w, miopenConvolutionDescriptor_t conv_desc,
    miopenTensorDescriptor_t dx_desc, void* dx, void* workspace, std::size_t workspace_bytes,
    std::uint64_t id) {
  return api_call([&] {
    ConvolutionPass(Direction::kBackwardData, handle, conv_desc, argument(dx_desc, dx, "dx"),
                    argument(w_desc, w, "w"), argument(dy_desc, dy, "dy"))
        .run(for_solution(id, workspace, workspace_bytes), {});
  });
}

}  // extern "C"
}  // namespace warpsmith::libmiopen
