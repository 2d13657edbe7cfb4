// The forward pass of a convolution, and its bias.
#include "compat/libmiopen/convolution.hpp"
#include "warpsmith/tensor_ops.hpp"

namespace warpsmith::libmiopen {
namespace {

ConvolutionPass described(miopenHandle_t handle, miopenConvolutionDescriptor_t desc,
                          miopenTensorDescriptor_t x, miopenTensorDescriptor_t w,
                          miopenTensorDescriptor_t y) {
  return {Direction::kForward, handle, desc, argument(x, "x"), argument(w, "w"), argument(y, "y")};
}

}  // namespace

extern "C" {

miopenStatus_t miopenConvolutionForwardGetWorkSpaceSize(
    miopenHandle_t handle, miopenTensorDescriptor_t w_desc, miopenTensorDescriptor_t x_desc,
    miopenConvolutionDescriptor_t conv_desc, miopenTensorDescriptor_t y_desc, std::size_t* bytes) {
  return api_call([&] {
    *non_null(bytes, "the result") =
        described(handle, conv_desc, x_desc, w_desc, y_desc).workspace_bytes();
  });
}

miopenStatus_t miopenFindConvolutionForwardAlgorithm(
    miopenHandle_t handle, miopenTensorDescriptor_t x_desc, const void* /*x*/,
    miopenTensorDescriptor_t w_desc, const void* /*w*/, miopenConvolutionDescriptor_t conv_desc,
    miopenTensorDescriptor_t y_desc, void* /*y*/, int room, int* count,
    miopenConvAlgoPerf_t* results, void* workspace, std::size_t workspace_bytes, bool exhaustive) {
  return api_call([&] {
    described(handle, conv_desc, x_desc, w_desc, y_desc)
        .find(for_algorithm(0, workspace, workspace_bytes), exhaustive, room, count, results);
  });
}

miopenStatus_t miopenConvolutionForward(miopenHandle_t handle, const void* alpha,
                                        miopenTensorDescriptor_t x_desc, const void* x,
                                        miopenTensorDescriptor_t w_desc, const void* w,
                                        miopenConvolutionDescriptor_t conv_desc,
                                        miopenConvFwdAlgorithm_t algorithm, const void* beta,
                                        miopenTensorDescriptor_t y_desc, void* y, void* workspace,
                                        std::size_t workspace_bytes) {
  return api_call([&] {
    ConvolutionPass(Direction::kForward, handle, conv_desc, argument(x_desc, x, "x"),
                    argument(w_desc, w, "w"), argument(y_desc, y, "y"))
        .run(for_algorithm(algorithm, workspace, workspace_bytes), blend_of(alpha, beta));
  });
}

miopenStatus_t miopenConvolutionForwardGetSolutionCount(
    miopenHandle_t handle, miopenTensorDescriptor_t w_desc, miopenTensorDescriptor_t x_desc,
    miopenConvolutionDescriptor_t conv_desc, miopenTensorDescriptor_t y_desc, std::size_t* count) {
  return api_call([&] {
    *non_null(count, "the result") =
        described(handle, conv_desc, x_desc, w_desc, y_desc).solutions().size();
  });
}

miopenStatus_t miopenConvolutionForwardGetSolution(
    miopenHandle_t handle, miopenTensorDescriptor_t w_desc, miopenTensorDescriptor_t x_desc,
    miopenConvolutionDescriptor_t conv_desc, miopenTensorDescriptor_t y_desc, std::size_t room,
    std::size_t* count, miopenConvSolution_t* solutions) {
  return api_call([&] {
    described(handle, conv_desc, x_desc, w_desc, y_desc).list_solutions(room, count, solutions);
  });
}

miopenStatus_t miopenConvolutionForwardGetSolutionWorkspaceSize(
    miopenHandle_t handle, miopenTensorDescriptor_t w_desc, miopenTensorDescriptor_t x_desc,
    miopenConvolutionDescriptor_t conv_desc, miopenTensorDescriptor_t y_desc, std::uint64_t id,
    std::size_t* bytes) {
  return api_call([&] {
    *non_null(bytes, "the result") =
        described(handle, conv_desc, x_desc, w_desc, y_desc).workspace_bytes(id);
  });
}

miopenStatus_t miopenConvolutionForwardCompileSolution(
    miopenHandle_t handle, miopenTensorDescriptor_t w_desc, miopenTensorDescriptor_t x_desc,
    miopenConvolutionDescriptor_t conv_desc, miopenTensorDescriptor_t y_desc, std::uint64_t id) {
  return api_call([&] { described(handle, conv_desc, x_desc, w_desc, y_desc).compile(id); });
}

miopenStatus_t miopenConvolutionForwardImmediate(miopenHandle_t handle,
                                                 miopenTensorDescriptor_t w_desc, const void* w,
                                                 miopenTensorDescriptor_t x_desc, const void* x,
                                                 miopenConvolutionDescriptor_t conv_desc,
                                                 miopenTensorDescriptor_t y_desc, void* y,
                                                 void* workspace, std::size_t workspace_bytes,
                                                 std::uint64_t id) {
  return api_call([&] {
    ConvolutionPass(Direction::kForward, handle, conv_desc, argument(x_desc, x, "x"),
                    argument(w_desc, w, "w"), argument(y_desc, y, "y"))
        .run(for_solution(id, workspace, workspace_bytes), {});
  });
}

miopenStatus_t miopenConvolutionForwardBias(miopenHandle_t handle, const void* alpha,
                                            miopenTensorDescriptor_t bias_desc, const void* bias,
                                            const void* beta, miopenTensorDescriptor_t y_desc,
                                            void* y) {
  return api_call([&] {
    const Argument result = argument(y_desc, y, "y");
    const Argument addend = argument(bias_desc, bias, "the bias");
    require_bias_of(result, addend);
    const Blend blend = blend_of(alpha, beta);
    enqueue(handle, [=](Queue& queue) {
      queue.run(tensor_op({TensorFunction::kAdd, blend.alpha, blend.alpha, blend.beta}, result.desc,
                          addend.desc, result.desc),
                {result.data, addend.data, result.data});
    });
  });
}

miopenStatus_t miopenConvolutionBiasActivationForward(
    miopenHandle_t handle, const void* alpha1, miopenTensorDescriptor_t x_desc, const void* x,
    miopenTensorDescriptor_t w_desc, const void* w, miopenConvolutionDescriptor_t conv_desc,
    miopenConvFwdAlgorithm_t algorithm, void* workspace, std::size_t workspace_bytes,
    const void* alpha2, miopenTensorDescriptor_t z_desc, const void* z,
    miopenTensorDescriptor_t bias_desc, const void* bias,
    miopenActivationDescriptor_t activation_desc, miopenTensorDescriptor_t y_desc, void* y) {
  return api_call([&] {
    const Argument result = argument(y_desc, y, "y");
    const ConvolutionPass pass(Direction::kForward, handle, conv_desc, argument(x_desc, x, "x"),
                               argument(w_desc, w, "w"), result);
    const Argument channel_terms = argument(bias_desc, bias, "the bias");
    require_bias_of(result, channel_terms);
    const miopenActivationMode_t mode = live(activation_desc, "the activation's descriptor").mode;
    if (mode != miopenActivationRELU && mode != miopenActivationPASTHRU) {
      throw not_implemented("the activation's mode is {}; it must be RELU or PASTHRU",
                            static_cast<int>(mode));
    }
    dnn::ConvolutionFusion fusion{
        .alpha = scalar(alpha1, "alpha1"),
        .z_scale = scalar(alpha2, "alpha2"),
        .bias = channel_terms,
        .activation = mode == miopenActivationRELU ? ConvActivation::kRelu : ConvActivation::kNone};
    if (fusion.z_scale != 0) {
      const Argument addend = argument(z_desc, z, "z");
      require_alike(result, {addend});
      if (addend.desc.strides != result.desc.strides)
        throw not_implemented("z must have the strides of y");
      fusion.z = addend;
    }
    pass.run_fused(for_algorithm(algorithm, workspace, workspace_bytes), fusion);
  });
}

}  // extern "C"
}  // namespace warpsmith::libmiopen
