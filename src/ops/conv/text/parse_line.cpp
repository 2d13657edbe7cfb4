#include <algorithm>
#include <cctype>

#include "core/error.hpp"
#include "core/text.hpp"
#include "ops/conv/bias/problem.hpp"
#include "ops/conv/both_gradients/problem.hpp"
#include "ops/conv/geometry.hpp"
#include "ops/conv/layout.hpp"
#include "ops/conv/text.hpp"
#include "ops/conv/text/spellings.hpp"
#include "ops/epilogue_flags.hpp"

namespace warpsmith::conv {
namespace {

// Even a flag that this line does not use must be well formed.
void check_numbers(const FlagValues& flags) {
  for (const Flag& flag : line_flags()) {
    const bool is_number = !flag.default_value.empty() && std::isdigit(flag.default_value[0]) != 0;
    if (is_number && flags.is_given(flag.name)) flags.real(flag.name);
  }
}

DataType read_type(std::string_view command) {
  const auto* found = std::ranges::find(kCommands, to_lower(command));
  if (found == kCommands.end()) {
    throw bad_input("'{:.64}' is not offered; the commands are conv, convfp16 and convbfp16",
                    command);
  }
  return static_cast<DataType>(found - kCommands.begin());
}

void refuse_what_is_not_offered(const Line& line) {
  if (line.flags.any_integer("tensor_vect") != 0 || line.flags.any_integer("vector_length") != 1) {
    throw bad_input(
        "--tensor_vect is {} and --vector_length {}; vectorised layouts are not offered",
        line.flags.value("tensor_vect"), line.flags.value("vector_length"));
  }
  for (const std::string_view name : {"in_cast_type", "wei_cast_type", "out_cast_type"}) {
    if (line.flags.value(name) != "-1") {
      throw bad_input("--{} is '{:.64}'; casts are not offered", name, line.flags.value(name));
    }
  }
}

// MIOpenDriver's `same` and `valid`, whose padding is equal on both sides.
void apply_pad_mode(const Line& line, AxisSettings& axis) {
  static constexpr std::array<std::string_view, 3> kModes{"default", "same", "valid"};
  const std::string_view mode = kModes.at(line.flags.choice("pad_mode", kModes));
  if (mode == "default") return;
  if (line.transposed || (axis.dilation != 1 && axis.taps != 1)) {
    throw bad_input("--pad_mode is {}; that needs conv mode and no dilation", mode);
  }
  axis.pad = 0;
  if (mode == "same" && axis.stride > 0 && axis.taps > 0 && axis.input > 0) {
    const std::int64_t last_step = (axis.input - 1) % axis.stride + 1;
    axis.pad = std::max<std::int64_t>(axis.taps - last_step, 0) / 2;
  }
}

Axis read_axis(const Line& line, int index) {
  const auto name = [&](std::string_view stem) {
    return fmt::format("{}_{}", stem, kAxisSuffixes.at(index));
  };
  AxisSettings axis{.input = line.flags.any_integer(name("in")),
                    .taps = line.flags.any_integer(name("fil")),
                    .stride = line.flags.any_integer(name("conv_stride")),
                    .dilation = line.flags.any_integer(name("dilation")),
                    .pad = line.flags.any_integer(name("pad")),
                    .output_pad = line.flags.any_integer(name("trans_output_pad"))};
  apply_pad_mode(line, axis);
  axis.pad_after =
      line.flags.is_given(name("pad_after")) ? line.flags.any_integer(name("pad_after")) : axis.pad;
  return make_axis(axis, index, line.transposed);
}

Strides read_strides(const Line& line, const Spec& spec, std::string_view prefix,
                     OperandIndex tensor) {
  const std::string strides_flag = fmt::format("{}_strides", prefix);
  const std::string layout_flag = fmt::format("{}_layout", prefix);
  const bool has_layout = line.flags.is_given(layout_flag);
  if (line.flags.is_given(strides_flag)) {
    if (has_layout) throw bad_input("give --{} or --{}, not both", layout_flag, strides_flag);
    const auto strides = line.flags.integers(strides_flag);
    if (std::ssize(strides) != 2 + line.spatial_dims) {
      throw bad_input("--{} has {} strides; it needs {}", strides_flag, strides.size(),
                      2 + line.spatial_dims);
    }
    return strides_from(strides);
  }
  // By Layout.
  static constexpr std::array<std::string_view, 3> kFlat{"NCHW", "NHWC", "CHWN"};
  static constexpr std::array<std::string_view, 2> kDeep{"NCDHW", "NDHWC"};
  int layout = 0;
  if (has_layout) {
    layout = line.spatial_dims == 2 ? line.flags.choice(layout_flag, kFlat)
                                    : line.flags.choice(layout_flag, kDeep);
  }
  return dense_strides(spec, tensor, static_cast<Layout>(layout));
}

// All that the line's passes have in common.
Spec read_spec(const Line& line, DataType dtype) {
  Spec spec{.dtype = dtype, .batch = line.flags.any_integer("batchsize")};
  check_size("the batch size", spec.batch, 0);
  const bool math_allows_tf32 = line.flags.integer("math_type", -1, 1) == 0;
  spec.tf32 = line.flags.is_on("tf32") || (math_allows_tf32 && dtype == DataType::kFp32);
  std::array channels{line.flags.any_integer("in_channels"),
                      line.flags.any_integer("out_channels")};
  if (line.transposed) std::swap(channels[0], channels[1]);
  set_channels(spec, channels[0], channels[1], line.flags.any_integer("group_count"));
  for (int index = 3 - line.spatial_dims; index < 3; ++index) {
    spec.axes[index] = read_axis(line, index);
  }
  const std::array tensors{line.input(), kW, line.output()};
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    strides_of(spec, tensors[i]) = read_strides(line, spec, kTensorPrefixes[i], tensors[i]);
  }
  spec.alignment = static_cast<int>(line.flags.integer("alignment", 1, 1 << 30));
  spec.epilogue = {.alpha = line.flags.real("alpha"), .beta = line.flags.real("beta")};
  return spec;
}

}  // namespace

bool is_conv_command(std::string_view word) { return to_lower(word).starts_with("conv"); }

Line parse_line(std::span<const std::string> words) {
  const DataType dtype = read_type(words.empty() ? "" : words[0]);
  Line line{.flags = {"conv", {line_flags().begin(), line_flags().end()}, words}};
  check_numbers(line.flags);
  refuse_what_is_not_offered(line);
  line.transposed =
      line.flags.choice("mode", std::array<std::string_view, 2>{"conv", "trans"}) == 1;
  line.spatial_dims = static_cast<int>(line.flags.integer("spatial_dim", 2, 3));
  line.bias = line.flags.is_on("bias");
  line.common = read_spec(line, dtype);

  const std::int64_t mask = line.flags.integer("forw", 0, 7);
  const bool only_bias_gradient = line.flags.is_on("only_bias_gradient");
  line.bias_gradient = only_bias_gradient || (line.bias && mask != 1);
  const Epilogue fused =
      read_epilogue(line.flags, line.common.epilogue.alpha, line.common.epilogue.beta);
  if (only_bias_gradient) {
    if (fused == line.common.epilogue) return line;
    throw bad_input("the bias gradient takes alpha and beta, but no bias, residual or activation");
  }
  for (const Pass pass : {Pass::kForward, Pass::kBackwardData, Pass::kBackwardWeights}) {
    if (mask != 0 && (mask >> static_cast<int>(pass) & 1) == 0) continue;
    Spec spec = line.common;
    spec.pass = plain_pass(pass, line.transposed);
    if (line.steps.empty()) spec.epilogue = fused;
    if (line.bias && pass == Pass::kForward) spec.epilogue.bias = true;
    spec.epilogue.fp32_result = pass == Pass::kBackwardWeights && line.flags.is_on("fp32_dw");
    line.steps.push_back({pass, ConvProblem(spec).spec()});
  }
  return line;
}

std::vector<std::unique_ptr<Problem>> problems_of(const Line& line) {
  std::vector<std::unique_ptr<Problem>> problems;
  problems.reserve(line.steps.size() + 1);
  const std::optional<Prologue> prologue = read_prologue(line.flags);
  if (prologue && line.steps.empty()) throw bad_input("the bias gradient takes no prologue");
  const std::int64_t with_dw = line.flags.integer("with_dw", 0, 2);
  if (with_dw > 0 && !prologue) throw bad_input("--with_dw needs --prologue 1");
  for (const Line::Step& step : line.steps) {
    if (with_dw > 0 && problems.empty()) {
      problems.push_back(std::make_unique<BothGradientsProblem>(
          step.spec, *prologue, line.flags.is_on("fp32_dw"), with_dw == 2));
    } else if (prologue && problems.empty()) {
      problems.push_back(std::make_unique<PrologueProblem>(step.spec, *prologue));
    } else {
      problems.push_back(std::make_unique<ConvProblem>(step.spec));
    }
  }
  if (line.bias_gradient) {
    problems.push_back(std::make_unique<BiasGradientProblem>(
        describe(line.common, line.output()), line.common.epilogue.alpha, line.common.epilogue.beta,
        line.common.alignment));
  }
  return problems;
}

}  // namespace warpsmith::conv
