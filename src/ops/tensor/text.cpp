#include "ops/tensor/text.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/tensor.hpp"
#include "core/text.hpp"
#include "ops/tensor/elementwise/problem.hpp"
#include "ops/tensor/im2col/problem.hpp"
#include "ops/tensor/operands.hpp"

namespace warpsmith::tensor {
namespace {

using Sizes = std::vector<std::int64_t>;
using ProblemPointer = std::shared_ptr<const Problem>;

constexpr std::array<std::string_view, 4> kFunctionNames{"add", "multiply", "min", "max"};

constexpr Flag kAlignmentFlag{'\0', "alignment", "16", "Of every pointer, in bytes"};
constexpr Flag kTransformFlags[] = {
    {'x', "x", "100x3x32x32", "Sizes, then any of a type, NHWC and strides: 8x3x4x4,fp16,NHWC"},
    {'y', "y", "", "Likewise; by default dense, with x's sizes and type"},
    {'A', "alpha", "1", "Scales x"},
    {'B', "beta", "0", "Scales the old y"},
    kAlignmentFlag};
constexpr Flag kTensorOpFlags[] = {
    {'a', "a", "100x3x32x32", "Sizes, then any of a type, NHWC and strides: 8x3x4x4,fp16,NHWC"},
    {'b', "b", "", "Likewise; by default dense, with a's sizes and type"},
    {'c', "c", "", "Likewise"},
    {'f', "function", "add", "add, multiply, min or max"},
    {'\0', "alpha_a", "1", "Scales a"},
    {'\0', "alpha_b", "1", "Scales b"},
    {'B', "beta", "0", "Scales the old c"},
    kAlignmentFlag};
constexpr Flag kIm2colFlags[] = {
    {'x', "image", "100x3x32x32", "Sizes, then any of a type, NHWC and strides: 8x3x4x4,fp16,NHWC"},
    {'y', "columns", "", "Likewise; by default dense"},
    {'k', "window", "3", "One number for all axes, or one for each, as 3x5"},
    {'s', "stride", "1", "Likewise"},
    {'p', "padding", "0", "Zeros before the image"},
    {'\0', "padding_after", "", "As --padding by default"},
    {'d', "dilation", "1", "Between a window's elements"},
    kAlignmentFlag};

Sizes parse_sizes(std::string_view text, std::string_view flag) {
  if (text.empty()) return {};
  return parse_integers(to_lower(text), 'x', fmt::format("--{}", flag));
}

// What the flag leaves out is as in a dense tensor of this type and shape.
TensorDesc parse_tensor(const FlagValues& flags, std::string_view flag,
                        DataType dtype = DataType::kFp32, Sizes shape = {}) {
  Sizes strides;
  bool channels_last = false;
  const std::string text = to_lower(flags.value(flag));
  for (const std::string_view part : split(text, ',')) {
    if (part.empty()) continue;
    if (const auto named = parse_data_type(part)) {
      dtype = *named;
    } else if (part == "nhwc" || part == "nchw") {
      channels_last = part == "nhwc";
    } else if (part[0] < '0' || part[0] > '9') {
      throw bad_input("--{} has '{:.64}'; each part must be sizes, a type, NCHW, NHWC or strides",
                      flag, part);
    } else {
      (part.data() == text.data() ? shape : strides) = parse_sizes(part, flag);
    }
  }
  if (shape.empty()) throw bad_input("--{} is '{:.64}'; it must start with sizes", flag, text);
  TensorDesc tensor = channels_last ? TensorDesc::channels_last(dtype, shape)
                                    : TensorDesc::contiguous(dtype, shape);
  if (!strides.empty()) tensor.strides = strides;
  return tensor;
}

std::string text_of(const TensorDesc& tensor) {
  std::string text = fmt::format("{},{}", join(tensor.shape, "x"), name_of(tensor.dtype));
  if (tensor == canonical(TensorDesc::contiguous(tensor.dtype, tensor.shape))) return text;
  const bool is_nhwc = tensor == canonical(TensorDesc::channels_last(tensor.dtype, tensor.shape));
  return fmt::format("{},{}", text, is_nhwc ? "NHWC" : join(tensor.strides, "x"));
}

template <class Number>
std::string unless_default(std::string_view flag, Number value, Number default_value) {
  return value == default_value ? "" : fmt::format(" {} {}", flag, value);
}

// The problem rounds it, if its arithmetic is fp32.
double scale_in(const FlagValues& flags, std::string_view name) {
  return parse_real(flags.value(name), fmt::format("--{}", name));
}

int alignment_in(const FlagValues& flags) {
  return static_cast<int>(flags.integer("alignment", 1, kFullAlignment));
}

ProblemPointer parse_transform(const FlagValues& flags) {
  const TensorDesc x = parse_tensor(flags, "x");
  return std::make_shared<ElementwiseProblem>(
      Elementwise{.inputs = {{x, scale_in(flags, "alpha")}},
                  .result = parse_tensor(flags, "y", x.dtype, x.shape),
                  .beta = scale_in(flags, "beta"),
                  .alignment = alignment_in(flags)});
}

ProblemPointer parse_tensor_op(const FlagValues& flags) {
  const TensorDesc a = parse_tensor(flags, "a");
  return std::make_shared<ElementwiseProblem>(Elementwise{
      .inputs = {{a, scale_in(flags, "alpha_a")},
                 {parse_tensor(flags, "b", a.dtype, a.shape), scale_in(flags, "alpha_b")}},
      .result = parse_tensor(flags, "c", a.dtype, a.shape),
      .function = static_cast<TensorFunction>(flags.choice("function", kFunctionNames)),
      .beta = scale_in(flags, "beta"),
      .alignment = alignment_in(flags)});
}

template <bool kToImage>
ProblemPointer parse_im2col(const FlagValues& flags) {
  const auto list = [&](std::string_view flag) { return parse_sizes(flags.value(flag), flag); };
  const Patches patches{list("window"), list("stride"), list("padding"), list("padding_after"),
                        list("dilation")};
  const TensorDesc image = parse_tensor(flags, "image");
  return std::make_shared<Im2colProblem>(Im2col{
      patches, image, parse_tensor(flags, "columns", image.dtype, columns_shape(patches, image)),
      kToImage, alignment_in(flags)});
}

constexpr std::array<Command, 4> kCommands{
    {{"transform", "Transform",
      "y = alpha * x + beta * y, between any layouts and types; x is broadcast.", kTransformFlags,
      parse_transform},
     {"tensor_op", "Tensor Op",
      "c = function(alpha_a * a, alpha_b * b) + beta * c; a and b are broadcast.", kTensorOpFlags,
      parse_tensor_op},
     {"im2col", "Im2Col", "Copy each window of an image to a column.", kIm2colFlags,
      parse_im2col<false>},
     {"col2im", "Col2Im", "Add each column to its window of an image.", kIm2colFlags,
      parse_im2col<true>}}};

}  // namespace

const Command& command_named(std::string_view name) {
  const auto* found = std::ranges::find(kCommands, name, &Command::name);
  if (found != kCommands.end()) return *found;
  throw bad_input("there is no operation '{:.64}'; types follow the sizes, as in 8x3,fp16", name);
}

std::vector<ProblemPointer> parse_line(std::span<const std::string> words) {
  const Command& command = command_named(words[0]);
  return {command.parse(FlagValues(command.name, merged(command.flags, kDriverFlags), words))};
}

std::string ElementwiseProblem::text() const {
  const auto& [inputs, result, function, beta, alignment] = spec_;
  // The fewest digits that give the value back in the type of the arithmetic.
  const auto scale = [&](std::string_view flag, double value, float usual) {
    return needs_fp64() ? unless_default(flag, value, double{usual})
                        : unless_default(flag, static_cast<float>(value), usual);
  };
  const std::string start =
      inputs.size() == 1 ? fmt::format("transform -x {} -y {}{}", text_of(inputs[0].desc),
                                       text_of(result), scale("-A", inputs[0].scale, 1))
                         : fmt::format("tensor_op -f {} -a {} -b {} -c {}{}{}",
                                       kFunctionNames.at(static_cast<std::size_t>(function)),
                                       text_of(inputs[0].desc), text_of(inputs[1].desc),
                                       text_of(result), scale("--alpha_a", inputs[0].scale, 1),
                                       scale("--alpha_b", inputs[1].scale, 1));
  return start + scale("-B", beta, 0) + unless_default("--alignment", alignment, kFullAlignment);
}

std::string Im2colProblem::text() const {
  const Patches& p = spec_.patches;
  return fmt::format(
      "{} -x {} -y {} -k {} -s {} -p {}{} -d {}{}", spec_.to_image ? "col2im" : "im2col",
      text_of(spec_.image), text_of(spec_.columns), join(p.window, "x"), join(p.stride, "x"),
      join(p.padding, "x"),
      unless_default("--padding_after", join(p.padding_after, "x"), join(p.padding, "x")),
      join(p.dilation, "x"), unless_default("--alignment", spec_.alignment, kFullAlignment));
}

}  // namespace warpsmith::tensor
