#include "compat/dnn/batch_norm.hpp"

#include "compat/libmiopen/arguments.hpp"
#include "core/tensor.hpp"

namespace warpsmith::libmiopen {
namespace {

Sizes parameter_shape(miopenBatchNormMode_t mode, const Argument& x) {
  require_within(mode, miopenBNPerActivation, miopenBNSpatial, "the mode");
  require_rank(x, 2, 5);
  Sizes shape = x.desc.shape;
  shape[0] = 1;
  if (mode == miopenBNSpatial) std::fill(shape.begin() + 2, shape.end(), 1);
  return shape;
}

// The scale and the bias, or a mean and a spread. Both have data, or neither.
using Pair = std::array<Tensor, 2>;

// The planner takes only dense fp32 vectors, so any others pass through copies.
class Vectors {
 public:
  explicit Vectors(Queue& queue) : queue_(queue) {}

  dnn::BufferPair use(const Pair& pair, Access access) {
    return {use(pair[0], access), use(pair[1], access)};
  }

  void* use(const Tensor& tensor, Access access) {
    if (tensor.data == nullptr || (tensor.desc.dtype == DataType::kFp32 && tensor.is_row_major()))
      return tensor.data;
    const Tensor copy = queue_.scratch(TensorDesc::contiguous(DataType::kFp32, tensor.desc.shape));
    if (access != Access::kWrite) queue_.transform(tensor, copy);
    if (access != Access::kRead) results_.push_back({copy, tensor});
    return copy.data;
  }

  void write_back() {
    for (const auto& [copy, tensor] : results_) queue_.transform(copy, tensor);
  }

 private:
  Queue& queue_;
  std::vector<Pair> results_;
};

// What the three passes share.
class NormPass {
 public:
  // Of the scale, the bias, the means and the variances.
  using Descriptors = std::array<miopenTensorDescriptor_t, 4>;

  NormPass(miopenBatchNormMode_t mode, const Argument& x, const Argument& result,
           const Descriptors& descriptors, double epsilon)
      : shape_(parameter_shape(mode, x)),
        descriptors_(descriptors),
        call_{mode == miopenBNPerActivation,
              {static_cast<float>(epsilon)},
              x,
              result,
              TensorDesc::contiguous(DataType::kFp32, {element_count(TensorDesc::contiguous(
                                                          DataType::kFp32, shape_))})} {
    require_alike(x, {result});
    if (!(epsilon >= 0)) throw bad_parameter("epsilon is {}; it must not be negative", epsilon);
  }

  void train(miopenHandle_t handle, Blend blend, const Pair& affine, double factor,
             const Pair& running, const Pair& saved) const {
    enqueue(handle, [=, call = call_](Queue& queue) {
      Vectors vectors(queue);
      dnn::NormTraining{call,
                        blend,
                        vectors.use(affine, Access::kRead),
                        vectors.use(running, Access::kUpdate),
                        vectors.use(saved, Access::kWrite),
                        factor}(queue);
      vectors.write_back();
    });
  }

  // With no estimates, MIOpen normalises by the batch's own statistics.
  void infer(miopenHandle_t handle, Blend blend, const Pair& affine, const Pair& estimates) const {
    if (estimates[0].data == nullptr) return train(handle, blend, affine, 0, {}, {});
    enqueue(handle, [=, call = call_](Queue& queue) {
      Vectors vectors(queue);
      dnn::NormInference{call, blend, vectors.use(affine, Access::kRead),
                         vectors.use(estimates, Access::kRead)}(queue);
    });
  }

  void backward(miopenHandle_t handle, Blend blend, Blend parameter_blend, const Argument& dy,
                const void* scale, const Pair& gradients, const Pair& saved) const {
    require_alike({call_.x, "x"}, {dy});
    enqueue(handle, [=, call = call_, scale = vector(0, scale, "the scale")](Queue& queue) {
      Vectors vectors(queue);
      dnn::NormBackward{
          call,
          blend,
          parameter_blend,
          dy,
          vectors.use(scale, Access::kRead),
          vectors.use(gradients, parameter_blend.beta == 0 ? Access::kWrite : Access::kUpdate),
          vectors.use(saved, Access::kRead)}(queue);
      vectors.write_back();
    });
  }

  Pair affine(const void* scale, const void* bias) const {
    return {vector(0, scale, "the scale"), vector(1, bias, "the bias")};
  }

  Pair statistics(const void* mean, const void* spread) const {
    if (mean == nullptr && spread == nullptr) return {};
    return {vector(2, mean, "a mean"), vector(3, spread, "a variance")};
  }

 private:
  Tensor vector(int number, const void* data, const char* name) const {
    Tensor given = argument(descriptors_[number], data, name);
    require_shape({given, name}, shape_);
    return given;
  }

  Sizes shape_;
  Descriptors descriptors_;
  dnn::NormCall call_;
};

NormPass::Descriptors all_alike(miopenTensorDescriptor_t desc) { return {desc, desc, desc, desc}; }

}  // namespace

extern "C" {

miopenStatus_t miopenDeriveBNTensorDescriptor(miopenTensorDescriptor_t derived,
                                              miopenTensorDescriptor_t x_desc,
                                              miopenBatchNormMode_t mode) {
  return api_call([&] {
    const Sizes shape = parameter_shape(mode, argument(x_desc, "x"));
    live(derived, "the derived descriptor") = {
        miopenFloat, shape, TensorDesc::contiguous(DataType::kFp32, shape).strides};
  });
}

miopenStatus_t miopenBatchNormalizationForwardTraining(
    miopenHandle_t handle, miopenBatchNormMode_t mode, void* alpha, void* beta,
    miopenTensorDescriptor_t x_desc, const void* x, miopenTensorDescriptor_t y_desc, void* y,
    miopenTensorDescriptor_t parameter_desc, void* scale, void* bias, double factor,
    void* running_mean, void* running_variance, double epsilon, void* saved_mean,
    void* saved_inverse_std) {
  return api_call([&] {
    const NormPass pass(mode, argument(x_desc, x, "x"), argument(y_desc, y, "y"),
                        all_alike(parameter_desc), epsilon);
    pass.train(handle, blend_of(alpha, beta), pass.affine(scale, bias), factor,
               pass.statistics(running_mean, running_variance),
               pass.statistics(saved_mean, saved_inverse_std));
  });
}

miopenStatus_t miopenBatchNormalizationForwardInference(
    miopenHandle_t handle, miopenBatchNormMode_t mode, void* alpha, void* beta,
    miopenTensorDescriptor_t x_desc, const void* x, miopenTensorDescriptor_t y_desc, void* y,
    miopenTensorDescriptor_t parameter_desc, void* scale, void* bias, void* mean, void* variance,
    double epsilon) {
  return api_call([&] {
    const NormPass pass(mode, argument(x_desc, x, "x"), argument(y_desc, y, "y"),
                        all_alike(parameter_desc), epsilon);
    pass.infer(handle, blend_of(alpha, beta), pass.affine(scale, bias),
               pass.statistics(mean, variance));
  });
}

miopenStatus_t miopenBatchNormalizationBackward(
    miopenHandle_t handle, miopenBatchNormMode_t mode, const void* alpha, const void* beta,
    const void* parameter_alpha, const void* parameter_beta, miopenTensorDescriptor_t x_desc,
    const void* x, miopenTensorDescriptor_t dy_desc, const void* dy,
    miopenTensorDescriptor_t dx_desc, void* dx, miopenTensorDescriptor_t parameter_desc,
    const void* scale, void* dscale, void* dbias, double epsilon, const void* saved_mean,
    const void* saved_inverse_std) {
  return api_call([&] {
    const NormPass pass(mode, argument(x_desc, x, "x"), argument(dx_desc, dx, "dx"),
                        all_alike(parameter_desc), epsilon);
    pass.backward(handle, blend_of(alpha, beta), blend_of(parameter_alpha, parameter_beta),
                  argument(dy_desc, dy, "dy"), scale, pass.affine(dscale, dbias),
                  pass.statistics(saved_mean, saved_inverse_std));
  });
}

miopenStatus_t miopenBatchNormalizationForwardTraining_V2(
    miopenHandle_t handle, miopenBatchNormMode_t mode, void* alpha, void* beta,
    miopenTensorDescriptor_t x_desc, const void* x, miopenTensorDescriptor_t y_desc, void* y,
    miopenTensorDescriptor_t scale_desc, miopenTensorDescriptor_t bias_desc,
    miopenTensorDescriptor_t mean_desc, miopenTensorDescriptor_t variance_desc, void* scale,
    void* bias, double factor, void* running_mean, void* running_variance, double epsilon,
    void* saved_mean, void* saved_inverse_std) {
  return api_call([&] {
    const NormPass pass(mode, argument(x_desc, x, "x"), argument(y_desc, y, "y"),
                        {scale_desc, bias_desc, mean_desc, variance_desc}, epsilon);
    pass.train(handle, blend_of(alpha, beta), pass.affine(scale, bias), factor,
               pass.statistics(running_mean, running_variance),
               pass.statistics(saved_mean, saved_inverse_std));
  });
}

miopenStatus_t miopenBatchNormalizationForwardInference_V2(
    miopenHandle_t handle, miopenBatchNormMode_t mode, void* alpha, void* beta,
    miopenTensorDescriptor_t x_desc, const void* x, miopenTensorDescriptor_t y_desc, void* y,
    miopenTensorDescriptor_t scale_desc, miopenTensorDescriptor_t bias_desc,
    miopenTensorDescriptor_t mean_desc, miopenTensorDescriptor_t variance_desc, void* scale,
    void* bias, void* mean, void* variance, double epsilon) {
  return api_call([&] {
    const NormPass pass(mode, argument(x_desc, x, "x"), argument(y_desc, y, "y"),
                        {scale_desc, bias_desc, mean_desc, variance_desc}, epsilon);
    pass.infer(handle, blend_of(alpha, beta), pass.affine(scale, bias),
               pass.statistics(mean, variance));
  });
}

miopenStatus_t miopenBatchNormalizationBackward_V2(
    miopenHandle_t handle, miopenBatchNormMode_t mode, const void* alpha, const void* beta,
    const void* parameter_alpha, const void* parameter_beta, miopenTensorDescriptor_t x_desc,
    const void* x, miopenTensorDescriptor_t dy_desc, const void* dy,
    miopenTensorDescriptor_t dx_desc, void* dx, miopenTensorDescriptor_t scale_desc,
    miopenTensorDescriptor_t bias_desc, miopenTensorDescriptor_t mean_desc,
    miopenTensorDescriptor_t variance_desc, const void* scale, void* dscale, void* dbias,
    double epsilon, const void* saved_mean, const void* saved_inverse_std) {
  return api_call([&] {
    const NormPass pass(mode, argument(x_desc, x, "x"), argument(dx_desc, dx, "dx"),
                        {scale_desc, bias_desc, mean_desc, variance_desc}, epsilon);
    pass.backward(handle, blend_of(alpha, beta), blend_of(parameter_alpha, parameter_beta),
                  argument(dy_desc, dy, "dy"), scale, pass.affine(dscale, dbias),
                  pass.statistics(saved_mean, saved_inverse_std));
  });
}

}  // extern "C"
}  // namespace warpsmith::libmiopen
