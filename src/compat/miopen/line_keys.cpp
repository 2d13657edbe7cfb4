#include "compat/miopen/line_keys.hpp"

#include <algorithm>
#include <cctype>

#include "core/error.hpp"

namespace warpsmith::miopen {
namespace {

// As the line spells it: shipped keys call a 1x1 filter NHWC, though it is NCHW as well.
std::string layout_of(const conv::Line& line, std::string_view flag) {
  std::string name(line.flags.value(flag));
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::toupper(c); });
  return !name.empty() ? name : (line.spatial_dims == 2 ? "NCHW" : "NCDHW");
}

}  // namespace

std::vector<Key> keys_of(const conv::Line& line) {
  for (const Flag& flag : conv::line_flags()) {
    const bool has_no_key = flag.name.ends_with("_strides") || flag.name.starts_with("pad_after");
    if (has_no_key && line.flags.is_given(flag.name)) {
      throw bad_input("MIOpen has no key for a problem with --{}", flag.name);
    }
  }
  // Not a step's own spec, in which a stride or dilation that has no effect has become 1.
  const conv::Spec& spec = line.common;
  constexpr const char* kTypes[] = {"FP32", "FP16", "BF16"};
  Key key{.batch = spec.batch,
          .in_channels = spec.groups * spec.c,
          .out_channels = spec.groups * spec.k,
          .groups = spec.groups,
          .types = kTypes[static_cast<int>(spec.dtype)]};
  for (const conv::Axis& axis : std::span(spec.axes).last(line.spatial_dims)) {
    key.axes.push_back({axis.in, axis.out, axis.taps, axis.pad, axis.stride, axis.dilation});
  }
  key.layouts[line.input()] = layout_of(line, "in_layout");
  key.layouts[conv::kW] = layout_of(line, "fil_layout");
  key.layouts[line.output()] = layout_of(line, "out_layout");

  std::vector<Key> keys;
  for (const conv::Line::Step& step : line.steps) {
    key.direction = "FBW"[static_cast<int>(step.spec.pass)];
    keys.push_back(key);
  }
  return keys;
}

}  // namespace warpsmith::miopen
