// Tensor descriptors, and the calls that move, scale and combine whole tensors.
#include <algorithm>

#include "compat/dnn/pointwise.hpp"
#include "compat/libmiopen/arguments.hpp"
#include "core/tensor.hpp"
#include "core/text.hpp"
#include "warpsmith/tensor_ops.hpp"

namespace warpsmith::libmiopen {
namespace {

constexpr int kLargestRank = 8;

// Without `strides` it is dense and row-major.
template <class Number>
void set_tensor(miopenTensorDescriptor_t desc, miopenDataType_t type, int rank, const Number* sizes,
                const Number* strides) {
  miopenTensorDescriptor& held = live(desc, "the descriptor");
  require_within(type, miopenHalf, miopenInt64, "the data type");
  require_within(rank, 1, kLargestRank, "the rank");
  const Sizes shape(non_null(sizes, "the list of sizes"), sizes + rank);
  const Sizes given = strides == nullptr ? Sizes(rank, 1) : Sizes(strides, strides + rank);
  double span = 1, count = 1;
  for (int i = 0; i < rank; ++i) {
    if (shape[i] < 1 || given[i] < 0) {
      throw bad_parameter(
          "dimension {} has size {} and stride {}; a size must be positive, and a stride not "
          "negative",
          i, shape[i], given[i]);
    }
    span += static_cast<double>(shape[i] - 1) * static_cast<double>(given[i]);
    count *= static_cast<double>(shape[i]);
  }
  if (std::max(span, count) >= 0x1p56)
    throw bad_parameter("a tensor of {} must span fewer than 2^56 elements", join(shape, "x"));
  held = {type, shape,
          strides == nullptr ? TensorDesc::contiguous(DataType::kFp32, shape).strides : given};
}

}  // namespace

extern "C" {

miopenStatus_t miopenCreateTensorDescriptor(miopenTensorDescriptor_t* desc) {
  return api_call([&] { create(desc); });
}

miopenStatus_t miopenDestroyTensorDescriptor(miopenTensorDescriptor_t desc) {
  return api_call([&] { destroy(desc); });
}

miopenStatus_t miopenSet4dTensorDescriptor(miopenTensorDescriptor_t desc, miopenDataType_t type,
                                           int n, int c, int h, int w) {
  return api_call([&] { set_tensor<int>(desc, type, 4, std::array{n, c, h, w}.data(), nullptr); });
}

miopenStatus_t miopenSet4dTensorDescriptorEx(miopenTensorDescriptor_t desc, miopenDataType_t type,
                                             int n, int c, int h, int w, int n_stride, int c_stride,
                                             int h_stride, int w_stride) {
  return api_call([&] {
    set_tensor(desc, type, 4, std::array{n, c, h, w}.data(),
               std::array{n_stride, c_stride, h_stride, w_stride}.data());
  });
}

miopenStatus_t miopenSetTensorDescriptor(miopenTensorDescriptor_t desc, miopenDataType_t type,
                                         int rank, const int* sizes, const int* strides) {
  return api_call([&] { set_tensor(desc, type, rank, sizes, strides); });
}

miopenStatus_t miopenSetTensorDescriptorV2(miopenTensorDescriptor_t desc, miopenDataType_t type,
                                           int rank, const std::size_t* sizes,
                                           const std::size_t* strides) {
  return api_call([&] { set_tensor(desc, type, rank, sizes, strides); });
}

miopenStatus_t miopenSetNdTensorDescriptorWithLayout(miopenTensorDescriptor_t desc,
                                                     miopenDataType_t type,
                                                     miopenTensorLayout_t layout, const int* sizes,
                                                     int rank) {
  return api_call([&] {
    require_within(layout, miopenTensorNCHW, miopenTensorNDHWC, "the layout");
    if (layout > miopenTensorNHWC && layout < miopenTensorNCDHW) {
      throw not_implemented("the layout is {}; only NCHW, NHWC, NCDHW and NDHWC are implemented",
                            static_cast<int>(layout));
    }
    const int letters = layout >= miopenTensorNCDHW ? 5 : 4;
    require_within(rank, letters, letters, "the rank");
    set_tensor<int>(desc, type, rank, sizes, nullptr);
    if (layout == miopenTensorNHWC || layout == miopenTensorNDHWC) {
      miopenTensorDescriptor& held = live(desc, "the descriptor");
      held.strides = TensorDesc::channels_last(DataType::kFp32, held.shape).strides;
    }
  });
}

miopenStatus_t miopenGet4dTensorDescriptor(miopenTensorDescriptor_t desc, miopenDataType_t* type,
                                           int* n, int* c, int* h, int* w, int* n_stride,
                                           int* c_stride, int* h_stride, int* w_stride) {
  return api_call([&] {
    const miopenTensorDescriptor& held = set_descriptor(desc, "the tensor");
    write_each(held.shape, {n, c, h, w}, "the tensor");
    write_each(held.strides, {n_stride, c_stride, h_stride, w_stride}, "the tensor");
    set_if_wanted(type, held.type);
  });
}

miopenStatus_t miopenGetTensorDescriptorSize(miopenTensorDescriptor_t desc, int* rank) {
  return api_call([&] {
    *non_null(rank, "the result") = static_cast<int>(live(desc, "the descriptor").shape.size());
  });
}

miopenStatus_t miopenGetTensorDescriptor(miopenTensorDescriptor_t desc, miopenDataType_t* type,
                                         int* sizes, int* strides) {
  return api_call([&] {
    const miopenTensorDescriptor& held = live(desc, "the descriptor");
    set_if_wanted(type, held.type);
    write_list(held.shape, kLargestRank, sizes);
    write_list(held.strides, kLargestRank, strides);
  });
}

miopenStatus_t miopenGetTensorNumBytes(miopenTensorDescriptor_t desc, std::size_t* bytes) {
  return api_call([&] {
    const miopenTensorDescriptor& held = set_descriptor(desc, "the tensor");
    *non_null(bytes, "the result") =
        span_bytes({type_of(held.type, "the tensor"), held.shape, held.strides});
  });
}

miopenStatus_t miopenOpTensor(miopenHandle_t handle, miopenTensorOp_t op, const void* alpha1,
                              miopenTensorDescriptor_t a_desc, const void* a, const void* alpha2,
                              miopenTensorDescriptor_t b_desc, const void* b, const void* beta,
                              miopenTensorDescriptor_t c_desc, void* c) {
  return api_call([&] {
    require_within(op, miopenTensorOpAdd, miopenTensorOpMax, "the operation");
    const Argument first = argument(a_desc, a, "A");
    const Argument second = argument(b_desc, b, "B");
    const Argument result = argument(c_desc, c, "C");
    require_shape(first, result.desc.shape);
    const auto fits = [](std::int64_t size, std::int64_t whole) {
      return size == whole || size == 1;
    };
    if (!std::ranges::equal(second.desc.shape, result.desc.shape, fits)) {
      throw bad_parameter("B is {} and C is {}; each size of B must be that of C, or 1",
                          join(second.desc.shape, "x"), join(result.desc.shape, "x"));
    }
    using enum TensorFunction;
    const TensorOp step{std::array{kAdd, kMultiply, kMin, kMax}[op], scalar(alpha1, "alpha1"),
                        scalar(alpha2, "alpha2"), scalar(beta, "beta")};
    enqueue(handle, [=](Queue& queue) {
      queue.run(tensor_op(step, first.desc, second.desc, result.desc),
                {first.data, second.data, result.data});
    });
  });
}

miopenStatus_t miopenTransformTensor(miopenHandle_t handle, const void* alpha,
                                     miopenTensorDescriptor_t x_desc, const void* x,
                                     const void* beta, miopenTensorDescriptor_t y_desc, void* y) {
  return api_call([&] {
    const Argument from = argument_of_any_type(x_desc, x, "x");
    const Argument to = argument_of_any_type(y_desc, y, "y");
    require_shape(to, from.desc.shape);
    enqueue(handle,
            [=, blend = blend_of(alpha, beta)](Queue& queue) { queue.transform(from, to, blend); });
  });
}

miopenStatus_t miopenSetTensor(miopenHandle_t handle, miopenTensorDescriptor_t y_desc, void* y,
                               const void* value) {
  return api_call([&] {
    const Argument tensor = argument(y_desc, y, "y");
    const float number = scalar(value, "the value", tensor.desc.dtype);
    enqueue(handle, [=](Queue& queue) { fill(queue, tensor, number); });
  });
}

miopenStatus_t miopenScaleTensor(miopenHandle_t handle, miopenTensorDescriptor_t y_desc, void* y,
                                 const void* factor) {
  return api_call([&] {
    const Argument tensor = argument(y_desc, y, "y");
    const float number = scalar(factor, "the factor", tensor.desc.dtype);
    enqueue(handle, [=](Queue& queue) { queue.transform(tensor, tensor, {number}); });
  });
}

}  // extern "C"
}  // namespace warpsmith::libmiopen
