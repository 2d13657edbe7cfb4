#include "ops/nn/common/line.hpp"

#include "core/error.hpp"
#include "core/tensor.hpp"
#include "core/text.hpp"

namespace warpsmith::nn {
namespace {

constexpr std::array<std::string_view, 4> kRoleFlags{"input", "output", "doutput", "dinput"};

constexpr Flag kSizeFlags[] = {{'n', "batchsize", "100", "Images"},
                               {'c', "in_channels", "3", "Channels"},
                               {'D', "in_d", "0", "Depth; 0 for none"},
                               {'H', "in_h", "32", "Height"},
                               {'W', "in_w", "32", "Width"}};
constexpr Flag kCommonFlags[] = {
    {'L', "layout", "NCHW", "NCHW, NHWC, NCDHW or NDHWC, for all tensors"},
    {'\0', "input", "", "x: sizes, then a layout or strides, as 8x3x4x4,48x1x12x3"},
    {'\0', "output", "", "y, likewise"},
    {'\0', "doutput", "", "dy, likewise"},
    {'\0', "dinput", "", "dx, likewise"},
    {'\0', "alignment", "16", "Of every pointer, in bytes"},
    {'F', "forw", "0", "1 forward, 2 backward, 0 both"}};

// MIOpenDriver's pool has no flags for sizes: it describes its input whole.
bool has_size_flags(const Layer& layer) {
  return std::ranges::count(layer.flags, "input", &Flag::name) == 0;
}

// Until 2022 it had them, and its -D, -H and -W meant sizes too. Logs of those years still do.
std::vector<Flag> flags_for(const Layer& layer, std::span<const std::string> words) {
  const auto names_a_size = [](std::string_view word) {
    return word == "-n" || word == "-c" || word.starts_with("--batchsize") ||
           word.starts_with("--in_channels");
  };
  if (has_size_flags(layer) || std::ranges::none_of(words, names_a_size)) return flags_of(layer);
  constexpr Flag kOthers[] = {
      {'d', "spatial_dim", "2", ""}, {'D', "in_d", "32", ""}, {'\0', "input", "", ""}};
  return merged(merged(kOthers, kSizeFlags), flags_of(layer));
}

DataType type_of(const Layer& layer, std::string_view command) {
  for (const std::string_view both : {"fp16fp32", "bfp16fp32"}) {
    if (layer.has_fp32_suffix && command.substr(layer.command.size()) == both) {
      command.remove_suffix(4);
    }
  }
  return type_in(command, layer.command);
}

TensorDesc dense(DataType dtype, const std::vector<std::int64_t>& shape, bool channels_last) {
  return canonical(channels_last ? TensorDesc::channels_last(dtype, shape)
                                 : TensorDesc::contiguous(dtype, shape));
}

bool is_channels_last(std::string_view layout, std::string_view flag) {
  const std::string name = to_lower(layout);
  if (name == "nhwc" || name == "ndhwc") return true;
  if (name == "nchw" || name == "ncdhw") return false;
  throw bad_input("--{} has the layout '{:.64}'; it must be NCHW, NHWC, NCDHW or NDHWC", flag,
                  layout);
}

std::vector<std::int64_t> parse_list(std::string_view text, std::string_view flag,
                                     std::int64_t for_depth) {
  std::vector<std::int64_t> list = parse_integers(to_lower(text), 'x', fmt::format("--{}", flag));
  if (list.size() == kRank - 1) list.insert(list.begin() + kD, for_depth);
  if (list.size() == kRank) return list;
  throw bad_input("--{} has '{:.64}'; it must have 4 or 5 numbers", flag, text);
}

// What follows the comma in a tensor's flag.
std::string_view arrangement(std::string_view value) {
  const std::size_t comma = value.find(',');
  return comma == value.npos ? std::string_view() : value.substr(comma + 1);
}

bool is_layout_name(std::string_view text) {
  return text.starts_with('N') || text.starts_with('n');
}

}  // namespace

std::vector<Flag> flags_of(const Layer& layer) {
  const std::vector<Flag> own =
      has_size_flags(layer) ? merged(layer.flags, kSizeFlags) : layer.flags;
  return merged(merged(own, kCommonFlags), kDriverFlags);
}

Flags::Flags(const Layer& layer, std::span<const std::string> words)
    : FlagValues(layer.command, flags_for(layer, words), words), dtype_(type_of(layer, words[0])) {}

TensorDesc Flags::input() const {
  if (!value("input").empty()) return tensor(kX, {});
  if (!has_flag("in_d")) throw bad_input("--input is empty; it must have sizes");
  const bool is_flat = has_flag("spatial_dim") && integer("spatial_dim", 2, 3) == 2;
  return tensor(kX, {integer("batchsize"), integer("in_channels"),
                     is_flat ? 1 : std::max<std::int64_t>(integer("in_d"), 1), integer("in_h"),
                     integer("in_w")});
}

TensorDesc Flags::tensor(Role role, const std::vector<std::int64_t>& shape) const {
  const std::string_view flag = kRoleFlags[role];
  const std::string_view text = value(flag);
  TensorDesc desc{dtype_, text.empty() ? shape : parse_list(split(text, ',')[0], flag, 1),
                  std::vector<std::int64_t>(kRank)};
  validate(desc, kRoleNames[role]);
  std::string_view order = arrangement(text);
  if (!order.empty() && !is_layout_name(order)) {
    desc.strides = parse_list(order, flag, 0);
    return desc;
  }
  if (order.empty()) order = arrangement(value("input"));
  return dense(dtype_, desc.shape,
               is_layout_name(order) ? is_channels_last(order, flag)
                                     : is_channels_last(value("layout"), "layout"));
}

Tensors Flags::tensors(const std::vector<std::int64_t>& y_shape) const {
  const TensorDesc x = input();
  const std::vector<std::int64_t>& out = y_shape.empty() ? x.shape : y_shape;
  return {{x, tensor(kY, out), tensor(kDy, out), tensor(kDx, x.shape)},
          static_cast<int>(integer("alignment", 1, kFullAlignment))};
}

LayerProblems Flags::passes(const std::function<LayerProblems::value_type(bool)>& make) const {
  const std::int64_t direction = integer("forw", 0, 2);
  LayerProblems problems;
  if (direction != 2) problems.push_back(make(false));
  if (direction != 1) problems.push_back(make(true));
  return problems;
}

std::string LayerProblem::text() const {
  const std::vector<std::int64_t>& shape = tensor(kX).shape;
  const auto has_layout = [&](Role role, bool channels_last) {
    return !uses(role) || tensor(role) == dense(dtype(), tensor(role).shape, channels_last);
  };
  const auto all_have_layout = [&](bool channels_last) {
    return std::ranges::all_of(roles_, [&](Role role) { return has_layout(role, channels_last); });
  };
  const bool channels_last = !all_have_layout(false) && all_have_layout(true);
  const auto list = [&](std::vector<std::int64_t> values) {
    const auto is_flat = [&](Role role) { return tensor(role).shape[kD] == 1; };
    if (std::ranges::all_of(roles_, is_flat)) values.erase(values.begin() + kD);
    return join(values, "x");
  };
  const std::string_view layout = shape[kD] == 1 ? "NHWC" : "NDHWC";

  std::string line = fmt::format("{}{}", layer().command, kTypeSuffixes[static_cast<int>(dtype())]);
  if (layer().has_fp32_suffix && dtype() != DataType::kFp32) line += "fp32";
  if (has_size_flags(layer()) && shape[kD] != 0) {
    line += fmt::format(" -n {} -c {}", shape[kN], shape[kC]);
    if (shape[kD] != 1) line += fmt::format(" -D {}", shape[kD]);
    line += fmt::format(" -H {} -W {}", shape[kH], shape[kW]);
    if (channels_last) line += fmt::format(" -L {}", layout);
  } else if (has_layout(kX, channels_last)) {
    line += fmt::format(" --input {}", list(shape));
    if (channels_last) line += fmt::format(",{}", layout);
  }
  for (const Role role : roles_) {
    if (has_layout(role, channels_last)) continue;
    line += fmt::format(" --{} {},{}", kRoleFlags[role], list(tensor(role).shape),
                        list(tensor(role).strides));
  }
  line += " " + flags();
  if (alignment() != kFullAlignment) line += fmt::format(" --alignment {}", alignment());
  return line;
}

}  // namespace warpsmith::nn
