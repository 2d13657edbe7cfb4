// The calls that move, scale and combine whole tensors.
#include "warpsmith/tensor_ops.hpp"

#include "compat/cudnn/arguments.hpp"
#include "compat/dnn/pointwise.hpp"

namespace warpsmith::cudnn {
namespace {

void combine(Queue& queue, const cudnnOpTensorStruct& settings, TensorOp op, const Tensor& a,
             const Tensor& b, const Tensor& c) {
  const auto run_pointwise = [&](PointwiseFunction function) {
    pointwise(queue,
              {.function = function,
               .blend = {1, static_cast<float>(op.beta)},
               .scale_a = static_cast<float>(op.alpha_a),
               .scale_b = static_cast<float>(op.alpha_b)},
              a, b, c);
  };
  const bool drops_nan = settings.nan == CUDNN_NOT_PROPAGATE_NAN;
  switch (settings.op) {
    case CUDNN_OP_TENSOR_SQRT: return run_pointwise(kSquareRoot);
    case CUDNN_OP_TENSOR_NOT: return run_pointwise(kComplement);
    case CUDNN_OP_TENSOR_ADD: op.function = TensorFunction::kAdd; break;
    case CUDNN_OP_TENSOR_MUL: op.function = TensorFunction::kMultiply; break;
    case CUDNN_OP_TENSOR_MIN:
      if (drops_nan) return run_pointwise(kLesserNumber);
      op.function = TensorFunction::kMin;
      break;
    case CUDNN_OP_TENSOR_MAX:
      if (drops_nan) return run_pointwise(kGreaterNumber);
      op.function = TensorFunction::kMax;
      break;
  }
  queue.run(tensor_op(op, a.desc, b.desc, c.desc), {a.data, b.data, c.data});
}

}  // namespace

extern "C" {

cudnnStatus_t cudnnTransformTensor(cudnnHandle_t handle, const void* alpha,
                                   cudnnTensorDescriptor_t x_desc, const void* x_data,
                                   const void* beta, cudnnTensorDescriptor_t y_desc, void* y_data) {
  return api_call([&] {
    const Argument x = argument(x_desc, x_data, "x");
    const Argument y = argument(y_desc, y_data, "y");
    require_shape(y, x.shape);
    const Tensor from = x.tensor_of_any_type();
    const Tensor to = y.tensor_of_any_type();
    const Blend blend = blend_of(alpha, beta);
    enqueue(stream_of(handle), [=](Queue& queue) { queue.transform(from, to, blend); });
  });
}

cudnnStatus_t cudnnAddTensor(cudnnHandle_t handle, const void* alpha,
                             cudnnTensorDescriptor_t a_desc, const void* a_data, const void* beta,
                             cudnnTensorDescriptor_t c_desc, void* c_data) {
  return api_call([&] {
    const Argument a = argument(a_desc, a_data, "A");
    const Argument c = argument(c_desc, c_data, "C");
    require_broadcast(a, c);
    require_type_of(c, a);
    require_rank(c, 4, 5, c.shape.size() > 5 ? CUDNN_STATUS_NOT_SUPPORTED : CUDNN_STATUS_BAD_PARAM);
    const Tensor from = a.tensor();
    const Tensor to = c.tensor();
    const Blend blend = blend_of(alpha, beta);
    enqueue(stream_of(handle), [=](Queue& queue) {
      // Unlike cudnnTransformTensor, it does not read what it multiplies by 0.
      if (blend.alpha == 0) return scale(queue, to, blend.beta);
      queue.transform(from, to, blend);
    });
  });
}

cudnnStatus_t cudnnScaleTensor(cudnnHandle_t handle, cudnnTensorDescriptor_t desc, void* data,
                               const void* alpha) {
  return api_call([&] {
    const Tensor y = argument(desc, data, "y").tensor();
    const float factor = scalar(alpha, "alpha");
    enqueue(stream_of(handle), [=](Queue& queue) { scale(queue, y, factor); });
  });
}

cudnnStatus_t cudnnSetTensor(cudnnHandle_t handle, cudnnTensorDescriptor_t desc, void* data,
                             const void* pointer) {
  return api_call([&] {
    const Tensor y = argument(desc, data, "y").tensor();
    const float value = scalar(pointer, "valuePtr");  // A float even for 16-bit tensors.
    enqueue(stream_of(handle), [=](Queue& queue) { fill(queue, y, value); });
  });
}

cudnnStatus_t cudnnCreateOpTensorDescriptor(cudnnOpTensorDescriptor_t* desc) {
  return create(desc);
}
cudnnStatus_t cudnnDestroyOpTensorDescriptor(cudnnOpTensorDescriptor_t desc) {
  return destroy(desc);
}

cudnnStatus_t cudnnSetOpTensorDescriptor(cudnnOpTensorDescriptor_t desc, cudnnOpTensorOp_t op,
                                         cudnnDataType_t arithmetic, cudnnNanPropagation_t nan) {
  return api_call([&] {
    require_within(op, CUDNN_OP_TENSOR_ADD, CUDNN_OP_TENSOR_NOT, "opTensorOp");
    require_within(arithmetic, CUDNN_DATA_FLOAT, CUDNN_DATA_BFLOAT16, "opTensorCompType");
    require_within(nan, CUDNN_NOT_PROPAGATE_NAN, CUDNN_PROPAGATE_NAN, "opTensorNanOpt");
    live(desc, "opTensorDesc") = {op, arithmetic, nan};
  });
}

cudnnStatus_t cudnnGetOpTensorDescriptor(cudnnOpTensorDescriptor_t desc, cudnnOpTensorOp_t* op,
                                         cudnnDataType_t* arithmetic, cudnnNanPropagation_t* nan) {
  return api_call([&] {
    const cudnnOpTensorStruct& settings = live(desc, "opTensorDesc");
    set_if_wanted(op, settings.op);
    set_if_wanted(arithmetic, settings.arithmetic);
    set_if_wanted(nan, settings.nan);
  });
}

cudnnStatus_t cudnnOpTensor(cudnnHandle_t handle, cudnnOpTensorDescriptor_t desc,
                            const void* alpha1, cudnnTensorDescriptor_t a_desc, const void* a_data,
                            const void* alpha2, cudnnTensorDescriptor_t b_desc, const void* b_data,
                            const void* beta, cudnnTensorDescriptor_t c_desc, void* c_data) {
  return api_call([&] {
    const cudnnOpTensorStruct settings = live(desc, "opTensorDesc");
    const bool is_unary = settings.op == CUDNN_OP_TENSOR_SQRT || settings.op == CUDNN_OP_TENSOR_NOT;
    const Argument first = argument(a_desc, a_data, "A");
    const Argument given_b = argument(b_desc, b_data, "B");
    const Argument& second = is_unary ? first : given_b;
    const Argument result = argument(c_desc, c_data, "C");
    require_shape(first, result.shape);
    require_broadcast(second, result);
    require_type_of(first, second);
    if (second.data == c_data && a_data != c_data)
      throw bad_param("C is B; only A may be the result");
    const Tensor a = first.tensor();
    const Tensor b = second.tensor();
    const Tensor c = result.tensor();
    if (settings.arithmetic != CUDNN_DATA_FLOAT) {
      throw not_supported("opTensorCompType is {}; it must be CUDNN_DATA_FLOAT",
                          static_cast<int>(settings.arithmetic));
    }
    const TensorOp op{.alpha_a = scalar(alpha1, "alpha1"),
                      .alpha_b = is_unary ? 1 : scalar(alpha2, "alpha2"),
                      .beta = scalar(beta, "beta")};
    enqueue(stream_of(handle), [=](Queue& queue) { combine(queue, settings, op, a, b, c); });
  });
}

}  // extern "C"
}  // namespace warpsmith::cudnn
