#include "warpsmith/conv.hpp"

#include "api/access.hpp"
#include "api/epilogue.hpp"
#include "core/error.hpp"
#include "core/tensor.hpp"
#include "core/text.hpp"
#include "ops/conv/bias/problem.hpp"
#include "ops/conv/both_gradients/problem.hpp"
#include "ops/conv/geometry.hpp"
#include "ops/conv/layout.hpp"

namespace warpsmith {
namespace {

using namespace conv;

void require_like_x(const TensorDesc& x, const TensorDesc& other, std::string_view name) {
  validate(other, name);
  if (other.shape.size() != x.shape.size()) {
    throw bad_input("x has {} dimensions and {} has {}; they must have the same number",
                    x.shape.size(), name, other.shape.size());
  }
  if (other.dtype != x.dtype) {
    throw bad_input("x is {} and {} is {}; they must have the same type", name_of(x.dtype), name,
                    name_of(other.dtype));
  }
}

// The sizes of the plain convolution.
Spec spec_of(const Convolution& convolution, const TensorDesc& x, const TensorDesc& w) {
  validate(x, "x");
  if (x.shape.size() < 3 || x.shape.size() > 5) {
    throw bad_input("x has {} dimensions; it must have 3, 4 or 5", x.shape.size());
  }
  require_like_x(x, w, "w");
  check_size("the group count", convolution.groups, 1);
  check_size("dimension 1 of w", w.shape[1], 1);

  Spec spec{.dtype = x.dtype,
            .tf32 = convolution.allow_tf32 && x.dtype == DataType::kFp32 && is_tf32_enabled(),
            .batch = x.shape[0]};
  const std::int64_t inner_channels = w.shape[1] * convolution.groups;
  const std::int64_t input_channels = convolution.transposed ? w.shape[0] : inner_channels;
  if (x.shape[1] != input_channels) {
    throw bad_input("x has {} channels; w ({}) in {} group(s) needs {}", x.shape[1],
                    join(w.shape, "x"), convolution.groups, input_channels);
  }
  set_channels(spec, inner_channels, w.shape[0], convolution.groups);

  const std::size_t dims = x.shape.size() - 2;
  for (std::size_t dim = 0; dim < dims; ++dim) {
    const auto setting = [&](const std::vector<std::int64_t>& values, std::string_view name,
                             std::int64_t otherwise) {
      if (values.size() > 1 && values.size() != dims) {
        throw bad_input("{} has {} values; it must have 1, or one for each of {} dimension(s)",
                        name, values.size(), dims);
      }
      return values.empty() ? otherwise : values[values.size() == 1 ? 0 : dim];
    };
    const std::int64_t pad = setting(convolution.padding, "padding", 0);
    const int index = static_cast<int>(3 - dims + dim);
    spec.axes[index] =
        make_axis({.input = x.shape[2 + dim],
                   .taps = w.shape[2 + dim],
                   .stride = setting(convolution.stride, "stride", 1),
                   .dilation = setting(convolution.dilation, "dilation", 1),
                   .pad = pad,
                   .pad_after = setting(convolution.padding_after, "padding_after", pad),
                   .output_pad = setting(convolution.output_padding, "output_padding", 0)},
                  index, convolution.transposed);
  }
  return spec;
}

std::vector<std::int64_t> output_shape(const Spec& spec, bool transposed, std::size_t rank) {
  const Dims full = shape_of(spec, transposed ? kX : kY);
  std::vector<std::int64_t> shape{full[0], full[1]};
  shape.insert(shape.end(), full.end() - static_cast<std::ptrdiff_t>(rank - 2), full.end());
  return shape;
}

Operation make_pass(Pass pass, const Convolution& convolution, const TensorDesc& x,
                    const TensorDesc& w, const TensorDesc& y, const ConvEpilogue& epilogue,
                    const Prologue* prologue = nullptr) {
  const bool transposed = convolution.transposed;
  const bool widens = pass == Pass::kBackwardWeights && w.dtype == DataType::kFp32;
  Spec spec = spec_of(convolution, x, {widens ? x.dtype : w.dtype, w.shape, w.strides});
  require_like_x(x, y, "y");
  if (const auto shape = output_shape(spec, transposed, x.shape.size()); y.shape != shape) {
    throw bad_input("y is {}; for this x and w it must be {}", join(y.shape, "x"),
                    join(shape, "x"));
  }
  const OperandIndex input = transposed ? kY : kX;
  const OperandIndex output = transposed ? kX : kY;
  spec.pass = plain_pass(pass, transposed);
  strides_of(spec, input) = strides_from(x.strides);
  spec.w = strides_from(w.strides);
  strides_of(spec, output) = strides_from(y.strides);
  spec.epilogue = epilogue_of(epilogue);
  spec.epilogue.fp32_result = widens;
  std::vector<int> slots{input, kW, output};
  const int count = prologue != nullptr ? int{mm::kOperandCountWithPrologue} : kOperandCount;
  for (int slot = mm::kBias; slot < count; ++slot) slots.push_back(slot);
  std::shared_ptr<const Problem> problem;
  if (prologue != nullptr) {
    problem = std::make_shared<PrologueProblem>(spec, *prologue);
  } else {
    problem = std::make_shared<ConvProblem>(spec);
  }
  return ApiAccess::operation(
      std::move(problem), std::move(slots),
      {pass == Pass::kBackwardData ? "dx" : "x", pass == Pass::kBackwardWeights ? "dw" : "w",
       pass == Pass::kForward ? "y" : "dy"});
}

}  // namespace

std::vector<std::int64_t> conv_output_shape(const Convolution& convolution, const TensorDesc& x,
                                            const TensorDesc& w) {
  return output_shape(spec_of(convolution, x, w), convolution.transposed, x.shape.size());
}

Operation conv_forward(const Convolution& convolution, const TensorDesc& x, const TensorDesc& w,
                       const TensorDesc& y, const ConvEpilogue& epilogue) {
  return make_pass(Pass::kForward, convolution, x, w, y, epilogue);
}

Operation conv_backward_data(const Convolution& convolution, const TensorDesc& dx,
                             const TensorDesc& w, const TensorDesc& dy,
                             const ConvEpilogue& epilogue) {
  return make_pass(Pass::kBackwardData, convolution, dx, w, dy, epilogue);
}

Operation conv_forward(const Convolution& convolution, const TensorDesc& x, const TensorDesc& w,
                       const TensorDesc& y, const ConvEpilogue& epilogue,
                       const Prologue& prologue) {
  return make_pass(Pass::kForward, convolution, x, w, y, epilogue, &prologue);
}

Operation conv_backward_data(const Convolution& convolution, const TensorDesc& dx,
                             const TensorDesc& w, const TensorDesc& dy,
                             const ConvEpilogue& epilogue, const Prologue& prologue) {
  return make_pass(Pass::kBackwardData, convolution, dx, w, dy, epilogue, &prologue);
}

Operation conv_backward_both(const Convolution& convolution, const TensorDesc& dx,
                             const TensorDesc& w, const TensorDesc& dy, DataType dw_type,
                             const ConvEpilogue& epilogue, const Prologue& prologue,
                             bool x_from_saved) {
  if (dw_type != w.dtype && dw_type != DataType::kFp32) {
    throw bad_input("dw is {} and w is {}; dw must have w's type or be fp32", name_of(dw_type),
                    name_of(w.dtype));
  }
  const Operation data = conv_backward_data(convolution, dx, w, dy, epilogue);
  const Spec& spec = dynamic_cast<const ConvProblem&>(*ApiAccess::problem(data)).spec();
  return ApiAccess::operation(std::make_shared<BothGradientsProblem>(
      spec, prologue, dw_type == DataType::kFp32, x_from_saved));
}

Operation conv_backward_weights(const Convolution& convolution, const TensorDesc& x,
                                const TensorDesc& dw, const TensorDesc& dy, float alpha,
                                float beta) {
  return make_pass(Pass::kBackwardWeights, convolution, x, dw, dy, {.alpha = alpha, .beta = beta});
}

Operation conv_backward_bias(const TensorDesc& dy, float alpha, float beta) {
  return ApiAccess::operation(
      std::make_shared<BiasGradientProblem>(dy, alpha, beta, kFullAlignment), {kW, kY});
}

}  // namespace warpsmith
