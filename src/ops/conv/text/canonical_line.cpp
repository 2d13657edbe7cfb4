#include <fmt/core.h>

#include "core/text.hpp"
#include "ops/conv/layout.hpp"
#include "ops/conv/text.hpp"
#include "ops/conv/text/spellings.hpp"
#include "ops/epilogue_flags.hpp"

namespace warpsmith::conv {
namespace {

// A long flag for the depth, and MIOpenDriver's short ones for the height and the width.
std::string axis_flags(const Spec& spec, bool has_depth, std::string_view depth, char height,
                       char width, std::int64_t Axis::* field) {
  const std::string first = has_depth ? fmt::format(" --{} {}", depth, spec.axes[0].*field) : "";
  return fmt::format("{} -{} {} -{} {}", first, height, spec.axes[1].*field, width,
                     spec.axes[2].*field);
}

std::string layout_flag(const Spec& spec, bool has_depth, OperandIndex tensor) {
  if (is_dense(spec, tensor, Layout::kNchw)) return "";
  const std::string_view prefix = kTensorPrefixes.at(tensor);
  if (is_dense(spec, tensor, Layout::kNhwc)) {
    return fmt::format(" --{}_layout {}", prefix, has_depth ? "NDHWC" : "NHWC");
  }
  std::vector<std::int64_t> strides = describe(spec, tensor).strides;
  if (!has_depth) strides.erase(strides.begin() + 2);
  return fmt::format(" --{}_strides {}", prefix, join(strides, "x"));
}

}  // namespace

std::string canonical_line(const Spec& spec) {
  const bool has_depth = spec.axes[kDepth] != Axis{};
  std::string line = fmt::format("{} -n {} -c {}", kCommands.at(static_cast<int>(spec.dtype)),
                                 spec.batch, spec.groups * spec.c);
  line += axis_flags(spec, has_depth, "in_d", 'H', 'W', &Axis::in);
  line += fmt::format(" -k {}", spec.groups * spec.k);
  line += axis_flags(spec, has_depth, "fil_d", 'y', 'x', &Axis::taps);
  line += axis_flags(spec, has_depth, "pad_d", 'p', 'q', &Axis::pad);
  line += axis_flags(spec, has_depth, "conv_stride_d", 'u', 'v', &Axis::stride);
  line += axis_flags(spec, has_depth, "dilation_d", 'l', 'j', &Axis::dilation);
  if (has_depth) line += " --spatial_dim 3";
  line += fmt::format(" -g {} -F {}", spec.groups, 1 << static_cast<int>(spec.pass));
  for (int index = 0; index < 3; ++index) {
    const Axis& axis = spec.axes[index];
    const std::int64_t unused = axis.pad - axis.pad_after();
    if (unused >= 0 && unused < axis.stride) continue;  // Equal padding gives this output size.
    line += fmt::format(" --pad_after_{} {}", kAxisSuffixes.at(index), axis.pad_after());
  }
  for (const OperandIndex tensor : {kX, kW, kY}) line += layout_flag(spec, has_depth, tensor);
  if (spec.tf32) line += " --tf32 1";
  if (spec.alignment != kFullAlignment) line += fmt::format(" --alignment {}", spec.alignment);
  if (spec.epilogue.alpha != 1) line += fmt::format(" --alpha {}", spec.epilogue.alpha);
  if (spec.epilogue.beta != 0) line += fmt::format(" --beta {}", spec.epilogue.beta);
  if (spec.epilogue.fp32_result) line += " --fp32_dw 1";
  return line + epilogue_text(spec.epilogue);
}

}  // namespace warpsmith::conv
