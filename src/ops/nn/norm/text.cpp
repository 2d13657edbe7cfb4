// The norms' lines, and their lists of solvers.
#include "core/text.hpp"
#include "core/error.hpp"
#include "core/tensor.hpp"
#include "kernel/activation.hpp"
#include "ops/activation_flag.hpp"
#include "ops/nn/common/line.hpp"
#include "ops/nn/norm/solvers.hpp"

namespace warpsmith::nn {
namespace {

using enum NormKind;

constexpr std::string_view kAxisLetters = "NCDHW";
constexpr std::array<std::string_view, 3> kSqueezeNames{"none", "means", "products"};
constexpr float kUsualMomentum = 0.1F;

constexpr Flag kNormFlags[] = {
    {'e', "epsilon", "1e-5", "Added to the variance"},
    {'f', "activ_mode", "identity", "The activation that follows, as activ's -m"},
    {'x', "activ_alpha", "1", "Its alpha"},
    {'y', "activ_beta", "1", "Its beta"},
    {'z', "activ_gamma", "1", "Its gamma"},
    {'\0', "scale", "1", "There is a scale"},
    {'\0', "bias", "1", "There is a bias"},
    {'\0', "dscale", "1", "The backward pass writes the scale's gradient"},
    {'\0', "dbias", "1", "And the bias's"},
    {'\0', "parameter_type", "fp32", "Of those four, and of running statistics"},
    {'\0', "out_type", "", "Of y, dy and the residual; by default that of x"}};
constexpr Flag kChannelFlags[] = {
    {'\0', "residual", "0", "A tensor is added before the activation"},
    {'\0', "residual_coefficients", "0",
     "It is normalised on the way, by another norm's coefficients"},
    {'\0', "mask", "0", "The activation's slopes are kept as bits"},
    {'\0', "moments", "0", "The forward pass is given each channel's moments"},
    {'\0', "coefficients", "0", "It writes each channel's coefficients"},
    {'\0', "sums", "0", "The backward pass is given each channel's sums"},
    {'\0', "dresidual", "0", "It writes the residual's gradient"},
    {'\0', "apply", "1", "0: either pass writes coefficients in place of its result"},
    {'\0', "pool", "", "Max pooling follows: its window, stride and padding, as 3x2x1"},
    {'\0', "selection", "1", "The forward pass saves what that selects"}};
constexpr Flag kBatchFlags[] = {
    {'n', "batchsize", "32", "Images"},
    {'m', "mode", "0", "Statistics for each 0 activation, 1 channel"},
    {'F', "forw", "0", "1 training, 2 inference; 0 training unless --back"},
    {'b', "back", "0", "The backward pass"},
    {'\0', "evaluation", "0", "With --back: that of inference"},
    {'I', "inverse_variance", "0", "Inference is given 1 / sqrt(variance + epsilon)"},
    {'s', "save", "0", "Ignored: the statistics are always saved"},
    {'r', "run", "0", "Update the running statistics"},
    {'\0', "momentum", "0.1", "The batch's share in those"},
    {'\0', "out_of_place", "0", "The new ones are other tensors"},
    {'\0', "gate", "0", "Squeeze-and-excite's gate multiplies the result"},
    {'\0', "squeeze", "none",
     "With --back: each plane's means of y, or products with dy, in place of dx"},
    {'A', "alpha", "1", "Only 1"},
    {'B', "beta", "0", "Only 0"},
    {'i', "iter", "1", "Calls to time"}};
constexpr Flag kGroupFlags[] = {
    {'g', "num_groups", "1", "As many as channels for instance norm"},
    {'\0', "statistics_type", "fp32", "Of the saved mean and inverse_std"}};
constexpr Flag kLayerFlags[] = {
    {'\0', "over", "CDHW", "The axes that are normalised, or - for none"}};

std::vector<std::int64_t> axes_in(std::string_view letters) {
  std::vector<std::int64_t> axes;
  for (std::size_t d = 0; d < kRank; ++d) {
    if (to_lower(letters).find(to_lower(kAxisLetters)[d]) != std::string::npos)
      axes.push_back(static_cast<std::int64_t>(d));
  }
  if (letters != "-" && (axes.empty() || axes.size() != letters.size())) {
    throw bad_input("--over is '{:.64}'; it must have some of the letters {}, each once", letters,
                    kAxisLetters);
  }
  return axes;
}

NormPooling pooling_of(const Flags& flags) {
  if (!flags.has_flag("pool") || flags.value("pool").empty()) return {};
  const std::vector<std::int64_t> numbers = flags.integers("pool");
  if (numbers.size() == 3) return {numbers[0], numbers[1], numbers[2]};
  throw bad_input("--pool is '{:.64}'; it must have a window, a stride and a padding",
                  flags.value("pool"));
}

NormSpec spec_of(const Flags& flags, NormKind kind) {
  const auto is_on = [&](std::string_view name) {
    return flags.has_flag(name) && flags.is_on(name);
  };
  const bool applies = !flags.has_flag("apply") || flags.is_on("apply");
  return {
      .norm = {.kind = kind,
               .groups = kind == kGroup ? flags.integer("num_groups", 1) : 1,
               .dims = flags.has_flag("over") ? axes_in(flags.value("over"))
                                              : std::vector<std::int64_t>(),
               .epsilon = flags.real("epsilon"),
               .scale = is_on("scale"),
               .bias = is_on("bias"),
               .parameter_type = flags.data_type("parameter_type"),
               .statistics_type =
                   kind == kGroup ? flags.data_type("statistics_type") : DataType::kFp32,
               .activation = {activation_of(flags, "activ_mode"), flags.real("activ_alpha"),
                              flags.real("activ_beta"), flags.real("activ_gamma")},
               .residual = is_on("residual"),
               .mask = is_on("mask"),
               .pooling = pooling_of(flags)},
      .forward = {.out_of_place = is_on("out_of_place"),
                  .moments = is_on("moments"),
                  .coefficients = is_on("coefficients"),
                  .apply = applies,
                  .selection = is_on("selection"),
                  .residual_coefficients = is_on("residual_coefficients")},
      .backward = {is_on("dscale"), is_on("dbias"), is_on("dresidual"), is_on("sums"), applies}};
}

std::shared_ptr<const LayerProblem> problem_of(const Flags& flags, NormSpec spec,
                                               bool is_backward) {
  Tensors tensors = flags.tensors(pooled_norm_shape(spec.norm.pooling, flags.input().shape));
  if (!flags.value("out_type").empty()) {
    tensors.by_role[kY].dtype = tensors.by_role[kDy].dtype = flags.data_type("out_type");
  }
  spec.is_backward = is_backward;
  return std::make_shared<NormProblem>(spec, tensors);
}

template <NormKind kKind>
LayerProblems parse(const Flags& flags) {
  return flags.passes(
      [&](bool is_backward) { return problem_of(flags, spec_of(flags, kKind), is_backward); });
}

LayerProblems parse_batch_norm(const Flags& flags) {
  flags.require_default("alpha");
  flags.require_default("beta");
  flags.is_on("save");
  const std::int64_t forward = flags.integer("forw", 0, 2);
  const bool is_backward = flags.is_on("back");
  if (is_backward && forward != 0)
    throw bad_input("--forw is {}; with --back it must be 0", forward);
  NormSpec spec = spec_of(flags, kBatch);
  spec.norm.evaluation = flags.is_on("evaluation") || forward == 2;
  spec.forward.momentum = flags.is_on("run") ? flags.real("momentum") : 0;
  spec.norm.gate = flags.is_on("gate");
  spec.squeeze = static_cast<Squeeze>(flags.choice("squeeze", kSqueezeNames));
  spec.per_activation = !flags.is_on("mode");
  spec.given_inverse_std = flags.is_on("inverse_variance");
  return {problem_of(flags, spec, is_backward)};
}

std::string batch_norm_flags(const NormSpec& spec) {
  const bool evaluation = spec.norm.evaluation;
  std::string text =
      fmt::format("-m {:d} {}", !spec.per_activation,
                  spec.is_backward ? "-F 0 -b 1 -s 1" : (evaluation ? "-F 2" : "-F 1 -s 1"));
  if (spec.is_backward && evaluation) text += " --evaluation 1";
  if (spec.given_inverse_std) text += " -I 1";
  const float momentum = spec.forward.momentum;
  if (momentum != 0) text += " -r 1";
  if (momentum != 0 && momentum != kUsualMomentum) text += fmt::format(" --momentum {}", momentum);
  return text;
}

std::vector<Flag> with_channel_flags(std::span<const Flag> own) {
  return merged(merged(own, kNormFlags), kChannelFlags);
}

}  // namespace

std::string NormProblem::flags() const {
  const Norm& norm = spec_.norm;
  std::string text;
  if (norm.kind == kBatch) {
    text = batch_norm_flags(spec_);
  } else if (norm.kind == kGroup) {
    text = fmt::format("-g {} -F {}", norm.groups, direction());
  } else {
    for (const std::int64_t d : norm.dims) text += kAxisLetters[d];
    text = fmt::format("--over {} -F {}", text.empty() ? "-" : text, direction());
  }
  const auto add = [&](bool differs, std::string_view flag, const auto& value) {
    if (differs) text += fmt::format(" {} {}", flag, value);
  };
  add(norm.epsilon != Norm().epsilon, "--epsilon", norm.epsilon);
  const auto& [function, alpha, beta, gamma] = norm.activation;
  add(function != ActivationFunction::kIdentity, "-f", name_of(function));
  add(alpha != 1, "-x", alpha);
  add(beta != 1, "-y", beta);
  add(gamma != 1, "-z", gamma);
  add(!norm.scale, "--scale", 0);
  add(!norm.bias, "--bias", 0);
  add(norm.scale && !squeezes() && !spec_.backward.dscale, "--dscale", 0);
  add(norm.bias && !squeezes() && !spec_.backward.dbias, "--dbias", 0);
  add(norm.parameter_type != DataType::kFp32, "--parameter_type", name_of(norm.parameter_type));
  add(norm.statistics_type != DataType::kFp32, "--statistics_type", name_of(norm.statistics_type));
  add(y_type() != dtype(), "--out_type", name_of(y_type()));
  add(norm.residual, "--residual", 1);
  add(spec_.forward.residual_coefficients, "--residual_coefficients", 1);
  add(norm.mask, "--mask", 1);
  add(spec_.forward.moments, "--moments", 1);
  add(spec_.forward.coefficients, "--coefficients", 1);
  add(spec_.forward.out_of_place, "--out_of_place", 1);
  add(spec_.backward.sums, "--sums", 1);
  add(spec_.backward.dresidual, "--dresidual", 1);
  add(norm.gate, "--gate", 1);
  add(squeezes(), "--squeeze", kSqueezeNames[static_cast<int>(spec_.squeeze)]);
  add(!applies(), "--apply", 0);
  add(is_pooled(), "--pool",
      fmt::format("{}x{}x{}", norm.pooling.window, norm.pooling.stride, norm.pooling.padding));
  add(!spec_.forward.selection, "--selection", 0);
  return text;
}

const Layer& batch_norm_layer() {
  static const Layer kLayer{"bnorm",
                            "Batch Normalization",
                            with_channel_flags(kBatchFlags),
                            parse_batch_norm,
                            batch_norm_solvers(),
                            true,
                            true};
  return kLayer;
}

const Layer& group_norm_layer() {
  static const Layer kLayer{"groupnorm",   "GroupNorm",          with_channel_flags(kGroupFlags),
                            parse<kGroup>, group_norm_solvers(), true};
  return kLayer;
}

const Layer& layer_norm_layer() {
  static const Layer kNorm{"layernorm",   "LayerNorm",          merged(kLayerFlags, kNormFlags),
                           parse<kLayer>, layer_norm_solvers(), true};
  return kNorm;
}

const Layer& rms_norm_layer() {
  static const Layer kNorm{
      "rmsnorm", "RMSNorm", merged(kLayerFlags, kNormFlags), parse<kRms>, layer_norm_solvers(),
      true};
  return kNorm;
}

}  // namespace warpsmith::nn
